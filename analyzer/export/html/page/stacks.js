// Time by call stack: a flame graph, a tree from the callers down, and one from the running functions up.
import { chosen, searchBox, searchFor, settingChoice } from './controls.js';
import { div, element, fill, note, showTooltip, span } from './dom.js';
import { flameGraph, flameLegend } from './flame_graph.js';
import { flamesOfRank, flamesOfRun, flamesOfRuns, groupCallers, outermost } from './flame_tree.js';
import { changeText, countText, percentText, timeText } from './format.js';
import { anchor, go, numbers, remember, setting } from './fragment.js';
import { sourceLink } from './links.js';
import { searchTree, treeTable } from './tree_table.js';

/** @type {[string, string][]} */
const measures = [['on_path', 'the critical path'], ['time', 'all time'], ['waiting', 'waiting']];
/** @type {[string, string][]} */
const forms = [['flames', 'a flame graph'], ['down', 'a top-down tree'], ['up', 'a bottom-up tree']];
/** A branch with this share of the time is open at first. */
const shareToOpen = 0.05;

/**
 * `base` names what the subject is held against, and is empty if there is nothing.
 * @typedef {{flames: Flame[], key: string, subject: string, base: string, words: string}} Shown
 */

/** @param {Run} run @param {Run[]} runs @returns {[string, string][]} */
function subjectsOf(run, runs) {
    /** @type {[string, string][]} */
    const subjects = [['all', 'all ranks']];
    if (run.report.ranks > 1) subjects.push(['rank', 'one rank against the others']);
    if (runs.length > 1) subjects.push(['run', 'the new run against the old']);
    return subjects;
}

/** @param {Run} run @returns {number} The one that the fragment names, or else the one that caused the most waiting. */
function chosenRank({ report: { ranks, delay } }) {
    const [rank] = numbers('rank');
    if (Number.isInteger(rank) && rank >= 0 && rank < ranks) return rank;
    return delay.per_rank.reduce((best, cost, at, all) => (cost > all[best] ? at : best), 0);
}

/** @param {Run} run @param {Run[]} runs @returns {Shown} */
function shownOf(run, runs) {
    const measure = chosen('of', measures);
    const whose = chosen('for', subjectsOf(run, runs));
    const rank = chosenRank(run);
    const key = `${run.number} ${measure} ${whose} ${rank}`;
    if (whose === 'run') {
        return { key, flames: flamesOfRuns(runs[1], runs[0], measure), subject: 'the new run', base: 'the old run',
            words: measure === 'on_path' ? '' : 'Times are those of the mean rank.' };
    }
    if (whose === 'rank') {
        const others = run.report.ranks - 1;
        return { key, flames: flamesOfRank(run, measure, rank), subject: `rank ${rank}`,
            base: others === 1 ? `rank ${1 - rank}` : 'the others',
            words: others === 1 ? '' : `The others are the mean of ${countText(others, 'rank')}.` };
    }
    return { key, flames: flamesOfRun(run, measure), subject: '', base: '',
        words: measure === 'on_path' ? '' : 'Times are summed over the ranks.' };
}

/** @param {{value: number, base: number}} times @returns {number} In whole nanoseconds, as they were measured. */
function changeOf({ value, base }) {
    return Math.round(1e9 * (value - base)) / 1e9;
}

/** @param {{value: number, base: number}} times @param {Shown} shown */
function timesText({ value, base }, { flames: [root], subject, base: other }) {
    if (other === '') return `${timeText(value)}, ${percentText(value, root.value)}`;
    return `${timeText(value)} in ${subject}, ${timeText(base)} in ${other}: ${changeText(changeOf({ value, base }))}`;
}

/** @param {Flame} flame */
function linkedFunction({ name, source }) {
    return (source && sourceLink(source.run, source, name)) || name;
}

/** @param {HTMLElement} parent @param {Shown} shown @param {((flame: Flame) => boolean) | null} matches */
function drawFlames(parent, shown, matches) {
    const { flames, subject, base } = shown;
    const wanted = flames[numbers('zoom')[0]];
    const zoomed = wanted && wanted.value + wanted.base > 0 ? wanted : flames[0];
    /** @type {import('./flame_graph.js').FlameStyle} */
    const style = {
        compares: base !== '',
        matches,
        describe: (flame) => [flame.name, timesText(flame, shown),
            `In its own code: ${timesText({ value: flame.own, base: flame.ownBase }, shown)}`],
        zoom: (flame) => {
            remember({ zoom: flame.id || null });
            showTooltip([]);
            drawFlames(parent, shown, matches);
            /** @type {HTMLElement} */ (parent.querySelector('.zoomed')).focus({ preventScroll: true });
        },
    };
    fill(parent,
        element('p', { className: 'zoomed-flame' }, span('where', linkedFunction(zoomed)), ' ',
            timesText(zoomed, shown),
            zoomed.parent && ' ', zoomed.parent && anchor({ zoom: null }, 'Show all')),
        flameLegend(flames, style, subject, base),
        flameGraph(zoomed, parent.clientWidth, style));
}

/**
 * @param {Shown} shown
 * @param {string} title
 * @returns {(Column<{value: number, base: number}> & {key: string})[]}
 */
function timeColumns({ flames: [root], subject, base }, title) {
    const bar = { whole: Math.max(root.value, root.base), colour: 'mpi' };
    if (base === '') {
        return [{ key: 'time', title, value: (row) => row.value },
            { key: 'share', title: 'Share', value: (row) => row.value, bar, text: (time) =>
                percentText(time, bar.whole) }];
    }
    const named = (/** @type {string} */ whose) => `${title}, ${whose.replace(/^the /, '')}`;
    return [{ key: 'time', title: named(subject), value: (row) => row.value, bar },
        { key: 'base', title: named(base), value: (row) => row.base, bar },
        { key: 'change', title: 'Difference', value: changeOf, text: changeText,
            bar: { ...bar, colour: 'blamed', below: 'mpi' } }];
}

/** @param {Shown} shown @param {((flame: Flame) => boolean) | null} matches */
function topDown(shown, matches) {
    const [root] = shown.flames;
    const found = matches && searchTree(root.children, matches);
    const kept = (/** @type {Flame} */ { children }) => children.filter((child) => !found || found.kept.has(child));
    return treeTable('functions', {
        name: `down ${shown.key} ${setting('find')}`,
        sortKey: 'order',
        order: 'time',
        columns: [{ key: 'name', title: 'Function, and its callees', content: linkedFunction },
            { key: 'own', title: 'Own time', help: 'Without callees', value: (flame) => flame.own },
            ...timeColumns(shown, 'Time')],
        roots: kept(root),
        nameOf: (flame) => flame.name,
        idOf: (flame) => String(flame.id),
        childrenOf: kept,
        opensAtFirst: (flame) => (found ? found.above.has(flame)
            : flame.value + flame.base >= shareToOpen * (root.value + root.base)),
    });
}

/** @param {Shown} shown @param {((flame: Flame) => boolean) | null} matches */
function bottomUp(shown, matches) {
    const running = shown.flames.filter((flame) => flame.own + flame.ownBase > 0 && (!matches || matches(flame)));
    return treeTable('functions', {
        name: `up ${shown.key}`,
        sortKey: 'order',
        order: shown.base === '' ? 'time' : 'change',
        columns: [{ key: 'name', title: 'Function, and its callers', content: ({ flame }) => linkedFunction(flame) },
            ...timeColumns(shown, 'Own time')],
        roots: groupCallers(running.map((flame) => [flame, flame]), ''),
        nameOf: (/** @type {Caller} */ { flame }) => flame.name,
        idOf: ({ id }) => id,
        childrenOf: ({ callers, id }) => groupCallers(callers, id),
    });
}

/** @param {Run} run */
function rankBox(run) {
    /** @type {HTMLInputElement} */
    const box = element('input', {
        type: 'number', name: 'rank', min: '0', max: String(run.report.ranks - 1), value: String(chosenRank(run)),
        onchange: () => box.reportValidity() && go({ rank: box.value || null }),
    });
    return element('label', {}, 'Rank ', box);
}

/** @param {Run} run @param {boolean} byRank */
function limitsText({ folded_flames: folded, flames, flames_by_rank: ofRanks, report }, byRank) {
    const left = folded + (byRank ? flames.length - ofRanks : 0);
    return [report.stacks.samples === 0 ? 'The trace has no samples, so only calls and regions have names. '
        : `Calls are measured, and the rest is from ${countText(report.stacks.samples, 'sample')}. `,
    left > 0 && `The smallest ${countText(left, 'calling context')} count as their callers.`];
}

/** @param {HTMLElement} parent @param {Run} run @param {Run[]} runs */
export function showStacks(parent, run, runs) {
    const shown = shownOf(run, runs);
    const [root] = shown.flames;
    const subjects = subjectsOf(run, runs);
    const byRank = chosen('for', subjects) === 'rank';
    const body = div('');
    const found = span('found');

    function draw() {
        const search = searchFor('find');
        const matches = search && ((/** @type {Flame} */ flame) => flame.parent !== null && search(flame.name));
        const all = matches ? outermost(root, matches) : [];
        const sum = (/** @type {'value' | 'base'} */ side) => all.reduce((time, flame) => time + flame[side], 0);
        fill(found, matches && (all.length === 0 ? 'Nothing matches.'
            : `Matches: ${timesText({ value: sum('value'), base: sum('base') }, shown)}`));
        const form = chosen('as', forms);
        if (root.value + root.base === 0) fill(body, note('There is no such time.'));
        else if (form === 'flames') drawFlames(body, shown, matches);
        else fill(body, (form === 'down' ? topDown : bottomUp)(shown, matches));
    }

    fill(parent, div('card',
        div('controls',
            settingChoice('Show', 'of', measures),
            subjects.length > 1 && settingChoice('of', 'for', subjects, { zoom: null, order: null }),
            byRank && rankBox(run),
            settingChoice('as', 'as', forms),
            searchBox('Search', 'find', draw), found),
        body,
        note(shown.words && `${shown.words} `, limitsText(run, byRank))));
    draw();
}
