// The call tree, summed over the ranks.
import { button, div, element, fill, note, span } from './dom.js';
import { countText } from './format.js';
import { remember, setting } from './fragment.js';
import { addMeasures, measureColumns } from './measures.js';
import { sourceLink } from './source.js';
import { cell, heading } from './table.js';

const rowsOpenAtFirst = 150;

/**
 * The measures include the callees.
 * @typedef {Measures & {path: CallPath, depth: number, children: TreeNode[], open: boolean}} TreeNode
 */

/** @param {Run} run @returns {TreeNode[]} The roots, with the branches that take the most time open. */
function buildTree(run) {
    /** @type {TreeNode[]} */
    const nodes = run.paths.map((path) => ({ ...path, path, depth: 0, children: [], open: false }));
    for (const node of nodes) {
        if (node.path.parent === null) continue;
        node.depth = nodes[node.path.parent].depth + 1;
        nodes[node.path.parent].children.push(node);
    }
    for (const node of [...nodes].reverse()) {
        if (node.path.parent !== null) addMeasures(nodes[node.path.parent], node);
    }
    let rows = 0;
    for (const node of [...nodes].sort((a, b) => b.time - a.time || a.depth - b.depth)) {
        node.open = rows < rowsOpenAtFirst;
        rows += node.children.length;
    }
    return nodes.filter((node) => node.path.parent === null && node.time > 0);
}

/** @param {Run} run @param {TreeNode} node @param {() => void} redraw */
function nodeName(run, node, redraw) {
    const opener = node.children.length === 0 ? span('opener') : button(node.open ? '▾' : '▸', () => {
        node.open = !node.open;
        redraw();
    }, node.open ? 'Hide the callees' : 'Show the callees');
    opener.className = 'opener';
    opener.style.marginLeft = `${Math.min(node.depth, 40)}em`;
    return [opener, node.path.name, ' ', sourceLink(run, node.path) || span('muted', node.path.site)];
}

/** @param {HTMLElement} parent @param {Run} run */
export function showProfile(parent, run) {
    const roots = buildTree(run);
    const grid = element('table', { className: 'profile' });
    /** @type {(Column<TreeNode> & {key: string})[]} */
    const columns = [
        { key: 'name', title: 'Call path', content: (node) => nodeName(run, node, draw) },
        { key: 'visits', title: 'Visits', value: (node) => node.visits, text: countText },
        { key: 'own', title: 'Own time', help: 'Without callees', value: (node) => node.path.time },
        ...measureColumns(run.report),
    ];

    function draw() {
        const order = setting('sort') ?? 'time';
        const reversed = order.startsWith('-');
        const sorted = columns.find(({ key }) => key === order.replace('-', '')) ?? columns[0];
        /** @param {TreeNode} a @param {TreeNode} b */
        const compare = (a, b) => (reversed ? -1 : 1) *
            (sorted.value ? sorted.value(b) - sorted.value(a) : a.path.name.localeCompare(b.path.name));

        const rows = [];
        const pending = [...roots].sort(compare).reverse();
        for (let node = pending.pop(); node; node = pending.pop()) {
            const shown = node;
            rows.push(element('tr', {}, columns.map((column) => cell(column, shown))));
            if (node.open) pending.push(...[...node.children].sort(compare).reverse());
        }
        const headings = columns.map((column) => heading(column,
            button(column.title + (column === sorted ? (reversed ? ' ▴' : ' ▾') : ''), () => {
                remember({ sort: column === sorted && !reversed ? `-${column.key}` : column.key });
                draw();
            })));
        fill(grid, element('thead', {}, element('tr', {}, headings)), element('tbody', {}, rows));
    }

    draw();
    fill(parent, div('card', note('Summed over all ranks, callees included. Click a heading to sort.',
        run.folded_paths > 0 && ` ${countText(run.folded_paths, 'small call path')} count as their callers.`), grid));
}
