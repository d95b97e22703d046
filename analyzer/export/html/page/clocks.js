// How well the clocks of the nodes are known.
import { blankCanvas, card, div, element, fill, note, span, swatch } from './dom.js';
import { changeText, countText, instantText, ranksText, ticks, timeText, timeUnit } from './format.js';
import { colour } from './palette.js';
import { table } from './table.js';

const mostRows = 200;

/** @param {number | null} bound */
function boundText(bound) {
    return bound === null ? 'no bound' : `±${timeText(bound)}`;
}

/** @param {number[]} series Times and nanoseconds in turn. @returns {number[][]} Pairs of seconds. */
function points(series) {
    return Array.from({ length: series.length / 2 }, (_, at) => [series[2 * at], series[2 * at + 1] / 1e9]);
}

/**
 * Drift would hide the microseconds that matter, so the straight line through the fit's ends is taken off.
 * @param {ClockPlot} plot
 */
function levelled(plot) {
    const fit = points(plot.fit);
    const [[begin, first], [end, last]] = [fit[0], fit[fit.length - 1]];
    const slope = end > begin ? (last - first) / (end - begin) : 0;
    return (/** @type {number[]} */ series) => points(series)
        .map(([time, offset]) => [time, offset - first - slope * (time - begin)]);
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {ClockPlot} plot @param {number | null} bound */
function drawPlot(canvas, width, plot, bound) {
    const [left, top, height] = [64, 8, 170];
    const level = levelled(plot);
    const fit = level(plot.fit);
    const sides = [
        { name: 'mpi', dots: level(plot.received), hull: level(plot.received_hull) },
        { name: 'waiting', dots: level(plot.sent), hull: level(plot.sent_hull) },
    ];
    // A few slow messages would squeeze all the others into a line.
    const typical = Math.max(...sides.map(({ dots }) => dots.map((dot) => Math.abs(dot[1])).sort((a, b) => a - b))
        .map((sizes) => sizes[Math.floor(sizes.length / 3)] ?? 0));
    const shownBound = Math.min(bound ?? 0, 5 * typical || Infinity);
    const reach = 2.5 * Math.max(1e-9, shownBound, typical, ...fit.map((point) => Math.abs(point[1])));
    const dots = sides.flatMap((side) => side.dots);
    const times = (dots.length > 2 ? dots : fit).map(([time]) => time);
    const begin = Math.min(...times);
    const end = Math.max(...times, begin + 1e-9);
    const x = (/** @type {number} */ time) => left + ((time - begin) / (end - begin)) * (width - left - 24);
    const y = (/** @type {number} */ offset) => top + (height * (1 - offset / reach)) / 2;
    const context = blankCanvas(canvas, width, top + height + 22);
    const trace = (/** @type {number[][]} */ line) => {
        context.beginPath();
        for (const [time, offset] of line) context.lineTo(x(time), y(offset));
    };

    context.fillStyle = colour('muted');
    context.textAlign = 'right';
    const [unit, unitName] = timeUnit(reach);
    for (const offset of ticks(-reach, reach, 6).values) {
        context.fillText(`${Number((offset / unit).toPrecision(3))} ${unitName}`, left - 6, y(offset));
    }
    context.textAlign = 'center';
    const { step, values } = ticks(begin, end, width / 110);
    for (const time of values) context.fillText(`${instantText(time, step)} s`, x(time), top + height + 12);

    context.strokeStyle = colour('line');
    context.beginPath();
    context.rect(left, top, width - left - 24, height);
    context.stroke();
    context.clip();
    if (bound !== null) {
        context.fillStyle = colour('line');
        trace([...fit.map(([time, offset]) => [time, offset + bound]),
            ...fit.map(([time, offset]) => [time, offset - bound]).reverse()]);
        context.fill();
    }
    context.lineWidth = 1.5;
    for (const side of sides) {
        context.fillStyle = context.strokeStyle = colour(side.name);
        for (const [time, offset] of side.dots) context.fillRect(x(time) - 1.5, y(offset) - 1.5, 3, 3);
        trace(side.hull);
        context.stroke();
    }
    context.strokeStyle = colour('path');
    trace(fit);
    context.stroke();
}

/** @param {RunReport['clocks']} clocks */
function overview(clocks) {
    const { domains, sources } = clocks;
    return card('clocks', `${countText(domains.length, 'clock')}, method: ${clocks.method}`,
        element('p', {}, `${clocks.reason} Operations out of order: ${countText(clocks.violations_before)} before, ` +
            `${countText(clocks.violations_after)} after.`),
        sources.length > 1 && note('Each source alone: ', sources.map(({ name, bound, pairs }) =>
            `${name} ${boundText(bound)} from ${countText(pairs, 'pair')}`).join('; '), '.'),
        table([
            { title: 'Clock', content: (domain) => domain.name },
            { title: 'Ranks', content: (domain) => ranksText(domain.ranks) },
            { title: 'Ahead of rank 0', content: (domain) => changeText(domain.offset) },
            { title: 'Drift', content: (domain) => `${domain.drift.toFixed(2)} ppm` },
            { title: 'Largest error', content: (domain) => boundText(domain.bound) },
        ], domains.slice(0, mostRows)),
        domains.length > mostRows && note(`The JSON report lists the other ${domains.length - mostRows}.`));
}

/** @param {HTMLElement} parent @param {Run} run */
export function showClocks(parent, { report: { clocks }, clock_plots: plots }) {
    const figures = plots.map((plot) => {
        const domain = clocks.domains[plot.domain];
        const canvas = element('canvas', { ariaLabel: `Offset of the clock of ${domain.name}` });
        return { plot, domain, canvas, node: card('clock', `${domain.name}: ${boundText(domain.bound)}`, canvas) };
    });
    fill(parent, overview(clocks), plots.length > 0 && [
        div('legend',
            span('', swatch('mpi'), 'Messages received, and their hull: the clock is at most this far ahead'),
            span('', swatch('waiting'), 'Messages sent: at least this far'),
            span('thin', swatch('path'), 'Fit'), span('', swatch('line'), 'Bound'),
            span('muted', 'Mean offset and drift are taken off.',
                plots.length < clocks.domains.length - 1 && ' Only the least certain clocks are plotted.')),
        div('halves', figures.map(({ node }) => node))]);
    const width = figures[0]?.node.clientWidth - 28;
    for (const { canvas, plot, domain } of figures) drawPlot(canvas, width, plot, domain.bound);
}
