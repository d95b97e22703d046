// Building the document. Strings only ever become text nodes, so nothing from a trace can become markup.
import { keepingFocus } from './place_keeping.js';

/** @param {Element} parent @param {Content[]} children */
function append(parent, children) {
    for (const child of children.flat()) {
        if (child) parent.append(child);
    }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Content} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    append(node, children);
    return node;
}

/**
 * Replaces the children. The focus stays in its place.
 * @param {Element} parent
 * @param {...Content} children
 */
export function fill(parent, ...children) {
    keepingFocus(parent, () => {
        parent.replaceChildren();
        append(parent, children);
    });
}

/** @param {string} className @param {...Content} children */
export function div(className, ...children) {
    return element('div', { className }, ...children);
}

/** @param {string} className @param {...Content} children */
export function span(className, ...children) {
    return element('span', { className }, ...children);
}

/** @param {...Content} children */
export function note(...children) {
    return element('p', { className: 'note' }, ...children);
}

/** @param {string} className @param {string} title @param {...Content} children */
export function card(className, title, ...children) {
    return element('section', { className: `card ${className}` }, element('h2', {}, title), ...children);
}

/** @param {string} label @param {() => void} onclick */
export function button(label, onclick, title = '') {
    return element('button', { type: 'button', onclick, title }, label);
}

/**
 * @param {string} label
 * @param {[string, string][]} options Values and their labels.
 * @param {string} value
 * @param {(value: string) => void} choose
 * @param {string} name
 */
export function choice(label, options, value, choose, name) {
    /** @type {HTMLSelectElement} */
    const select = element('select', { name, onchange: () => choose(select.value) },
        options.map(([key, text]) => element('option', { value: key, selected: key === value }, text)));
    return element('label', {}, `${label} `, select);
}

/** @param {string} colour The name of a colour in page.css. */
export function swatch(colour) {
    const node = span('swatch');
    node.style.background = `var(--${colour})`;
    return node;
}

/**
 * Gives `node` a bar as its background.
 * @template {HTMLElement} Node
 * @param {Node} node
 * @param {number} share From 0 to 1.
 * @param {string} colour
 */
export function withBar(node, share, colour) {
    if (share > 0) {
        node.classList.add('bar');
        node.style.setProperty('--share', `${Math.min(100, 100 * share)}%`);
        node.style.setProperty('--colour', `var(--${colour})`);
    }
    return node;
}

/**
 * Sizes a canvas in CSS pixels, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function blankCanvas(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = '12px system-ui, sans-serif';
    context.textBaseline = 'middle';
    return context;
}

const tooltip = div('tooltip');

/**
 * The first line is the title. Without lines, the tooltip goes away.
 * @param {string[]} lines
 * @param {{clientX: number, clientY: number}} [event]
 */
export function showTooltip(lines, event) {
    if (!event || lines.length === 0) {
        tooltip.remove();
        return;
    }
    fill(tooltip, lines.map((line) => div('', line)));
    document.body.append(tooltip);
    const below = event.clientY + 18;
    const fits = below + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 10}px`;
}

/**
 * `text`, cut to a width; empty if too little would be left.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 * @param {number} fewest Characters that are worth showing.
 */
export function fitted(context, text, width, fewest = 10) {
    const needed = context.measureText(text).width;
    if (needed <= width) return text;
    const kept = Math.floor((text.length * width) / needed) - 2;
    return kept < fewest ? '' : `${text.slice(0, kept)}…`;
}
