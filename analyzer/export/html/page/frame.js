// Where things are on a timeline's canvas, in CSS pixels.
import { clamp } from './format.js';

const axisHeight = 40;
const logHeight = 22;
const tallestRow = 104;
/** Thinner rows would mix the states into one muddy colour, so lanes share taller ones instead. */
const thinnestRow = 4;
const sharedRow = 12;

/** A row holds one lane, or several if there are many. From its top come the band of states,
 * the kernel's strip and the counter's strip. */
export class Frame {
    /** @param {Run} run @param {View} view @param {number} width @param {number} mostHeight */
    constructor(run, view, width, mostHeight) {
        this.run = run;
        this.view = view;
        this.nodeWidth = run.nodes.length > 1 ? 74 : 0;
        this.left = this.nodeWidth + (run.lanes.some(({ name, program }) => name || program) ? 130 : 76);
        /** The row of the logs lies between the axis and the lanes. */
        this.logTop = axisHeight;
        this.top = axisHeight + (run.report.logs.length > 0 ? logHeight : 0);
        this.width = Math.max(50, Math.floor(width) - this.left - 112);
        this.right = this.left + this.width;
        this.canvasWidth = this.right + 112;

        const room = Math.max(60, Math.floor(mostHeight) - this.top);
        const allFit = view.lanes * thinnestRow <= room;
        this.lanesPerRow = allFit ? 1 : Math.ceil(view.lanes / Math.floor(room / sharedRow));
        this.rows = Math.ceil(view.lanes / this.lanesPerRow);
        this.rowHeight = Math.min(tallestRow, Math.floor(room / this.rows));
        this.height = this.rows * this.rowHeight;
        this.bottom = this.top + this.height;

        const counted = this.lanesPerRow === 1 && run.counters.some((counter) => counter.id === view.counter);
        const gap = Math.min(11, Math.ceil(this.rowHeight / 7));
        this.kernelHeight = run.hasKernel ? Math.round(this.rowHeight / 5) : 0;
        this.counterHeight = counted && this.rowHeight >= 14 ? Math.round(this.rowHeight / 4) : 0;
        this.bandHeight = this.rowHeight - gap - this.kernelHeight - this.counterHeight;
        this.pixelsPerSecond = this.width / (view.to - view.from);
    }

    /** @param {number} time */
    x(time) {
        return this.left + (time - this.view.from) * this.pixelsPerSecond;
    }

    /** @param {number} x */
    timeAt(x) {
        return this.view.from + clamp(x - this.left, 0, this.width) / this.pixelsPerSecond;
    }

    /** @param {number} lane */
    topOf(lane) {
        return this.top + Math.floor((lane - this.view.firstLane) / this.lanesPerRow) * this.rowHeight;
    }

    /**
     * The middle of a lane's band, or a place just outside the plot if the lane is.
     * @param {number} lane
     */
    middleOf(lane, lowerBy = 0) {
        if (lane < this.view.firstLane) return this.top - 8;
        if (lane >= this.view.firstLane + this.view.lanes) return this.bottom + 8;
        return this.topOf(lane) + this.bandHeight / 2 + lowerBy;
    }

    /** @param {number} lane @returns {number} Below the middle, to leave the names legible. */
    pathLevelOf(lane) {
        const { bandHeight } = this;
        return this.middleOf(lane, bandHeight < 13 ? 0 : Math.max(bandHeight / 5, Math.min(9, bandHeight / 2)));
    }

    /** @param {number} y @returns {number[]} The lanes of the row there. */
    lanesAt(y) {
        if (y < this.top || y >= this.bottom) return [];
        const before = Math.floor((y - this.top) / this.rowHeight) * this.lanesPerRow;
        const length = Math.min(this.lanesPerRow, this.view.lanes - before);
        return Array.from({ length }, (_, at) => this.view.firstLane + before + at);
    }

    /** @param {(lanes: Lane[], top: number) => void} visit */
    eachRow(visit) {
        const end = this.view.firstLane + this.view.lanes;
        for (let first = this.view.firstLane; first < end; first += this.lanesPerRow) {
            visit(this.run.lanes.slice(first, Math.min(end, first + this.lanesPerRow)), this.topOf(first));
        }
    }
}
