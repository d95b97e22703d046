// Tables of names and numbers.
import { element, withBar } from './dom.js';
import { percentText, timeText } from './format.js';

/** @template Row @param {Column<Row>} column @param {Row} row */
export function cell(column, row) {
    if (!column.value) return element('td', { className: 'name' }, column.content?.(row));
    const value = column.value(row);
    const text = column.textOf?.(row) ?? (value !== 0 && (column.text ?? timeText)(value));
    const node = element('td', { className: 'number' }, text);
    const { bar } = column;
    return bar ? withBar(node, Math.abs(value) / bar.whole, (value < 0 && bar.below) || bar.colour) : node;
}

/** @template Row @param {Column<Row>} column @param {Content} label */
export function heading(column, label = column.title) {
    return element('th', { className: column.value ? 'number' : 'name', title: column.help ?? '' }, label);
}

/** @template Row @param {Column<Row>[]} columns @param {Row[]} rows */
export function table(columns, rows) {
    return element('table', {},
        element('thead', {}, element('tr', {}, columns.map((column) => heading(column)))),
        element('tbody', {}, rows.map((row) => element('tr', {}, columns.map((column) => cell(column, row))))));
}

/**
 * The largest few of some named times, each with its share of `whole`.
 * @param {string} title
 * @param {[Content, number][]} times
 * @param {number} whole
 * @param {string} colour
 */
export function shareTable(title, times, whole, colour, most = 6) {
    const rows = times.filter((row) => row[1] > 0).sort((a, b) => b[1] - a[1]).slice(0, most);
    return rows.length > 0 && table([
        { title, content: (row) => row[0] },
        { title: 'Time', value: (row) => row[1] },
        { title: 'Share', value: (row) => row[1], text: (time) => percentText(time, whole), bar: { whole, colour } },
    ], rows);
}
