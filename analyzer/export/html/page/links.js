// Links to lines of the source.
import { baseName } from './format.js';
import { anchor } from './fragment.js';

const placeInText = /([^\s():,;/@]+:\d+)\b/;

/** @param {Run} run @param {SourcePlace} place @param {Content} [text] */
export function sourceLink(run, { file, line }, text) {
    return file !== null && anchor({ run: run.number, tab: 'source', file, line, probe: null },
        text ?? `${baseName(run.files[file].path)}:${line}`);
}

/** @param {Run} run @param {{file?: string, line?: number}} place From the JSON report. @returns {SourcePlace} */
export function placeOf(run, { file, line = 0 }) {
    const found = run.files.findIndex(({ path }) => path === file);
    return { file: found < 0 || line === 0 ? null : found, line };
}

/**
 * @param {Run} run
 * @param {string} text Such as "solver.c:12".
 * @param {{file?: string}[]} likely They decide among files of one name.
 * @returns {SourcePlace}
 */
function namedPlace(run, text, likely) {
    const [name, line] = text.split(':');
    const paths = run.files.map(({ path }) => path).filter((path) => baseName(path) === name);
    const file = paths.length === 1 ? paths[0] : likely.find((one) => paths.includes(one.file ?? ''))?.file;
    return placeOf(run, { file, line: Number(line) });
}

/**
 * A sentence of the report, in which each line that it names is a link to that line.
 * @param {Run} run
 * @param {string} text
 * @param {{file?: string}[]} likely
 * @returns {Child[]}
 */
export function linkedText(run, text, likely = []) {
    return text.split(placeInText)
        .map((part, at) => (at % 2 === 1 && sourceLink(run, namedPlace(run, part, likely), part)) || part);
}

/**
 * A name as one link: to the first line that it names, or else to `otherwise`.
 * @param {Run} run
 * @param {string} text
 * @param {SourcePlace} otherwise
 * @param {{file?: string}[]} likely
 * @returns {Child[]}
 */
export function linkedName(run, text, otherwise, likely = []) {
    const [, named, ...rest] = text.split(placeInText);
    const place = named === undefined ? otherwise : namedPlace(run, named, likely);
    if (rest.length > 1) return linkedText(run, text, likely);
    return [sourceLink(run, place.file === null ? otherwise : place, text) || text];
}
