// The data of one run, as the analyzer embedded it.
import { decodeLanes } from './lanes.js';

/** The kernel states that have a colour, in the order in which they are stacked. */
export const kernelKinds = ['preempted', 'page_faults', 'interrupts', 'syscalls', 'blocked'];

/** @param {string} id @returns {string} Empty if the page has no such part. */
export function part(id) {
    return document.getElementById(id)?.textContent ?? '';
}

/** @param {number} number @returns {Run} */
export function loadRun(number) {
    /** @type {RunReport} */
    const report = JSON.parse(part(`report-${number}`));
    /** @type {RunData} */
    const data = JSON.parse(part(`data-${number}`));
    /** @type {RunDetail} */
    const detail = JSON.parse(part(`detail-${number}`));
    const lanes = decodeLanes(part(`lanes-${number}`), data);
    for (const lane of lanes) {
        if (!report.processes[lane.rank].mpi) lane.program = report.processes[lane.rank].name;
    }

    /** @type {number[]} */
    const kindOfLabel = [];
    for (const [label, name] of Object.entries(detail.kernel_labels)) {
        kindOfLabel[Number(label)] = kernelKinds.indexOf(name.split(':')[0]);
    }

    const { begin, length } = report.critical_path;
    return {
        ...data,
        ...detail,
        report,
        lanes,
        kindOfLabel,
        origin: 0,
        largestDelay: report.delay.per_rank.reduce((a, b) => Math.max(a, b), 0),
        limits: report.window,
        // From MPI_Init to MPI_Finalize, since starting up can dwarf a short run.
        home: length > 0 ? [begin - length / 100, begin + length * 1.01] : report.window,
        laneOfThread: new Map(lanes.map((lane, at) => [lane.thread, at])),
        hasKernel: lanes.some((lane) => lane.kernel.count > 0),
    };
}

/** @param {Run} run @returns {number} The recorded seconds that are no part of the run; 0 if too few to matter. */
export function leftOutOfRun({ report: { duration }, recorded_length: length }) {
    return duration - length > duration / 500 ? duration - length : 0;
}

/** @param {Run} run @param {number} rank @returns {number} Its first lane, or -1. */
export function laneOfRank(run, rank) {
    return run.lanes.findIndex((lane) => lane.rank === rank);
}
