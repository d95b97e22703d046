// The processes that a command started, as a tree.
import { card, div, span } from './dom.js';
import { percentText } from './format.js';
import { anchor } from './fragment.js';
import { treeTable } from './tree_table.js';

/** @typedef {{rank: number, lane: number, from: number, to: number, children: ProcessRow[]}} ProcessRow */

/** @param {Run} run */
export function processesCard(run) {
    const { processes, critical_path: path } = run.report;
    if (processes.every(({ mpi }) => mpi)) return null;
    /** @type {ProcessRow[]} */
    const rows = processes.map((_, rank) => ({ rank, lane: -1, from: Infinity, to: -Infinity, children: [] }));
    run.lanes.forEach(({ rank, pieces: { count, begins, ends } }, lane) => {
        const row = rows[rank];
        if (count === 0) return;
        if (row.lane < 0) row.lane = lane;
        [row.from, row.to] = [Math.min(row.from, begins[0]), Math.max(row.to, ends[count - 1])];
    });
    processes.forEach(({ parent }, rank) => parent !== null && rows[parent].children.push(rows[rank]));
    const lifeOf = (/** @type {ProcessRow} */ { from, to }) => Math.max(0, to - from);

    return card('processes', 'Processes', div('scrolls', treeTable('', {
        name: `processes ${run.number}`, sortKey: 'process_sort', order: '-start',
        columns: [
            { key: 'name', title: 'Program', content: ({ rank, lane, from, to }) => [
                lane < 0 ? processes[rank].name : anchor({ tab: 'timeline', time: `${from},${to}`,
                    lanes: `${Math.max(0, lane - 12)},${lane + 11}` }, processes[rank].name),
                span('muted', ` rank ${rank}${processes[rank].mpi ? ' of MPI' : ''}, on ${processes[rank].node}`)] },
            { key: 'start', title: 'Starts at', value: ({ from, lane }) => (lane < 0 ? 0 : from) },
            { key: 'life', title: 'Lasts', value: lifeOf, bar: { whole: run.report.duration, colour: 'mpi' } },
            { key: 'on_path', title: 'Critical path', value: ({ rank }) => path.per_rank[rank],
                text: (time) => percentText(time, path.length), bar: { whole: path.length, colour: 'muted' } },
        ],
        roots: rows.filter(({ rank }) => processes[rank].parent === null),
        nameOf: ({ rank }) => processes[rank].name,
        idOf: ({ rank }) => String(rank),
        childrenOf: ({ children }) => children,
        opensAtFirst: () => true,
    })));
}
