// The lines of the logs: marks on the timeline, and a list of those in view.
import { card, div, note, span } from './dom.js';
import { countText, instantText } from './format.js';
import { colour } from './palette.js';

/** @typedef {import('./frame.js').Frame} Frame */

const mostListed = 40;
const mostInTooltip = 6;
const markSize = 4;

/** @param {LogLine} line */
function origin({ rank, source }) {
    return rank === null ? source : `rank ${rank}`;
}

/** @param {Run} run @param {View} view */
function linesInView({ report }, { from, to }) {
    return report.logs.filter(({ time }) => time >= from && time <= to);
}

/** @param {LogLine[]} lines @param {number} precision Of their times, in seconds. */
export function logRows(lines, precision) {
    return lines.map((line) => div('log-line',
        span('muted', `${instantText(line.time, precision)} s, ${origin(line)}`), span('log-text', line.text)));
}

/**
 * Visits each line in view, with the point that its mark hangs from: the top of its rank, or of the whole plot.
 * @param {Frame} frame
 * @param {(line: LogLine, x: number, y: number) => void} visit
 */
function eachMark(frame, visit) {
    const lines = linesInView(frame.run, frame.view);
    if (lines.length === 0) return;
    const firstLanes = new Map([...frame.run.lanes.entries()].reverse().map(([at, { rank }]) => [rank, at]));
    for (const line of lines) {
        const top = line.rank === null ? frame.top : frame.topOf(firstLanes.get(line.rank) ?? -1);
        if (top < frame.top || top >= frame.bottom) continue;
        visit(line, frame.x(line.time), line.rank === null ? top - 2 * markSize : top);
    }
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame */
export function drawLogMarks(context, frame) {
    context.fillStyle = colour('ink');
    context.beginPath();
    eachMark(frame, (line, x, y) => {
        context.moveTo(x - markSize, y);
        context.lineTo(x + markSize, y);
        context.lineTo(x, y + 1.5 * markSize);
    });
    context.fill();
}

/** @param {Frame} frame @param {number} x @param {number} y @returns {string[]} */
export function describeLogMarks(frame, x, y) {
    /** @type {string[]} */
    const near = [];
    eachMark(frame, (line, markX, markY) => {
        if (Math.abs(x - markX) <= markSize && Math.abs(y - markY - markSize) <= 1.5 * markSize) {
            near.push(`${origin(line)}: ${line.text}`);
        }
    });
    return near.length === 0 ? [] : [`${countText(near.length, 'line')} of the log`, ...near.slice(0, mostInTooltip)];
}

/** @param {Run} run @param {View} view */
export function logCard(run, view) {
    const { logs, log_lines: all } = run.report;
    const lines = linesInView(run, view);
    return logs.length > 0 && card('logs', `Log: ${countText(lines.length, 'line')} in view`,
        logRows(lines.slice(0, mostListed), (view.to - view.from) / 1000),
        lines.length > mostListed && note('Zoom in to see the others.'),
        logs.length < all && note(`The page holds ${logs.length} of ${countText(all, 'line')}, evenly chosen. ` +
            'Run mpianalyze with --from and --to for all lines of a part.'));
}
