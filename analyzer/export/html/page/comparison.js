// Two runs side by side, on one time scale.
import { card, div, element, fill, note, withBar } from './dom.js';
import { changeText, countText, percentText, timeText, titleText } from './format.js';
import { numbers, remember } from './fragment.js';
import { changedSettingsCard } from './library.js';
import { anomaliesCard, findingCards, noFindings, timeSplit } from './summary.js';
import { table } from './table.js';
import { Timeline } from './timeline.js';
import { timelineHelp } from './timeline_tab.js';
import { wholeView } from './view.js';

/** @param {Comparison} comparison */
function verdict({ old, new: now, change, reason }) {
    const size = old.time > 0 ? `${percentText(Math.abs(change), old.time)} ` : '';
    const outcome = change === 0 ? 'no change' : `${size}${change > 0 ? 'slower' : 'faster'}`;
    return div('card verdict',
        `${now.trace} takes ${timeText(now.time)} where ${old.trace} took ${timeText(old.time)}: ${outcome}.`,
        element('p', {}, reason));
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

/**
 * Each timeline counts from the end of its own MPI_Init, and both show the same stretch.
 * @param {Run[]} runs
 */
function linkedTimelines(runs) {
    const origins = runs.map((run) => wholeView(run).from);
    const longest = Math.max(...runs.map((run, at) => wholeView(run).to - origins[at]));
    const [low, high] = numbers('both');
    const [from, to] = low < high ? [low, high] : [0, longest];
    const timelines = runs.map((run, at) => {
        const view = { ...wholeView(run), from: origins[at] + from, to: origins[at] + to };
        /** @type {[number, number]} */
        const limits = [origins[at], origins[at] + longest];
        return new Timeline({ ...run, limits, home: limits }, view, () => 300);
    });
    timelines.forEach((timeline, at) => timeline.listen((view) => {
        const [begin, end] = [view.from - origins[at], view.to - origins[at]];
        const other = timelines[1 - at];
        other.show({ ...other.view, from: origins[1 - at] + begin, to: origins[1 - at] + end });
        remember({ both: `${begin.toFixed(9)},${end.toFixed(9)}` });
    }));
    return timelines;
}

/** @param {HTMLElement} parent @param {Run[]} runs @param {Comparison} comparison */
export function showComparison(parent, runs, comparison) {
    const timelines = linkedTimelines(runs);
    const { regions, functions, kernel, waits } = comparison;
    const largest = [regions, functions, kernel, waits].flat()
        .reduce((most, row) => Math.max(most, Math.abs(row.change)), 0);
    const titles = [comparison.old, comparison.new].map(({ trace, time, efficiency }, at) =>
        `${at === 0 ? 'Old' : 'New'}: ${trace}, ${countText(runs[at].report.ranks, 'rank')}, ${timeText(time)}, ` +
        `${percentText(efficiency)} efficient`);
    fill(parent,
        verdict(comparison),
        div('halves', timelines.map((timeline, at) => card('', titles[at], timeline.node))),
        note(timelineHelp),
        changedSettingsCard(comparison),
        div('halves',
            differencesCard('regions', 'On the critical path', regions, largest),
            differencesCard('waits', 'Waiting, per rank', waits, largest,
                (name) => titleText(runs[0].wait_kinds.find(({ key }) => key === name)?.title ?? name)),
            differencesCard('functions', 'On the critical path, by sampled function', functions, largest),
            differencesCard('kernel', 'On the critical path, by kernel state', kernel, largest, titleText)),
        div('halves', runs.map((run, at) => div('rows',
            card('time', titles[at], timeSplit(run.report.time)),
            noFindings(run), findingCards(run, false, 0, 3), anomaliesCard(run.report)))));
    for (const timeline of timelines) timeline.draw();
}
