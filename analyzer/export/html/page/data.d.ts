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
    hot_spots: { description: string; time: number; stack: object[] }[];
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

type TimeSplit = Record<'computing' | 'communicating' | 'waiting' | 'starting_and_ending', number>
    & { file_io?: number };
type Sum = { total: number; per_rank: number[] };
type ParallelRegion = Record<'visits' | 'threads' | 'time' | 'imbalance' | 'barrier_wait' | 'lock_wait', number>;
type LogLine = { time: number; rank: number | null; source: string; text: string };
type Amounts = { messages: number; bytes: number };
type Blockage = { rank: number; where: string; waits_for: number[] };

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
    message: string;
    advice: string;
    caveat?: string;
    plugin?: string;
    logs?: LogLine[];
    worst?: { rank: number; from: number; to: number };
}

/** From html.cpp, places.cpp and plots.cpp. */
interface RunData {
    number: number;
    name: string;
    verdict: string;
    /** Of the critical path, less what was not recorded. */
    recorded_length: number;
    nodes: string[];
    /** Of the lanes that are no threads, by their number. */
    location_names: Record<number, string>;
    wait_kinds: { key: string; title: string; explanation: string }[];
    counters: { id: number; name: string; unit: string }[];
    /** A caller comes before its callees. */
    paths: CallPath[];
    folded_paths: number;
    /** For each finding. */
    blamed_paths: (number | null)[];
    samples: [file: number, line: number, time: number][];
    files: SourceFile[];
    matrix: { block: number; side: number; cells: number[] };
    clock_plots: ClockPlot[];
}

type Measures = Record<'visits' | 'time' | 'waiting' | 'delay' | 'on_path', number>;

/** Its measures leave out callees. */
interface CallPath extends Measures {
    kind: 'region' | 'call' | 'before_call';
    /** An OpenMP worker between parallel regions. */
    idle: boolean;
    /** In the call tree, on the timeline, and in a sentence. */
    name: string;
    label: string;
    description: string;
    site: string;
    parent: number | null;
    file: number | null;
    line: number;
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
}

/** The JSON report of `compare`. */
interface Comparison extends Record<'regions' | 'functions' | 'kernel' | 'waits', Difference[]> {
    old: ComparedRun;
    new: ComparedRun;
    change: number;
    reason: string;
}

type ComparedRun = { trace: string; time: number; efficiency: number };
type Difference = { name: string; old: number; new: number; change: number };
