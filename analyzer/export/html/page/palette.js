// The colours of page.css, in the forms that a canvas needs.

/** @param {string} name @returns {string} "#rrggbb", in the current theme. */
export function colour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} name @returns {number[]} Red, green and blue. */
export function channels(name) {
    const text = colour(name);
    return [1, 3, 5].map((at) => parseInt(text.slice(at, at + 2), 16));
}
