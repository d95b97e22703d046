// A timeline on a canvas, and the mouse and keys that move it.
import { blankCanvas, div, element, fill, note, showTooltip, span, swatch } from './dom.js';
import { resolve, stepFrom } from './events.js';
import { clamp, instantText, timeText } from './format.js';
import { Frame } from './frame.js';
import { describePoint, pickAt } from './inspect.js';
import { drawMargins, summarizedParts } from './margins.js';
import { drawOverlays } from './overlays.js';
import { blamesPreemption, paintLanes } from './raster.js';
import { kernelKinds } from './run.js';
import { confined, moved, viewAround, wholeView, zoomed, zoomedLanes } from './view.js';

/** A press that moves fewer pixels than this is a click. */
const shortestDrag = 4;
/** Keys that select another event. */
const steps = ['c', 'p', 'n', ',', '.'];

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
        run.paths.some(({ does }) => does === 'file_io') && item('file_io', 'File I/O'),
        run.streams.length > 0 && item('device', 'On a GPU'),
        item('mpi', run.paths.some(({ does }) => does === 'synchronize') ? 'MPI and blocking calls' : 'MPI'),
        item('waiting', 'Waiting'),
        item('other', 'Starting, ending or idle'),
        run.largestDelay > 0 && item('blamed', 'Waiting caused'),
        view.pick && item('picked', 'Selected'),
        view.path && span('thin', swatch('path'), 'Critical path'),
        run.report.logs.length > 0 && span('', '▾ Line of the log'),
        run.hasKernel && span('muted', 'Beneath each rank, and faint while it waits:'),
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
    const picked = resolve(run, view.pick);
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
    case 'z':
        if (view.selection) return { ...view, from: view.selection[0], to: view.selection[1] };
        return picked ? viewAround(run, view, picked.kind === 'log'
            ? view.firstLane : picked.lane, picked.begin, picked.end) : view;
    case 'Escape': return view.pick ? { ...view, pick: null } : { ...view, selection: null };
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
        /** @type {Drawn} */
        this.drawn = { messages: [], path: [], marks: [] };
        /** Whether a click or a key may select an event. */
        this.picks = false;
        this.drawPending = false;
        /**
         * Hears of what the user changes.
         * @type {(view: View, gesture: string) => void}
         */
        this.onChange = () => {};

        this.canvas = element('canvas', { ariaLabel: 'Timeline of the ranks' });
        this.legend = div('legend');
        this.notes = div('');
        this.node = div('timeline', this.canvas, this.legend, this.notes);
        this.canvas.onmousemove = (event) => showTooltip(
            event.buttons ? [] : describePoint(this.frame, this.drawn, event.offsetX, event.offsetY), event);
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
        this.drawn = drawOverlays(context, frame);
        fill(this.legend, legend(run, view), !this.drawn.messages && span('muted', 'Zoom in to see messages.'),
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

    /** @param {View} view @param {string} gesture Empty for a step by itself. */
    change(view, gesture = '') {
        showTooltip([]);
        this.show(view);
        this.onChange(this.view, gesture);
    }

    /**
     * Selects something, and moves the view as little as it takes to show it.
     * @param {Choice} pick
     */
    reveal(pick) {
        const { view } = this;
        const picked = resolve(this.run, pick);
        if (!picked) return;
        const span = view.to - view.from;
        const inTime = picked.end >= view.from + span / 50 && picked.begin <= view.to - span / 50;
        const inLanes = picked.kind === 'log' ||
            (pick.lane >= view.firstLane && pick.lane < view.firstLane + view.lanes);
        const middle = clamp((view.from + view.to) / 2, picked.begin, picked.end);
        this.change(moved({ ...view, pick }, inTime ? 0 : (middle - view.from) / span - 0.5,
            inLanes ? 0 : pick.lane - view.firstLane - Math.floor(view.lanes / 2)));
    }

    /** @param {string} key @param {string} [gesture] @returns {boolean} Whether the key means something. */
    press(key, gesture) {
        if (this.picks && steps.includes(key)) {
            const next = stepFrom(this.run, this.view, key);
            if (next) this.reveal(next);
            return true;
        }
        const view = afterKey(this.run, this.view, key);
        if (view) this.change(view, gesture);
        return view !== undefined;
    }

    /** @param {KeyboardEvent} event */
    keyDown(event) {
        if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
        const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
        if (this.press(key, event.repeat ? `hold ${key}` : '')) event.preventDefault();
    }

    /** Lets its keys work wherever the focus is, except for those that scroll the page or are typed into a field. */
    takeKeysOfPage() {
        window.onkeydown = (event) => {
            const isTyped = event.target instanceof Element &&
                event.target.matches('select, input:not([type=checkbox])');
            if (!isTyped && event.key !== 'ArrowUp' && event.key !== 'ArrowDown') this.keyDown(event);
        };
    }

    /**
     * Lets the user zoom, pan and select.
     * @param {Timeline['onChange']} onChange
     */
    listen(onChange) {
        this.onChange = onChange;
        this.canvas.tabIndex = 0;
        this.canvas.className = 'movable';
        this.canvas.onkeydown = (event) => this.keyDown(event);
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
            this.change(zoomedLanes(view, factor, clamp((event.offsetY - frame.top) / frame.height, 0, 1)), 'wheel');
        } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
            this.change(moved(view, (event.deltaX * pixels) / frame.width, 0), 'wheel');
        } else {
            this.change(zoomed(view, factor, clamp((event.offsetX - frame.left) / frame.width, 0, 1)), 'wheel');
        }
    }

    /** @param {PointerEvent} start */
    drag(start) {
        const { canvas, frame, view } = this;
        const { offsetX, offsetY } = start;
        const selects = start.shiftKey || offsetY < frame.top;
        const gesture = `drag ${start.timeStamp}`;
        let hasMoved = false;
        canvas.setPointerCapture(start.pointerId);
        canvas.onpointermove = (event) => {
            hasMoved = hasMoved || Math.hypot(event.offsetX - offsetX, event.offsetY - offsetY) >= shortestDrag;
            if (!hasMoved) return;
            if (selects) {
                const [from, to] = [offsetX, event.offsetX].map((x) => frame.timeAt(x)).sort((a, b) => a - b);
                this.change({ ...view, selection: from < to ? [from, to] : null }, gesture);
            } else {
                this.change(moved(view, (offsetX - event.offsetX) / frame.width,
                    ((offsetY - event.offsetY) * view.lanes) / frame.height), gesture);
            }
        };
        canvas.onpointercancel = canvas.onpointerup = ({ type }) => {
            canvas.onpointermove = canvas.onpointerup = null;
            if (hasMoved || !this.picks || type !== 'pointerup') return;
            this.change({ ...view, pick: pickAt(frame, this.drawn, offsetX, offsetY) });
        };
    }
}
