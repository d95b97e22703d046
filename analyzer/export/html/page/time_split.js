// Time by what was done in it, as a bar and a table.
import { div, swatch } from './dom.js';
import { percentText } from './format.js';
import { table } from './table.js';

/** @type {[key: keyof TimeSplit, colour: string, title: string][]} */
export const timeParts = [
    ['computing', 'computing', 'Computing'],
    ['file_io', 'file_io', 'File I/O'],
    ['communicating', 'mpi', 'Communicating'],
    ['waiting', 'waiting', 'Waiting'],
    ['starting_and_ending', 'other', 'Starting and ending'],
];

/** @param {TimeSplit} time */
export function totalOf(time) {
    return timeParts.reduce((sum, [key]) => sum + time[key], 0);
}

/** @param {TimeSplit} time @param {string} title @param {number} scale The time that fills the bar. */
export function timeSplit(time, title = 'All ranks', scale = totalOf(time)) {
    const parts = timeParts.filter(([key]) => key !== 'file_io' || time[key] > 0);
    const stack = div('stack', parts.map(([key, colour]) => {
        const node = swatch(colour);
        node.style.width = `${(100 * time[key]) / scale}%`;
        return node;
    }));
    return [stack, table([
        { title, content: ([, colour, name]) => [swatch(colour), name] },
        { title: 'Time', value: ([key]) => time[key] },
        { title: 'Share', value: ([key]) => time[key], text: (seconds) => percentText(seconds, totalOf(time)) },
    ], parts)];
}
