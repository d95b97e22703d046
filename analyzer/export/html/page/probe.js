// What the dynamic probes saw, and the commands that add one.
import { card, div, element, fill, note } from './dom.js';
import { baseName } from './format.js';
import { table } from './table.js';

/** @param {string} text */
function shellWord(text) {
    return /^[\w./:+-]+$/.test(text) ? text : `'${text.replace(/'/g, '\'\\\'\'')}'`;
}

/** @param {RunReport} report */
export function probesCard({ probes }) {
    const rows = Object.entries(probes).slice(0, 64);
    return rows.length > 0 && card('probes', 'Probes, summed over the ranks', table([
        { title: 'Function', content: ([name]) => name },
        { title: 'Calls', value: ([, probe]) => probe.count, text: (count) => count.toLocaleString('en') },
        { title: 'Time', value: ([, probe]) => probe.time },
    ], rows));
}

/** @param {HTMLElement} parent @param {Run} run @param {SourceFile} file @param {number} line */
export function showProbeCommands(parent, run, file, line) {
    const name = baseName(file.path);
    const isUnique = run.files.filter(({ path }) => baseName(path) === name).length === 1;
    const place = shellWord(`${isUnique ? name : file.path}:${line}`.replace(/^-/, './-'));
    const isRunning = run.report.endings.some(({ how }) => how === 'running');
    const directory = isRunning ? shellWord(run.name.replace(/\/trace\.otf2$/, '').replace(/^-/, './-')) : 'DIR';
    const command = (/** @type {string} */ when, /** @type {string} */ text) =>
        div('', when, element('code', {}, text));
    fill(parent,
        note(`To count and time the function at line ${line}`),
        command('in a running job: ', `mpianalyze probe ${directory} add ${place}`),
        command('from the start: ', `mpirecord --probe ${place}`));
}
