// Keeps the user's place while a part of the document is built anew. An element is known by its position.

/** @param {Element} root @param {Element} node @returns {number[]} */
function positionOf(root, node) {
    const position = [];
    for (; node !== root && node.parentElement; node = node.parentElement) {
        position.unshift([...node.parentElement.children].indexOf(node));
    }
    return position;
}

/** @param {Element} root @param {number[]} position @returns {Element} Its nearest ancestor, if it is gone. */
function elementAt(root, position) {
    for (const at of position) {
        if (!root.children[at]) break;
        root = root.children[at];
    }
    return root;
}

/**
 * If the focus is inside `root`, gives it to what takes its place.
 * @param {Element} root
 * @param {() => void} rebuild
 */
export function keepingFocus(root, rebuild) {
    const focused = document.activeElement;
    if (!root.isConnected || !focused || focused === root || !root.contains(focused)) {
        rebuild();
        return;
    }
    const position = positionOf(root, focused);
    const name = focused.getAttribute('name');
    rebuild();
    const heir = focused.isConnected ? focused
        : (name && root.querySelector(`[name=${name}]`)) || elementAt(root, position);
    if (!(heir instanceof HTMLElement)) return;
    // Any element can hold the place from which the Tab key goes on.
    if (heir.tabIndex < 0) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
    if (heir instanceof HTMLInputElement && focused instanceof HTMLInputElement && heir.type === 'search') {
        heir.setSelectionRange(focused.selectionStart, focused.selectionEnd);
    }
}

/** @param {Element} root @returns {(root: Element) => void} Scrolls and unfolds another one as this one is now. */
export function noteScrolling(root) {
    const parts = [...root.querySelectorAll('.scrolls, .wide, .pane, details')].map((node) => ({
        position: positionOf(root, node), top: node.scrollTop, left: node.scrollLeft, open: node.hasAttribute('open'),
    }));
    const pageTop = scrollY;
    return (other) => {
        for (const { position, top, left, open } of parts) {
            const node = elementAt(other, position);
            if (node instanceof HTMLDetailsElement) node.open = open;
            node.scrollTo(left, top);
        }
        scrollTo(0, pageTop);
    };
}
