// A table that can be sorted, and whose rows may have others below them.
import { button, div, element, fill, note, span } from './dom.js';
import { countText } from './format.js';
import { remember, setting } from './fragment.js';
import { cell, heading } from './table.js';

const rowsAtFirst = 400;
const deepestIndent = 30;

/**
 * What the user has opened or closed, and how many rows they asked for. It outlasts the tables.
 * @type {Map<string, {open: Map<string, boolean>, rows: number}>}
 */
const memories = new Map();

/**
 * @template Row
 * @typedef {object} Tree
 * @property {string} sortKey Where the fragment keeps the order.
 * @property {string} order The key of the column that sorts it at first.
 * @property {string} name Tables of one name show the same rows.
 * @property {(Column<Row> & {key: string})[]} columns The first holds the names.
 * @property {Row[]} roots
 * @property {(row: Row) => string} nameOf
 * @property {(row: Row) => Row[]} [childrenOf]
 * @property {(row: Row) => string} [idOf]
 * @property {(row: Row) => boolean} [opensAtFirst]
 */

/** @template Row @param {string} className @param {Tree<Row>} tree */
export function treeTable(className, tree) {
    const { columns, childrenOf, nameOf, idOf = nameOf } = tree;
    const memory = memories.get(tree.name) ?? { open: new Map(), rows: rowsAtFirst };
    memories.set(tree.name, memory);
    const node = div('');

    /** @param {Row} row @param {number} depth @param {boolean | null} open Null for a row without others. */
    function tableRow(row, depth, open) {
        const cells = columns.map((column) => cell(column, row));
        if (!childrenOf) return element('tr', {}, cells);
        const opener = open === null ? span('') : button(open ? '▾' : '▸', () => {
            memory.open.set(idOf(row), !open);
            draw();
        }, open ? 'Close' : 'Open');
        if (open !== null) opener.setAttribute('aria-expanded', String(open));
        opener.className = 'opener';
        cells[0].prepend(opener);
        cells[0].classList.add('indented');
        cells[0].style.setProperty('--depth', String(Math.min(depth, deepestIndent)));
        return element('tr', {}, cells);
    }

    function draw() {
        const order = setting(tree.sortKey) ?? tree.order;
        const reversed = order.startsWith('-');
        const sorted = columns.find(({ key }) => key === order.replace('-', '')) ??
            columns.find(({ key }) => key === tree.order) ?? columns[0];
        const textOf = sorted.sortText ?? nameOf;
        /** @param {Row} a @param {Row} b */
        const compare = (a, b) => (reversed ? -1 : 1) *
            (sorted.value ? sorted.value(b) - sorted.value(a) : textOf(a).localeCompare(textOf(b)));
        const lastFirst = (/** @type {Row[]} */ some, /** @type {number} */ depth) =>
            [...some].sort(compare).reverse().map((row) => ({ row, depth }));

        const rows = [];
        const pending = lastFirst(tree.roots, 0);
        while (pending.length > 0 && rows.length < memory.rows) {
            const [{ row, depth }] = pending.splice(-1);
            const children = childrenOf?.(row) ?? [];
            const open = memory.open.get(idOf(row)) ?? tree.opensAtFirst?.(row) ?? false;
            rows.push(tableRow(row, depth, children.length > 0 ? open : null));
            if (open) pending.push(...lastFirst(children, depth + 1));
        }
        const headings = columns.map((column) => heading(column,
            button(column.title + (column === sorted ? (reversed ? ' ▴' : ' ▾') : ''), () => {
                remember({ [tree.sortKey]: column === sorted && !reversed ? `-${column.key}` : column.key });
                draw();
            }, column.help)));
        fill(node,
            div('wide', element('table', { className: `${className} sortable` },
                element('thead', {}, element('tr', {}, headings)), element('tbody', {}, rows))),
            rows.length === 0 && note('Nothing matches.'),
            pending.length > 0 &&
                note(`At least ${countText(pending.length, 'more row')}. `, button('Show more', () => {
                    memory.rows *= 2;
                    draw();
                })));
    }

    draw();
    return node;
}

/**
 * The part of a tree that a search leaves: the matches, with all above and below them.
 * @template {{children: Row[]}} Row
 * @param {Row[]} roots
 * @param {(row: Row) => boolean} matches
 * @returns {{kept: Set<Row>, above: Set<Row>}}
 */
export function searchTree(roots, matches) {
    const kept = new Set();
    const above = new Set();
    /** @param {Row} row @param {boolean} belowMatch @returns {boolean} Whether it or a row below it matches. */
    const visit = (row, belowMatch) => {
        const isMatch = matches(row);
        if (row.children.filter((child) => visit(child, belowMatch || isMatch)).length > 0) above.add(row);
        if (belowMatch || isMatch || above.has(row)) kept.add(row);
        return isMatch || above.has(row);
    };
    for (const root of roots) visit(root, false);
    return { kept, above };
}
