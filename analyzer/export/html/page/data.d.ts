// What the analyzer embeds. Times are seconds from the trace's first event.

/** The keys of the JSON report that the page reads. */
interface RunReport {
    program: string;
    ranks: number;
    nodes: number;
    events: number;
    duration: number;
    window: [number, number];
    complete: boolean;
    time: TimeSplit;
    waits: Record<string, Sum>;
    delay: Sum;
    openmp: { regions?: Record<string, ParallelRegion>; serial?: Sum };
    other_threads: Record<'count' | 'running' | 'spinning' | 'with_regions' | 'in_regions', number>
        & Record<'per_function' | 'per_region', Record<string, number>>;
    counter_samples: { unit: string; samples: number; total: number; per_function: Record<string, number> }[];
    hot_spots: { description: string; time: number; stack: StackFrame[] }[];
    stacks: { samples: number };
    processes: { name: string; node: string; parent: number | null; mpi: boolean }[];
    io: FileTotals & { before_init: FileTotals; file_count: number; files: FileUse[] };
    gpu?: {
        kernels: Record<string, DeviceTotal>;
        copies: DeviceTotal & { per_direction: Record<string, DeviceTotal> };
        busy: Sum;
        idle: Sum;
    };
    library_advice: string[];
    critical_path: {
        begin: number;
        length: number;
        per_rank: number[];
        per_function: Record<string, number>;
        kernel: Record<string, number>;
    };
    findings: Finding[];
    /** Some of all `log_lines`, if those are many. */
    logs: LogLine[];
    log_lines: number;
    efficiency: Record<string, number | null>;
    sections: Record<string, Record<'time' | 'max_time' | 'waiting' | 'imbalance' | 'speedup_bound', number>>;
    probes: Record<string, { count: number; time: number }>;
    traffic: { sizes: (Amounts & { min: number; max: number })[] };
    clocks: {
        method: string;
        reason: string;
        violations_before: number;
        violations_after: number;
        sources: { name: string; pairs: number; bound: number | null }[];
        domains: { name: string; ranks: number[]; offset: number; drift: number; bound: number | null }[];
    };
    endings: { ranks: number[]; how: string; inside_call: boolean; where: string }[];
    blocked: Blockage[];
    deadlock: Blockage[];
    plugins: Record<string, { tables: Record<string, PluginTable> }>;
    anomalies: { severity: string; message: string }[];
}

type TimeSplit = Record<'computing' | 'communicating' | 'waiting' | 'starting_and_ending' | 'file_io', number>;
type Sum = { total: number; per_rank: number[] };
type ParallelRegion = Record<'visits' | 'threads' | 'time' | 'imbalance' | 'barrier_wait' | 'lock_wait', number>;
type LogLine = { time: number; rank: number | null; source: string; text: string };
type Amounts = { messages: number; bytes: number };
type StackFrame = { function: string; file?: string; line?: number };
type FileFigure = 'opens' | 'reads' | 'writes' | 'syncs' | 'lookups' | 'bytes_read' | 'bytes_written' | 'time';
type FileTotals = Record<FileFigure, number>;
type FileUse = FileTotals & { path: string; ranks: number[] };
type DeviceTotal = Record<'count' | 'time' | 'on_path', number> & { bytes?: number };

interface Blockage {
    rank: number;
    where: string;
    operation: 'send' | 'receive' | 'collective';
    /** The first of `missing` ranks. */
    waits_for: number[];
    missing: number;
    under_way: boolean;
    tag?: number;
}

/** It holds only the first of its rows. */
interface PluginTable {
    title: string;
    columns: { name: string; type: string }[];
    row_count: number;
    rows: (string | number | null)[][];
}

interface Finding {
    kind: string;
    title: string;
    cost: number;
    gain: number;
    ranks: number[];
    where: string;
    stack: StackFrame[];
    /** In the source. */
    file?: string;
    line?: number;
    /** The file that the program read or wrote. */
    path?: string;
    message: string;
    advice: string;
    caveat?: string;
    plugin?: string;
    logs?: LogLine[];
    worst?: { rank: number; from: number; to: number };
}

/** From html.cpp, places.cpp, flames.cpp and plots.cpp. */
interface RunData {
    number: number;
    name: string;
    verdict: string;
    /** Of the critical path, less what was not recorded. */
    recorded_length: number;
    /** Whatever the window. */
    trace_length: number;
    nodes: string[];
    streams: number[];
    /** Of the lanes that are no threads, by their number. */
    location_names: Record<number, string>;
    wait_kinds: { key: string; title: string; explanation: string }[];
    counters: { id: number; name: string; unit: string }[];
    /** A caller comes before its callees. */
    paths: CallPath[];
    folded_paths: number;
    /** For each finding. */
    blamed_paths: (number | null)[];
    frames: [caller: number | null, name: string, site: string, file: number | null, line: number][];
    /** A caller comes before its callees. The last three are nanoseconds in its own code. */
    flames: [caller: number, name: string, kind: string, file: number | null, line: number, ...times: number[]][];
    /** The ranks have only this many of them. */
    flames_by_rank: number;
    folded_flames: number;
    /** By call path: the nanoseconds of its samples, and then a flame and its part of them, in turn. */
    sampled_in_paths: Record<number, number[]>;
    /** For each of the report's files. */
    file_calls: FileCalls[][];
    samples: [file: number, line: number, own: number, withCallees: number][];
    files: SourceFile[];
    matrix: { block: number; side: number; cells: number[]; heaviest: Record<keyof Amounts, number[][]> };
    clock_plots: ClockPlot[];
}

type Measures = Record<'visits' | 'time' | 'waiting' | 'delay' | 'on_path', number>;

/** Its measures leave out callees. */
interface CallPath extends Measures, SourcePlace {
    kind: 'region' | 'call' | 'before_call';
    does: '' | 'idle' | 'file_io' | 'synchronize' | 'drive_device' | 'kernel' | 'copy';
    /** That makes the call. */
    function: string;
    /** In the call tree, on the timeline, and in a sentence. */
    name: string;
    label: string;
    description: string;
    site: string;
    parent: number | null;
    /** The innermost of its stack. */
    frame: number | null;
}

type SourcePlace = { file: number | null; line: number };

/** `rank` has the longest of them. */
interface FileCalls extends Record<'count' | 'bytes' | 'time' | 'rank', number> {
    path: number | null;
    action: string;
    longest: [number, number];
}

type SourceFile = { path: string; text: string | null; problem: string };
type ClockPlot = { domain: number } & Record<'received' | 'received_hull' | 'sent' | 'sent_hull' | 'fit', number[]>;

interface RunDetail {
    /** Where the timeline is held in full. Elsewhere, what is shorter than the resolution is merged. */
    details: [number, number][];
    resolution: number;
    longest_in_full: number;
    kernel_labels: Record<number, string>;
    rival_labels: Record<number, string>;
    file_labels: Record<number, string>;
}

/** The JSON report of `compare`. */
interface Comparison extends Record<'regions' | 'contexts' | 'functions' | 'kernel' | 'waits', Difference[]> {
    old: ComparedRun;
    new: ComparedRun;
    change: number;
    reason: string;
}

type ComparedRun = { trace: string; time: number; efficiency: number };
type Difference = { name: string; old: number; new: number; change: number };
