// The files that the program used, and the calls that spent the time on each.
import { searchBox, searchFor } from './controls.js';
import { card, div, fill, note, span } from './dom.js';
import { eventAt, eventLink } from './events.js';
import { countText, ranksText, sizeText, timeText } from './format.js';
import { anchor, numbers } from './fragment.js';
import { linkedName } from './links.js';
import { rankChart } from './rank_chart.js';
import { timesByRank } from './statistics.js';
import { table } from './table.js';
import { treeTable } from './tree_table.js';

/** @param {FileUse} file */
function rateOf({ bytes_read: read, bytes_written: written, time }) {
    return time > 0 ? (read + written) / time : 0;
}

/** @param {Run} run @param {FileCalls} calls */
function longestLink(run, { rank, path, longest: [from, to] }) {
    if (path === null || to <= from) return '';
    const events = run.lanes.flatMap((lane, at) => (lane.rank === rank && eventAt(run, at, (from + to) / 2)) || []);
    const text = `${timeText(to - from)} on rank ${rank}`;
    const event = events.find((one) => one.path === path) ?? events[0];
    return event ? eventLink(run, event, text) : text;
}

/** @param {Run} run @param {FileCalls[]} all @returns {FileCalls[]} Those that read alike become one. */
function joinedCalls(run, all) {
    /** @type {Map<string, FileCalls>} */
    const joined = new Map();
    const longestOf = (/** @type {FileCalls} */ { longest: [from, to] }) => to - from;
    for (const calls of all) {
        const key = `${calls.action} ${run.paths[calls.path ?? -1]?.description}`;
        const known = joined.get(key);
        joined.set(key, !known ? calls : { ...(longestOf(calls) > longestOf(known) ? calls : known),
            count: known.count + calls.count, bytes: known.bytes + calls.bytes, time: known.time + calls.time });
    }
    return [...joined.values()].sort((a, b) => b.time - a.time);
}

/** @param {Run} run @param {number} index */
function callsCard(run, index) {
    const file = run.report.io.files[index];
    return card('file-calls', file.path,
        note(`Used by ${ranksText(file.ranks)}. These calls take the most time.`),
        div('wide', table([
            { title: 'Call', content: ({ path }) => (path === null ? span('muted', 'Summed, and not traced singly')
                : linkedName(run, run.paths[path].description, run.paths[path])) },
            { title: 'Does', content: ({ action }) => span('word', action.replace('_', ' ')) },
            { title: 'Calls', value: ({ count }) => count, text: countText },
            { title: 'Bytes', value: ({ bytes }) => bytes, text: sizeText },
            { title: 'Per call', value: ({ bytes, count }) => Math.round(bytes / count), text: sizeText },
            { title: 'Time', value: ({ time }) => time, bar: { whole: file.time, colour: 'file_io' } },
            { title: 'Longest', content: (calls) => span('word', longestLink(run, calls)) },
        ], joinedCalls(run, run.file_calls[index]))));
}

/** @param {HTMLElement} parent @param {Run} run */
export function showFiles(parent, run) {
    const { io } = run.report;
    if (io.files.length === 0) {
        fill(parent, div('card', note('The trace has no file I/O.')));
        return;
    }
    const index = numbers('io')[0] in io.files ? numbers('io')[0] : 0;
    const rows = div('');
    /** @type {(key: FileFigure, title: string, text: (value: number) => string) => Column<FileUse> & {key: string}} */
    const figure = (key, title, text) => ({ key, title, text, value: (file) => file[key] });

    function draw() {
        const matches = searchFor('file_filter');
        fill(rows, treeTable('io-files', {
            name: `files ${run.number}`,
            sortKey: 'file_sort',
            order: 'time',
            columns: [
                { key: 'path', title: 'File', content: (file) => anchor({ io: io.files.indexOf(file) }, file.path,
                    { className: file === io.files[index] ? 'current' : '' }) },
                { key: 'ranks', title: 'Ranks', value: ({ ranks }) => ranks.length, text: countText },
                figure('opens', 'Opens', countText),
                figure('reads', 'Reads', countText), figure('bytes_read', 'Read', sizeText),
                figure('writes', 'Writes', countText), figure('bytes_written', 'Written', sizeText),
                figure('syncs', 'Syncs', countText), figure('lookups', 'Lookups', countText),
                { key: 'rate', title: 'Rate', help: 'Bytes over the time in its calls', value: rateOf,
                    text: (rate) => `${sizeText(Math.round(rate))}/s` },
                { ...figure('time', 'Time', timeText), bar: { whole: io.time, colour: 'file_io' } },
            ],
            roots: io.files.filter(({ path }) => !matches || matches(path)),
            nameOf: ({ path }) => path,
        }));
    }

    draw();
    const times = timesByRank(run, ...run.limits).map((split) => split.file_io);
    fill(parent,
        callsCard(run, index),
        card('file-list', `${countText(io.file_count, 'file')}: ${sizeText(io.bytes_read)} read and ` +
            `${sizeText(io.bytes_written)} written, in ${timeText(io.time)} summed over the ranks`,
        div('controls', searchBox('Filter', 'file_filter', draw),
            note('Click a file for its calls, and a heading to sort.',
                io.file_count > io.files.length &&
                    ` These are the ${io.files.length} costliest, and --json lists more.`,
                io.before_init.time > 0 && ` ${timeText(io.before_init.time)} of it came before MPI_Init.`)),
        div('scrolls', rows)),
        times.some((time) => time > 0) && card('', 'Time in traced file calls, by rank',
            rankChart([{ colour: 'file_io', title: 'File I/O', times }], parent.clientWidth - 62)));
}
