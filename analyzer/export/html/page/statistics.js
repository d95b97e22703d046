// Adds up what the timeline shows in an interval.
import { card, div, note } from './dom.js';
import { countText, instantText, sizeText, timeText } from './format.js';
import { Code, eachBetween, isSummary, laneName } from './lanes.js';
import { summarizedParts } from './margins.js';
import { shareTable } from './table.js';
import { timeSplit } from './time_split.js';

/** @template Key @param {Map<Key, number>} sums @param {Key} key @param {number} time */
function add(sums, key, time) {
    sums.set(key, (sums.get(key) ?? 0) + time);
}

/** @returns {TimeSplit} */
function noTime() {
    return { computing: 0, communicating: 0, file_io: 0, waiting: 0, starting_and_ending: 0 };
}

/**
 * Adds a part of a piece, unless its thread is idle.
 * @param {TimeSplit} time
 * @param {Run} run
 * @param {Pieces} pieces
 * @param {number} at
 * @param {number} length
 * @returns {boolean} Whether it counts.
 */
function addPiece(time, run, pieces, at, length) {
    const { shares, paths, codes } = pieces;
    if (codes[at] >= Code.wait
        ? shares[4 * at + 1] === 0 : run.paths[paths[at]].does === 'idle' && !isSummary(pieces, at)) {
        return false;
    }
    time.communicating += length * shares[4 * at];
    time.waiting += length * shares[4 * at + 1];
    time.starting_and_ending += length * shares[4 * at + 2];
    time.file_io += length * shares[4 * at + 3];
    time.computing += length * (1 - shares[4 * at] - shares[4 * at + 1] - shares[4 * at + 2] - shares[4 * at + 3]);
    return true;
}

/** @param {Run} run @param {number} from @param {number} to @returns {TimeSplit[]} */
export function timesByRank(run, from, to) {
    const times = Array.from({ length: run.report.ranks }, noTime);
    for (const { rank, pieces } of run.lanes.filter((lane) => lane.takesPart)) {
        eachBetween(pieces, from, to, (at, begin, end) => addPiece(times[rank], run, pieces, at, end - begin));
    }
    return times;
}

/** @param {Run} run @param {Lane[]} lanes @param {number} from @param {number} to */
function addUp(run, lanes, from, to) {
    const time = noTime();
    const messages = { count: 0, bytes: 0 };
    /** @type {Map<string, number>[]} */
    const [places, onPath, kernel, rivals] = [new Map(), new Map(), new Map(), new Map()];
    for (const lane of lanes) {
        const { paths } = lane.pieces;
        eachBetween(lane.pieces, from, to, (at, begin, end) => {
            const length = end - begin;
            if (!addPiece(time, run, lane.pieces, at, length)) return;
            add(places, isSummary(lane.pieces, at) ? '(summarized)' : run.paths[paths[at]].description, length);
        });
        const name = laneName(lane);
        eachBetween(lane.path, from, to, (at, begin, end) => add(onPath, name, (end - begin) * lane.path.values[at]));
        eachBetween(lane.kernel, from, to, (at, begin, end) => {
            add(kernel, run.kernel_labels[lane.kernel.labels[at]], (end - begin) * lane.kernel.values[at]);
        });
        eachBetween(lane.rivals, from, to, (at, begin, end) => {
            add(rivals, run.rival_labels[lane.rivals.labels[at]], (end - begin) * lane.rivals.values[at]);
        });
        lane.messages.received.forEach((received, at) => {
            if (received < from || received > to) return;
            messages.count += 1;
            messages.bytes += lane.messages.bytes[at];
        });
    }
    return { time, places, onPath, kernel, rivals, messages };
}

/**
 * For the selection, or else for the view.
 * @param {Run} run
 * @param {View} view
 */
export function statistics(run, view) {
    const [from, to] = view.selection ?? [view.from, view.to];
    const lanes = run.lanes.slice(view.firstLane, view.firstLane + view.lanes).filter((lane) => lane.takesPart);
    const { time, places, onPath, kernel, rivals, messages } = addUp(run, lanes, from, to);
    const whole = Object.values(time).reduce((a, b) => a + b);
    const [begin, end] = [from, to].map((instant) => instantText(instant, (to - from) / 1000));
    const complete = summarizedParts(run, { ...view, from, to }).length === 0;
    const title = `${view.selection ? 'Selection' : 'In view'}: ${timeText(to - from)}, from ${begin} to ${end} s`;
    return card('statistics', title,
        note(`${countText(lanes.length, 'lane')} received ${complete ? '' : 'at least '}` +
            `${countText(messages.count, 'message')} with ${sizeText(messages.bytes)}.`),
        div('columns',
            div('', timeSplit(time, 'Lanes in view')),
            div('', shareTable('Place', [...places], whole, 'mpi')),
            div('', shareTable('On the critical path', [...onPath], to - from, 'muted')),
            div('', shareTable('Kernel', [...kernel], whole, 'preempted')),
            rivals.size > 0 && div('', shareTable('Ran instead', [...rivals], whole, 'preempted'))));
}
