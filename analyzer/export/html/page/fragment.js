// What is being looked at. It lives in the URL fragment, so it survives a reload and can be sent to someone.

let current = new URLSearchParams(location.hash.slice(1));
let pendingWrite = 0;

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
export function link(changes) {
    const changed = new URLSearchParams(current);
    for (const [key, value] of Object.entries(changes)) {
        if (value === null) changed.delete(key);
        else changed.set(key, String(value));
    }
    return `#${changed.toString().replace(/%2C/g, ',')}`;
}

/**
 * Notes a change that is on the screen already.
 * @param {Changes} changes
 */
export function remember(changes) {
    const fragment = link(changes);
    current = new URLSearchParams(fragment.slice(1));
    // Browsers limit how often the history may change.
    clearTimeout(pendingWrite);
    pendingWrite = setTimeout(() => history.replaceState(null, '', fragment), 100);
}

/**
 * Goes somewhere else, in a way that the Back button undoes.
 * @param {Changes} changes
 */
export function go(changes) {
    clearTimeout(pendingWrite);
    history.replaceState(null, '', link({}));
    location.hash = link(changes);
}

/** @param {() => void} show */
export function onNavigation(show) {
    addEventListener('hashchange', () => {
        clearTimeout(pendingWrite);
        current = new URLSearchParams(location.hash.slice(1));
        show();
    });
}
