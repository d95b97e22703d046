// A column for each rank, in which some times are stacked.
import { blankCanvas, div, element, showTooltip, span, swatch } from './dom.js';
import { ticks, timeText } from './format.js';
import { colour } from './palette.js';

const [left, top, height, bottom] = [62, 8, 110, 20];
const widestColumn = 60;

/** @typedef {{colour: string, title: string, times: number[]}} RankSeries */

/** @param {RankSeries[]} series @returns {number} The highest column. */
export function highestColumn(series) {
    return series[0].times.reduce(
        (most, _, rank) => Math.max(most, series.reduce((sum, { times }) => sum + times[rank], 0)), 1e-9);
}

/**
 * Where ranks share a pixel, the one with the most of the first series is drawn.
 * @param {RankSeries[]} series
 * @param {number} width
 * @param {number} scale The time that fills the height.
 */
export function rankChart(series, width, scale = highestColumn(series)) {
    const first = series[0].times;
    const columns = Math.min(first.length, Math.max(1, Math.floor((width - left - 16) / 2)));
    const step = Math.min(widestColumn, (width - left - 16) / columns);
    const drawn = Array.from({ length: columns }, () => -1);
    first.forEach((time, rank) => {
        const column = Math.floor((rank * columns) / first.length);
        if (drawn[column] < 0 || time > first[drawn[column]]) drawn[column] = rank;
    });

    const canvas = element('canvas', { className: 'rank-chart', ariaLabel: 'Time by rank' });
    const context = blankCanvas(canvas, width, top + height + bottom);
    const y = (/** @type {number} */ time) => top + height * (1 - time / scale);
    const bases = drawn.map(() => 0);
    for (const { colour: name, times } of series) {
        context.fillStyle = colour(name);
        drawn.forEach((rank, column) => {
            const [from, to] = [column, column + 1].map((edge) => Math.round(left + edge * step));
            context.fillRect(from, y(bases[column]), to - from - (step > 5 ? 2 : 0), (-height * times[rank]) / scale);
            bases[column] += times[rank];
        });
    }
    context.fillStyle = colour('muted');
    context.textAlign = 'right';
    for (const time of ticks(0, scale, 4).values) context.fillText(timeText(time), left - 6, y(time));
    context.textAlign = 'center';
    for (const rank of ticks(0, first.length, (columns * step) / 44).values) {
        const x = left + (((rank + 0.5) * columns) / first.length) * step;
        if (Number.isInteger(rank) && rank < first.length) context.fillText(String(rank), x, top + height + 11);
    }

    canvas.onmouseleave = () => showTooltip([]);
    canvas.onmousemove = (event) => {
        const rank = drawn[Math.floor((event.offsetX - left) / step)];
        showTooltip(rank === undefined ? []
            : [`Rank ${rank}`, ...series.map(({ title, times }) => `${title}: ${timeText(times[rank])}`)], event);
    };
    return [canvas, div('legend', series.filter(({ times }) => times.some((time) => time > 0))
        .map((one) => span('', swatch(one.colour), one.title)),
    columns < first.length &&
        span('muted', `Of ranks that share a column, the highest in “${series[0].title}” is drawn.`))];
}
