// The first tab: findings, a picture of the run, efficiency, where the time went, and anomalies.
import { card, div, element, fill, note, span } from './dom.js';
import { endingsCard } from './endings.js';
import { countText, percentText, timeText, titleText } from './format.js';
import { anchor, go } from './fragment.js';
import { pickAt } from './inspect.js';
import { linkedName, linkedText, placeOf } from './links.js';
import { logRows } from './logs.js';
import { pluginCards } from './plugins.js';
import { probesCard } from './probe.js';
import { processesCard } from './processes.js';
import { leftOutOfRun } from './run.js';
import { shareTable, table } from './table.js';
import { timeSplit } from './time_split.js';
import { Timeline } from './timeline.js';
import { findingView, viewAsFragment, wholeView } from './view.js';

const findingsOnTop = 3;
const hotSpotsOnTop = 4;

/** @param {Run} run @param {number} index @param {boolean} advised Whether to give the advice. */
export function findingCard(run, index, advised) {
    const finding = run.report.findings[index];
    const destination = { run: run.number, tab: 'timeline', ...viewAsFragment(findingView(run, index)) };
    const title = anchor(destination, finding.title, { title: 'Show its worst instance' });
    const own = placeOf(run, finding);
    const place = own.file === null ? run.paths[run.blamed_paths[index] ?? -1] ?? own : own;
    const likely = [finding, ...finding.stack];
    const file = run.report.io.files.findIndex(({ path }) => path === finding.path);
    return element('article', {
        className: 'card finding',
        onclick: (event) => {
            if (!(event.target instanceof HTMLAnchorElement) && getSelection()?.isCollapsed) go(destination);
        },
    },
    element('h3', {}, span('badge', String(index + 1)), title, element('span', {
        className: 'cost', title: `${timeText(finding.cost)} summed over the ranks`,
    }, finding.cost > 0 &&
        `Gain: ${timeText(finding.gain)}, ${percentText(finding.gain, run.recorded_length)} of the ` +
        `${timeText(run.recorded_length)} run`)),
    element('p', { className: 'where' }, linkedName(run, finding.where, place, likely)),
    element('p', { className: 'message' }, linkedText(run, finding.message, likely), finding.caveat &&
        ` ${finding.caveat}`,
    finding.plugin && ` (From the plugin ${finding.plugin}.)`,
    file >= 0 && [' ', anchor({ run: run.number, tab: 'files', io: file }, 'Show the file’s calls.')]),
    logRows(finding.logs ?? [], 0.001),
    advised && finding.advice && note('Try: ', linkedText(run, finding.advice, likely)));
}

/** @param {Run} run */
function runNote(run) {
    const { duration, processes, endings, window: [from, to] } = run.report;
    const end = endings.length > 0 ? 'the last event' : 'the start of MPI_Finalize';
    const bounds = !processes.every(({ mpi }) => mpi) ? 'of the critical path'
        : `${from > 0 || to < run.trace_length ? 'of this part that lie ' : ''}between the end of MPI_Init and ${end}`;
    return leftOutOfRun(run) > 0 && element('p', { className: 'note the-run' },
        `The run is the ${timeText(run.recorded_length)} ${bounds}, and shares are of that. It leaves out ` +
        `${timeText(leftOutOfRun(run))} of the ${timeText(duration)} recorded: starting, ending and any pauses of ` +
        'the recording.');
}

/** @param {RunReport} report */
function efficiencyCard({ efficiency }) {
    /** @type {[string, number, string][]} */
    const factors = [
        ['parallel', 0, 'The share of the run that the mean rank spends computing: the product of the next level.'],
        ['load_balance', 1, 'The mean computing time of a rank, over the largest.'],
        ['communication', 1, 'The largest computing time of a rank, over the length of the run.'],
        ['serialization', 2, 'What dependencies between ranks would leave of it on an ideal network.'],
        ['transfer', 2, 'The length of the run on an ideal network, over its real length.'],
    ];
    return card('efficiency', 'Efficiency', table([
        {
            title: 'Factor',
            content: ([key, depth, title]) => element('span', { className: `depth-${depth}`, title }, titleText(key)),
        },
        { title: '', value: ([key]) => efficiency[key] ?? 0, text: percentText, bar: { whole: 1, colour: 'mpi' } },
    ], factors));
}

/** @param {Run} run */
function waitsCard({ report, wait_kinds: kinds }) {
    /** @type {[Content, number][]} */
    const times = kinds.filter(({ key }) => key in report.waits).map(({ key, title, explanation }) => [
        element('span', { title: explanation }, titleText(title)), report.waits[key].total]);
    return card('waits', 'Waiting', shareTable('Kind', times, report.time.waiting, 'waiting') || note('None.'));
}

/**
 * The places that have the most of one measure.
 * @param {Run} run
 * @param {'delay' | 'on_path'} measure
 * @returns {[Content, number][]}
 */
function leadingPlaces(run, measure) {
    /** @type {Map<string, [CallPath, number]>} */
    const places = new Map();
    for (const path of run.paths) {
        places.set(path.description, [path, (places.get(path.description)?.[1] ?? 0) + path[measure]]);
    }
    return [...places.values()].sort((a, b) => b[1] - a[1]).slice(0, 6)
        .map(([path, time]) => [linkedName(run, path.description, path), time]);
}

/** @param {Run} run */
function hotSpotsCard(run) {
    const { hot_spots: spots, library_advice: advice, critical_path: { length } } = run.report;
    return spots.some(({ stack }) => stack.length > 1) && card('hot-spots', 'Where the time goes, callees included',
        table([
            { title: 'Calling context', content: ({ description, stack }) => linkedText(run, description, stack) },
            { title: 'On the critical path', value: ({ time }) => time },
            { title: 'Share', value: ({ time }) => time, text: (time) => percentText(time, length) },
        ], spots.slice(0, hotSpotsOnTop)), advice.map((sentence) => note('Try: ', sentence)),
        note(anchor({ tab: 'stacks', of: null, for: null, as: null, zoom: null }, 'Show all of it as a flame graph.')));
}

/** @param {Run} run */
function pathCard(run) {
    const path = run.report.critical_path;
    /** @type {[string, number][]} */
    const kernel = Object.entries(path.kernel).map(([state, time]) => [titleText(state), time]);
    return card('critical-path', `Critical path: ${timeText(path.length)}`,
        shareTable('Place', leadingPlaces(run, 'on_path'), path.length, 'muted'),
        shareTable('Function, by samples', Object.entries(path.per_function), path.length, 'muted'),
        run.hasKernel && shareTable('Kernel state', kernel, path.length, 'preempted'));
}

/** @param {RunReport} report */
export function anomaliesCard({ anomalies }) {
    return anomalies.length > 0 && card('anomalies', 'Anomalies', element('ul', {},
        anomalies.map(({ severity, message }) => element('li', {}, span(`severity ${severity}`, severity), message))));
}

/** @param {Run} run @param {boolean} advised @param {number} first @param {number} [end] */
export function findingCards(run, advised, first, end) {
    return [...run.report.findings.keys()].slice(first, end).map((index) => findingCard(run, index, advised));
}

/** @param {Run} run */
export function noFindings({ verdict }) {
    return verdict && div('card verdict', verdict);
}

/** @param {RunReport} report */
function sectionsCard({ sections }) {
    const rows = Object.entries(sections).sort((a, b) => b[1].time - a[1].time).slice(0, 20);
    return rows.length > 0 && card('sections', 'Sections, with their time per rank', table([
        { title: 'Section', content: ([name]) => name },
        { title: 'Mean', value: ([, section]) => section.time },
        { title: 'Largest', value: ([, section]) => section.max_time },
        { title: 'Waiting', value: ([, section]) => section.waiting },
        { title: 'Imbalance', value: ([, section]) => section.imbalance },
        { title: 'Speedup bound', value: ([, section]) => section.speedup_bound, text: (bound) => bound.toFixed(1) },
    ], rows));
}

/** @param {RunReport} report */
function openmpCard({ openmp: { regions = {}, serial }, ranks }) {
    const rows = Object.entries(regions).sort((a, b) => b[1].time - a[1].time).slice(0, 20);
    return rows.length > 0 && card('openmp', 'OpenMP parallel regions, with their time per rank', table([
        { title: 'Region', content: ([name]) => name },
        { title: 'Threads', value: ([, region]) => region.threads, text: String },
        { title: 'Time', value: ([, region]) => region.time / ranks },
        { title: 'Lost to imbalance', value: ([, region]) => region.imbalance / ranks },
        { title: 'All threads at barriers', value: ([, region]) => region.barrier_wait / ranks },
        { title: 'All threads at locks', value: ([, region]) => region.lock_wait / ranks },
    ], rows), note(`Serial, outside parallel regions and MPI: ${timeText((serial?.total ?? 0) / ranks)} per rank.`));
}

/** @param {RunReport} report */
function otherThreadsCard({ other_threads: { count, running, spinning, per_function: functions } }) {
    return running + spinning > 0 && card('other-threads', `${countText(count, 'thread')} outside MPI`,
        shareTable('Function, by samples', Object.entries(functions), running, 'muted'),
        spinning > 0 && note(`They spin in the OpenMP runtime for ${timeText(spinning)}. `,
            'Record with --openmp to see what for.'));
}

/** @param {RunReport} report */
function otherRegionsCard({ other_threads: { with_regions: count, in_regions: time, per_region: regions } }) {
    return time > 0 && card('other-regions', `${countText(count, 'other thread')} with regions`,
        shareTable('Region', Object.entries(regions), time, 'muted'));
}

/** @param {RunReport} report */
function counterSampleCards({ counter_samples: totals }) {
    return totals.map(({ unit, samples, total, per_function: functions }) => card(
        'counter-samples', `${unit}, from ${countText(samples, 'sample')}`, table([
            { title: 'Function', content: ([name]) => name },
            { title: unit, value: ([, events]) => events, text: (events) => events.toPrecision(3) },
            { title: 'Share', value: ([, events]) => events, text: (events) => percentText(events, total) },
        ], Object.entries(functions).slice(0, 10))));
}

/** @param {HTMLElement} parent @param {Run} run */
export function showSummary(parent, run) {
    const { report } = run;
    const timeline = new Timeline(run, wholeView(run), () => 350);
    timeline.canvas.onclick = ({ offsetX, offsetY }) => go({
        tab: 'timeline',
        ...viewAsFragment({ ...timeline.view, pick: pickAt(timeline.frame, timeline.drawn, offsetX, offsetY) }),
    });
    const more = findingCards(run, true, findingsOnTop);
    fill(parent,
        runNote(run),
        endingsCard(run),
        !report.complete && anomaliesCard(report),
        hotSpotsCard(run),
        noFindings(run),
        div('columns', findingCards(run, true, 0, findingsOnTop)),
        div('card', timeline.node),
        div('columns',
            card('time', 'Where the time went', timeSplit(report.time)),
            efficiencyCard(report),
            waitsCard(run)),
        div('columns',
            card('delay', 'What caused the waiting',
                shareTable('Place', leadingPlaces(run, 'delay'), report.time.waiting, 'blamed') || note('Nothing.')),
            pathCard(run)),
        processesCard(run),
        openmpCard(report),
        otherThreadsCard(report),
        otherRegionsCard(report),
        counterSampleCards(report),
        sectionsCard(report),
        probesCard(report),
        pluginCards(report),
        more.length > 0 && [element('h2', {}, countText(more.length, 'smaller finding')), div('columns', more)],
        report.complete && anomaliesCard(report));
    timeline.draw();
}
