// A histogram and a list of the events that go with the selection.
import { button, card, choice, div, element, fill, note, span } from './dom.js';
import { continues, eventAtPiece, messageAt, resolve } from './events.js';
import { countText, instantText, sizeText, timeText } from './format.js';
import { remember, setting } from './fragment.js';
import { eventName } from './inspect.js';
import { Code, firstAfter, isSummary, laneName } from './lanes.js';
import { summarizedParts } from './margins.js';
import { table } from './table.js';

const mostListed = 100;
const mostBins = 24;

/**
 * Events or messages. `each` visits them with their lengths or sizes, and `get` gives one of them.
 * @typedef {object} Population
 * @property {string} title
 * @property {string} noun
 * @property {(value: number) => string} text
 * @property {number} smallest The least value that is told from zero.
 * @property {[number, number]} interval
 * @property {(visit: (value: number, time: number, lane: number, at: number) => void) => void} each
 * @property {(run: Run, lane: number, at: number) => TimelineEvent | TimelineMessage} get
 */

/**
 * With an event selected, those of its place on all lanes. Otherwise all in the lanes that are shown.
 * @param {Run} run
 * @param {View} view
 * @param {Picked | null} picked
 * @returns {Population}
 */
function populationOf(run, view, picked) {
    const isLikeOne = picked?.kind === 'message' ||
        (picked?.kind === 'event' && !isSummary(run.lanes[picked.lane].pieces, picked.at));
    const interval = view.selection ?? (isLikeOne ? run.limits : [view.from, view.to]);
    const [from, to] = interval;
    const scope = view.selection ? 'in the selected interval' : isLikeOne ? 'on all ranks' : 'in view';
    if (picked?.kind === 'message') {
        return { title: `Messages ${scope}`, noun: 'message', text: sizeText, smallest: 1, interval, get: messageAt,
            each: (visit) => run.lanes.forEach(({ messages: { count, sent, received, bytes } }, lane) => {
                for (let at = 0; at < count; ++at) {
                    if (received[at] >= from && sent[at] <= to) visit(bytes[at], sent[at], lane, at);
                }
            }) };
    }
    const like = isLikeOne && picked?.kind === 'event' ? picked : null;
    const [firstLane, lanes] = like ? [0, run.lanes.length] : [view.firstLane, view.lanes];
    const wanted = run.paths.map((path, at) => (like ? at === like.path : path.does !== 'idle'));
    return {
        title: `${like ? eventName(run, like) : 'Events'} ${scope}`,
        noun: 'event', text: timeText, smallest: 1e-9, interval, get: eventAtPiece,
        each: (visit) => {
            for (let lane = firstLane; lane < firstLane + lanes; ++lane) {
                const { pieces } = run.lanes[lane];
                let at = firstAfter(pieces, from);
                while (at > 0 && continues(pieces, at - 1)) --at;
                for (; at < pieces.count && pieces.begins[at] < to; ++at) {
                    if (!wanted[pieces.paths[at]] || isSummary(pieces, at)) continue;
                    const first = at;
                    while (continues(pieces, at)) ++at;
                    visit(pieces.ends[at] - pieces.begins[first], pieces.begins[first], lane, first);
                }
            }
        },
    };
}

/** Bins that grow by a constant factor, from the least value to the greatest. */
class Bins {
    /** @param {Population} population */
    constructor({ each, smallest }) {
        let [least, most] = [Infinity, smallest];
        this.total = 0;
        this.sum = 0;
        each((value) => {
            least = Math.min(least, value);
            most = Math.max(most, value);
            this.sum += value;
            ++this.total;
        });
        this.least = Math.min(most, Math.max(smallest, least));
        this.range = Math.log(most / this.least);
        /** @type {number[]} */
        this.counts = Array(this.range < 0.005 ? 1 : mostBins).fill(0);
        each((value) => ++this.counts[this.of(value)]);
    }

    /** @param {number} value */
    of(value) {
        const place = value > this.least ? Math.log(value / this.least) / this.range : 0;
        return Math.min(this.counts.length - 1, Math.floor(place * this.counts.length));
    }

    /** @param {number} bin */
    edge(bin) {
        return this.least * Math.exp((this.range * bin) / this.counts.length);
    }
}

/**
 * The first few by their keys, without sorting them all.
 * @param {Population} population
 * @param {(value: number, time: number) => number} keyOf NaN for one that is left out.
 */
function leading({ each }, keyOf) {
    /** @type {number[][]} */
    let found = [];
    let bar = Infinity;
    const cut = () => (found = found.sort((a, b) => a[0] - b[0]).slice(0, mostListed));
    each((value, time, lane, at) => {
        const key = keyOf(value, time);
        if (key < bar && found.push([key, lane, at]) > 4 * mostListed) bar = cut()[mostListed - 1][0];
    });
    return cut();
}

/** @param {Run} run @param {TimelineEvent | TimelineMessage} one */
function valueOf(run, one) {
    return one.kind === 'message' ? run.lanes[one.lane].messages.bytes[one.at] : one.end - one.begin;
}

/** @param {Run} run @param {TimelineEvent | TimelineMessage} one */
function waitingOf(run, one) {
    if (one.kind === 'message' || one.wait < 0) return 0;
    const { begins, ends, codes } = run.lanes[one.lane].pieces;
    return run.wait_kinds[codes[one.wait] - Code.wait].key === 'idle' ? 0 : ends[one.wait] - begins[one.wait];
}

/**
 * @param {import('./timeline.js').Timeline} timeline
 * @param {(TimelineEvent | TimelineMessage)[]} rows
 * @param {Population} population
 */
function list(timeline, rows, { noun, text }) {
    const { run, view: { pick } } = timeline;
    const isMessage = noun === 'message';
    const isPicked = (/** @type {Choice} */ { kind, lane, at }) =>
        kind === pick?.kind && lane === pick.lane && at === pick.at;
    return table([
        { title: isMessage ? 'Message' : 'Event', content: (one) => Object.assign(
            button(one.kind === 'message' ? `from ${laneName(run.lanes[one.sender])}` : eventName(run, one),
                () => timeline.reveal(one)),
            { className: isPicked(one) ? 'jump current' : 'jump' }) },
        { title: isMessage ? 'To' : 'On', content: ({ lane }) => span('word', laneName(run.lanes[lane])) },
        { title: 'From', value: ({ begin }) => begin, text: (time) => `${instantText(time, 1e-6)} s` },
        { title: isMessage ? 'Size' : 'Time', value: (one) => valueOf(run, one), text },
        isMessage ? { title: 'Under way', value: ({ begin, end }) => end - begin }
            : { title: 'Waiting', value: (one) => waitingOf(run, one) },
    ], rows);
}

/** @param {import('./timeline.js').Timeline} timeline */
export function eventsCard(timeline) {
    const { run, view } = timeline;
    const picked = resolve(run, view.pick);
    const population = populationOf(run, view, picked);
    const { title, noun, text, interval: [from, to] } = population;
    const bins = new Bins(population);
    const gaps = summarizedParts(run, { ...view, from, to }).length > 0 &&
        ' Those that are summarized are not counted.';
    if (bins.total === 0) return card('events', title, note('There are none.', gaps));
    const own = picked && picked.kind !== 'log' ? bins.of(valueOf(run, picked)) : -1;
    const edgeText = (/** @type {number} */ bin) =>
        text(noun === 'message' ? Math.round(bins.edge(bin)) : bins.edge(bin));
    const body = div('distribution');

    function draw() {
        // A bin belongs to the events that it was chosen among.
        const prefix = `${bins.total},`;
        const bin = setting('bin')?.startsWith(prefix) ? Number(setting('bin')?.slice(prefix.length)) : -1;
        const byTime = setting('list') === 'time';
        const highest = Math.max(...bins.counts);
        /** @param {Changes} changes */
        const change = (changes) => {
            remember(changes);
            draw();
        };
        const bars = bins.counts.map((count, at) => {
            const words = `${countText(count, noun)} from ${edgeText(at)} to ${edgeText(at + 1)}`;
            const node = element('button', {
                type: 'button', title: words, ariaLabel: words, disabled: count === 0,
                className: `${at === own ? 'own' : ''} ${at === bin ? 'current' : ''}`,
                onclick: () => change({ bin: at === bin ? null : prefix + at }),
            });
            node.style.setProperty('--share', count > 0 ? `max(2px, ${(100 * count) / highest}%)` : '0');
            return node;
        });
        const rows = leading(population,
            (value, time) => (bin >= 0 && bins.of(value) !== bin ? NaN : byTime ? time : -value));
        const count = bins.counts[bin] ?? bins.total;
        fill(body,
            div('', div('histogram', bars),
                div('histogram-axis',
                    (bars.length > 1 ? [0, 0.5, 1] : [0]).map((at) => span('', edgeText(at * bars.length)))),
                note(`${countText(bins.total, noun)}, with a mean of ${text(bins.sum / bins.total)}. ` +
                    `The highest bar is ${countText(highest)}.`, own >= 0 && ' The vermilion one holds the selection.',
                ' Click a bar to list only its own.', gaps)),
            div('', div('controls',
                choice('Order', [['size', noun === 'message' ? 'largest first' : 'longest first'], ['time', 'by time']],
                    byTime ? 'time' : 'size', (order) => change({ list: order }), 'list'),
                rows.length < count && note(`The first ${rows.length} of ${countText(count)}.`)),
            div('scrolls event-list',
                list(timeline, rows.map(([, lane, at]) => population.get(run, lane, at)), population))));
    }

    draw();
    return card('events', title, body);
}
