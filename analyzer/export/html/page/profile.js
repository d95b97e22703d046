// The call paths, summed over the ranks.
import { searchBox, searchFor } from './controls.js';
import { div, fill, note, span } from './dom.js';
import { countText } from './format.js';
import { setting } from './fragment.js';
import { sourceLink } from './links.js';
import { addMeasures, measureColumns } from './measures.js';
import { searchTree, treeTable } from './tree_table.js';

const rowsOpenAtFirst = 150;

/**
 * The measures include the callees.
 * @typedef {Measures & {id: number, path: CallPath, within: string, children: TreeNode[], open: boolean}} TreeNode
 */

/** @param {Run} run @returns {TreeNode[]} The roots, with the branches that take the most time open. */
function buildTree(run) {
    /** @type {TreeNode[]} */
    const nodes = run.paths.map((path, id) =>
        ({ ...path, id, path, within: path.function, children: [], open: false }));
    for (const node of nodes) {
        if (node.path.parent !== null) nodes[node.path.parent].children.push(node);
        if (node.path.kind === 'region' && node.path.parent !== null) node.within = node.path.name;
    }
    for (const node of [...nodes].reverse()) {
        if (node.path.parent !== null) addMeasures(nodes[node.path.parent], node);
    }
    let rows = 0;
    for (const node of [...nodes].sort((a, b) => b.time - a.time || a.id - b.id)) {
        node.open = rows < rowsOpenAtFirst;
        rows += node.children.length;
    }
    return nodes.filter((node) => node.path.parent === null && node.time > 0);
}

/** @param {CallPath} path @returns {string} What tells apart the paths that share a call site. */
function callerText({ description }) {
    return description.match(/ called from .*/)?.[0] ?? '';
}

/** @param {HTMLElement} parent @param {Run} run */
export function showProfile(parent, run) {
    const roots = buildTree(run);
    const rows = div('');
    /** @type {(Column<TreeNode> & {key: string})[]} */
    const columns = [
        { key: 'name', title: 'Call path', content: ({ path }) => [path.name, ' ',
            sourceLink(run, path) || (path.function === '' && span('muted', path.site))] },
        { key: 'function', title: 'Function', help: 'The function that this code lies in',
            content: ({ within, path }) => [within, span('muted caller', callerText(path))], sortText: ({ within }) =>
                within },
        { key: 'visits', title: 'Visits', value: (node) => node.visits, text: countText },
        { key: 'own', title: 'Own time', help: 'Without callees', value: (node) => node.path.time },
        ...measureColumns(run.report),
    ];

    function draw() {
        const matches = searchFor('filter');
        const found = matches && searchTree(roots, ({ path, within }) => matches(`${path.description} ${within}`));
        const shown = (/** @type {TreeNode[]} */ nodes) => nodes.filter((node) => !found || found.kept.has(node));
        fill(rows, treeTable('profile', {
            name: `profile ${run.number} ${setting('filter')}`,
            sortKey: 'sort',
            order: 'time',
            columns,
            roots: shown(roots),
            nameOf: (node) => node.path.name,
            idOf: (node) => String(node.id),
            childrenOf: (node) => shown(node.children),
            opensAtFirst: (node) => (found ? found.above.has(node) : node.open),
        }));
    }

    draw();
    fill(parent, div('card',
        div('controls', searchBox('Filter', 'filter', draw),
            note('Summed over all ranks, callees included. Click a heading to sort.',
                run.folded_paths > 0 && ` ${countText(run.folded_paths, 'small call path')} count as their callers.`)),
        rows));
}
