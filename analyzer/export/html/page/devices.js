// The GPUs: how busy they were, their kernels and copies, and their streams.
import { searchBox, searchFor } from './controls.js';
import { card, div, fill, note, span } from './dom.js';
import { eventAtPiece, eventLink } from './events.js';
import { countText, percentText, sizeText, timeText } from './format.js';
import { anchor } from './fragment.js';
import { isSummary, laneName } from './lanes.js';
import { rankChart } from './rank_chart.js';
import { treeTable } from './tree_table.js';

/** @param {Run} run */
function surveyStreams(run) {
    /** @type {Map<string, TimelineEvent>} */
    const longest = new Map();
    const streams = run.lanes.flatMap((lane, number) => {
        if (!lane.isStream) return [];
        const { count, begins, ends, paths, shares } = lane.pieces;
        let busy = 0;
        for (let at = 0; at < count; ++at) {
            const length = ends[at] - begins[at];
            busy += length * (1 - shares[4 * at + 1] - shares[4 * at + 2]);
            const { name } = run.paths[paths[at]];
            const known = longest.get(name);
            if (!isSummary(lane.pieces, at) && (!known || length > known.end - known.begin)) {
                longest.set(name, eventAtPiece(run, number, at));
            }
        }
        return [{ lane, number, busy }];
    });
    return { longest, streams };
}

/** @param {HTMLElement} parent @param {Run} run */
export function showDevices(parent, run) {
    const { gpu, critical_path: { length }, duration } = run.report;
    if (!gpu) {
        fill(parent, div('card', note('The trace has no GPU. Record with --gpu.')));
        return;
    }
    const { longest, streams } = surveyStreams(run);
    const whole = Object.values(gpu.kernels).reduce((sum, { time }) => sum + time, gpu.copies.time);
    /** @typedef {[string, DeviceTotal]} Named */
    /** @type {(title: string, more: (Column<Named> & {key: string})[]) => (Column<Named> & {key: string})[]} */
    const columns = (title, more) => [
        { key: 'name', title, content: ([name]) => name },
        { key: 'count', title: 'Runs', value: ([, { count }]) => count, text: countText },
        ...more,
        { key: 'mean', title: 'Mean', value: ([, { time, count }]) => time / (count || 1) },
        { key: 'time', title: 'Time', value: ([, { time }]) => time, bar: { whole, colour: 'device' } },
        { key: 'on_path', title: 'Critical path', value: ([, total]) => total.on_path,
            text: (time) => percentText(time, length), bar: { whole: length, colour: 'muted' } },
        { key: 'longest', title: 'Longest', help: 'Of those that the timeline holds singly', content: ([name]) => {
            const event = longest.get(name);
            return event && span('word', eventLink(run, event, timeText(event.end - event.begin)));
        } },
    ];
    const kernels = div('scrolls');
    const drawKernels = () => fill(kernels, treeTable('kernels', {
        name: `kernels ${run.number}`, sortKey: 'kernel_sort', order: 'time', columns: columns('Kernel', []),
        roots: Object.entries(gpu.kernels).filter(([name]) => searchFor('kernel_filter')?.(name) ?? true),
        nameOf: ([name]) => name,
    }));
    drawKernels();

    fill(parent,
        card('', 'The device of each rank', rankChart([
            { colour: 'device', title: 'Busy with a kernel or a copy', times: gpu.busy.per_rank },
            { colour: 'other', title: 'Idle during the run', times: gpu.idle.per_rank },
        ], parent.clientWidth - 62)),
        card('', countText(Object.keys(gpu.kernels).length, 'kernel'),
            div('controls', searchBox('Filter', 'kernel_filter', drawKernels)), kernels),
        gpu.copies.count > 0 && card('', 'Copies', treeTable('copies', {
            name: `copies ${run.number}`, sortKey: 'copy_sort', order: 'time', nameOf: ([name]) => name,
            columns: columns('Direction',
                [{ key: 'bytes', title: 'Bytes', value: ([, { bytes = 0 }]) => bytes, text: sizeText }]),
            roots: Object.entries(gpu.copies.per_direction),
        })),
        card('', countText(streams.length, 'stream'), div('scrolls', treeTable('streams', {
            name: `streams ${run.number}`, sortKey: 'stream_sort', order: 'busy', roots: streams,
            nameOf: ({ lane }) => laneName(lane),
            columns: [
                { key: 'name', title: 'Stream', content: ({ lane, number }) => anchor(
                    { tab: 'timeline', time: null, lanes: `${number - lane.index},${number}` }, laneName(lane)) },
                { key: 'busy', title: 'Busy', value: ({ busy }) => busy, bar: { whole: duration, colour: 'device' } },
            ],
        }))));
}
