// A timeline on a canvas, and the mouse and keys that move it.
import { blankCanvas, div, element, fill, note, showTooltip, span, swatch } from './dom.js';
import { clamp, instantText, timeText } from './format.js';
import { Frame } from './frame.js';
import { describePoint } from './inspect.js';
import { drawMargins, summarizedParts } from './margins.js';
import { drawOverlays } from './overlays.js';
import { blamesPreemption, paintLanes } from './raster.js';
import { kernelKinds } from './run.js';
import { confined, moved, wholeView, zoomed, zoomedLanes } from './view.js';

/** @param {Run} run @param {View} view */
function legend(run, view) {
    const item = (/** @type {string} */ colour, /** @type {string} */ text) => span('', swatch(colour), text);
    const kinds = new Set(run.kindOfLabel);
    const counter = run.counters.find(({ id }) => id === view.counter);
    return [
        item('computing', 'Computing'),
        blamesPreemption(run.report.findings[view.finding])
            ? item('preempted', `Finding ${view.finding + 1}: kept off its core`)
            : typeof run.blamed_paths[view.finding] === 'number' &&
                item('blamed', `Finding ${view.finding + 1}, while others wait for it`),
        item('mpi', 'MPI'),
        item('waiting', 'Waiting'),
        view.path && span('thin', swatch('path'), 'Critical path'),
        run.report.logs.length > 0 && span('', '▾ Line of the log'),
        run.hasKernel && span('muted', 'Beneath each rank:'),
        ...kernelKinds.map((kind, at) => kinds.has(at) && item(kind, kind.replace('_', ' '))),
        counter && item('counter', counter.name),
    ];
}

/** @param {Run} run @param {View} view */
function summaryNote(run, view) {
    if (summarizedParts(run, view).length === 0) return null;
    // Of a view that is too long to be shown in full, suggest the middle.
    const length = Math.min(view.to - view.from, run.longest_in_full);
    const from = (view.from + view.to - length) / 2;
    const [begin, end] = [from, from + length].map((time) => instantText(time, length / 1000));
    return note(`Where the axis says so, what is shorter than ${timeText(run.resolution)} is summarized and ` +
        'messages are left out. For full detail, run mpianalyze again with ',
    element('code', { className: 'more-detail' }, `--from ${begin} --to ${end}`), '.');
}

/** @param {Run} run @param {View} view @param {string} key @returns {View | undefined} */
function afterKey(run, view, key) {
    const lanes = Math.ceil(view.lanes / 5);
    const { from, to } = wholeView(run);
    switch (key) {
    case '+': case '=': case 'w': return zoomed(view, 1 / 1.5, 0.5);
    case '-': case 's': return zoomed(view, 1.5, 0.5);
    case 'ArrowLeft': case 'a': return moved(view, -0.2, 0);
    case 'ArrowRight': case 'd': return moved(view, 0.2, 0);
    case 'ArrowUp': return moved(view, 0, -lanes);
    case 'ArrowDown': return moved(view, 0, lanes);
    case ']': return zoomedLanes(view, 0.5, 0.5);
    case '[': return zoomedLanes(view, 2, 0.5);
    case '0': return { ...view, from, to, firstLane: 0, lanes: run.lanes.length };
    case 'm': return { ...view, selection: [view.from, view.to] };
    case 'z': return view.selection ? { ...view, from: view.selection[0], to: view.selection[1] } : view;
    case 'Escape': return { ...view, selection: null };
    default: return undefined;
    }
}

export class Timeline {
    /** @param {Run} run @param {View} view @param {() => number} mostHeight */
    constructor(run, view, mostHeight) {
        this.run = run;
        this.view = view;
        this.mostHeight = mostHeight;
        this.frame = new Frame(run, view, 0, 0);
        /** @type {number[][]} */
        this.messageLines = [];
        this.drawPending = false;
        /**
         * Hears of what the user changes.
         * @type {(view: View) => void}
         */
        this.onChange = () => {};

        this.canvas = element('canvas', { ariaLabel: 'Timeline of the ranks' });
        this.legend = div('legend');
        this.notes = div('');
        this.node = div('timeline', this.canvas, this.legend, this.notes);
        this.canvas.onmousemove = (event) => showTooltip(
            event.buttons ? [] : describePoint(this.frame, this.messageLines, event.offsetX, event.offsetY), event);
        this.canvas.onmouseleave = () => showTooltip([]);
    }

    /** It must be in the document. */
    draw() {
        const { run, view } = this;
        if (run.lanes.length === 0) {
            fill(this.node, note('This part of the trace has no events.'));
            return;
        }
        const frame = (this.frame = new Frame(run, view, this.node.clientWidth, this.mostHeight()));
        const context = blankCanvas(this.canvas, frame.canvasWidth, frame.bottom + 4);
        paintLanes(context, frame);
        drawMargins(context, frame);
        const lines = drawOverlays(context, frame);
        this.messageLines = lines ?? [];
        fill(this.legend, legend(run, view), !lines && span('muted', 'Zoom in to see messages.'),
            frame.lanesPerRow > 1 && span('muted', `Each row adds up ${frame.lanesPerRow} lanes.`));
        fill(this.notes, summaryNote(run, view));
    }

    /** @param {View} view */
    show(view) {
        this.view = confined(this.run, view);
        if (this.drawPending) return;
        this.drawPending = true;
        requestAnimationFrame(() => {
            this.drawPending = false;
            this.draw();
        });
    }

    /** @param {View} view */
    change(view) {
        showTooltip([]);
        this.show(view);
        this.onChange(this.view);
    }

    /** @param {string} key @returns {boolean} Whether the key means something. */
    press(key) {
        const view = afterKey(this.run, this.view, key);
        if (view) this.change(view);
        return view !== undefined;
    }

    /**
     * Lets the user zoom, pan and select.
     * @param {(view: View) => void} onChange
     */
    listen(onChange) {
        this.onChange = onChange;
        this.canvas.tabIndex = 0;
        this.canvas.className = 'movable';
        this.canvas.onkeydown = (event) => {
            if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event.key)) event.preventDefault();
        };
        this.canvas.addEventListener('wheel', (event) => this.wheel(event), { passive: false });
        this.canvas.onpointerdown = (event) => event.button === 0 && this.drag(event);
    }

    /** @param {WheelEvent} event */
    wheel(event) {
        event.preventDefault();
        const { frame, view } = this;
        const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
        const factor = 2 ** (clamp((event.deltaY || event.deltaX) * pixels, -300, 300) / 250);
        if (event.shiftKey || event.offsetX < frame.left) {
            this.change(zoomedLanes(view, factor, clamp((event.offsetY - frame.top) / frame.height, 0, 1)));
        } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
            this.change(moved(view, (event.deltaX * pixels) / frame.width, 0));
        } else {
            this.change(zoomed(view, factor, clamp((event.offsetX - frame.left) / frame.width, 0, 1)));
        }
    }

    /** @param {PointerEvent} start */
    drag(start) {
        const { canvas, frame, view } = this;
        const { offsetX, offsetY } = start;
        const selects = start.shiftKey || offsetY < frame.top;
        canvas.setPointerCapture(start.pointerId);
        canvas.onpointermove = (event) => {
            if (selects) {
                const [from, to] = [offsetX, event.offsetX].map((x) => frame.timeAt(x)).sort((a, b) => a - b);
                this.change({ ...view, selection: from < to ? [from, to] : null });
            } else {
                this.change(moved(view, (offsetX - event.offsetX) / frame.width,
                    ((offsetY - event.offsetY) * view.lanes) / frame.height));
            }
        };
        canvas.onlostpointercapture = canvas.onpointerup = () => {
            canvas.onpointermove = null;
        };
    }
}
