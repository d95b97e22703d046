// What a timeline's tooltip says about a point.
import { amountText, countText, instantText, percentText, sizeText, timeText } from './format.js';
import { Code, indexAt, isSummary, laneName } from './lanes.js';
import { describeLogMarks } from './logs.js';

/** @param {Run} run @param {Lane} lane @param {number} at */
function describePiece(run, lane, at) {
    const { begins, ends, codes, paths, extras, shares } = lane.pieces;
    const length = timeText(ends[at] - begins[at]);
    const { description } = run.paths[paths[at]];
    if (codes[at] === Code.mixed) {
        const [mpi, waiting, other] = shares.subarray(3 * at, 3 * at + 3);
        const split = `${percentText(Math.max(0, 1 - mpi - waiting - other))} computing, ${percentText(mpi)} MPI, ` +
            `${percentText(waiting)} waiting`;
        if (!isSummary(lane.pieces, at)) return [`Polling for ${length}`, description, split];
        return [`A summary of ${countText(extras[at], 'interval')} in ${length}`, split, `Longest: ${description}`];
    }
    if (run.paths[paths[at]].idle) {
        return [`Idle for ${length}`, lane.name ? 'Between kernels and copies' : 'Between parallel regions'];
    }
    if (lane.name && codes[at] < Code.wait) return [`On the device for ${length}`, description];
    if (codes[at] < Code.wait) return [`${['Computing', 'In MPI', 'Starting or ending'][codes[at]]} for ${length}`,
        description];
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

/** @param {Run} run @param {number[]} line */
function describeMessage(run, [, , , , receiver, at]) {
    const { senders, bytes, tags, sent, received } = run.lanes[receiver].messages;
    const sender = run.lanes[run.laneOfThread.get(senders[at]) ?? receiver];
    return `Message from rank ${sender.rank} to rank ${run.lanes[receiver].rank}: ${sizeText(bytes[at])}, ` +
        `tag ${tags[at]}, received after ${timeText(received[at] - sent[at])}`;
}

/**
 * @param {import('./frame.js').Frame} frame
 * @param {number[][]} messageLines
 * @param {number} x
 * @param {number} y
 * @returns {string[]}
 */
export function describePoint(frame, messageLines, x, y) {
    const { run, view } = frame;
    const logged = describeLogMarks(frame, x, y);
    if (logged.length > 0) return logged;
    const lane = run.lanes[frame.laneAt(y)];
    if (!lane) return [];
    const place = `${laneName(lane)} on ${run.nodes[lane.node]}`;
    if (x < frame.left || x > frame.right) {
        return [place, `Caused ${timeText(run.report.delay.per_rank[lane.rank])} of waiting`,
            `On the critical path for ${timeText(run.report.critical_path.per_rank[lane.rank])}`];
    }
    const time = frame.timeAt(x);
    const piece = indexAt(lane.pieces, time);
    if (piece < 0) return [];
    const message = messageLines.find((line) => distanceToLine(line, x, y) < 3);
    return [
        ...describePiece(run, lane, piece),
        ...describeStrips(run, view, lane, time),
        ...(message ? [describeMessage(run, message)] : []),
        `${place}, at ${instantText(time, 1 / frame.pixelsPerSecond)} s`,
    ];
}
