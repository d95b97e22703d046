// The page's header and tabs.
import { showClocks } from './clocks.js';
import { showComparison } from './comparison.js';
import { button, div, element, fill, showTooltip, span } from './dom.js';
import { countText, timeText } from './format.js';
import { go, link, numbers, onNavigation, setting } from './fragment.js';
import { showLibrary } from './library.js';
import { showMatrix } from './matrix.js';
import { showProfile } from './profile.js';
import { loadRun, part } from './run.js';
import { showSource } from './source.js';
import { showSummary } from './summary.js';
import { showTimeline } from './timeline_tab.js';

/** @type {[string, string, (parent: HTMLElement, run: Run) => void][]} */
const tabs = [
    ['summary', 'Summary', showSummary],
    ['timeline', 'Timeline', showTimeline],
    ['source', 'Source', showSource],
    ['profile', 'Profile', showProfile],
    ['matrix', 'Communication', showMatrix],
    ['library', 'MPI library', showLibrary],
    ['clocks', 'Clocks', showClocks],
];

const comparison = part('comparison');
const runs = comparison ? [loadRun(0), loadRun(1)] : [loadRun(0)];
if (comparison) tabs.unshift(['compare', 'Compare', (parent) => showComparison(parent, runs, JSON.parse(comparison))]);

/** @param {Run} run */
function facts({ name, report }) {
    return [`${countText(report.ranks, 'rank')} on ${countText(report.nodes, 'node')}`,
        timeText(report.duration), countText(report.events, 'event'), name].join(' · ');
}

/** @param {Run} run @param {string} tab */
function header(run, tab) {
    const dark = document.documentElement.className === 'dark';
    /** @param {boolean} current @param {Changes} changes @param {string} text */
    const anchor = (current, changes, text) => element('a', {
        className: current ? 'current' : '',
        href: link(changes),
        // The fragment may have changed since the link was made.
        onclick: (event) => {
            event.preventDefault();
            go(changes);
        },
    }, text);
    const comparing = tab === 'compare';
    return element('header', {},
        element('h1', {}, run.report.program),
        span('facts', comparing ? runs.map(({ name }) => name).join(' → ') : facts(run)),
        runs.some(({ report }) => !report.complete) && span('severity loss', 'incomplete'),
        element('nav', {}, tabs.map(([key, title]) => anchor(key === tab, { tab: key }, title))),
        comparison && !comparing && element('nav', {}, ['Old', 'New'].map((title, number) => anchor(
            number === run.number, { run: number, time: null, select: null, file: null, line: null }, title))),
        button(dark ? 'Light' : 'Dark', () => go({ theme: dark ? 'light' : 'dark' }), 'Change the colours'));
}

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

function show() {
    const run = runs[numbers('run')[0]] ?? runs[0];
    const [tab, , showTab] = tabs.find(([key]) => key === setting('tab')) ?? tabs[0];
    const theme = setting('theme') ?? (systemIsDark.matches ? 'dark' : 'light');
    document.documentElement.className = theme === 'dark' ? 'dark' : 'light';
    document.title = `${run.report.program} · mpianalyze`;
    showTooltip([]);
    const main = div(`tab ${tab}-tab`);
    fill(document.body, header(run, tab), main);
    showTab(main, run);
}

onNavigation(() => {
    show();
    scrollTo(0, 0);
});
addEventListener('resize', show);
systemIsDark.addEventListener('change', show);
show();
performance.mark('usable');
