// What is being looked at. It lives in the URL fragment, so it survives a reload, a resize and a change of tab, and can
// be sent to someone.
import { element } from './dom.js';

let current = new URLSearchParams(location.hash.slice(1));
let pendingWrite = 0;
/** The gesture that made the latest entry of the history, and when it last changed that. */
let latest = { gesture: '', time: 0 };
const pauseThatEndsGesture = 600;

/** @param {string} key */
export function setting(key) {
    return current.get(key);
}

/** @param {string} key @returns {number[]} Empty unless it is a list of numbers. */
export function numbers(key) {
    const values = (setting(key) || 'none').split(',').map(Number);
    return values.every(Number.isFinite) ? values : [];
}

/** @param {Changes} changes @returns {string} The fragment after those changes. A null removes its key. */
function link(changes) {
    const changed = new URLSearchParams(current);
    for (const [key, value] of Object.entries(changes)) {
        if (value === null) changed.delete(key);
        else changed.set(key, String(value));
    }
    return `#${changed.toString().replace(/%2C/g, ',')}`;
}

function write() {
    if (pendingWrite) history.replaceState(null, '', link({}));
    clearTimeout(pendingWrite);
    pendingWrite = 0;
}

/**
 * Notes a change that is on the screen already, in a way that the Back button undoes.
 * @param {Changes} changes
 * @param {string} gesture Changes of one gesture, such as a turn of the wheel, are undone together.
 */
export function remember(changes, gesture = '') {
    const fragment = link(changes);
    if (fragment === link({})) return;
    const goesOn = gesture !== '' && gesture === latest.gesture &&
        (gesture.startsWith('drag') || performance.now() - latest.time < pauseThatEndsGesture);
    latest = { gesture, time: performance.now() };
    if (!goesOn) {
        write();
        history.pushState(null, '', fragment);
    }
    current = new URLSearchParams(fragment.slice(1));
    // Browsers limit how often the history may change.
    if (goesOn && !pendingWrite) pendingWrite = setTimeout(write, 100);
}

/** @type {(byHistory?: boolean) => void} */
let show = () => {};

/**
 * Goes somewhere else, in a way that the Back button undoes.
 * @param {Changes} changes
 */
export function go(changes) {
    remember(changes);
    show();
}

/**
 * A link that makes its changes to whatever the fragment is when it is followed.
 * @param {Changes} changes
 * @param {Content} content
 * @param {Partial<HTMLAnchorElement>} properties
 */
export function anchor(changes, content, properties = {}) {
    /** @type {HTMLAnchorElement} */
    const node = element('a', { href: link(changes), ...properties }, content);
    node.onfocus = node.onpointerenter = () => (node.href = link(changes));
    node.onclick = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        go(changes);
    };
    return node;
}

/** @param {typeof show} listener */
export function onNavigation(listener) {
    show = listener;
    addEventListener('hashchange', () => {
        clearTimeout(pendingWrite);
        pendingWrite = 0;
        latest.gesture = '';
        current = new URLSearchParams(location.hash.slice(1));
        show(true);
    });
}
