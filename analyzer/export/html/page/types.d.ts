// The types that the page's modules share.

/** They ascend and do not overlap. */
interface Intervals {
    count: number;
    begins: ArrayLike<number>;
    ends: ArrayLike<number>;
}

interface Pieces extends Intervals {
    codes: Uint8Array;
    paths: Uint32Array;
    /** The thread that a wait was for, or how many pieces a mixed one stands for. */
    extras: Int32Array;
    /** Three for each piece: in MPI, waiting, and starting or ending. The rest is computing. */
    shares: Float32Array;
}

interface Spans extends Intervals {
    labels: ArrayLike<number>;
    /** The share of the interval that its label covers, or the level of a counter. */
    values: ArrayLike<number>;
}

type Messages = { count: number } & Record<'sent' | 'received' | 'senders' | 'bytes' | 'tags', Float64Array>;

/** One thread. */
interface Lane {
    thread: number;
    rank: number;
    index: number;
    /** Of a lane that is no thread. */
    name?: string;
    node: number;
    takesPart: boolean;
    pieces: Pieces;
    /** When other lanes are waiting for this one. */
    awaited: Intervals;
    path: Spans;
    kernel: Spans;
    rivals: Spans;
    counters: Map<number, Spans>;
    messages: Messages;
}

interface Run extends RunData, RunDetail {
    report: RunReport;
    lanes: Lane[];
    laneOfThread: Map<number, number>;
    /** From a kernel label to its place in kernelKinds. */
    kindOfLabel: number[];
    hasKernel: boolean;
    /** The times that a timeline can show, and those that it shows at first. */
    limits: [number, number];
    home: [number, number];
}

interface View {
    from: number;
    to: number;
    firstLane: number;
    lanes: number;
    selection: [number, number] | null;
    /** The one whose code is coloured. */
    finding: number;
    counter: number;
    messages: boolean;
    path: boolean;
}

/** To the URL fragment. */
type Changes = Record<string, string | number | null>;

/** What is false, null, undefined or empty is left out. */
type Child = Node | string | false | null | undefined;
type Content = Child | Child[];

/** It has either a content or a value, which is a time unless `text` says otherwise. */
interface Column<Row> {
    title: string;
    help?: string;
    content?: (row: Row) => Content;
    value?: (row: Row) => number;
    text?: (value: number) => string;
    bar?: { whole: number; colour: string };
}
