// Draws a tree of functions as boxes, each as wide as its time, with its callees beneath it.
import { div, element, showTooltip, span } from './dom.js';

const rowHeight = 20;
const narrowestBox = 1.5;
const pixelsPerCharacter = 7;

/** @type {Record<string, [colour: string, meaning: string]>} */
const kinds = {
    program: ['computing', 'The program'],
    library: ['library', 'Known libraries'],
    call: ['mpi', 'MPI and other calls'],
    file_io: ['file_io', 'File I/O'],
    device: ['device', 'On a GPU'],
    state: ['other', 'No code, or not known'],
};

/**
 * @typedef {object} FlameStyle
 * @property {boolean} compares Whether colours show the change from the base.
 * @property {((flame: Flame) => boolean) | null} matches
 * @property {(flame: Flame) => string[]} describe
 * @property {(flame: Flame) => void} zoom
 */

/** @param {Flame} flame @returns {number} What is in only one of two trees must be drawn too. */
function widthOf(flame) {
    return flame.value + flame.base;
}

/** @param {string} colour @param {number} share Full colours would make the names hard to read. */
function tint(colour, share) {
    return `color-mix(in srgb, var(--${colour}) ${Math.round(100 * share)}%, var(--neutral))`;
}

/** @param {string} kind */
function paintOfKind(kind) {
    return tint(kinds[kind][0], kind === 'call' ? 0.5 : 1);
}

/** @param {number} change From -1 to 1. */
function paintOfChange(change) {
    return tint(change > 0 ? 'blamed' : 'mpi', 0.65 * Math.abs(change));
}

/** @param {Flame} flame @param {FlameStyle} style */
function paint(flame, { compares, matches }) {
    if (matches?.(flame)) return tint('match', 1);
    const { kind, value, base } = flame;
    return compares ? paintOfChange((value - base) / Math.max(value, base)) : paintOfKind(kind);
}

/** @param {string} name @param {number} pixels @returns {string} Without the namespaces that there is no room for. */
function label(name, pixels) {
    const namespace = /^\w+(<[^<>]*>)?::/;
    while (name.length * pixelsPerCharacter > pixels && namespace.test(name)) name = name.replace(namespace, '');
    return name;
}

/** @param {Flame[]} flames @param {FlameStyle} style @param {string} subject @param {string} base */
export function flameLegend(flames, { compares, matches }, subject, base) {
    const present = new Set(flames.filter((flame) => widthOf(flame) > 0).map(({ kind }) => kind));
    const items = compares
        ? [[paintOfChange(1), `More in ${subject}`], [paintOfChange(0), 'The same'],
            [paintOfChange(-1), `More in ${base}`]]
        : Object.keys(kinds).filter((kind) => present.has(kind)).map((kind) => [paintOfKind(kind), kinds[kind][1]]);
    if (matches) items.push([tint('match', 1), 'Matches the search']);
    return div('legend', items.map(([background, text]) => {
        const sample = span('swatch');
        sample.style.background = background;
        return span('', sample, text);
    }),
    span('muted', compares && 'A box is as wide as the mean of both. ',
        'A click or Enter zooms in, arrows move, and Esc zooms out.'));
}

/**
 * @param {Flame} zoomed It fills the width, beneath its callers.
 * @param {number} pixels
 * @param {FlameStyle} style
 */
export function flameGraph(zoomed, pixels, style) {
    /** @type {Map<Flame, HTMLButtonElement>} */
    const boxes = new Map();
    /** @type {Flame[][]} */
    const levels = [];

    /** @param {Flame} flame @param {number} depth @param {number} left @param {number} width Shares of the whole. */
    function addBox(flame, depth, left, width) {
        /** @type {HTMLButtonElement} */
        const box = element('button', {
            type: 'button',
            className: `flame${style.matches?.(flame) ? ' match' : ''}${flame === zoomed ? ' zoomed' : ''}`,
            tabIndex: flame === zoomed ? 0 : -1,
            onclick: () => style.zoom(flame),
            onmousemove: (event) => showTooltip(style.describe(flame), event),
            onmouseleave: () => showTooltip([]),
            onblur: () => showTooltip([]),
            onkeydown: (event) => press(event, flame, depth),
        }, label(flame.name, width * pixels));
        Object.assign(box.style, {
            left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * rowHeight}px`,
            background: paint(flame, style), textIndent: width * pixels < 24 ? '24px' : '',
        });
        boxes.set(flame, box);
        (levels[depth] = levels[depth] ?? []).push(flame);
    }

    /** @param {KeyboardEvent} event @param {Flame} flame @param {number} depth */
    function press(event, flame, depth) {
        const beside = (/** @type {number} */ step) => levels[depth][levels[depth].indexOf(flame) + step];
        /** @type {Record<string, Flame | null | undefined>} */
        const targets = {
            ArrowUp: flame.parent,
            ArrowDown: levels[depth + 1]?.find(({ parent }) => parent === flame),
            ArrowLeft: beside(-1),
            ArrowRight: beside(1),
        };
        if (event.key === 'Escape') style.zoom(levels[0][0]);
        if (!(event.key in targets)) return;
        event.preventDefault();
        const target = targets[event.key] ?? flame;
        const box = /** @type {HTMLButtonElement} */ (boxes.get(target));
        box.focus();
        const { left, top } = box.getBoundingClientRect();
        showTooltip(style.describe(target), { clientX: left, clientY: top + 6 });
    }

    /** @param {Flame} flame @param {number} depth @param {number} left */
    function addBranch(flame, depth, left) {
        addBox(flame, depth, left, widthOf(flame) / widthOf(zoomed));
        for (const child of [...flame.children].sort((a, b) => widthOf(b) - widthOf(a))) {
            const width = widthOf(child) / widthOf(zoomed);
            if (width * pixels < narrowestBox) break;
            addBranch(child, depth + 1, left);
            left += width;
        }
    }

    const callers = [];
    for (let caller = zoomed.parent; caller; caller = caller.parent) callers.unshift(caller);
    callers.forEach((caller, depth) => addBox(caller, depth, 0, 1));
    addBranch(zoomed, callers.length, 0);
    const graph = div('flames', [...boxes.values()]);
    graph.style.height = `${levels.length * rowHeight}px`;
    return graph;
}
