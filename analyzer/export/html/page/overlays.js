// What is drawn over the lanes: names, counters, messages, the critical path, findings and the selection.
import { fitted } from './dom.js';
import { awaitedLane, resolve } from './events.js';
import { clamp } from './format.js';
import { Code, eachBetween, firstAfter, isSummary, laneName } from './lanes.js';
import { drawLogMarks } from './logs.js';
import { colour } from './palette.js';
import { Coverage } from './raster.js';
import { laneOfRank } from './run.js';

/** @typedef {import('./frame.js').Frame} Frame */

/**
 * Writes a name into each interval that is wide enough.
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 * @param {Intervals} track
 * @param {number} y
 * @param {(at: number) => string} nameOf May set the colour.
 */
function nameIntervals(context, frame, track, y, nameOf) {
    eachBetween(track, frame.view.from, frame.view.to, (at, begin, end) => {
        const width = (end - begin) * frame.pixelsPerSecond;
        if (width > 44) context.fillText(fitted(context, nameOf(at), width - 8), frame.x(begin) + 5, y);
    });
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame */
function drawNames(context, frame) {
    const { run } = frame;
    if (frame.bandHeight < 13 || frame.lanesPerRow > 1) return;
    const [ink, light, dark] = ['ink', 'on-dark', 'on-light'].map(colour);
    frame.eachRow(([lane], top) => {
        const { codes, paths, extras } = lane.pieces;
        nameIntervals(context, frame, lane.pieces, top + Math.min(10, frame.bandHeight / 2), (at) => {
            const { name, label, does } = run.paths[paths[at]];
            if (codes[at] >= Code.wait) {
                context.fillStyle = lane.pieces.shares[4 * at + 1] > 0 ? dark : ink;
                const cause = run.lanes[run.laneOfThread.get(extras[at]) ?? -1];
                if (!cause) return name;
                const isOwn = cause.rank === lane.rank && cause !== lane;
                return `${name} waits for ${isOwn ? cause.name ?? `thread ${cause.index}` : laneName(cause)}`;
            }
            context.fillStyle = codes[at] === Code.mpi ? light : ink;
            return isSummary(lane.pieces, at) || (lane.isStream && does === 'idle') ? '' : label;
        });
        if (frame.kernelHeight < 11) return;
        context.save();
        context.font = '11px system-ui, sans-serif';
        context.fillStyle = ink;
        nameIntervals(context, frame, lane.rivals, top + frame.bandHeight + frame.kernelHeight / 2,
            (at) => run.rival_labels[lane.rivals.labels[at]].replace(/ \(pid \d+\)$/, ''));
        context.restore();
    });
}

/**
 * All lanes share one scale, from zero to the highest column in view.
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 */
function drawCounter(context, frame) {
    if (frame.counterHeight === 0) return;
    const { view } = frame;
    // The scale starts at 0, or below the lowest level if that is negative.
    let floor = 0;
    frame.eachRow(([lane]) => {
        const spans = lane.counters.get(view.counter);
        if (spans) eachBetween(spans, view.from, view.to, (at) => (floor = Math.min(floor, 1.25 * spans.values[at])));
    });
    /** @type {[Float32Array, number][]} */
    const strips = [];
    frame.eachRow(([lane], top) => {
        const spans = lane.counters.get(view.counter);
        if (!spans) return;
        const coverage = new Coverage(frame, frame.width, 1);
        eachBetween(spans, view.from, view.to, (at, from, to) => coverage.add(0, from, to, spans.values[at] - floor));
        strips.push([coverage.amounts, top + frame.bandHeight + frame.kernelHeight + frame.counterHeight]);
    });
    const highest = Math.max(...strips.map(([values]) => Math.max(...values)));
    context.fillStyle = colour('counter');
    for (const [values, base] of strips) {
        values.forEach((value, x) => {
            context.fillRect(frame.left + x, base, 1, (-(frame.counterHeight - 1) * value) / highest);
        });
    }
}

/**
 * Visits the messages that cross the view, until `visit` returns false.
 * @param {Frame} frame
 * @param {(receiver: number, at: number, sender: number) => boolean} visit
 */
function eachMessageInView(frame, visit) {
    const { run, view } = frame;
    const shown = (/** @type {number} */ lane) => lane >= view.firstLane && lane < view.firstLane + view.lanes;
    return run.lanes.every(({ messages }, receiver) => {
        for (let at = 0; at < messages.count; ++at) {
            if (messages.received[at] < view.from || messages.sent[at] > view.to) continue;
            const sender = run.laneOfThread.get(messages.senders[at]) ?? receiver;
            if ((shown(sender) || shown(receiver)) && !visit(receiver, at, sender)) return false;
        }
        return true;
    });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 * @returns {number[][] | null} For each line, its ends, its receiver and its index; null if there are too many.
 */
function drawMessages(context, frame) {
    /** @type {number[][]} */
    const lines = [];
    const most = (frame.width * Math.min(frame.rows, 24)) / 12;
    const all = eachMessageInView(frame, (receiver, at, sender) => {
        const { sent, received } = frame.run.lanes[receiver].messages;
        return most > lines.push(
            [frame.x(sent[at]), frame.middleOf(sender), frame.x(received[at]), frame.middleOf(receiver), receiver, at]);
    });
    if (!all) return null;
    context.save();
    context.strokeStyle = context.fillStyle = colour('ink');
    context.globalAlpha = lines.length > 100 ? 0.22 : 0.4;
    for (const [x0, y0, x1, y1] of lines) {
        context.beginPath();
        context.moveTo(x0, y0);
        context.lineTo(x1, y1);
        context.stroke();
        context.fillRect(x1 - 1.5, y1 - 1.5, 3, 3);
    }
    context.restore();
    return lines;
}

/**
 * The critical path as [begin, end, lane]. Where it changes lanes too often to follow by eye, each stretch of a few
 * pixels goes to the lane that holds most of it.
 * @param {Frame} frame
 */
function pathSegments(frame) {
    const { run, view } = frame;
    let count = 0;
    for (const lane of run.lanes) count += firstAfter(lane.path, view.to) - firstAfter(lane.path, view.from);

    /** @type {number[][]} */
    const segments = [];
    let exact = count < frame.width / 8;
    run.lanes.forEach(({ path }, lane) => exact && eachBetween(path, view.from, view.to, (at, begin, end) => {
        if (path.values[at] < 1) exact = false;
        segments.push([begin, end, lane]);
    }));
    if (exact) return segments.sort((a, b) => a[0] - b[0]);

    const coverage = new Coverage(frame, Math.ceil(frame.width / 10), 1);
    const leaders = Array.from({ length: coverage.width }, () => ({ lane: -1, amount: 0 }));
    run.lanes.forEach(({ path }, lane) => {
        if (path.count === 0) return;
        eachBetween(path, view.from, view.to, (at, begin, end) => coverage.add(0, begin, end, path.values[at]));
        leaders.forEach((leader, x) => {
            if (coverage.amounts[x] > leader.amount) leaders[x] = { lane, amount: coverage.amounts[x] };
        });
        coverage.amounts.fill(0);
    });
    return leaders.map(({ lane }, x) => [view.from + x / coverage.scale, view.from + (x + 1) / coverage.scale, lane])
        .filter((segment) => segment[2] >= 0);
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {number[][]} segments */
function drawCriticalPath(context, frame, segments) {
    const along = new Path2D();
    const across = new Path2D();
    let previous = NaN;
    for (const [begin, end, lane] of segments) {
        const y = frame.pathLevelOf(lane);
        across.moveTo(frame.x(begin), previous);
        across.lineTo(frame.x(begin), y);
        along.moveTo(frame.x(begin), y);
        along.lineTo(frame.x(end), y);
        previous = y;
    }
    context.save();
    context.lineCap = 'round';
    for (const [name, extra] of /** @type {const} */ ([['card', 2], ['path', 0]])) {
        context.strokeStyle = colour(name);
        context.lineWidth = 1.25 + extra / 2;
        context.stroke(across);
        context.lineWidth = 3 + extra;
        context.stroke(along);
    }
    context.restore();
}

/**
 * Numbers each finding's worst instance, and frames that of the chosen one.
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 * @returns {number[][]} The left, the right and the lane of each mark, the topmost first.
 */
function drawFindings(context, frame) {
    const { run, view } = frame;
    const marks = [];
    context.save();
    context.textAlign = 'center';
    context.font = 'bold 12px system-ui, sans-serif';
    context.lineWidth = 2;
    const chosenLast = [...run.report.findings.keys()].reverse()
        .sort((a, b) => Number(a === view.finding) - Number(b === view.finding));
    for (const finding of chosenLast) {
        const { worst } = run.report.findings[finding];
        if (!worst || worst.to < view.from || worst.from > view.to) continue;
        const lane = laneOfRank(run, worst.rank);
        const top = frame.topOf(lane);
        if (lane < view.firstLane || lane >= view.firstLane + view.lanes) continue;
        const [left, right] = [worst.from, worst.to].map((time) => clamp(frame.x(time), frame.left, frame.right));
        context.strokeStyle = context.fillStyle = colour(finding === view.finding ? 'blamed' : 'muted');
        if (finding === view.finding) {
            context.strokeRect(left - 2, top - 2, right - left + 4, frame.bandHeight + frame.kernelHeight + 4);
        }
        marks.unshift([finding === view.finding ? Math.min(left - 2, right - 9) : right - 9, right + 9, lane]);
        context.beginPath();
        context.arc(right, top - 2, 9, 0, 2 * Math.PI);
        context.fill();
        context.fillStyle = colour(finding === view.finding ? 'on-dark' : 'card');
        context.fillText(String(finding + 1), right, top - 1);
    }
    context.restore();
    return marks;
}

/**
 * Outlines the selected event, with a dashed line to the lane that ended its wait, or thickens the selected message.
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 * @returns {number[][]} As drawFindings does.
 */
function drawPick(context, frame) {
    const { run, view } = frame;
    const picked = resolve(run, view.pick);
    if (!picked) return [];
    const [left, right] = [picked.begin, picked.end].map((time) => frame.x(time));
    const [outline, release] = [new Path2D(), new Path2D()];
    if (picked.kind === 'event') {
        const [from, to] = [left, right].map((x) => clamp(x, frame.left - 9, frame.right + 9));
        outline.rect(from - 1, frame.middleOf(picked.lane) - frame.bandHeight / 2 + 1, to - from + 2,
            frame.bandHeight - 2);
        if (awaitedLane(run, picked) >= 0) {
            const x = frame.x(run.lanes[picked.lane].pieces.ends[picked.wait]);
            release.moveTo(x, frame.middleOf(picked.lane));
            release.lineTo(x, frame.middleOf(awaitedLane(run, picked)));
        }
    } else {
        outline.moveTo(left, picked.kind === 'log' ? frame.top : frame.middleOf(picked.sender));
        outline.lineTo(right, picked.kind === 'log' ? frame.bottom : frame.middleOf(picked.lane));
    }
    context.save();
    for (const [name, width] of /** @type {const} */ ([['card', 5], ['picked', 3]])) {
        context.strokeStyle = colour(name);
        context.lineWidth = width;
        context.stroke(outline);
    }
    context.setLineDash([5, 4]);
    context.stroke(release);
    context.restore();
    return picked.kind === 'event' ? [[left - 2, right + 2, picked.lane]] : [];
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame */
function drawSelection(context, frame) {
    if (!frame.view.selection) return;
    const [left, right] = frame.view.selection.map((time) => clamp(frame.x(time), frame.left, frame.right));
    context.save();
    context.fillStyle = colour('card');
    context.globalAlpha = 0.6;
    context.fillRect(frame.left, frame.top, left - frame.left, frame.height);
    context.fillRect(right, frame.top, frame.right - right, frame.height);
    context.restore();
    context.strokeStyle = colour('ink');
    context.strokeRect(left, frame.top, right - left, frame.height);
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame @returns {Drawn} */
export function drawOverlays(context, frame) {
    context.save();
    context.beginPath();
    context.rect(frame.left, frame.top, frame.width, frame.height);
    context.clip();
    drawCounter(context, frame);
    const messages = frame.view.messages ? drawMessages(context, frame) : [];
    const path = frame.view.path ? pathSegments(frame) : [];
    drawCriticalPath(context, frame, path);
    drawNames(context, frame);
    const picks = drawPick(context, frame);
    context.restore();
    drawLogMarks(context, frame);
    drawSelection(context, frame);
    return { messages, path, marks: [...picks, ...drawFindings(context, frame)] };
}
