// Single events of the timeline, and the ways from one to another.
import { anchor } from './fragment.js';
import { Code, eachBetween, firstAfter, indexAt, isSummary } from './lanes.js';
import { viewAround, viewAsFragment, wholeView } from './view.js';

/** Less than the nanosecond that times are counted in. */
export const instant = 0.4e-9;
const mostSkipped = 5000;
/** In the order of FileAction in analyzer/model/files.hpp. */
const fileActions = ['open', 'close', 'read', 'write', 'sync', 'lookup', 'change', 'remove', 'rename', 'renamed to'];

/**
 * The waiting part of a call is a piece of its own, between the call's other parts.
 * @param {Pieces} pieces
 * @param {number} at
 * @returns {boolean} Whether the next piece belongs to the same event.
 */
export function continues({ count, codes, paths }, at) {
    return at + 1 < count && paths[at] === paths[at + 1] && codes[at] !== Code.mixed && codes[at + 1] !== Code.mixed &&
        (codes[at] >= Code.wait) !== (codes[at + 1] >= Code.wait);
}

/** @param {Run} run @param {number} lane @param {number} at @returns {TimelineEvent} */
export function eventAtPiece(run, lane, at) {
    const { pieces } = run.lanes[lane];
    let [first, last] = [at, at];
    while (first > 0 && continues(pieces, first - 1)) --first;
    while (continues(pieces, last)) ++last;
    let wait = -1;
    for (let piece = first; piece <= last; ++piece) wait = pieces.codes[piece] >= Code.wait ? piece : wait;
    return { kind: 'event', lane, at: first, last, wait, path: pieces.paths[at], begin: pieces.begins[first],
        end: pieces.ends[last] };
}

/** @param {Run} run @param {number} lane @param {number} time */
export function eventAt(run, lane, time) {
    const at = run.lanes[lane] ? indexAt(run.lanes[lane].pieces, time) : -1;
    return at < 0 ? null : eventAtPiece(run, lane, at);
}

/** @param {Run} run @param {number} lane The receiver. @param {number} at @returns {TimelineMessage} */
export function messageAt(run, lane, at) {
    const { sent, received, senders } = run.lanes[lane].messages;
    return { kind: 'message', lane, at, begin: sent[at], end: received[at],
        sender: run.laneOfThread.get(senders[at]) ?? lane };
}

/** @param {Run} run @param {Choice | null} choice @returns {Picked | null} */
export function resolve(run, choice) {
    if (!choice) return null;
    const { kind, lane, at } = choice;
    const { pieces, messages } = run.lanes[lane] ?? {};
    const isBelow = (count = 0) => Number.isInteger(at) && at >= 0 && at < count;
    if (kind === 'event') return isBelow(pieces?.count) ? eventAtPiece(run, lane, at) : null;
    if (kind === 'message') return isBelow(messages?.count) ? messageAt(run, lane, at) : null;
    const line = run.report.logs[at];
    return line ? { kind, lane, at, begin: line.time, end: line.time } : null;
}

/** @param {Run} run @param {TimelineEvent} event @param {Content} text */
export function eventLink(run, event, text) {
    const view = viewAround(run, wholeView(run), event.lane, event.begin, event.end);
    return anchor({ run: run.number, tab: 'timeline', ...viewAsFragment({ ...view, pick: event }) }, text);
}

/** @param {Run} run @param {TimelineEvent} event @returns {number} The lane that it waited for, or -1. */
export function awaitedLane(run, { lane, wait }) {
    return wait < 0 ? -1 : run.laneOfThread.get(run.lanes[lane].pieces.extras[wait]) ?? -1;
}

/**
 * What the lane that was waited for did for the longest part of the wait.
 * @param {Run} run
 * @param {TimelineEvent} event
 */
export function causeOf(run, event) {
    const lane = awaitedLane(run, event);
    if (lane < 0) return null;
    const { begins, ends } = run.lanes[event.lane].pieces;
    let longest = { at: -1, length: 0 };
    eachBetween(run.lanes[lane].pieces, begins[event.wait], ends[event.wait], (at, begin, end) => {
        if (end - begin > longest.length) longest = { at, length: end - begin };
    });
    return longest.at < 0 ? null : eventAtPiece(run, lane, longest.at);
}

/**
 * The call that ended a wait, or the kernel whose end did.
 * @param {Run} run
 * @param {TimelineEvent} event
 */
export function releaseOf(run, event) {
    const lane = awaitedLane(run, event);
    if (lane < 0) return null;
    const end = run.lanes[event.lane].pieces.ends[event.wait];
    return (!run.lanes[lane].isStream && eventAt(run, lane, end + instant)) || eventAt(run, lane, end - instant);
}

/** @param {Run} run @param {TimelineEvent} event @returns {TimelineMessage[]} Those that it sent or received. */
export function messagesOf(run, event) {
    const { thread, pieces } = run.lanes[event.lane];
    if (run.paths[event.path].kind !== 'call' || isSummary(pieces, event.at)) return [];
    return run.lanes.flatMap(({ messages: { count, sent, received, senders } }, lane) => {
        const found = [];
        for (let at = 0; at < count; ++at) {
            if ((senders[at] === thread && sent[at] >= event.begin && sent[at] < event.end) ||
                (lane === event.lane && received[at] > event.begin && received[at] <= event.end)) {
                found.push(messageAt(run, lane, at));
            }
        }
        return found;
    });
}

/** @param {Run} run @param {TimelineEvent} event What it did to files, or how it came to a device. */
export function operationsOf(run, { lane, at, begin }) {
    if (isSummary(run.lanes[lane].pieces, at)) return [];
    const { count, begins, kinds, bytes, subjects, launched } = run.lanes[lane].operations;
    const found = [];
    for (let one = 0; one < count; ++one) {
        if (begins[one] !== begin) continue;
        const action = fileActions[kinds[one]];
        const host = action ? undefined : run.laneOfThread.get(subjects[one] - 1);
        found.push({ action, bytes: bytes[one], file: action && run.file_labels[subjects[one]],
            launch: host === undefined ? null : eventAt(run, host, launched[one] + instant) });
    }
    return found;
}

/** @param {Run} run @param {TimelineEvent} event @returns {TimelineEvent[]} The kernels and copies that it started. */
export function launchedBy(run, event) {
    const { thread, rank } = run.lanes[event.lane];
    return run.lanes.flatMap(({ isStream, rank: owner, operations: { count, subjects, launched, begins } }, lane) => {
        const found = [];
        for (let at = 0; isStream && owner === rank && at < count; ++at) {
            if (subjects[at] === thread + 1 && launched[at] === event.begin) found.push(eventAt(run, lane, begins[at]));
        }
        return found.flatMap((one) => one ?? []);
    });
}

/** @param {Run} run @param {TimelineEvent} event @returns {number} Its seconds on the critical path. */
export function timeOnPath(run, { lane, begin, end }) {
    const { path } = run.lanes[lane];
    let time = 0;
    eachBetween(path, begin, end, (at, from, to) => (time += (to - from) * path.values[at]));
    return time;
}

/**
 * The nearest moment of the critical path in one direction. Of lanes that share a summary, the one with most of it.
 * @param {Run} run
 * @param {number} time
 * @param {number} direction 1 or -1.
 */
function nearestOnPath(run, time, direction) {
    let best = { lane: -1, span: -1, time, distance: Infinity, share: 0 };
    run.lanes.forEach(({ path }, lane) => {
        let span = firstAfter(path, time);
        if (direction < 0 && !(path.begins[span] <= time)) --span;
        if (span < 0 || span >= path.count) return;
        const near = Math.max(path.begins[span] + instant, Math.min(time, path.ends[span] - instant));
        const [distance, share] = [Math.abs(near - time), path.values[span]];
        if (distance < best.distance || (distance === best.distance && share > best.share)) {
            best = { lane, span, time: near, distance, share };
        }
    });
    return best;
}

/**
 * The next event along the critical path.
 * @param {Run} run
 * @param {Picked} picked
 * @param {number} direction 1 for later, and -1 for earlier.
 * @param {number} shortest Events with less time on the path are passed over.
 */
export function alongPath(run, picked, direction, shortest) {
    let [from, to] = [picked.begin, picked.end];
    if (picked.kind === 'event') {
        // A call that waited is on the path only from the end of its wait.
        const parts = /** @type {number[]} */ ([]);
        eachBetween(run.lanes[picked.lane].path, from, to, (_, begin, end) => parts.push(begin, end));
        if (parts.length > 0) [from, to] = [parts[0], parts[parts.length - 1]];
    }
    let event = null;
    for (let skipped = 0; skipped < mostSkipped; ++skipped) {
        const { lane, span, time } = nearestOnPath(run, direction > 0 ? to + instant : from - instant, direction);
        const next = eventAt(run, lane, time);
        if (!next) break;
        event = next;
        const { begins, ends } = run.lanes[lane].path;
        [from, to] = [Math.max(next.begin, begins[span]), Math.min(next.end, ends[span])];
        if (to - from >= shortest) break;
    }
    return event;
}

/** @param {Run} run @param {TimelineEvent} event @param {number} direction */
export function besideInLane(run, { lane, at, last }, direction) {
    const next = direction > 0 ? last + 1 : at - 1;
    return next >= 0 && next < run.lanes[lane].pieces.count ? eventAtPiece(run, lane, next) : null;
}

/**
 * Where a key leads from what is selected.
 * @param {Run} run
 * @param {View} view
 * @param {string} key
 * @returns {Picked | null}
 */
export function stepFrom(run, view, key) {
    const picked = resolve(run, view.pick);
    const middle = (view.from + view.to) / 2;
    // What is too short to see is not worth a step.
    const shortest = (view.to - view.from) / 300;
    if (key === 'p' || key === 'n') {
        const start = picked ?? { kind: 'log', lane: 0, at: 0, begin: middle, end: middle };
        return alongPath(run, start, key === 'n' ? 1 : -1, shortest);
    }
    if (picked?.kind === 'message') return key === 'c' ? eventAt(run, picked.sender, picked.begin + instant) : null;
    if (picked?.kind === 'log') {
        return key === 'c' ? null : resolve(run, { ...picked, at: picked.at + (key === '.' ? 1 : -1) });
    }
    if (!picked) return key === 'c' ? null : eventAt(run, view.firstLane, middle);
    if (key === 'c') return causeOf(run, picked) ?? operationsOf(run, picked)[0]?.launch ?? null;
    return besideInLane(run, picked, key === '.' ? 1 : -1);
}
