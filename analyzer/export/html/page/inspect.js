// What is drawn at a point of a timeline, and what its tooltip says.
import { eventAt, messageAt, resolve } from './events.js';
import { amountText, countText, instantText, percentText, sizeText, timeText } from './format.js';
import { Code, indexAt, isSummary, laneName, sharesOf } from './lanes.js';
import { linesAt, origin } from './logs.js';
import { mostDelaying, rowName } from './margins.js';
import { depthInStack } from './raster.js';

/** @typedef {import('./frame.js').Frame} Frame */

const mostLinesInTooltip = 6;
/** How many pixels the mouse may be from a line. */
const reach = 3;

/** @param {Run} run @param {TimelineEvent} event */
export function eventName(run, { lane, at, path }) {
    return isSummary(run.lanes[lane].pieces, at) ? 'Summarized events' : run.paths[path].label;
}

/** @param {Run} run @param {Lane} lane */
export function placeName(run, lane) {
    return run.nodes[lane.node] === '' ? laneName(lane) : `${laneName(lane)} on ${run.nodes[lane.node]}`;
}

/** @param {Run} run @param {Lane} lane @param {number} at */
export function describePiece(run, lane, at) {
    const { begins, ends, codes, paths, extras } = lane.pieces;
    const length = timeText(ends[at] - begins[at]);
    const { description, does } = run.paths[paths[at]];
    if (codes[at] === Code.mixed) {
        const { computing, communicating, waiting, file_io: files } = sharesOf(lane.pieces, at);
        const split = `${percentText(computing)} computing, ${percentText(communicating)} MPI, ` +
            `${files > 0 ? `${percentText(files)} file I/O, ` : ''}${percentText(waiting)} waiting`;
        if (!isSummary(lane.pieces, at)) return [`Polling for ${length}`, description, split];
        return [`A summary of ${countText(extras[at], 'interval')} in ${length}`, split, `Longest: ${description}`];
    }
    if (does === 'idle') return [`Idle for ${length}`, lane.name
        ? 'Between kernels and copies' : 'Between parallel regions'];
    if (lane.name && codes[at] < Code.wait) return [`On the device for ${length}`, description];
    if (codes[at] < Code.wait) {
        const doing = ['Computing', does === 'synchronize'
            ? 'In a call' : 'In MPI', 'Starting or ending', 'In file I/O'];
        return [`${doing[codes[at]]} for ${length}`, description];
    }
    const cause = run.lanes[run.laneOfThread.get(extras[at]) ?? -1];
    return [`Waiting ${length}${cause ? ` for ${laneName(cause)}` : ''}`, description,
        run.wait_kinds[codes[at] - Code.wait].title];
}

/** @param {Run} run @param {View} view @param {Lane} lane @param {number} time */
function describeStrips(run, view, lane, time) {
    const lines = [];
    const onPath = lane.path.values[indexAt(lane.path, time)];
    if (onPath > 0) lines.push(onPath === 1 ? 'On the critical path' : `${percentText(onPath)} on the critical path`);

    const { kernel, rivals } = lane;
    const at = indexAt(kernel, time);
    if (at >= 0) {
        const length = timeText((kernel.ends[at] - kernel.begins[at]) * kernel.values[at]);
        lines.push(`Kernel: ${run.kernel_labels[kernel.labels[at]]} for ${length}`);
    }
    const rival = indexAt(rivals, time);
    if (rival >= 0) lines.push(`Ran instead: ${run.rival_labels[rivals.labels[rival]]}`);

    const counter = run.counters.find(({ id }) => id === view.counter);
    const spans = lane.counters.get(view.counter);
    const value = spans?.values[indexAt(spans, time)];
    if (counter && value !== undefined) lines.push(`${counter.name}: ${amountText(value)} ${counter.unit}`);
    return lines;
}

/** @param {number[]} line @param {number} x @param {number} y */
function distanceToLine([x0, y0, x1, y1], x, y) {
    const along = ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2 || 1);
    const share = Math.max(0, Math.min(1, along));
    return Math.hypot(x - x0 - share * (x1 - x0), y - y0 - share * (y1 - y0));
}

/** @param {Frame} frame @param {Drawn} drawn @param {number} x @param {number} y */
function messageNear({ run }, { messages }, x, y) {
    let nearest = { distance: reach, line: /** @type {number[]} */ ([]) };
    for (const line of messages ?? []) {
        const distance = distanceToLine(line, x, y);
        if (distance < nearest.distance) nearest = { distance, line };
    }
    return nearest.line.length > 0 ? messageAt(run, nearest.line[4], nearest.line[5]) : null;
}

/** @param {Run} run @param {TimelineMessage} message */
function describeMessage(run, { lane, at, sender, begin, end }) {
    const { bytes, tags } = run.lanes[lane].messages;
    return `Message from rank ${run.lanes[sender].rank} to rank ${run.lanes[lane].rank}: ${sizeText(bytes[at])}, ` +
        `tag ${tags[at]}, received after ${timeText(end - begin)}`;
}

/**
 * Of the lanes that share a row, the one that is drawn at a point: that of a bar, a mark or the critical path, or else
 * the one whose state has that place in the column's stack.
 * @param {Frame} frame
 * @param {Drawn} drawn
 * @param {number} x
 * @param {number} y
 * @returns {number} -1 outside the rows.
 */
function laneAtPoint(frame, drawn, x, y) {
    const { run, view } = frame;
    const row = frame.lanesAt(y);
    if (row.length < 2) return row[0] ?? -1;
    if (x > frame.right) return row[mostDelaying(run, row.map((lane) => run.lanes[lane]))];
    const time = frame.timeAt(x);
    const marked = drawn.marks.find(([left, right, lane]) => row.includes(lane) && x >= left && x <= right);
    if (marked) return marked[2];
    const onPath = drawn.path.find(([begin, end, lane]) => row.includes(lane) && time >= begin && time <= end);
    if (onPath && Math.abs(y - frame.pathLevelOf(onPath[2])) <= reach) return onPath[2];
    const stacked = row.map((lane) => ({ lane, depth: depthInStack(run, view, run.lanes[lane], time) }))
        .sort((a, b) => a.depth - b.depth);
    const share = Math.min(1, Math.floor(y - frame.topOf(row[0])) / Math.max(1, frame.bandHeight - 1));
    return stacked[Math.round(share * (row.length - 1))].lane;
}

/** @param {Frame} frame @param {Drawn} drawn @param {number} x @param {number} y @returns {Picked | null} */
export function pickAt(frame, drawn, x, y) {
    if (x < frame.left || x > frame.right) return null;
    const [line] = linesAt(frame, x, y);
    if (line !== undefined) return resolve(frame.run, { kind: 'log', lane: 0, at: line });
    return (y >= frame.top && messageNear(frame, drawn, x, y)) ||
        eventAt(frame.run, laneAtPoint(frame, drawn, x, y), frame.timeAt(x));
}

/** @param {Frame} frame @param {Drawn} drawn @param {number} x @param {number} y @returns {string[]} */
export function describePoint(frame, drawn, x, y) {
    const { run, view } = frame;
    const logged = linesAt(frame, x, y).map((at) => run.report.logs[at]);
    if (logged.length > 0) {
        return [`${countText(logged.length, 'line')} of the log`,
            ...logged.slice(0, mostLinesInTooltip).map((line) => `${origin(line)}: ${line.text}`)];
    }
    const row = frame.lanesAt(y).map((lane) => run.lanes[lane]);
    const shared = row.length > 1 ? [`This row adds up ranks ${rowName(row)}`] : [];
    if (x < frame.left && row.length > 1) return shared;
    const lane = run.lanes[laneAtPoint(frame, drawn, x, y)];
    if (!lane) return [];
    const place = placeName(run, lane);
    if (x < frame.left || x > frame.right) {
        return [place, `Caused ${timeText(run.report.delay.per_rank[lane.rank])} of waiting`,
            `On the critical path for ${timeText(run.report.critical_path.per_rank[lane.rank])}`, ...shared];
    }
    const time = frame.timeAt(x);
    const piece = indexAt(lane.pieces, time);
    if (piece < 0) return [];
    const message = messageNear(frame, drawn, x, y);
    return [
        ...describePiece(run, lane, piece),
        ...describeStrips(run, view, lane, time),
        ...(message ? [describeMessage(run, message)] : []),
        ...shared,
        `${place}, at ${instantText(time - run.origin, 1 / frame.pixelsPerSecond)} s`,
    ];
}
