// The page's header and tabs.
import { showClocks } from './clocks.js';
import { showComparison } from './comparison.js';
import { showDevices } from './devices.js';
import { button, div, element, fill, showTooltip, span } from './dom.js';
import { showFiles } from './files.js';
import { countText, timeText } from './format.js';
import { anchor, go, numbers, onNavigation, setting } from './fragment.js';
import { showLibrary } from './library.js';
import { showMatrix } from './matrix.js';
import { keepingFocus, noteScrolling } from './place_keeping.js';
import { showProfile } from './profile.js';
import { leftOutOfRun, loadRun, part } from './run.js';
import { showSource } from './source.js';
import { showStacks } from './stacks.js';
import { showSummary } from './summary.js';
import { showTimeline } from './timeline_tab.js';

const comparison = part('comparison');
const runs = comparison ? [loadRun(0), loadRun(1)] : [loadRun(0)];

/** @typedef {[key: string, title: string, show: (parent: HTMLElement, run: Run, runs: Run[]) => void]} Tab */
/** @type {(Tab | false)[]} */
const possibleTabs = [
    comparison !== '' && ['compare', 'Compare', (parent) => showComparison(parent, runs, JSON.parse(comparison))],
    ['summary', 'Summary', showSummary],
    ['timeline', 'Timeline', showTimeline],
    ['stacks', 'Flame graph', showStacks],
    ['source', 'Source', showSource],
    ['profile', 'Profile', showProfile],
    ['matrix', 'Communication', showMatrix],
    runs.some(({ report }) => report.io.file_count > 0) && ['files', 'Files', showFiles],
    runs.some(({ report }) => report.gpu) && ['devices', 'Devices', showDevices],
    ['library', 'MPI library', showLibrary],
    ['clocks', 'Clocks', showClocks],
];
const tabs = /** @type {Tab[]} */ (possibleTabs.filter(Boolean));

/** What means nothing in the other run. */
const ofOneRun = Object.fromEntries(['time', 'lanes', 'select', 'pick', 'bin', 'finding', 'counter', 'file', 'line',
    'probe', 'zoom', 'io'].map((key) => [key, null]));

/** @param {Run} run */
function facts(run) {
    const { name, report } = run;
    const lengths = leftOutOfRun(run) > 0
        ? `${timeText(report.duration)} recorded, with a run of ${timeText(run.recorded_length)}`
        : timeText(report.duration);
    return [`${countText(report.ranks, 'rank')} on ${countText(report.nodes, 'node')}`, lengths,
        countText(report.events, 'event'), name].join(' · ');
}

/** @param {Run} run */
function windowNotice({ name, trace_length: length, report: { window: [from, to] } }) {
    return (from > 0 || to < length) && div('window', `Only a part of ${name} is shown: everything here is from ` +
        `${timeText(from)} to ${timeText(to)} of its ${timeText(length)}, as --from and --to asked.`);
}

/** Whether the user is on the way back to something that they left, and not following a link to a place. */
let returning = false;

/** @param {Run} run @param {string} tab */
function header(run, tab) {
    const dark = document.documentElement.className === 'dark';
    /** @param {boolean} current @param {Changes} changes @param {string} text */
    const item = (current, changes, text) => {
        const node = anchor(current ? {} : changes, text, { className: current ? 'current' : '' });
        if (current) node.setAttribute('aria-current', 'page');
        return node;
    };
    const comparing = tab === 'compare';
    const node = element('header', {},
        element('h1', {}, run.report.program),
        span('facts', comparing ? runs.map(({ name }) => name).join(' → ') : facts(run)),
        runs.some(({ report }) => !report.complete) && span('severity loss', 'incomplete'),
        Object.assign(button(dark
            ? 'Light' : 'Dark', () => go({ theme: dark ? 'light' : 'dark' }), 'Change the colours'),
        { name: 'theme' }),
        div('tabs',
            element('nav', {}, tabs.map(([key, title]) => item(key === tab, { tab: key }, title))),
            comparison && !comparing && element('nav', {},
                ['Old', 'New'].map((title, number) =>
                    item(number === run.number, { ...ofOneRun, run: number }, title)))),
        (comparing ? runs : [run]).map(windowNotice));
    node.addEventListener('click', ({ target }) => {
        returning = target instanceof HTMLAnchorElement || target instanceof HTMLButtonElement;
    }, { capture: true });
    return node;
}

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
/** @type {Map<string, ReturnType<noteScrolling>>} */
const scrolling = new Map();
let shown = { key: '', main: element('main') };

/** @param {boolean} [byHistory] */
function show(byHistory) {
    const run = runs[numbers('run')[0]] ?? runs[0];
    const [tab, , showTab] = tabs.find(([key]) => key === setting('tab')) ?? tabs[0];
    const theme = setting('theme') ?? (systemIsDark.matches ? 'dark' : 'light');
    const before = shown;
    scrolling.set(before.key, noteScrolling(before.main));
    shown = { key: `${tab} ${run.number}`, main: element('main', { className: `tab ${tab}-tab`, tabIndex: -1 }) };
    const followsLink = shown.key !== before.key && before.main.contains(document.activeElement);

    document.documentElement.className = theme === 'dark' ? 'dark' : 'light';
    document.title = `${run.report.program} · mpianalyze`;
    showTooltip([]);
    window.onkeydown = null;
    keepingFocus(document.body, () => {
        fill(document.body, header(run, tab), shown.main);
        showTab(shown.main, run, runs);
    });
    if (followsLink || document.activeElement === document.body) {
        const start = shown.main.querySelector('canvas.movable, .pane');
        if (start instanceof HTMLElement) start.focus({ preventScroll: true });
        else if (followsLink) shown.main.focus({ preventScroll: true });
    }
    // The source scrolls to its line by itself.
    const restore = returning || (tab !== 'source' && (byHistory || shown.key === before.key));
    const scroll = restore && scrolling.get(shown.key);
    if (scroll) scroll(shown.main);
    else scrollTo(0, 0);
    returning = false;
}

function showAgain() {
    returning = true;
    show();
}

onNavigation(show);
addEventListener('resize', showAgain);
systemIsDark.addEventListener('change', showAgain);
show();
performance.mark('usable');
