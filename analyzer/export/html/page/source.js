// The program's files, with the measures beside each line.
import { div, element, fill, note, span } from './dom.js';
import { baseName, percentText } from './format.js';
import { anchor, numbers, remember, setting } from './fragment.js';
import { addMeasures, measureColumns, noMeasures } from './measures.js';
import { showProbeCommands } from './probe.js';
import { cell, heading } from './table.js';

/** A file with more lines than this shows only those near a measure. */
const mostLines = 3000;

/** @typedef {Measures & {sampled: number, below: number}} LineMeasures */
/** @typedef {{own: LineMeasures, before?: LineMeasures}} Line */

/** @returns {LineMeasures} */
function nothing() {
    return { ...noMeasures(), sampled: 0, below: 0 };
}

/** @param {Run} run @returns {Map<number, Line>[]} For each file, by line number. */
function measureLines(run) {
    const files = run.files.map(() => /** @type {Map<number, Line>} */ (new Map()));
    const lineAt = (/** @type {number} */ file, /** @type {number} */ number) => {
        const line = files[file].get(number) ?? { own: nothing() };
        files[file].set(number, line);
        return line;
    };
    for (const path of run.paths) {
        if (path.file === null) continue;
        const line = lineAt(path.file, path.line);
        if (path.kind === 'before_call') addMeasures((line.before = line.before ?? nothing()), path);
        else addMeasures(line.own, path);
    }
    for (const [file, number, sampled, below] of run.samples) Object.assign(lineAt(file, number).own,
        { sampled, below });
    return files;
}

/** @param {Line} line */
function weight({ own, before = nothing() }) {
    return own.delay + before.delay + own.on_path + before.on_path + own.sampled;
}

/** @param {string[]} text @param {number[]} wanted @returns {number[]} */
function numbersToShow(text, wanted) {
    const shown = new Set(wanted);
    if (text.length <= mostLines) text.forEach((_, at) => shown.add(at + 1));
    for (const number of wanted) {
        for (let near = Math.max(1, number - 20); near <= Math.min(text.length, number + 20); ++near) shown.add(near);
    }
    return [...shown].sort((a, b) => a - b);
}

/** @param {Run} run @param {SourceFile} file @param {Map<number, Line>} lines @param {number} chosen */
function listing(run, file, lines, chosen) {
    const { length } = run.report.critical_path;
    /** @type {Column<LineMeasures>[]} */
    const columns = measureColumns(run.report);
    if (run.samples.length > 0) {
        const share = { text: (/** @type {number} */ time) =>
            percentText(time, length), bar: { whole: length, colour: 'muted' } };
        columns.push(
            { title: 'Samples', help: 'The share of the critical path in which this very line was running',
                value: (row) => row.sampled, ...share },
            { title: 'With callees', help: 'The same, with the code that this line calls', value: (row) =>
                row.below, ...share });
    }
    /**
     * @param {string} className
     * @param {LineMeasures | undefined} measures
     * @param {string} number
     * @param {string} code
     */
    const row = (className, measures, number, code) => element('tr', { className },
        measures ? columns.map((column) => cell(column, measures)) : element('td', { colSpan: columns.length }),
        element('td', { className: 'line-number' }, number), element('td', { className: 'code' }, code));

    const text = file.text?.replace(/\r?\n$/, '').split(/\r?\n/) ?? [];
    const wanted = [...lines.keys(), ...(chosen - 1 in text ? [chosen] : [])];
    const rows = numbersToShow(text, wanted).flatMap((number, at, all) => {
        const { own, before } = lines.get(number) ?? {};
        const code = text[number - 1] ?? '';
        const marked = number === chosen ? ' chosen' : '';
        return [
            at > 0 && all[at - 1] < number - 1 && row('aside', undefined, '⋮', ''),
            before && row(`aside${marked}`, before, '', `${code.match(/^\s*/)?.[0]}↓ the code that leads to this call`),
            row(marked, own, String(number), code),
        ];
    });
    return element('table', { className: 'listing' },
        element('thead', {}, element('tr', {}, columns.map((column) => heading(column)),
            element('th', {}), element('th', { className: 'name' }, file.path))),
        element('tbody', {}, rows));
}

/**
 * Lets a click, Enter and the arrows choose a line of the listing.
 * @param {HTMLElement} pane
 * @param {(line: number) => void} onChoice
 */
function letChoose(pane, onChoice) {
    const rows = [...pane.querySelectorAll('tbody tr:not(.aside)')];
    const choose = (/** @type {Element | undefined} */ row) => {
        if (!row) return;
        for (const marked of pane.querySelectorAll('.chosen')) marked.classList.remove('chosen');
        row.classList.add('chosen');
        onChoice(Number(row.querySelector('.line-number')?.textContent));
        row.scrollIntoView({ block: 'nearest' });
    };
    pane.tabIndex = 0;
    pane.onclick = ({ target }) => choose(rows.find((row) => target instanceof Node && row.contains(target)));
    pane.onkeydown = (event) => {
        const step = ['ArrowUp', 'Enter', 'ArrowDown'].indexOf(event.key) - 1;
        if (step < -1) return;
        event.preventDefault();
        choose(rows[Math.max(0, rows.findIndex((row) => row.classList.contains('chosen')) + step)]);
    };
}

/** @param {HTMLElement} parent @param {Run} run */
export function showSource(parent, run) {
    if (run.files.length === 0) {
        fill(parent, div('card', note('The trace leads to no source lines. Build the program with -g, and analyze ' +
            'the trace where the program’s files are.')));
        return;
    }
    const measured = measureLines(run);
    const weights = measured.map((lines) => [...lines.values()].reduce((sum, line) => sum + weight(line), 0));
    const order = [...run.files.keys()].sort((a, b) => weights[b] - weights[a]);
    const index = numbers('file')[0] in run.files ? numbers('file')[0] : order[0];
    const costliest = [...measured[index]].filter(([, line]) => weight(line) > weights[index] / 100)
        .sort((a, b) => weight(b[1]) - weight(a[1])).slice(0, 10).map(([number]) => number);
    const line = numbers('line')[0] ?? costliest[0];
    const file = run.files[index];

    const list = element('nav', { className: 'card files' },
        element('h2', {}, 'Costliest lines'),
        costliest.map((number) => anchor({ file: index, line: number, probe: null }, `${baseName(file.path)}:${number}`,
            { className: number === line ? 'current' : '' })),
        element('h2', {}, 'Files'),
        order.map((at) => anchor({ file: at, line: null, probe: null },
            [baseName(run.files[at].path), run.files[at].text === null && span('muted', ' (no text)')],
            { title: run.files[at].path, className: at === index ? 'current' : '' })));
    const commands = div('probe', 'Click in a function, or press Enter, for the command that probes it.');
    if (setting('probe') && line > 0) showProbeCommands(commands, run, file, line);
    const table = listing(run, file, measured[index], line);
    const pane = div('card pane', file.problem !== '' && note(file.problem), table, commands);
    letChoose(pane, (number) => {
        remember({ file: index, line: number, probe: 'on' }, 'choose a line');
        showProbeCommands(commands, run, file, number);
    });
    fill(parent, div('source', list, pane));
    const chosen = pane.querySelector('.chosen');
    if (chosen instanceof HTMLElement) pane.scrollTop = chosen.offsetTop - pane.clientHeight / 3;
}
