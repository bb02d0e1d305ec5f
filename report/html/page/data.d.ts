// What the C files above this folder write into the page. Times are nanoseconds, and null is unknown.

/** Its rows are arrays in the order of its columns, which are the keys of T. */
interface Table<T> {
    columns: (keyof T)[];
    rows: T[keyof T][][];
}

interface Data {
    session: Session;
    events: Table<SampledEvent>;
    ratios: string[];
    /** In the order of `report`. */
    functions: Table<Fn>;
    bystanders: Table<{ id: number; name: string; module: string; isCounted: boolean }>;
    flames: FlameData[];
    arcKinds: Table<ArcKind>;
    arcs: Table<Arc>;
    /** Totals with what the function reached by tail jumps. */
    jumpers: Table<{ id: number; total: number }>;
    sliceLength: number;
    threads: Table<Thread>;
    threadCalls: Table<{ thread: number; holder: number; calls: number }>;
    slices: Table<Slice>;
    spread: Table<Spread>;
    timings: Table<Timing>;
    /** What a duration includes that the program would not have spent by itself. */
    timingCaveat: string;
    /** Absent with --no-code. */
    code?: StoredCode[];
}

interface Session {
    id: number;
    /** Of a sum, or 0. */
    parts: number;
    command: string;
    label: string | null;
    startedAt: string;
    duration: number;
    calls: number;
    self: number;
    overhead: number;
    perSample: number | null;
    isCounted: boolean;
    isSampled: boolean;
    isFiltered: boolean;
    isFirstHit: boolean;
    hasTotals: boolean;
    hasEdges: boolean;
    per?: Unit;
    summary: Table<SummaryLine>;
    /** The lines that `stat` prints. */
    totals: string[];
}

interface SummaryLine {
    topic: string;
    text: string;
    isWarning: boolean;
}

/** The function by whose calls the table is divided. */
interface Unit {
    name: string;
    calls: number;
    alsoInlined: boolean;
}

interface SampledEvent {
    name: string;
    perSample: number | null;
    isClock: boolean;
    isDataFiltered: boolean;
}

interface Fn {
    id: number;
    name: string;
    module: string;
    file: string | null;
    line: number;
    /** A lower bound if there is a `whyUncounted`. */
    calls: number;
    whyUncounted: string | null;
    alsoInlined: boolean;
    isFiltered: boolean;
    samples: number;
    self: number;
    totalSamples: number;
    total: number;
    overhead: number | null;
    firstHit: number | null;
    events: [samples: number, amount: number][];
    ratios: [value: number | null, text: string][];
}

interface FlameData {
    name: string;
    isTime: boolean;
    isBlocked: boolean;
    isFiltered: boolean;
    /** A function has its name in `functions`. `holder` is a function's id, or 0. */
    routines: Table<{ kind: RoutineKind; name: string | null; holder: number }>;
    /** The first is the root, and its children are the threads. A parent comes before its children. */
    nodes: Table<TreeNode>;
}

type RoutineKind = "function" | "inlined" | "mark" | "thread";

/** Its weight is that of the stacks that end there. What is folded is in branches that were left out. */
interface TreeNode {
    routine: number;
    parent: number;
    count: number;
    amount: number;
    foldedCount: number;
    folded: number;
}

interface ArcKind {
    key: "call" | "tail" | "afar" | "either" | "unsplit" | "sampled";
    word: string;
    meaning: string;
    isCounted: boolean;
}

interface Arc {
    /** 0 stands for the callers that a truncated stack lacks. */
    caller: number;
    callee: number;
    kind: number;
    calls: number;
    samples: number;
    amount: number;
    isPartial: boolean;
    /** One of its calls may be inside another, so the amount is not theirs summed. */
    nests: boolean;
    isRecursive: boolean;
}

interface Thread {
    id: number;
    pid: number;
    /** null for all threads of a process whose counters were shared. */
    tid: number | null;
    name: string;
    /** In a sum, the session that it came from. */
    part: string | null;
    calls: number | null;
}

/** The samples of one thread in one function, during the slice of time with this number. */
interface Slice {
    thread: number;
    slice: number;
    holder: number;
    samples: number;
    amount: number;
}

/** How a function's figures differ between the parts of a sum. */
interface Spread {
    id: number;
    callsMin: number | null;
    callsMean: number | null;
    callsMax: number | null;
    selfMin: number | null;
    selfMean: number | null;
    selfMax: number | null;
    slowest: string | null;
}

/** Of a function that --time named. With a `whyUntimed`, calls may be missing. */
interface Timing {
    id: number;
    name: string;
    calls: number | null;
    timed: number;
    tail: number | null;
    unfinished: number | null;
    lost: number | null;
    p50: number | null;
    p99: number | null;
    max: number | null;
    total: number | null;
    whyUntimed: string | null;
    description: string;
    /** One without calls stands for a gap. */
    bars: [low: number, high: number, calls: number, total: number][];
}

/** `file`, `line`, `ownLine` and `at` are indexes in its tables, where -1 is none. Addresses are hexadecimal. */
interface StoredCode {
    id: number;
    remarks: Table<SummaryLine>;
    files: Table<SourceFile>;
    lines: Table<{ file: number; number: number; text: string | null }>;
    /** For inlined code, `ownLine` is the function's own line that led to it. */
    instructions: Table<{ address: string; text: string; line: number; ownLine: number }>;
    remarkable: Table<Remarkable>;
    weights: Table<{ at: number; samples: number; amount: number; calleeSamples: number }>;
    calls: Table<SiteCalls>;
    lineCounts: Table<ExactCount>;
    counts: Table<ExactCount>;
}

/** From --blocks. The notes tell of branches, cases, calls and loops. */
interface ExactCount {
    at: number;
    count: number;
    neverRan: boolean;
    notes: string[];
}

interface SourceFile {
    path: string;
    isChanged: boolean;
}

/** What only some instructions have. */
interface Remarkable {
    at: number;
    inlined: string | null;
    targetName: string | null;
    /** Within the function. */
    jumpsTo: string | null;
}

interface SiteCalls {
    at: number;
    callee: number;
    calls: number;
    isLowerBound: boolean;
    /** Some came through other functions' tail jumps. */
    isRoundabout: boolean;
}
