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
    /** Four for each piece: in MPI, waiting, starting or ending or idle, and in file I/O. The rest is computing. */
    shares: Float32Array;
}

interface Spans extends Intervals {
    labels: ArrayLike<number>;
    /** The share of the interval that its label covers, or the level of a counter. */
    values: ArrayLike<number>;
}

type Messages = { count: number } & Record<'sent' | 'received' | 'senders' | 'bytes' | 'tags', Float64Array>;

type Operations = { count: number } & Record<'begins' | 'kinds' | 'bytes' | 'subjects' | 'launched', ArrayLike<number>>;

/** One thread. */
interface Lane {
    thread: number;
    rank: number;
    index: number;
    /** Of a lane that is no thread. */
    name?: string;
    isStream: boolean;
    /** Of a process without MPI. */
    program?: string;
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
    operations: Operations;
}

interface Run extends RunData, RunDetail {
    report: RunReport;
    lanes: Lane[];
    laneOfThread: Map<number, number>;
    /** From a kernel label to its place in kernelKinds. */
    kindOfLabel: number[];
    hasKernel: boolean;
    /** The time that a timeline calls 0, and the waiting that fills the bar beside a rank. */
    origin: number;
    largestDelay: number;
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
    pick: Choice | null;
    /** The one whose code is coloured. */
    finding: number;
    counter: number;
    messages: boolean;
    path: boolean;
}

/** A piece of a lane, a message that a lane received, or a line of the report's log. */
interface Choice {
    kind: 'event' | 'message' | 'log';
    lane: number;
    at: number;
}

type Timed = Choice & Record<'begin' | 'end', number>;
/** The pieces from `at` to `last`. `wait` is one of them, or -1. */
type TimelineEvent = Timed & { kind: 'event' } & Record<'last' | 'wait' | 'path', number>;
type TimelineMessage = Timed & { kind: 'message'; sender: number };
type Picked = TimelineEvent | TimelineMessage | (Timed & { kind: 'log' });

/** What lies over the lanes, as overlays.js describes it. */
interface Drawn {
    messages: number[][] | null;
    path: number[][];
    marks: number[][];
}

/** A function in one calling context. The base is what it is held against. */
interface Flame extends Record<'own' | 'value' | 'ownBase' | 'base', number> {
    id: number;
    parent: Flame | null;
    children: Flame[];
    name: string;
    kind: string;
    source: (SourcePlace & { run: Run }) | null;
}

/** A function in a tree that goes from callees to callers. */
interface Caller extends Record<'value' | 'base', number> {
    id: string;
    flame: Flame;
    callers: [caller: Flame, running: Flame][];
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
    /** In place of `text`, where the rows differ in their units. */
    textOf?: (row: Row) => string;
    sortText?: (row: Row) => string;
    /** `below` is the colour of a negative value. */
    bar?: { whole: number; colour: string; below?: string };
}
