// The lines of the logs: a row and marks on the timeline, and a list of those in view.
import { button, card, div, fitted, note, span } from './dom.js';
import { countText, instantText } from './format.js';
import { colour } from './palette.js';

/** @typedef {import('./frame.js').Frame} Frame */

const mostListed = 40;
const markSize = 4;

/** @param {LogLine} line */
export function origin({ rank, source }) {
    return rank === null ? source : `rank ${rank}`;
}

/** @param {Run} run @param {View} view @returns {number[]} Their places in the report's list. */
function linesInView({ report: { logs } }, { from, to }) {
    return [...logs.keys()].filter((at) => logs[at].time >= from && logs[at].time <= to);
}

/** @param {LogLine[]} lines @param {number} precision Of their times, in seconds. */
export function logRows(lines, precision) {
    return lines.map((line) => div('log-line',
        span('muted', `${instantText(line.time, precision)} s, ${origin(line)}`), span('log-text', line.text)));
}

/**
 * Visits each line in view with the points that its marks hang from: in the row of the logs, and at the top of its
 * rank. In the row, its text has the room up to the next line.
 * @param {Frame} frame
 * @param {(at: number, x: number, y: number, room: number) => void} visit
 */
function eachMark(frame, visit) {
    const { run: { lanes, report: { logs } }, view } = frame;
    const lines = linesInView(frame.run, view);
    if (lines.length === 0) return;
    const firstLanes = new Map([...lanes.entries()].reverse().map(([at, { rank }]) => [rank, at]));
    for (const at of lines) {
        const x = frame.x(logs[at].time);
        visit(at, x, frame.logTop + 2, Math.min(frame.right, frame.x(logs[at + 1]?.time ?? Infinity)) - x);
        const lane = firstLanes.get(logs[at].rank ?? -1) ?? -1;
        if (lane >= view.firstLane && lane < view.firstLane + view.lanes) visit(at, x, frame.topOf(lane), 0);
    }
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame */
export function drawLogMarks(context, frame) {
    const { logs } = frame.run.report;
    if (logs.length === 0) return;
    context.save();
    context.fillStyle = colour('ink');
    context.beginPath();
    eachMark(frame, (at, x, y, room) => {
        context.moveTo(x - markSize, y);
        context.lineTo(x + markSize, y);
        context.lineTo(x, y + 1.5 * markSize);
        const text = room > 40 && fitted(context, logs[at].text.trim().replace(/\s+/g, ' '), room - 14, 4);
        if (text) context.fillText(text, x + 7, y + 7);
    });
    context.fill();
    context.textAlign = 'right';
    context.fillText('Log', frame.left - 8, frame.logTop + 9);
    context.restore();
}

/** @param {Frame} frame @param {number} x @param {number} y @returns {number[]} Those whose mark or text is there. */
export function linesAt(frame, x, y) {
    /** @type {number[][]} */
    const [marks, texts] = [[], []];
    eachMark(frame, (at, markX, markY, room) => {
        if (y < markY - 2 || y > (markY < frame.top ? frame.top - 1 : markY + 2 * markSize)) return;
        if (Math.abs(x - markX) <= markSize) marks.push(at);
        else if (room > 40 && x > markX && x < markX + room) texts.push(at);
    });
    return marks.length > 0 ? marks : texts;
}

/** @param {Run} run @param {View} view @param {(at: number) => void} select */
export function logCard(run, view, select) {
    const { logs, log_lines: all } = run.report;
    const [from, to] = view.selection ?? [view.from, view.to];
    const lines = linesInView(run, { ...view, from, to });
    const listed = lines.slice(0, mostListed);
    const rows = logRows(listed.map((at) => logs[at]), (to - from) / 1000);
    rows.forEach((row, at) => row.prepend(
        Object.assign(button('▾', () => select(listed[at]), 'Select this line'), { className: 'jump' })));
    return logs.length > 0 &&
        card('logs', `Log: ${countText(lines.length, 'line')} in ${view.selection ? 'the selected interval' : 'view'}`,
            rows, lines.length > mostListed && note('Zoom in to see the others.'),
            logs.length < all && note(`The page holds ${logs.length} of ${countText(all, 'line')}, evenly chosen. ` +
                'Run mpianalyze with --from and --to for all lines of a part.'));
}
