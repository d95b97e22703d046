// The MPI library's variables (MPI_T): those that were sampled, and its settings.
import { searchBox, searchFor } from './controls.js';
import { card, div, element, fill, note, span } from './dom.js';
import { amountText, countText, ranksText } from './format.js';
import { anchor } from './fragment.js';
import { table } from './table.js';

/** @param {SettingValue | null} value May be a long list of paths, with no spaces to break at. */
function valueText(value) {
    if (value === null || value === '') return span('muted', value === null ? 'not loaded' : 'empty');
    const node = span('', String(value));
    node.style.overflowWrap = 'anywhere';
    return node;
}

/** @param {Run} run */
function variablesCard({ report: { mpit }, counters }) {
    const rows = Object.entries(mpit.variables);
    const others = (mpit.offered ?? []).filter((name) => !(name in mpit.variables));
    const plot = (/** @type {string} */ name) => {
        const counter = counters.find((candidate) => candidate.name === name);
        return counter ? anchor({ tab: 'timeline', counter: counter.id }, name) : name;
    };
    return card('variables', 'Performance variables',
        rows.length > 0 && table([
            { title: 'Variable', content: ([name]) => plot(name) },
            { title: 'Least', content: ([, { min }]) => amountText(min) },
            { title: 'Most', content: ([, { max, max_rank: rank }]) => `${amountText(max)} on rank ${rank}` },
            { title: 'At the end', content: ([, { last }]) => amountText(last) },
        ], rows),
        mpit.offered?.length === 0 && note('This library offers none.'),
        others.length > 0 && note(`Not sampled with --mpit: ${others.join(', ')}.`));
}

/** @param {RunReport['mpit']} mpit */
function settingsCard({ library, settings }) {
    const all = Object.entries(settings);
    const list = div('');
    const show = () => fill(list, table([
        { title: 'Control variable', content: ([name]) => name },
        { title: 'Value', content: ([, value]) => valueText(value) },
    ], all.filter(([name]) => searchFor('variable')?.(name) ?? true)));
    show();
    return card('settings', `${library}: ${countText(all.length, 'setting')} of rank 0, when MPI started`,
        searchBox('Names with', 'variable', show), list);
}

/** @param {HTMLElement} parent @param {Run} run */
export function showLibrary(parent, run) {
    const { mpit } = run.report;
    if (mpit.offered === null) {
        fill(parent, div('card verdict', 'This trace holds nothing of the MPI library\'s variables (MPI_T).'));
        return;
    }
    fill(parent, variablesCard(run), mpit.written.length > 0 && card('written', 'Set by plugins', table([
        { title: 'Control variable', content: ({ name }) => name },
        { title: 'Value', content: ({ value }) => valueText(value) },
        { title: 'Ranks', content: ({ ranks }) => ranksText(ranks) },
    ], mpit.written)), settingsCard(mpit));
}

const fewestToFold = 3;

/**
 * One setting is often the default of many others in its part of the library. Those that change alike share a row.
 * @param {Comparison['settings']} settings
 */
function changesTable(settings) {
    /** @type {Map<string, Comparison['settings']>} */
    const groups = new Map();
    for (const row of settings) {
        const key = JSON.stringify([row.name.split('_').slice(0, 2), row.old, row.new]);
        groups.set(key, [...groups.get(key) ?? [], row]);
    }
    const rows = [...groups.values()].flatMap((group) =>
        (group.length < fewestToFold ? group.map((row) => [row]) : [group]))
        .map((group) => group.sort((a, b) => a.name.length - b.name.length))
        .map(([row, ...alike]) => ({ ...row, alike }));
    return table([
        { title: 'Control variable', content: ({ name, alike }) => (alike.length === 0 ? name : element('details', {},
            element('summary', {}, `${name} and ${alike.length} alike`), alike.map((row) => div('', row.name)))) },
        { title: 'Old', content: (row) => valueText(row.old) },
        { title: 'New', content: (row) => valueText(row.new) },
    ], rows);
}

/**
 * A variable that only one run has was not set by anybody: it belongs to a part of the library that the other did
 * not load.
 * @param {Comparison} comparison
 */
export function changedSettingsCard({ settings }) {
    const changed = settings.filter((row) => row.old !== null && row.new !== null);
    const unpaired = settings.filter((row) => !changed.includes(row));
    return settings.length > 0 && card('', 'Settings of the MPI library that changed',
        changed.length > 0 ? div('settings scrolls', changesTable(changed)) : note('None that both runs have.'),
        unpaired.length > 0 && element('details', { className: 'unpaired' },
            element('summary', {}, `${countText(unpaired.length, 'variable')} of parts that only one run loaded`),
            div('scrolls', changesTable(unpaired))));
}
