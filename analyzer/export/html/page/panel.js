// What is known of the selected call, wait, message, kernel, file operation or line of a log.
import { button, div, element, note, span } from './dom.js';
import { awaitedLane, causeOf, eventAt, instant, launchedBy, messagesOf, operationsOf, releaseOf, resolve, stepFrom,
    timeOnPath } from './events.js';
import { countText, instantText, percentText, sizeText, timeText } from './format.js';
import { anchor } from './fragment.js';
import { describePiece, eventName, placeName } from './inspect.js';
import { Code, eachBetween, isSummary, laneName } from './lanes.js';
import { linkedName, sourceLink } from './links.js';
import { origin } from './logs.js';

const mostMessages = 6;

/** @typedef {import('./timeline.js').Timeline} Timeline */

/** @param {string} title @param {...Content} content */
function fact(title, ...content) {
    return content.flat().some(Boolean) &&
        div(`fact fact-${title.toLowerCase().replace(/ /g, '-')}`, span('muted', title), div('', ...content));
}

/** @param {Timeline} timeline @param {Picked} picked @param {string} text */
function jump(timeline, picked, text) {
    const node = button(text, () => timeline.reveal(picked), 'Select it');
    node.className = 'jump';
    return node;
}

/** @param {Timeline} timeline @param {TimelineEvent | null} event */
function eventJump(timeline, event) {
    const { run } = timeline;
    return event && jump(timeline, event,
        `${eventName(run, event)}, ${timeText(event.end - event.begin)} on ${laneName(run.lanes[event.lane])}`);
}

/** @param {Run} run @param {number} index @returns {Child[]} The innermost frame first. */
function stackRows(run, index) {
    const path = run.paths[index];
    const rows = [];
    for (let at = path.frame; at !== null; at = run.frames[at][0]) {
        const [, name, site, file, line] = run.frames[at];
        rows.push(div('frame', name, ' ', sourceLink(run, { file, line }) || span('muted', site)));
    }
    for (let at = path.frame === null ? path.parent : null; at !== null; at = run.paths[at].parent) {
        rows.push(div('frame', run.paths[at].name, ' ', sourceLink(run, run.paths[at])));
    }
    return rows;
}

/** @param {Run} run @param {number} path */
function sampledRows(run, path) {
    const [all, ...pairs] = run.sampled_in_paths[path] ?? [];
    return pairs.flatMap((node, at) => {
        if (at % 2 === 1 || pairs[at + 1] < all / 50) return [];
        const [, name, , file, line] = run.flames[node];
        return div('', `${percentText(pairs[at + 1], all)} `, sourceLink(run, { file, line }, name) || name);
    });
}

/** @param {Run} run @param {TimelineEvent} event */
function kernelRows(run, { lane, begin, end }) {
    /** @type {Map<string, number>} */
    const times = new Map();
    /** @type {(spans: Spans, nameOf: (label: number) => string) => void} */
    const addUp = (spans, nameOf) => eachBetween(spans, begin, end, (at, from, to) => {
        const name = nameOf(spans.labels[at]);
        times.set(name, (times.get(name) ?? 0) + (to - from) * spans.values[at]);
    });
    addUp(run.lanes[lane].kernel, (label) => run.kernel_labels[label]);
    addUp(run.lanes[lane].rivals, (label) => `ran instead: ${run.rival_labels[label]}`);
    return [...times].sort((a, b) => b[1] - a[1]).slice(0, 3).map(([name, time]) =>
        div('', `${timeText(time)} ${name}`));
}

/** @param {Timeline} timeline @param {TimelineEvent} event */
function messageRows(timeline, event) {
    const { run } = timeline;
    const messages = messagesOf(run, event);
    return [...messages.slice(0, mostMessages).map((message) => {
        const size = sizeText(run.lanes[message.lane].messages.bytes[message.at]);
        return div('', jump(timeline, message, message.lane === event.lane
            ? `${size} from ${laneName(run.lanes[message.sender])}`
            : `${size} to ${laneName(run.lanes[message.lane])}`));
    }), messages.length > mostMessages && span('muted', `and ${countText(messages.length - mostMessages)} more`)];
}

/** @param {Timeline} timeline @param {TimelineEvent} event @returns {Child[]} */
function waitFacts(timeline, event) {
    const { run } = timeline;
    if (event.wait < 0) return [];
    const { begins, ends, codes } = run.lanes[event.lane].pieces;
    const { title, explanation } = run.wait_kinds[codes[event.wait] - Code.wait];
    const cause = causeOf(run, event);
    const partner = run.lanes[awaitedLane(run, event)];
    return [
        fact('Waits', `${timeText(ends[event.wait] - begins[event.wait])}: `,
            element('span', { title: explanation }, title)),
        fact('Partner', partner && laneName(partner)),
        fact('Cause', eventJump(timeline, cause), cause && run.paths[cause.path].kind !== 'call' &&
            sampledRows(run, cause.path).slice(0, 1).map((row) => div('usually', 'Over all its visits: ', row))),
        fact('Ended by', eventJump(timeline, releaseOf(run, event))),
    ];
}

/** @param {Timeline} timeline @param {TimelineEvent} event @returns {Child[]} */
function eventFacts(timeline, event) {
    const { run } = timeline;
    const lane = run.lanes[event.lane];
    const path = run.paths[event.path];
    const operations = operationsOf(run, event);
    const launch = operations[0]?.launch ?? null;
    const onPath = timeOnPath(run, event);
    const length = event.end - event.begin;
    const sampled = path.kind === 'call' || lane.isStream ? [] : sampledRows(run, event.path);
    return [
        element('h2', {}, eventName(run, event)),
        fact('Time', `${timeText(length)}, from ${instantText(event.begin, length / 100)} s`,
            onPath > 0 && div('', `${timeText(onPath)} on the critical path`)),
        fact('On', placeName(run, lane), run.report.ranks > 1 && div('', anchor(
            { tab: 'stacks', for: 'rank', of: 'time', rank: lane.rank, zoom: null }, 'Compare with the other ranks'))),
        lane.pieces.codes[event.at] === Code.mixed &&
            fact('Holds', describePiece(run, lane, event.at).slice(1).map((line) => div('', line))),
        !isSummary(lane.pieces, event.at) && fact('Source', linkedName(run,
            run.paths[launch?.path ?? event.path].description, run.paths[launch?.path ?? event.path])),
        ...waitFacts(timeline, event),
        fact('Messages', messageRows(timeline, event)),
        fact('File', operations.map(({ action, bytes, file }) => action &&
            div('', `${action}${bytes > 0 ? ` ${sizeText(bytes)}` : ''}: `,
                file ?? 'the page has no room for its name'))),
        path.does === 'copy' && fact('Moves', operations[0]?.bytes > 0 && sizeText(operations[0].bytes)),
        fact('Launched by', eventJump(timeline, launch),
            launch && div('', `${timeText(Math.max(0, event.begin - launch.begin))} before it began`)),
        path.does === 'drive_device' &&
            fact('Launches',
                launchedBy(run, event).slice(0, mostMessages).map((one) => div('', eventJump(timeline, one)))),
        fact('Kernel', kernelRows(run, event)),
        sampled.length > 0 && fact('Runs', sampled, span('muted', 'by the samples of all its visits')),
        fact('Stack', path.kind === 'before_call' && path.frame !== null && span('muted', 'of the call that follows'),
            stackRows(run, launch?.path ?? event.path)),
    ];
}

/** @param {Timeline} timeline @param {TimelineMessage} message @returns {Child[]} */
function messageFacts(timeline, { lane, at, sender, begin, end }) {
    const { run } = timeline;
    const { bytes, tags } = run.lanes[lane].messages;
    const send = eventAt(run, sender, begin + instant);
    return [
        element('h2', {}, `Message from ${laneName(run.lanes[sender])} to ${laneName(run.lanes[lane])}`),
        fact('Size', `${sizeText(bytes[at])}, with tag ${tags[at]}`),
        fact('Time', `received ${timeText(end - begin)} after it was sent at ${instantText(begin, 1e-6)} s`),
        fact('Sent by', eventJump(timeline, send)),
        fact('Received by', eventJump(timeline, eventAt(run, lane, end - instant))),
        send && fact('Source', linkedName(run, run.paths[send.path].description, run.paths[send.path])),
        send && fact('Stack', stackRows(run, send.path)),
    ];
}

/** @param {Timeline} timeline @param {LogLine} line @returns {Child[]} */
function logFacts(timeline, line) {
    const { run } = timeline;
    const lane = run.lanes.findIndex(({ rank }) => rank === line.rank);
    return [
        element('h2', {}, 'Line of the log'),
        div('log-text', line.text),
        fact('Time', `${instantText(line.time, 1e-6)} s`),
        fact('From', origin(line)),
        fact('During', eventJump(timeline, eventAt(run, lane, line.time))),
    ];
}

/** @param {Timeline} timeline @returns {Child[]} */
export function panel(timeline) {
    const { run, view } = timeline;
    const picked = resolve(run, view.pick);
    const steps = [['c', 'To the cause', 'What it waited for, or what started it'],
        ['p', '◂ Path', 'Earlier on the critical path'], ['n', 'Path ▸', 'Later on the critical path'],
        [',', '◂', 'The event before'], ['.', '▸', 'The event after'], ['z', 'Zoom', 'Zoom to it']];
    const buttons = div('steps', steps.map(([key, label, help]) => {
        const node = button(label, () => timeline.press(key), `${help} (${key.toUpperCase()})`);
        // A disabled button would lose the focus.
        const leadsOn = key === 'z' ? picked : key === 'c' ? stepFrom(run, view, key) : true;
        node.setAttribute('aria-disabled', String(!leadsOn));
        return node;
    }));
    if (!picked) {
        return [buttons, note('Click a call, a wait, a message, a kernel or a line of the log to see its stack, its ' +
            'partner and its cause.')];
    }
    if (picked.kind === 'log') return [buttons, ...logFacts(timeline, run.report.logs[picked.at])];
    return [buttons, ...(picked.kind === 'event' ? eventFacts(timeline, picked) : messageFacts(timeline, picked))];
}
