// Paints the states of the lanes. Each column of pixels is a stacked bar of what happened in its time, so short
// events count for what they are worth at any zoom.
import { Code, eachBetween, indexAt } from './lanes.js';
import { channels } from './palette.js';
import { kernelKinds } from './run.js';

/** From the top of a band to its bottom. */
const states = ['waiting', 'mpi', 'other', 'file_io', 'computing', 'device', 'blamed', 'preempted'];
const [waiting, mpi, other, fileIo, computing, device, blamed, preempted] = states.keys();
const stateOfShare = [mpi, waiting, other, fileIo];

/** How much of each column of pixels goes to each of some colours. */
export class Coverage {
    /** @param {{view: View}} frame @param {number} width @param {number} layers */
    constructor(frame, width, layers) {
        this.from = frame.view.from;
        this.scale = width / (frame.view.to - frame.view.from);
        this.width = width;
        this.layers = layers;
        this.amounts = new Float32Array((width + 1) * layers);
    }

    /**
     * @param {number} layer
     * @param {number} begin
     * @param {number} end Both inside the view.
     * @param {number} weight
     */
    add(layer, begin, end, weight) {
        if (weight <= 0) return;
        const { amounts, layers } = this;
        const left = (begin - this.from) * this.scale;
        const right = (end - this.from) * this.scale;
        const first = Math.floor(left);
        const last = Math.floor(right);
        amounts[first * layers + layer] -= (left - first) * weight;
        for (let x = first; x < last; ++x) amounts[x * layers + layer] += weight;
        amounts[last * layers + layer] += (right - last) * weight;
    }

    /**
     * Paints the stacks over what the image holds, and starts afresh.
     * @param {ImageData} image
     * @param {number} top
     * @param {number} height
     * @param {number[][]} colours
     * @param {number[]} background
     */
    flush(image, top, height, colours, background) {
        const { amounts, layers, width } = this;
        const pixels = image.data;
        for (let x = 0; x < width; ++x) {
            let layer = 0;
            let left = amounts[x * layers] * height;
            for (let y = top; y < top + height; ++y) {
                let red = 0, green = 0, blue = 0, room = 1;
                while (room > 0) {
                    const taken = layer < layers ? Math.max(0, Math.min(room, left)) : room;
                    const paint = layer < layers ? colours[layer] : background;
                    red += taken * paint[0];
                    green += taken * paint[1];
                    blue += taken * paint[2];
                    room -= taken;
                    left -= taken;
                    if (room > 0 && ++layer < layers) left = amounts[x * layers + layer] * height;
                }
                const at = 4 * (y * width + x);
                pixels[at] = red;
                pixels[at + 1] = green;
                pixels[at + 2] = blue;
                pixels[at + 3] = 255;
            }
        }
        amounts.fill(0);
    }
}

/**
 * Whether a finding is about the time that ranks were kept off their cores, and so not the fault of their code.
 * @param {Finding | undefined} finding
 */
export function blamesPreemption(finding) {
    return finding?.kind === 'os_noise' || finding?.kind === 'shared_core';
}

/**
 * Visits what of an interval the chosen finding is about: preemption, or its code while another lane waits for it.
 * @typedef {(path: number, begin: number, end: number, visit: (from: number, to: number) => void) => void} Blame
 */

/** @param {Run} run @param {View} view @param {Lane} lane @returns {Blame | null} */
function blameOn(run, view, lane) {
    if (!run.report.findings[view.finding]?.ranks.includes(lane.rank)) return null;
    const { kernel, awaited } = lane;
    if (blamesPreemption(run.report.findings[view.finding])) {
        return (_, begin, end, visit) => eachBetween(kernel, begin, end, (at, from, to) => {
            const isPreempted = kernelKinds[run.kindOfLabel[kernel.labels[at]]] === 'preempted';
            if (isPreempted) visit(from, from + (to - from) * kernel.values[at]);
        });
    }
    return (path, begin, end, visit) => {
        if (path === run.blamed_paths[view.finding]) eachBetween(awaited, begin, end, (_, from, to) => visit(from, to));
    };
}

/**
 * @param {Coverage} coverage
 * @param {Lane} lane
 * @param {View} view
 * @param {number} weight
 * @param {Blame | null} blame
 * @param {number} blameLayer
 */
function coverStates(coverage, lane, view, weight, blame, blameLayer) {
    const { codes, paths, shares } = lane.pieces;
    const working = lane.isStream ? device : computing;
    eachBetween(lane.pieces, view.from, view.to, (at, begin, end) => {
        if (codes[at] < Code.mixed && codes[at] !== Code.other) {
            const state = codes[at] === Code.mpi ? mpi : codes[at] === Code.fileIo ? fileIo : working;
            let rest = begin;
            blame?.(paths[at], begin, end, (from, to) => {
                coverage.add(state, rest, from, weight);
                coverage.add(blameLayer, from, to, weight);
                rest = to;
            });
            coverage.add(state, rest, end, weight);
            return;
        }
        let rest = 1;
        for (let part = 0; part < 4; ++part) {
            coverage.add(stateOfShare[part], begin, end, weight * shares[4 * at + part]);
            rest -= shares[4 * at + part];
        }
        coverage.add(working, begin, end, weight * rest);
    });
}

/**
 * Where a lane's state at some time lies in a stack of several lanes: the greater, the lower.
 * @param {Run} run
 * @param {View} view
 * @param {Lane} lane
 * @param {number} time
 */
export function depthInStack(run, view, lane, time) {
    const instant = { ...view, from: time, to: time + 1e-9 };
    const coverage = new Coverage({ view: instant }, 1, states.length);
    coverStates(coverage, lane, instant, 1, blameOn(run, view, lane), blamed);
    const amounts = [...coverage.amounts.subarray(0, states.length)];
    return amounts.reduce((depth, amount, state) => depth + amount * (state - states.length), states.length);
}

/**
 * What the kernel does to a rank that is only waiting costs nothing, so it is drawn faintly.
 * @param {Coverage} coverage
 * @param {Run} run
 * @param {Lane} lane
 * @param {View} view
 * @param {number} weight
 */
function coverKernel(coverage, run, lane, view, weight) {
    eachBetween(lane.kernel, view.from, view.to, (at, begin, end) => {
        const kind = run.kindOfLabel[lane.kernel.labels[at]];
        const piece = indexAt(lane.pieces, (lane.kernel.begins[at] + lane.kernel.ends[at]) / 2);
        const idle = piece < 0 ? 0 : lane.pieces.shares[4 * piece + 1];
        coverage.add(kind, begin, end, weight * lane.kernel.values[at] * (1 - idle));
        coverage.add(kernelKinds.length + kind, begin, end, weight * lane.kernel.values[at] * idle);
    });
}

/** @param {CanvasRenderingContext2D} context @param {import('./frame.js').Frame} frame */
export function paintLanes(context, frame) {
    const { run, view } = frame;
    const onScreen = (/** @type {number} */ length) => Math.round(length * devicePixelRatio);
    const image = context.createImageData(onScreen(frame.width), onScreen(frame.height));
    const background = channels('card');
    const stateColours = states.map(channels);
    const strong = kernelKinds.map(channels);
    const faint = strong.map((colour) => colour.map((channel, at) => 0.25 * channel + 0.75 * background[at]));
    const kernelColours = [...strong, ...faint];
    const band = new Coverage(frame, image.width, stateColours.length);
    const strip = new Coverage(frame, image.width, kernelColours.length);
    const blameLayer = blamesPreemption(run.report.findings[view.finding]) ? preempted : blamed;

    frame.eachRow((lanes, top) => {
        const bandTop = onScreen(top - frame.top);
        const stripTop = onScreen(top - frame.top + frame.bandHeight);
        for (const lane of lanes) coverStates(band, lane, view, 1 / lanes.length, blameOn(run, view, lane), blameLayer);
        band.flush(image, bandTop, stripTop - bandTop, stateColours, background);
        if (frame.kernelHeight === 0) return;
        for (const lane of lanes) coverKernel(strip, run, lane, view, 1 / lanes.length);
        strip.flush(image, stripTop, onScreen(frame.kernelHeight), kernelColours, background);
    });
    context.putImageData(image, onScreen(frame.left), onScreen(frame.top));
}
