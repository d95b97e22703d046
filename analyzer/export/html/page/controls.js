// Controls whose values live in the URL fragment.
import { choice, element } from './dom.js';
import { go, remember, setting } from './fragment.js';

/**
 * @template {string} Key
 * @param {string} key
 * @param {[Key, string][]} options
 * @returns {Key} The first, unless the fragment names another.
 */
export function chosen(key, options) {
    return (options.find(([value]) => value === setting(key)) ?? options[0])[0];
}

/** @param {string} label @param {string} key @param {[string, string][]} options @param {Changes} resets */
export function settingChoice(label, key, options, resets = {}) {
    return choice(label, options, chosen(key, options), (value) => go({ ...resets, [key]: value }), key);
}

/** @param {string} label @param {string} key @param {() => void} redraw */
export function searchBox(label, key, redraw) {
    /** @type {HTMLInputElement} */
    const box = element('input', {
        type: 'search',
        name: key,
        value: setting(key) ?? '',
        oninput: () => {
            remember({ [key]: box.value || null }, `type ${key}`);
            redraw();
        },
    });
    return element('label', {}, `${label} `, box);
}

/**
 * Whether a text holds what was typed into a search box, in either case. Null if nothing was typed.
 * @param {string} key
 * @returns {((text: string) => boolean) | null}
 */
export function searchFor(key) {
    const wanted = (setting(key) ?? '').trim().toLowerCase();
    return wanted === '' ? null : (text) => text.toLowerCase().includes(wanted);
}
