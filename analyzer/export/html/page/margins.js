// What surrounds the lanes: the time axis, the names of nodes and ranks, and the waiting that each rank caused.
import { fitted } from './dom.js';
import { instantText, ticks, timeText } from './format.js';
import { colour } from './palette.js';

/** @typedef {import('./frame.js').Frame} Frame */

/**
 * The parts of the view for which the page holds only summaries.
 * @param {Run} run
 * @param {View} view
 */
export function summarizedParts(run, view) {
    const parts = [];
    let from = view.from;
    for (const [begin, end] of [...run.details, [Infinity, Infinity]]) {
        const to = Math.min(begin, view.to, run.report.window[1]);
        if (to - from > 1e-9) parts.push([from, to]);
        from = Math.max(from, end);
    }
    return parts;
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame */
function drawAxis(context, frame) {
    const { from, to } = frame.view;
    const { origin } = frame.run;
    const { step, values } = ticks(from - origin, to - origin, frame.width / 110);
    context.fillStyle = colour('muted');
    context.textAlign = 'center';
    for (const time of values) {
        const [text, x] = [`${instantText(time, step)} s`, frame.x(origin + time)];
        context.fillText(text, Math.min(x, frame.right + 8 - context.measureText(text).width / 2), 9);
        context.fillRect(Math.round(x), 17, 1, 5);
    }
    context.fillRect(frame.left, 22, frame.width, 1);

    for (const [begin, end] of summarizedParts(frame.run, frame.view)) {
        const width = frame.x(end) - frame.x(begin);
        context.fillStyle = colour('line');
        context.fillRect(frame.x(begin), 24, width, 13);
        context.fillStyle = colour('muted');
        if (width > 90) context.fillText('summarized', frame.x(begin) + width / 2, 31);
    }
}

/** @param {Lane[]} lanes Those of one row. */
export function rowName(lanes) {
    const [{ rank, index, name, program }] = lanes;
    const ranks = [...new Set(lanes.map((lane) => lane.rank))].sort((a, b) => a - b);
    const last = ranks[ranks.length - 1];
    if (ranks.length > 1) return last - ranks[0] < ranks.length ? `${ranks[0]}–${last}` : `${ranks[0]}, ${ranks[1]}, …`;
    if (lanes.length > 1) return `${rank}`;
    if (name) return `${rank}: ${name}`;
    return index > 0 ? `${rank}.${index}` : program ? `${rank}: ${program}` : `rank ${rank}`;
}

/** @param {Run} run @param {Lane} lane */
function delayOf(run, lane) {
    return lane.index === 0 ? run.report.delay.per_rank[lane.rank] : 0;
}

/** @param {Run} run @param {Lane[]} lanes @returns {number} The place of the one that caused the most waiting. */
export function mostDelaying(run, lanes) {
    return lanes.reduce((best, lane, at) => (delayOf(run, lane) > delayOf(run, lanes[best]) ? at : best), 0);
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame */
function drawLaneNames(context, frame) {
    const { nodes } = frame.run;
    const [ink, muted, line] = ['ink', 'muted', 'line'].map(colour);
    const last = { node: -1, nodeName: -Infinity, rankName: -Infinity };
    frame.eachRow((lanes, top) => {
        const [lane] = lanes;
        const y = top + Math.max(5, frame.bandHeight / 2);
        if (nodes.length > 1 && lane.node !== last.node && top - last.nodeName >= 16) {
            context.fillStyle = line;
            context.fillRect(0, top - 1, frame.left - 4, 1);
            context.textAlign = 'left';
            context.fillStyle = muted;
            context.fillText(fitted(context, nodes[lane.node], frame.nodeWidth, 4), 0, Math.max(y, top + 7));
            last.nodeName = top;
        }
        last.node = lane.node;
        if (top - last.rankName < (frame.rowHeight < 14 ? 24 : 14)) return;
        context.textAlign = 'right';
        context.fillStyle = lane.index === 0 ? ink : muted;
        context.fillText(fitted(context, rowName(lanes), frame.left - frame.nodeWidth - 8, 4), frame.left - 8, y);
        last.rankName = top;
    });
}

/**
 * A row of several ranks shows the largest, so that one culprit among thousands stands out.
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 */
function drawDelays(context, frame) {
    const { run } = frame;
    const largest = run.largestDelay;
    if (largest === 0) return;
    const left = frame.right + 14;
    const [bar, muted] = ['blamed', 'muted'].map(colour);
    context.textAlign = 'left';
    context.fillStyle = muted;
    context.fillText('Waiting caused', left, 16);
    context.fillText('in the whole run', left, 30);
    frame.eachRow((lanes, top) => {
        const delay = delayOf(run, lanes[mostDelaying(run, lanes)]);
        const labelled = frame.rowHeight >= 28;
        context.fillStyle = bar;
        context.fillRect(left, top, (94 * delay) / largest, labelled ? 11 : Math.max(2, frame.bandHeight));
        context.fillStyle = muted;
        if (labelled && delay > 0) context.fillText(timeText(delay), left, top + 20);
    });
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame */
export function drawMargins(context, frame) {
    context.save();
    drawAxis(context, frame);
    drawLaneNames(context, frame);
    drawDelays(context, frame);
    context.restore();
}
