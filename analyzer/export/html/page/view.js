// Which part of a run a timeline shows.
import { clamp } from './format.js';
import { numbers, setting } from './fragment.js';
import { laneOfRank } from './run.js';

const shortestSpan = 20e-9;
const lanesAroundEvent = 24;

/**
 * Keeps a view inside the run, and its size if it can.
 * @param {Run} run
 * @param {View} view
 * @returns {View}
 */
export function confined(run, view) {
    const [begin, end] = run.limits;
    const span = Math.max(shortestSpan, Math.min(view.to - view.from, end - begin));
    const from = clamp(view.from, begin, end - span);
    const lanes = clamp(Math.round(view.lanes), 1, run.lanes.length);
    const firstLane = clamp(Math.round(view.firstLane), 0, run.lanes.length - lanes);
    return { ...view, from, to: from + span, firstLane, lanes };
}

/** @param {Run} run @returns {View} */
export function wholeView(run) {
    const [from, to] = run.home;
    return confined(run, {
        from, to, firstLane: 0, lanes: run.lanes.length,
        selection: null, pick: null, finding: 0, counter: run.counters[0]?.id ?? -1, messages: true, path: true,
    });
}

/**
 * An interval of a lane, with some of what came before and after.
 * @param {Run} run
 * @param {View} view
 * @param {number} lane
 * @param {number} begin
 * @param {number} end
 * @returns {View}
 */
export function viewAround(run, view, lane, begin, end) {
    const margin = Math.max(end - begin, 1e-6);
    let [from, to] = [begin - margin, end + margin];
    const detail = run.details.find(([first, last]) => first <= begin && end <= last);
    if (detail) [from, to] = [Math.max(from, detail[0]), Math.min(to, detail[1])];
    const lanes = Math.min(view.lanes, lanesAroundEvent);
    return confined(run, { ...view, from, to, firstLane: lane - Math.floor(lanes / 2), lanes });
}

/** @param {Run} run @param {number} finding @returns {View} That of its worst instance. */
export function findingView(run, finding) {
    const view = { ...wholeView(run), finding };
    const { worst } = run.report.findings[finding];
    return worst ? viewAround(run, view, laneOfRank(run, worst.rank), worst.from, worst.to) : view;
}

/**
 * @param {View} view
 * @param {number} factor Below 1 to zoom in.
 * @param {number} anchor The place that stays, from 0 to 1.
 * @returns {View}
 */
export function zoomed(view, factor, anchor) {
    const span = view.to - view.from;
    const wanted = Math.max(shortestSpan, span * factor);
    const from = view.from + anchor * (span - wanted);
    return { ...view, from, to: from + wanted };
}

/**
 * The same for the lanes.
 * @param {View} view
 * @param {number} factor
 * @param {number} anchor
 * @returns {View}
 */
export function zoomedLanes(view, factor, anchor) {
    const lanes = Math.max(1, (factor < 1 ? Math.floor : Math.ceil)(view.lanes * factor));
    return { ...view, firstLane: view.firstLane + anchor * (view.lanes - lanes), lanes };
}

/**
 * @param {View} view
 * @param {number} right In widths of the view.
 * @param {number} down In lanes.
 * @returns {View}
 */
export function moved(view, right, down) {
    const shift = right * (view.to - view.from);
    return { ...view, from: view.from + shift, to: view.to + shift, firstLane: view.firstLane + down };
}

/** @param {number} time */
function timeInFragment(time) {
    return String(Number(time.toFixed(9)));
}

/** @param {View} view @returns {Changes} */
export function viewAsFragment(view) {
    return {
        time: [view.from, view.to].map(timeInFragment).join(),
        lanes: `${view.firstLane},${view.firstLane + view.lanes - 1}`,
        select: view.selection && view.selection.map(timeInFragment).join(),
        pick: view.pick && [view.pick.kind, view.pick.lane, view.pick.at].join(),
        finding: view.finding + 1,
        counter: view.counter,
        messages: view.messages ? null : 'off',
        path: view.path ? null : 'off',
    };
}

/** @returns {Choice | null} */
function choiceInFragment() {
    const [kind, lane, at] = (setting('pick') ?? '').split(',');
    return kind === 'event' || kind === 'message' || kind === 'log'
        ? { kind, lane: Number(lane), at: Number(at) } : null;
}

/** @param {string} key @returns {[number, number] | null} */
export function range(key) {
    const [low, high] = numbers(key);
    return low <= high ? [low, high] : null;
}

/** @param {Run} run @returns {View} */
export function viewFromFragment(run) {
    const whole = wholeView(run);
    const [from, to] = range('time') ?? [whole.from, whole.to];
    const [firstLane, lastLane] = range('lanes') ?? [0, whole.lanes - 1];
    return confined(run, {
        from, to, firstLane, lanes: lastLane - firstLane + 1,
        selection: range('select'),
        pick: choiceInFragment(),
        finding: (numbers('finding')[0] ?? 1) - 1,
        counter: numbers('counter')[0] ?? whole.counter,
        messages: setting('messages') !== 'off',
        path: setting('path') !== 'off',
    });
}
