// Who sent how much to whom, and the sizes of the messages.
import { chosen, settingChoice } from './controls.js';
import { blankCanvas, card, div, element, fill, note, showTooltip } from './dom.js';
import { countText, sizeText, ticks } from './format.js';
import { channels, colour } from './palette.js';
import { table } from './table.js';

const margin = 44;
/** @type {[keyof Amounts, string][]} */
const measures = [['bytes', 'bytes'], ['messages', 'messages']];

/** @param {Run} run @returns {Map<number, Amounts>} By the index of the cell. */
function cellsOf({ matrix: { cells } }) {
    const amounts = new Map();
    for (let at = 0; at < cells.length; at += 3) {
        amounts.set(cells[at], { messages: cells[at + 1], bytes: cells[at + 2] });
    }
    return amounts;
}

/** @param {Run} run @param {number} place A row or a column. */
function ranksAt({ matrix: { block }, report }, place) {
    const last = Math.min(report.ranks, (place + 1) * block) - 1;
    return last === place * block ? `rank ${last}` : `ranks ${place * block}-${last}`;
}

/** @param {Run} run @param {number} index */
function pairText(run, index) {
    return `From ${ranksAt(run, Math.floor(index / run.matrix.side))} to ${ranksAt(run, index % run.matrix.side)}`;
}

/** @param {Run} run @returns {number} The most of the chosen measure in any cell. */
export function largestCell(run) {
    const measure = chosen('measure', measures);
    return [...cellsOf(run).values()].reduce((most, cell) => Math.max(most, cell[measure]), 1);
}

export function measureChoice() {
    return settingChoice('Show', 'measure', measures);
}

/** @param {Run} run @param {number} room @param {number} largest What gets the strongest colour. */
export function heatMap(run, room, largest = largestCell(run)) {
    const cells = cellsOf(run);
    const measure = chosen('measure', measures);
    const { side, block } = run.matrix;
    const size = Math.max(1, Math.min(96, Math.floor((room - margin) / side)));
    const text = measure === 'bytes' ? sizeText : countText;
    const canvas = element('canvas', { className: 'heat-map', ariaLabel: 'Communication matrix' });
    const context = blankCanvas(canvas, margin + side * size + 12, margin + side * size + 6);
    const [low, high] = ['card', 'link'].map(channels);
    const [onStrong, onWeak] = ['card', 'ink'].map(colour);

    context.textAlign = 'center';
    for (const [index, cell] of cells) {
        const [x, y] = [index % side, Math.floor(index / side)].map((place) => margin + place * size);
        // The square root keeps light traffic visible beside heavy.
        const strength = 0.1 + 0.9 * Math.sqrt(cell[measure] / largest);
        context.fillStyle = `rgb(${low.map((channel, at) => channel + strength * (high[at] - channel))})`;
        context.fillRect(x, y, size, size);
        context.fillStyle = strength > 0.6 ? onStrong : onWeak;
        if (size >= 64) context.fillText(text(cell[measure]), x + size / 2, y + size / 2);
    }
    context.strokeStyle = colour('line');
    context.strokeRect(margin - 0.5, margin - 0.5, side * size + 1, side * size + 1);
    context.fillStyle = colour('muted');
    context.fillText('Receiver', margin + (side * size) / 2, 10);
    context.fillText('Sender', margin / 2, margin - 12);
    for (const rank of ticks(0, run.report.ranks, (side * size) / 44).values) {
        if (!Number.isInteger(rank) || rank >= run.report.ranks) continue;
        const place = margin + ((rank + 0.5) / block) * size;
        if (block === 1 || rank > 0) context.fillText(String(rank), place, margin - 12);
        context.fillText(String(rank), margin / 2, place);
    }

    canvas.onmouseleave = () => showTooltip([]);
    canvas.onmousemove = (event) => {
        const [column, row] = [event.offsetX, event.offsetY].map((offset) => Math.floor((offset - margin) / size));
        const cell = column >= 0 && column < side ? cells.get(row * side + column) : undefined;
        showTooltip(cell ? [pairText(run, row * side + column),
            `${countText(cell.messages, 'message')}, ${sizeText(cell.bytes)}`] : [], event);
    };
    return [canvas, note(`The strongest colour is ${text(largest)}.`,
        block > 1 && ` Each row and column adds up ${block} ranks.`)];
}

/** @template {Amounts} Row @param {string} title @param {(row: Row) => string} content @param {Row[]} rows */
function amountsTable(title, content, rows) {
    const bar = (/** @type {keyof Amounts} */ measure) => (
        { whole: Math.max(...rows.map((row) => row[measure])), colour: 'mpi' });
    return table([
        { title, content },
        { title: 'Messages', value: (row) => row.messages, text: countText, bar: bar('messages') },
        { title: 'Bytes', value: (row) => row.bytes, text: sizeText, bar: bar('bytes') },
    ], rows);
}

/** @param {HTMLElement} parent @param {Run} run */
export function showMatrix(parent, run) {
    if (run.matrix.cells.length === 0) {
        fill(parent, div('card', note('The run sent no point-to-point messages.')));
        return;
    }
    const heaviest = run.matrix.heaviest[chosen('measure', measures)]
        .map(([from, to, messages, bytes]) => ({ from, to, messages, bytes }));
    const matrix = card('matrix', 'Point-to-point messages', measureChoice());
    fill(parent, div('halves', matrix, div('rows',
        card('sizes', 'Message sizes', amountsTable('Size',
            ({ min, max }) => (max > min ? `${sizeText(min)} to under ${sizeText(max + 1)}` : sizeText(min)),
            run.report.traffic.sizes)),
        card('pairs', 'Heaviest pairs',
            amountsTable('Pair', ({ from, to }) => `From rank ${from} to rank ${to}`, heaviest)))));
    matrix.append(...heatMap(run, Math.min(matrix.clientWidth - 44, Math.max(300, innerHeight - 220))));
}
