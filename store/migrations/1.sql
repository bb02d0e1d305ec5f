-- Format 1. A released migration is never edited: a change to the tables is the next file in this folder.
--
-- An id is its session's id times 100,000,000, plus a number that counts from 1. So recorders that share a
-- file need not agree on ids, and a session's rows are one range of each table.
--
-- The *_tally tables hold running sums. They are apart from `function` so that a commit rewrites only the few
-- pages of the functions that ran, and they spare every report a pass over the samples.
--
-- A new table keeps to the rules in copy.h, and gets a line in delete.sql. sum.sql says how it joins a sum.

CREATE TABLE session (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    label TEXT,
    command TEXT,
    pid INTEGER,
    host TEXT,
    started_at TEXT NOT NULL,
    attached INTEGER NOT NULL,
    counting TEXT NOT NULL,
    sampling TEXT NOT NULL,
    selection TEXT,
    sample_filter TEXT,
    data_filter TEXT,
    filtered_in_kernel INTEGER NOT NULL DEFAULT 0,
    stacks TEXT NOT NULL,
    off_cpu TEXT NOT NULL,
    system_wide INTEGER NOT NULL,
    is_stat INTEGER NOT NULL,
    has_edges INTEGER NOT NULL,
    is_first_hit INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL DEFAULT 0,
    lost_samples INTEGER NOT NULL DEFAULT 0,
    time_event_id INTEGER,
    ns_per_unit REAL, -- of the time event
    exit_code INTEGER,
    uid BLOB NOT NULL DEFAULT (randomblob(16)), -- a copy in another file has the same
    parts INTEGER, -- of a sum
    ending TEXT -- 'complete' or 'interrupted'; NULL until the recorder says
);

-- The process that writes a session, until it has ended it.
CREATE TABLE recorder (
    session_id INTEGER PRIMARY KEY,
    heartbeat REAL NOT NULL, -- a Julian day
    pid INTEGER,
    pid_space TEXT, -- the boot and the namespace in which the pid means something
    start_ticks INTEGER
);

CREATE TABLE note (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    text TEXT NOT NULL,
    is_warning INTEGER NOT NULL DEFAULT 0
);

-- Text that many rows share: file names, methods, reasons.
CREATE TABLE phrase (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL
);

CREATE TABLE module (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    name TEXT,
    path TEXT,
    build_id TEXT
);

CREATE TABLE thread (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    tid INTEGER,
    name TEXT,
    command TEXT,
    part_id INTEGER -- in a sum
);
CREATE INDEX thread_by_session ON thread (session_id);

CREATE TABLE event (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    name TEXT,
    is_clock INTEGER NOT NULL,
    frequency INTEGER,
    period INTEGER,
    is_data_filtered INTEGER NOT NULL,
    samples INTEGER NOT NULL DEFAULT 0,
    truncated_samples INTEGER NOT NULL DEFAULT 0,
    total INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX event_by_session ON event (session_id);

CREATE TABLE counter (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    unit TEXT,
    value NUMERIC,
    raw_value INTEGER,
    enabled_ns INTEGER NOT NULL,
    running_ns INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    deviation REAL
);

-- The views find a session's functions by their range of ids. Given a session_id column, or an index on
-- module_id, SQLite would search by that where a query joins by name, and take quadratic time.
CREATE TABLE function (
    id INTEGER PRIMARY KEY,
    module_id INTEGER,
    name TEXT,
    symbol TEXT,
    address INTEGER,
    file_id INTEGER, -- a phrase
    line INTEGER,
    also_inlined INTEGER NOT NULL,
    filtered_out INTEGER NOT NULL,
    why_uncounted_id INTEGER -- a phrase
);

CREATE TABLE function_tally (
    function_id INTEGER PRIMARY KEY,
    calls INTEGER NOT NULL DEFAULT 0,
    method_id INTEGER, -- a phrase
    first_hit_ns INTEGER
);

CREATE TABLE thread_tally (
    thread_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    PRIMARY KEY (thread_id, function_id)
) WITHOUT ROWID;

CREATE TABLE event_tally (
    function_id INTEGER NOT NULL,
    event_id INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    self INTEGER NOT NULL,
    overhead_samples INTEGER NOT NULL,
    overhead INTEGER NOT NULL,
    total_samples INTEGER NOT NULL,
    total INTEGER NOT NULL,
    PRIMARY KEY (function_id, event_id)
) WITHOUT ROWID;

-- A function's code, with its lines and the names that it uses. excerpt_pack.c has the format.
CREATE TABLE excerpt (
    function_id INTEGER PRIMARY KEY,
    packed BLOB NOT NULL
);

-- A session that went into a sum. The sum outlives it.
CREATE TABLE part (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    source TEXT NOT NULL, -- FILE:SESSION
    label TEXT,
    command TEXT,
    pid INTEGER,
    host TEXT,
    duration_ns INTEGER NOT NULL,
    exit_code INTEGER
);

CREATE TABLE part_tally (
    function_id INTEGER NOT NULL,
    part_id INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    self_ns INTEGER NOT NULL,
    total_ns INTEGER NOT NULL,
    PRIMARY KEY (function_id, part_id)
) WITHOUT ROWID;

-- An instruction that was sampled.
CREATE TABLE location (
    id INTEGER PRIMARY KEY,
    function_id INTEGER,
    address INTEGER NOT NULL,
    file_id INTEGER, -- a phrase
    line INTEGER,
    is_overhead INTEGER NOT NULL
);

-- An instruction on a stack has one of these for its function, and one for each function inlined at that place.
CREATE TABLE frame (
    session_id INTEGER NOT NULL,
    code BLOB NOT NULL, -- its number in three bytes, the highest first
    function_id INTEGER,
    address INTEGER NOT NULL,
    inlined_id INTEGER, -- a phrase
    file_id INTEGER, -- a phrase
    line INTEGER,
    PRIMARY KEY (session_id, code)
) WITHOUT ROWID;

-- Stacks are strings of frame codes, the innermost first. A row for each frame would take six times the room, and a
-- tree of parents needs a recursive view, which SQLite computes whole even to look one stack up. Most stacks differ
-- from some other only in the sampled instruction, so they share the rest: a chain of callers.
CREATE TABLE chain (
    id INTEGER PRIMARY KEY,
    codes BLOB NOT NULL
);

CREATE TABLE stack (
    id INTEGER PRIMARY KEY,
    leaf_codes BLOB NOT NULL,
    chain_id INTEGER NOT NULL,
    is_truncated INTEGER NOT NULL
);

-- The numbers from 0 to the session's greatest depth, with which a view takes the strings apart.
CREATE TABLE depth (
    session_id INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    PRIMARY KEY (session_id, depth)
) WITHOUT ROWID;

-- An id of 0 is none.
CREATE TABLE wait_tally (
    thread_id INTEGER NOT NULL,
    stack_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    reason_id INTEGER NOT NULL, -- a phrase
    waits INTEGER NOT NULL,
    total_ns INTEGER NOT NULL,
    max_ns INTEGER NOT NULL,
    PRIMARY KEY (thread_id, stack_id, function_id, reason_id)
) WITHOUT ROWID;

-- No two are alike but for their calls. A view that summed them would sort all edges for every query.
CREATE TABLE edge (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    caller_id INTEGER NOT NULL,
    site INTEGER,
    callee_id INTEGER NOT NULL,
    is_tail INTEGER,
    is_from_afar INTEGER NOT NULL,
    calls INTEGER NOT NULL
);
CREATE INDEX edge_by_caller ON edge (caller_id);
CREATE INDEX edge_by_callee ON edge (callee_id);

CREATE TABLE probe (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    text TEXT NOT NULL,
    dropped INTEGER NOT NULL DEFAULT 0
);

-- A probe in one of the functions that it matches.
CREATE TABLE probe_site (
    id INTEGER PRIMARY KEY,
    probe_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    why_incomplete_id INTEGER, -- a phrase
    hits INTEGER NOT NULL DEFAULT 0
);

-- Only ever appended to.
CREATE TABLE hit (
    id INTEGER PRIMARY KEY,
    thread_id INTEGER NOT NULL,
    site_id INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    arg0 INTEGER,
    arg1 INTEGER,
    arg2 INTEGER,
    arg3 INTEGER,
    arg4 INTEGER,
    arg5 INTEGER,
    retval INTEGER
);

-- A function that a --hook named.
CREATE TABLE hooked (
    function_id INTEGER NOT NULL,
    hook_id INTEGER NOT NULL, -- a phrase
    why_incomplete_id INTEGER, -- a phrase
    PRIMARY KEY (function_id, hook_id)
) WITHOUT ROWID;

CREATE TABLE hook_tally (
    function_id INTEGER NOT NULL,
    hook_id INTEGER NOT NULL, -- a phrase
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (function_id, hook_id, name)
) WITHOUT ROWID;

-- A function that --blocks or --time named. The tables below it hold what was found.
CREATE TABLE detail (
    function_id INTEGER PRIMARY KEY,
    has_blocks INTEGER NOT NULL,
    is_timed INTEGER NOT NULL,
    why_no_blocks_id INTEGER, -- a phrase
    why_untimed_id INTEGER, -- a phrase
    tail_calls INTEGER NOT NULL,
    lost_calls INTEGER NOT NULL
);

CREATE TABLE block_tally (
    function_id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    size INTEGER NOT NULL,
    instructions INTEGER NOT NULL,
    file_id INTEGER, -- a phrase
    line INTEGER,
    count INTEGER NOT NULL,
    PRIMARY KEY (function_id, address)
) WITHOUT ROWID;

-- A way on from the instruction that ends a block: 'taken', 'not taken', 'case', or of a call, 'call' and 'return'.
CREATE TABLE way_tally (
    function_id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    way TEXT NOT NULL,
    target INTEGER NOT NULL, -- 0 if it is outside the function
    file_id INTEGER, -- a phrase
    line INTEGER,
    count INTEGER NOT NULL,
    PRIMARY KEY (function_id, address, way, target)
) WITHOUT ROWID;

CREATE TABLE loop_tally (
    function_id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    file_id INTEGER, -- a phrase
    line INTEGER,
    entries INTEGER NOT NULL,
    trips INTEGER NOT NULL,
    PRIMARY KEY (function_id, address)
) WITHOUT ROWID;

CREATE TABLE line_tally (
    function_id INTEGER NOT NULL,
    file_id INTEGER NOT NULL, -- a phrase
    line INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (function_id, file_id, line)
) WITHOUT ROWID;

CREATE TABLE duration_tally (
    function_id INTEGER NOT NULL,
    low_ns INTEGER NOT NULL,
    high_ns INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    total_ns INTEGER NOT NULL,
    max_ns INTEGER NOT NULL,
    PRIMARY KEY (function_id, low_ns)
) WITHOUT ROWID;

-- Only ever appended to. An index by function would make each commit rewrite pages all over the file.
CREATE TABLE sample (
    session_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    thread_id INTEGER,
    cpu INTEGER,
    event_id INTEGER,
    period INTEGER NOT NULL,
    location_id INTEGER NOT NULL,
    stack_id INTEGER,
    data_address INTEGER,
    PRIMARY KEY (session_id, number)
) WITHOUT ROWID;

-- What reports need of the samples, once more and packed, because SQLite takes ten times as long over their rows. Each
-- sample is five ULEB128 numbers: those of its event, thread, location and stack, and its period XOR the one before.
CREATE TABLE sample_pack (
    id INTEGER PRIMARY KEY,
    samples BLOB NOT NULL
);

-- The sizes of a large file, for the query planner. Its own guess is ten rows to a key, for which nested scans would do.
ANALYZE sqlite_master;
INSERT INTO sqlite_stat1 (tbl, idx, stat) VALUES
    ('session', NULL, '5'),
    ('module', NULL, '100'),
    ('event', 'event_by_session', '10 2'),
    ('thread', 'thread_by_session', '500 100'),
    ('function', NULL, '10000000'),
    ('function_tally', NULL, '20000'),
    ('thread_tally', 'thread_tally', '100000 1000 1'),
    ('event_tally', 'event_tally', '10000 2 1'),
    ('part_tally', 'part_tally', '100000 10 1'),
    ('hooked', 'hooked', '5000 1 1'),
    ('hook_tally', 'hook_tally', '20000 4 4 1'),
    ('probe', NULL, '10'),
    ('probe_site', NULL, '100'),
    ('hit', NULL, '1000000'),
    ('detail', NULL, '5000'),
    ('block_tally', 'block_tally', '100000 20 1'),
    ('way_tally', 'way_tally', '100000 20 2 1 1'),
    ('loop_tally', 'loop_tally', '5000 2 1'),
    ('line_tally', 'line_tally', '100000 20 20 1'),
    ('duration_tally', 'duration_tally', '50000 20 1'),
    ('location', NULL, '50000'),
    ('counter', NULL, '50'),
    ('edge', 'edge_by_caller', '500000 5'),
    ('edge', 'edge_by_callee', '500000 5'),
    ('frame', 'frame', '100000 20000 1'),
    ('chain', NULL, '100000'),
    ('stack', NULL, '10000000'),
    ('depth', 'depth', '500 100 1'),
    ('wait_tally', 'wait_tally', '5000 10 1 1 1'),
    ('sample', 'sample', '1000000 200000 1');
