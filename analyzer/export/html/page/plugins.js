// The tables that plugins of the analyzer have added.
import { card, note } from './dom.js';
import { countText, percentText, sizeText, timeText } from './format.js';
import { table } from './table.js';

/** @type {Record<string, (value: number) => string>} */
const formats = {
    integer: String,
    real: (value) => String(Number(value.toPrecision(4))),
    time: timeText,
    bytes: sizeText,
    share: (value) => percentText(value),
};

/** @param {string} plugin @param {PluginTable} given */
function tableCard(plugin, { title, columns, rows, row_count: count }) {
    const node = table(columns.map(({ name, type }, index) => ({
        title: name,
        content: (/** @type {PluginTable['rows'][0]} */ row) => {
            const value = row[index];
            return typeof value === 'number' ? formats[type](value) : value ?? '-';
        },
    })), rows);
    // Numbers go in as text, because the page's own columns leave a zero blank.
    for (const row of node.rows) {
        columns.forEach(({ type }, index) => {
            if (type !== 'text') row.cells[index].className = 'number';
        });
    }
    return card('plugin', `${title} (plugin ${plugin})`, node,
        count > rows.length && note(`And ${countText(count - rows.length)} more, which --json lists.`));
}

/** @param {RunReport} report */
export function pluginCards({ plugins }) {
    return Object.entries(plugins).flatMap(([name, { tables }]) => Object.values(tables).map(
        (given) => tableCard(name, given)));
}
