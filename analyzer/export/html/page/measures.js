// The measures that the profile and the source view show for each place in the program.
import { percentText } from './format.js';

/** @returns {Measures} */
export function noMeasures() {
    return { visits: 0, time: 0, waiting: 0, delay: 0, on_path: 0 };
}

/**
 * Adds all but the visits.
 * @param {Measures} sum
 * @param {Measures} part
 */
export function addMeasures(sum, part) {
    sum.time += part.time;
    sum.waiting += part.waiting;
    sum.delay += part.delay;
    sum.on_path += part.on_path;
}

/** @param {RunReport} report @returns {(Column<Measures> & {key: string})[]} */
export function measureColumns(report) {
    const all = Object.values(report.time).reduce((a, b) => a + b);
    const { waiting } = report.time;
    const { length } = report.critical_path;
    return [
        { key: 'time', title: 'Time', help: 'Summed over all ranks',
            value: (row) => row.time, bar: { whole: all, colour: 'mpi' } },
        { key: 'waiting', title: 'Waiting', help: 'Time spent waiting here',
            value: (row) => row.waiting, bar: { whole: waiting, colour: 'waiting' } },
        { key: 'delay', title: 'Delay cost', help: 'Waiting elsewhere that this code caused',
            value: (row) => row.delay, bar: { whole: waiting, colour: 'blamed' } },
        { key: 'on_path', title: 'Critical path', help: 'Its share of the critical path',
            value: (row) => row.on_path, text: (time) => percentText(time, length),
            bar: { whole: length, colour: 'muted' } },
    ];
}
