// Two runs side by side, on one time scale.
import { card, div, element, fill, note, withBar } from './dom.js';
import { changeText, countText, percentText, sizeText, timeText, titleText } from './format.js';
import { anchor, remember } from './fragment.js';
import { changedSettingsCard } from './library.js';
import { heatMap, largestCell, measureChoice } from './matrix.js';
import { highestColumn, rankChart } from './rank_chart.js';
import { timesByRank } from './statistics.js';
import { anomaliesCard, findingCards, noFindings } from './summary.js';
import { table } from './table.js';
import { timeParts, timeSplit, totalOf } from './time_split.js';
import { Timeline } from './timeline.js';
import { timelineHelp } from './timeline_tab.js';
import { confined, range, wholeView } from './view.js';

const sides = ['Old', 'New'];

/** @param {Comparison} comparison */
function verdict({ old, new: now, change, reason }) {
    const size = old.time > 0 ? `${percentText(Math.abs(change), old.time)} ` : '';
    const outcome = change === 0 ? 'no change' : `${size}${change > 0 ? 'slower' : 'faster'}`;
    return div('card verdict',
        `${now.trace} takes ${timeText(now.time)} where ${old.trace} took ${timeText(old.time)}: ${outcome}.`,
        element('p', {}, reason, ' ',
            anchor({ tab: 'stacks', for: 'run', of: null, as: null, zoom: null },
                'Show the difference as a flame graph.')));
}

/**
 * @param {string} className
 * @param {string} title
 * @param {Difference[]} differences
 * @param {number} largest The change that fills a bar.
 * @param {(name: string) => string} nameText
 */
function differencesCard(className, title, differences, largest, nameText = (name) => name) {
    const rows = differences.filter((row) => Math.max(row.old, row.new) > largest / 200).slice(0, 10);
    return rows.length > 0 && card(`differences ${className}`, title, table([
        { title: '', content: (row) => nameText(row.name) },
        { title: 'Old', value: (row) => row.old },
        { title: 'New', value: (row) => row.new },
        {
            title: 'Change',
            content: ({ change }) => withBar(div('change', changeText(change)), Math.abs(change) / largest,
                change > 0 ? 'blamed' : 'mpi'),
        },
    ], rows));
}

/** @param {Run[]} runs @param {Comparison} comparison */
function sizesCard(runs, comparison) {
    const sent = (/** @type {Run} */ { report }, /** @type {keyof Amounts} */ measure) =>
        report.traffic.sizes.reduce((sum, size) => sum + size[measure], 0);
    /** @type {[string, (run: Run) => number, (value: number) => string][]} */
    const rows = [
        ['Ranks', ({ report }) => report.ranks, countText],
        ['Nodes', ({ report }) => report.nodes, countText],
        ['The run', ({ number }) => [comparison.old, comparison.new][number].time, timeText],
        ['Efficiency', ({ number }) => [comparison.old, comparison.new][number].efficiency, percentText],
        ['Messages', (run) => sent(run, 'messages'), countText],
        ['Bytes in messages', (run) => sent(run, 'bytes'), sizeText],
        ['Bytes read and written', ({ report: { io } }) => io.bytes_read + io.bytes_written, sizeText],
    ];
    return card('run-sizes', 'The two runs', table([
        { title: '', content: ([name]) => name },
        ...runs.map((run) => ({
            title: sides[run.number],
            value: (/** @type {rows[0]} */ [, figure]) => figure(run),
            textOf: (/** @type {rows[0]} */ [, figure, text]) => text(figure(run)),
        })),
    ], rows.filter(([, figure]) => runs.some((run) => figure(run) > 0))));
}

/**
 * Each timeline counts from the end of its own MPI_Init, and both show the same stretch and the same lanes.
 * @param {Run[]} runs
 */
function linkedTimelines(runs) {
    const origins = runs.map(({ report }) => report.critical_path.begin);
    const longest = Math.max(1e-6, ...runs.map(({ report }) => report.critical_path.length));
    const largestDelay = Math.max(...runs.map((run) => run.largestDelay));
    const allLanes = Math.max(...runs.map(({ lanes }) => lanes.length));
    const scaled = runs.map((run, at) => {
        /** @type {[number, number]} */
        const limits = [origins[at], origins[at] + longest];
        return { ...run, limits, home: limits, origin: origins[at], largestDelay };
    });
    /** @param {Run} run @returns {View} */
    const viewOf = (run) => {
        const [from, to] = (range('both') ?? [0, longest]).map((time) => run.origin + time);
        const [firstLane, lastLane] = range('both_lanes') ?? [0, allLanes - 1];
        const selected = range('both_select');
        return confined(run, { ...wholeView(run), from, to, firstLane, lanes: lastLane - firstLane + 1,
            selection: selected && [run.origin + selected[0], run.origin + selected[1]] });
    };
    const timelines = scaled.map((run) => new Timeline(run, viewOf(run), () => 260));
    timelines.forEach((timeline, at) => timeline.listen(({ from, to, firstLane, lanes, selection }, gesture) => {
        const relative = (/** @type {number[]} */ times) => times.map((time) => (time - origins[at]).toFixed(9)).join();
        remember({
            both: relative([from, to]),
            both_lanes: lanes === runs[at].lanes.length ? null : `${firstLane},${firstLane + lanes - 1}`,
            both_select: selection && relative(selection),
        }, gesture);
        timelines[1 - at].show(viewOf(scaled[1 - at]));
    }));
    return timelines;
}

/** @param {Run[]} runs @param {HTMLElement[]} cards They must be in the document. */
function drawRanks(runs, cards) {
    const series = runs.map((run) => {
        const { begin, length } = run.report.critical_path;
        const times = timesByRank(run, begin, begin + length);
        return timeParts.map(([key, colour, title]) => ({ colour, title, times: times.map((time) => time[key]) }));
    });
    const scale = Math.max(...series.map(highestColumn));
    cards.forEach((node, at) => node.append(...rankChart(series[at], node.clientWidth - 30, scale)));
}

/** @param {Run[]} runs @param {HTMLElement[]} cards They must be in the document. */
function drawTraffic(runs, cards) {
    const largest = Math.max(...runs.map(largestCell));
    cards.forEach((node, at) => node.append(...heatMap(runs[at], Math.min(node.clientWidth - 44, 340), largest)));
}

/** @param {HTMLElement} parent @param {Run[]} runs @param {Comparison} comparison */
export function showComparison(parent, runs, comparison) {
    const timelines = linkedTimelines(runs);
    const { regions, contexts, functions, kernel, waits } = comparison;
    const largest = [regions, contexts, functions, kernel, waits].flat()
        .reduce((most, row) => Math.max(most, Math.abs(row.change)), 0);
    const titles = [comparison.old, comparison.new].map(({ trace, time, efficiency }, at) =>
        `${sides[at]}: ${trace}, ${countText(runs[at].report.ranks, 'rank')}, ${timeText(time)}, ` +
        `${percentText(efficiency)} efficient`);
    const ranks = sides.map((side) => card('ranks', `${side}: the run of each rank`));
    const traffic = runs.some(({ matrix }) => matrix.cells.length > 0)
        ? sides.map((side) => card('traffic', `${side}: point-to-point messages`)) : [];
    const mostTime = Math.max(...runs.map(({ report }) => totalOf(report.time)));
    fill(parent,
        verdict(comparison),
        timelines.map((timeline, at) => card('', titles[at], timeline.node)),
        note('Both count from the start of the run, and every pair of pictures here has one scale. ', timelineHelp),
        div('halves', sizesCard(runs, comparison), changedSettingsCard(comparison),
            differencesCard('contexts', 'On the critical path, callees included', contexts, largest),
            differencesCard('regions', 'On the critical path, by place', regions, largest),
            differencesCard('waits', 'Waiting, per rank', waits, largest,
                (name) => titleText(runs[0].wait_kinds.find(({ key }) => key === name)?.title ?? name)),
            differencesCard('functions', 'On the critical path, by sampled function', functions, largest),
            differencesCard('kernel', 'On the critical path, by kernel state', kernel, largest, titleText)),
        div('halves', ranks),
        traffic.length > 0 && [div('', measureChoice()), div('halves', traffic)],
        div('halves', runs.map((run, at) => div('rows',
            card('time', titles[at], timeSplit(run.report.time, 'All ranks', mostTime)),
            noFindings(run), findingCards(run, false, 0, 3), anomaliesCard(run.report)))));
    for (const timeline of timelines) timeline.draw();
    drawRanks(runs, ranks);
    drawTraffic(runs, traffic);
    timelines[0].takeKeysOfPage();
}
