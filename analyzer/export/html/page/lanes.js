// Decodes the timeline. ../lanes.hpp gives the format.

/** What a piece of a lane is. Each kind of wait has a code from `wait` on. */
export const Code = { computing: 0, mpi: 1, other: 2, fileIo: 3, mixed: 4, wait: 5 };
const onDevice = 16;

export class Reader {
    /** @param {string} base64 */
    constructor(base64) {
        const text = atob(base64);
        this.bytes = new Uint8Array(text.length);
        for (let at = 0; at < text.length; ++at) this.bytes[at] = text.charCodeAt(at);
        this.view = new DataView(this.bytes.buffer);
        this.at = 0;
    }

    whole() {
        let value = 0;
        for (let weight = 1; ; weight *= 128) {
            const byte = this.bytes[this.at++];
            value += (byte & 127) * weight;
            if (!(byte & 128)) return value;
        }
    }

    signed() {
        const value = this.whole();
        return value % 2 ? -(value + 1) / 2 : value / 2;
    }

    real() {
        this.at += 4;
        return this.view.getFloat32(this.at - 4, true);
    }
}

/** @param {Reader} reader @param {number[]} shareOfCode @returns {Pieces} */
function readPieces(reader, shareOfCode) {
    const count = reader.whole();
    const times = new Float64Array(count + 1);
    const codes = new Uint8Array(count);
    const paths = new Uint32Array(count);
    const extras = new Int32Array(count);
    const shares = new Float32Array(4 * count);
    let time = reader.whole();
    times[0] = time / 1e9;
    for (let at = 0; at < count; ++at) {
        const code = (codes[at] = reader.whole());
        const length = reader.whole();
        time += length;
        times[at + 1] = time / 1e9;
        paths[at] = reader.whole();
        if (code >= Code.mixed) extras[at] = reader.signed();
        if (code === Code.mixed) {
            for (let part = 0; part < 4; ++part) shares[4 * at + part] = reader.whole() / length;
        } else if (code !== Code.computing) {
            shares[4 * at + shareOfCode[code]] = 1;
        }
    }
    return { count, begins: times.subarray(0, count), ends: times.subarray(1), codes, paths, extras, shares };
}

/** @type {Spans} */
const noSpans = { count: 0, begins: [], ends: [], labels: [], values: [] };

/**
 * @param {Reader} reader
 * @param {boolean} real Whether values are given, and not shares of the length.
 * @returns {Spans}
 */
function readSpans(reader, real) {
    const count = reader.whole();
    if (count === 0) return noSpans;
    const spans = {
        count, begins: new Float64Array(count), ends: new Float64Array(count),
        labels: new Uint32Array(count), values: new Float32Array(count),
    };
    for (let at = 0, time = 0; at < count; ++at) {
        time += reader.whole();
        spans.begins[at] = time / 1e9;
        const length = reader.whole();
        time += length;
        spans.ends[at] = time / 1e9;
        if (!real) spans.labels[at] = reader.whole();
        spans.values[at] = real ? reader.real() : 1 - reader.whole() / length;
    }
    return spans;
}

/** @param {Reader} reader @returns {Messages} */
function readMessages(reader) {
    const count = reader.whole();
    const column = () => new Float64Array(count);
    const messages = { count, received: column(), sent: column(), senders: column(), bytes: column(), tags: column() };
    for (let at = 0, time = 0; at < count; ++at) {
        time += reader.signed();
        messages.received[at] = time / 1e9;
        messages.sent[at] = (time - reader.signed()) / 1e9;
        messages.senders[at] = reader.whole();
        messages.bytes[at] = reader.whole();
        messages.tags[at] = reader.whole();
    }
    return messages;
}

/** @type {Operations} */
const noOperations = { count: 0, begins: [], kinds: [], bytes: [], subjects: [], launched: [] };

/** @param {Reader} reader @returns {Operations} */
function readOperations(reader) {
    const count = reader.whole();
    if (count === 0) return noOperations;
    const [begins, kinds, bytes, subjects, launched] = Array.from({ length: 5 }, () => new Float64Array(count));
    for (let at = 0, time = 0; at < count; ++at) {
        time += reader.signed();
        begins[at] = time / 1e9;
        kinds[at] = reader.whole();
        bytes[at] = reader.whole();
        subjects[at] = reader.whole();
        if (kinds[at] === onDevice) launched[at] = (time - reader.signed()) / 1e9;
    }
    return { count, begins, kinds, bytes, subjects, launched };
}

/**
 * Each wait names the thread that it is for. This turns that around.
 * @param {Lane[]} lanes
 */
function noteWhoIsAwaited(lanes) {
    /** @type {Map<number, {begins: number[], ends: number[]}>} */
    const waits = new Map(lanes.map((lane) => [lane.thread, { begins: [], ends: [] }]));
    for (const { pieces } of lanes) {
        for (let at = 0; at < pieces.count; ++at) {
            const forThread = pieces.codes[at] >= Code.wait ? waits.get(pieces.extras[at]) : undefined;
            forThread?.begins.push(pieces.begins[at]);
            forThread?.ends.push(pieces.ends[at]);
        }
    }
    for (const lane of lanes) {
        // Sorting begins and ends apart leaves the union of the intervals as it is.
        const begins = new Float64Array(waits.get(lane.thread)?.begins ?? []).sort();
        const ends = new Float64Array(waits.get(lane.thread)?.ends ?? []).sort();
        for (let at = 1; at < begins.length; ++at) begins[at] = Math.max(begins[at], ends[at - 1]);
        lane.awaited = { count: begins.length, begins, ends };
    }
}

/** @param {string} base64 @param {RunData} data @returns {Lane[]} By node, then rank, then thread. */
export function decodeLanes(base64, data) {
    // Waiting for work is no lost time, and counts as being idle.
    const shareOfCode = [-1, 0, 2, 3, -1, ...data.wait_kinds.map(({ key }) => (key === 'idle' ? 2 : 1))];
    const streams = new Set(data.streams);
    const reader = new Reader(base64);
    /** @type {Lane[]} */
    const lanes = [];
    while (reader.at < reader.bytes.length) {
        const [thread, rank, index, node, takesPart] = Array.from({ length: 5 }, () => reader.whole());
        const pieces = readPieces(reader, shareOfCode);
        const [path, kernel, rivals] = Array.from({ length: 3 }, () => readSpans(reader, false));
        const counters = new Map();
        for (let left = reader.whole(); left > 0; --left) counters.set(reader.whole(), readSpans(reader, true));
        const messages = readMessages(reader);
        lanes.push({ thread, rank, index, node, takesPart: takesPart > 0, pieces, path, kernel, rivals, counters,
            messages, operations: readOperations(reader), awaited: noSpans, name: data.location_names[thread],
            isStream: streams.has(thread) });
    }
    noteWhoIsAwaited(lanes);
    return lanes.sort((a, b) => a.node - b.node || a.thread - b.thread);
}

/**
 * The first interval that ends after `time`, or their count.
 * @param {Intervals} track
 * @param {number} time
 */
export function firstAfter(track, time) {
    let low = 0;
    let high = track.count;
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (track.ends[middle] <= time) low = middle + 1;
        else high = middle;
    }
    return low;
}

/**
 * The interval that holds `time`, or -1.
 * @param {Intervals} track
 * @param {number} time
 */
export function indexAt(track, time) {
    const at = firstAfter(track, time);
    return at < track.count && track.begins[at] <= time ? at : -1;
}

/**
 * Visits the part of each interval that lies between two times.
 * @param {Intervals} track
 * @param {number} from
 * @param {number} to
 * @param {(at: number, begin: number, end: number) => void} visit
 */
export function eachBetween(track, from, to, visit) {
    for (let at = firstAfter(track, from); at < track.count && track.begins[at] < to; ++at) {
        visit(at, Math.max(from, track.begins[at]), Math.min(to, track.ends[at]));
    }
}

/**
 * Whether a piece stands for several.
 * @param {Pieces} pieces
 * @param {number} at
 */
export function isSummary(pieces, at) {
    return pieces.codes[at] === Code.mixed && pieces.extras[at] > 1;
}

/** @param {Pieces} pieces @param {number} at @returns {TimeSplit} They add up to 1. */
export function sharesOf({ shares }, at) {
    const [communicating, waiting, other, files] = shares.subarray(4 * at, 4 * at + 4);
    return { computing: Math.max(0, 1 - communicating - waiting - other - files), communicating, waiting,
        starting_and_ending: other, file_io: files };
}

/** @param {Lane} lane */
export function laneName(lane) {
    const rank = lane.program ? `${lane.program} (rank ${lane.rank})` : `rank ${lane.rank}`;
    if (lane.name) return `${rank}, ${lane.name}`;
    return lane.index === 0 ? rank : `${rank}, thread ${lane.index}`;
}
