-- The public views, in SQL that any stock client runs. Every migration ends by making them anew.
--
-- views.c reads this file's layout. A view's description is the line above its CREATE VIEW, each column has a
-- line that ends in "AS name, -- description", no view uses another, and only a view's last line ends in ";".

-- one row per recording
CREATE VIEW sessions AS
SELECT
    s.id AS id, -- never reused within a file; the other views call it session_id
    s.label AS label, -- from --label
    s.id = (SELECT max(id) FROM session) AS is_latest, -- 1 for the session that was added last
    s.command AS command, -- the target's command line
    s.pid AS pid, -- the target's process id; NULL for a sum
    s.host AS host, -- the machine's name
    s.started_at AS started_at, -- UTC, in ISO 8601
    s.duration_ns AS duration_ns, -- the window that counts and samples both cover
    s.exit_code AS exit_code, -- 128+N for a signal; NULL if the target did not end
    s.lost_samples AS lost_samples, -- samples that were taken but never reached tripline
    coalesce(s.ending, CASE WHEN abs(julianday('now') - r.heartbeat) * 86400 < 3 THEN 'recording'
        ELSE 'interrupted' END) AS status, -- recording, complete, or interrupted (cut short, or silent for 3 s)
    s.attached AS attached, -- 1 for -p, 0 for a launched command
    s.counting AS counting, -- lazy, eager or none
    s.sampling AS sampling, -- perf, timer (through ptrace) or none
    s.selection AS selection, -- --include, --exclude and --where, with files read
    s.sample_filter AS sample_filter, -- --filter, as typed
    s.data_filter AS data_filter, -- --filter-data, as typed
    CASE WHEN coalesce(s.sample_filter, s.data_filter) IS NOT NULL
        THEN s.filtered_in_kernel END AS filtered_in_kernel, -- 1 if the kernel filtered too, 0 if only tripline did
    s.stacks AS stacks, -- how stacks were unwound: dwarf, fp or none
    s.off_cpu AS off_cpu, -- how blocked time was seen: perf (every wait), timer (misses short ones) or none
    s.has_edges AS has_edges, -- 1 for -g
    s.is_first_hit AS is_first_hit, -- 1 for --first-hit
    s.system_wide AS system_wide, -- 1 for -a
    s.is_stat AS is_stat, -- 1 if it is from stat, and has only counters
    s.parts AS parts -- for a sum from merge, how many sessions it adds up; NULL otherwise
FROM session s
LEFT JOIN recorder r ON r.session_id = s.id;

-- one row per function, called or not
CREATE VIEW profile AS
SELECT
    s.id AS session_id, -- the session
    f.id AS function_id, -- unique in the file; join on it, as names can collide
    f.name AS function, -- the demangled name
    f.module_id AS module_id, -- the executable or library
    m.name AS module, -- its file's base name
    f.symbol AS symbol, -- as in the symbol table
    f.address AS address, -- the entry's ELF address
    file.text AS file, -- the source file, from debug info
    f.line AS line, -- the line in it
    CASE WHEN f.why_uncounted_id IS NULL
        THEN coalesce(c.calls, 0) END AS calls, -- exact; 0 is watched and never called; NULL is not watched throughout
    coalesce(c.calls, 0) AS calls_at_least, -- the calls seen while it was watched
    method.text AS method, -- how the entry was patched: jump, hop, trap and so on
    why.text AS why_uncounted, -- why calls is NULL
    f.also_inlined AS also_inlined, -- 1 if it has inlined copies, which are not calls
    c.first_hit_ns AS first_hit_ns, -- the first call, from the start of the window
    CASE WHEN e.id IS NULL THEN NULL WHEN f.filtered_out OR e.is_data_filtered THEN nullif(t.samples, 0)
        ELSE coalesce(t.samples, 0) END AS samples, -- of the time event; NULL if not sampled, or if a filter kept none
    CASE WHEN NOT e.is_data_filtered AND NOT f.filtered_out
        THEN coalesce(CAST(t.self * s.ns_per_unit + 0.5 AS INTEGER), 0)
        END AS self_ns, -- CPU time in its own code; NULL if not sampled, or filtered even in part
    CASE WHEN s.stacks <> 'none' AND s.sample_filter IS NULL AND NOT e.is_data_filtered
        THEN coalesce(CAST(t.total * s.ns_per_unit + 0.5 AS INTEGER), 0)
        END AS total_ns, -- with its callees and the kernel; NULL without stacks, or with a filter
    CASE WHEN NOT e.is_data_filtered AND NOT f.filtered_out
        THEN coalesce(CAST(t.overhead * s.ns_per_unit + 0.5 AS INTEGER), 0)
        END AS overhead_ns, -- CPU time in the code that counts it, which self_ns and total_ns leave out
    CASE WHEN NOT e.is_data_filtered AND NOT f.filtered_out AND f.why_uncounted_id IS NULL
        THEN 1.0 * coalesce(CAST(t.self * s.ns_per_unit + 0.5 AS INTEGER), 0) / nullif(c.calls, 0)
        END AS self_ns_per_call, -- self_ns / calls, good to about 2 / sqrt(samples) of itself
    CASE WHEN s.stacks <> 'none' AND s.sample_filter IS NULL AND NOT e.is_data_filtered AND f.why_uncounted_id IS NULL
        THEN 1.0 * coalesce(CAST(t.total * s.ns_per_unit + 0.5 AS INTEGER), 0) / nullif(c.calls, 0)
        END AS total_ns_per_call, -- total_ns / calls
    CASE WHEN e.id IS NOT NULL THEN coalesce(CAST(t.self * s.ns_per_unit + 0.5 AS INTEGER), 0)
        END AS self_ns_at_least, -- the time of the samples that a filter kept
    CASE WHEN e.id IS NOT NULL AND s.stacks <> 'none' THEN coalesce(CAST(t.total * s.ns_per_unit + 0.5 AS INTEGER), 0)
        END AS total_ns_at_least, -- the same, with its callees
    CASE WHEN e.id IS NOT NULL AND s.stacks <> 'none' THEN coalesce(t.total_samples, 0)
        END AS total_samples, -- the kept samples that have it on their stack; NULL without stacks
    coalesce((SELECT has_blocks AND why_no_blocks_id IS NULL AND f.why_uncounted_id IS NULL FROM detail
        WHERE function_id = f.id), 0) AS has_blocks, -- 1 if --blocks named it, and its blocks were counted throughout
    (SELECT text FROM detail JOIN phrase ON phrase.id = coalesce(why_no_blocks_id, f.why_uncounted_id)
        WHERE function_id = f.id AND has_blocks) AS why_no_blocks -- why they were not
FROM function f
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
LEFT JOIN function_tally c ON c.function_id = f.id
LEFT JOIN event e ON e.id = s.time_event_id
LEFT JOIN event_tally t ON t.function_id = f.id AND t.event_id = s.time_event_id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase file ON file.id = f.file_id
LEFT JOIN phrase method ON method.id = c.method_id
LEFT JOIN phrase why ON why.id = f.why_uncounted_id;

-- one row per function and sampled event
CREATE VIEW function_events AS
SELECT
    e.session_id AS session_id, -- the session
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    e.id AS event_id, -- as in events
    e.name AS event, -- the event's name
    CASE WHEN f.why_uncounted_id IS NULL THEN coalesce(c.calls, 0) END AS calls, -- as in profile
    CASE WHEN f.filtered_out OR e.is_data_filtered THEN nullif(t.samples, 0)
        ELSE coalesce(t.samples, 0) END AS samples, -- in its own code; NULL if a filter kept none
    CASE WHEN NOT f.filtered_out AND NOT e.is_data_filtered
        THEN coalesce(t.self, 0) END AS self, -- events in its own code (ns for a clock); NULL if filtered even in part
    CASE WHEN s.stacks <> 'none' AND s.sample_filter IS NULL AND NOT e.is_data_filtered
        THEN coalesce(t.total, 0) END AS total, -- with its callees; NULL without stacks, or with a filter
    CASE WHEN NOT f.filtered_out AND NOT e.is_data_filtered AND f.why_uncounted_id IS NULL
        THEN 1.0 * coalesce(t.self, 0) / nullif(c.calls, 0) END AS self_per_call, -- self / calls
    coalesce(t.self, 0) AS self_at_least, -- the events of the samples that a filter kept
    CASE WHEN s.stacks <> 'none' THEN coalesce(t.total, 0) END AS total_at_least, -- the same, with its callees
    CASE WHEN s.stacks <> 'none'
        THEN coalesce(t.total_samples, 0) END AS total_samples, -- the kept samples that have it on their stack
    CASE WHEN NOT f.filtered_out AND NOT e.is_data_filtered
        THEN coalesce(t.overhead, 0) END AS overhead -- events in the code that counts it
FROM function f
JOIN event e ON e.session_id = f.id / 100000000
    AND f.id BETWEEN e.session_id * 100000000 AND e.session_id * 100000000 + 99999999
LEFT JOIN session s ON s.id = e.session_id
LEFT JOIN event_tally t ON t.function_id = f.id AND t.event_id = e.id
LEFT JOIN function_tally c ON c.function_id = f.id
LEFT JOIN module m ON m.id = f.module_id;

-- one row per thread and function that it called
CREATE VIEW thread_calls AS
SELECT
    t.session_id AS session_id, -- the session
    c.thread_id AS thread_id, -- as in threads
    t.pid AS pid, -- the process id
    t.tid AS tid, -- the thread id; NULL for all threads of a process whose counters were shared
    c.function_id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    CASE WHEN f.why_uncounted_id IS NULL THEN c.calls END AS calls, -- exact; NULL if not watched throughout
    c.calls AS calls_at_least -- the calls seen while it was watched
FROM thread_tally c
JOIN thread t ON t.id = c.thread_id
JOIN function f ON f.id = c.function_id
LEFT JOIN module m ON m.id = f.module_id
WHERE c.calls <> 0;

-- one row per call site and function that it led to, with -g
CREATE VIEW call_edges AS
SELECT
    e.session_id AS session_id, -- the session
    e.caller_id AS caller_id, -- a function_id; for a tail jump, of the function that jumped
    am.name AS caller_module, -- its file's base name
    a.name AS caller, -- its demangled name; [unknown] where there was no return address
    e.site AS call_site, -- the ELF address of the call or jump; NULL if there is none, or several could be it
    e.callee_id AS callee_id, -- a function_id
    bm.name AS callee_module, -- its file's base name
    b.name AS callee, -- its demangled name
    CASE WHEN b.why_uncounted_id IS NULL
        THEN e.calls END AS calls, -- exact; NULL if the callee was not watched throughout
    e.is_tail AS is_tail, -- 1 for a tail jump, 0 for a call; NULL for some of each that cannot be told apart
    e.is_from_afar AS is_from_afar, -- 1 if it is not known which function jumped, and the caller is the one that called
    e.calls AS calls_at_least -- those seen while the callee was watched
FROM edge e
JOIN function a ON a.id = e.caller_id
JOIN function b ON b.id = e.callee_id
LEFT JOIN module am ON am.id = a.module_id
LEFT JOIN module bm ON bm.id = b.module_id
WHERE e.calls <> 0;

-- one row per sample
CREATE VIEW samples AS
SELECT
    x.session_id AS session_id, -- the session
    x.time_ns AS time_ns, -- from the start of the window
    x.thread_id AS thread_id, -- as in threads
    t.pid AS pid, -- the process id
    t.tid AS tid, -- the thread id
    x.cpu AS cpu, -- the CPU, if known
    x.event_id AS event_id, -- as in events
    e.name AS event, -- the event's name
    x.period AS period, -- how many events the sample stands for (ns for a clock)
    l.function_id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    l.address AS address, -- the instruction's ELF address; negative in the kernel
    file.text AS file, -- the instruction's source file, from debug info
    l.line AS line, -- the line in it
    x.data_address AS data_address, -- the run-time address of the data, for events that have one
    x.stack_id AS stack_id, -- as in stack_frames; NULL without a stack
    k.is_truncated AS stack_truncated, -- 1 if the stack ends before its thread's first frame
    l.is_overhead AS is_overhead -- 1 in the code that counts the function; profile.samples leaves these out
FROM sample x
JOIN location l ON l.id = x.location_id
LEFT JOIN function f ON f.id = l.function_id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN thread t ON t.id = x.thread_id
LEFT JOIN event e ON e.id = x.event_id
LEFT JOIN stack k ON k.id = x.stack_id
LEFT JOIN phrase file ON file.id = l.file_id;

-- one row per frame of a stack
CREATE VIEW stack_frames AS
SELECT
    s.id AS session_id, -- the session
    k.id AS stack_id, -- as in samples and off_cpu, which share equal stacks
    d.depth AS depth, -- 0 is the leaf
    r.function_id AS function_id, -- as in profile; for an inlined frame, the function that holds the code
    coalesce(inlined.text, f.name) AS function, -- the demangled name; for an inlined frame, the inlined function's
    m.name AS module, -- its file's base name
    r.address AS address, -- the ELF address: the instruction's in the leaf, the return address in a caller
    file.text AS file, -- the source file, from debug info
    r.line AS line, -- the line in it; in a caller, that of the call
    r.inlined_id IS NOT NULL AS inlined -- 1 if it was inlined into the frame at the next depth
FROM stack k
JOIN session s ON s.id = k.id / 100000000 AND k.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
CROSS JOIN chain c ON c.id = k.chain_id
CROSS JOIN depth d ON d.session_id = s.id AND d.depth < (length(k.leaf_codes) + length(c.codes)) / 3
CROSS JOIN frame r ON r.session_id = s.id AND r.code = CASE WHEN 3 * d.depth < length(k.leaf_codes)
    THEN substr(k.leaf_codes, 3 * d.depth + 1, 3) ELSE substr(c.codes, 3 * d.depth + 1 - length(k.leaf_codes), 3) END
LEFT JOIN function f ON f.id = r.function_id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase inlined ON inlined.id = r.inlined_id
LEFT JOIN phrase file ON file.id = r.file_id;

-- one row per thread, stack and reason for which it was blocked
CREATE VIEW off_cpu AS
SELECT
    t.session_id AS session_id, -- the session
    w.thread_id AS thread_id, -- as in threads
    t.pid AS pid, -- the process id
    t.tid AS tid, -- the thread id
    f.id AS function_id, -- as in profile
    f.name AS function, -- the innermost function outside the kernel, often a wrapper in libc
    m.name AS module, -- its file's base name
    reason.text AS reason, -- a system call or a kernel function
    w.waits AS waits, -- how often it blocked there
    w.total_ns AS total_ns, -- for how long in all
    w.max_ns AS max_ns, -- the longest wait
    nullif(w.stack_id, 0) AS stack_id, -- as in stack_frames; NULL without a stack
    k.is_truncated AS stack_truncated -- as in samples
FROM wait_tally w
JOIN thread t ON t.id = w.thread_id
LEFT JOIN function f ON f.id = w.function_id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN stack k ON k.id = w.stack_id
LEFT JOIN phrase reason ON reason.id = w.reason_id;

-- one row per event whose total was counted
CREATE VIEW counters AS
SELECT
    session_id AS session_id, -- the session
    id AS counter_id, -- in the order they were asked for
    name AS event, -- the event's name
    value AS value, -- the total, scaled by enabled_ns / running_ns; NULL if it never got to count
    unit AS unit, -- such as ns or J; NULL for a plain count
    raw_value AS raw_value, -- as the kernel counted it
    enabled_ns AS enabled_ns, -- how long it was meant to count
    running_ns AS running_ns, -- how long it did, which is less where events took turns
    runs AS runs, -- the runs of the command; with several, the other figures are means
    deviation AS deviation -- the standard deviation of value over the runs; NULL for one run
FROM counter;

-- one row per executable or library
CREATE VIEW modules AS
SELECT
    session_id AS session_id, -- the session
    id AS module_id, -- unique in the file
    name AS module, -- the file's base name
    path AS path, -- as the target saw it
    build_id AS build_id -- in hexadecimal
FROM module;

-- one row per thread
CREATE VIEW threads AS
SELECT
    session_id AS session_id, -- the session
    id AS thread_id, -- unique in the file, which tids are not
    pid AS pid, -- the process id
    tid AS tid, -- the thread id; NULL for all threads of a process whose counters were shared
    name AS name, -- the thread's last name
    command AS command, -- its process's command line
    part_id AS part_id -- in a sum, as in parts; NULL otherwise
FROM thread;

-- one row per session that went into a sum
CREATE VIEW parts AS
SELECT
    session_id AS session_id, -- the sum
    id AS part_id, -- unique in the file
    source AS part, -- where merge found it, as FILE:SESSION
    label AS label, -- as it was in sessions
    command AS command, -- the same
    pid AS pid, -- the same
    host AS host, -- the same
    duration_ns AS duration_ns, -- the same
    exit_code AS exit_code -- the same
FROM part;

-- one row per function of a sum
CREATE VIEW spread AS
SELECT
    s.id AS session_id, -- the sum
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    CASE WHEN f.why_uncounted_id IS NULL
        THEN CASE WHEN count(t.part_id) < s.parts THEN 0 ELSE min(t.calls) END
        END AS calls_min, -- the least of any part; NULL where profile.calls is
    CASE WHEN f.why_uncounted_id IS NULL
        THEN total(t.calls) / s.parts END AS calls_mean, -- over all parts, also those that never ran it
    CASE WHEN f.why_uncounted_id IS NULL
        THEN coalesce(max(t.calls), 0) END AS calls_max, -- the most of any part
    CASE WHEN NOT e.is_data_filtered AND NOT f.filtered_out
        THEN CASE WHEN count(t.part_id) < s.parts THEN 0 ELSE min(t.self_ns) END
        END AS self_ns_min, -- the least of any part; NULL where profile.self_ns is
    CASE WHEN NOT e.is_data_filtered AND NOT f.filtered_out
        THEN total(t.self_ns) / s.parts END AS self_ns_mean, -- over all parts, also those that never ran it
    CASE WHEN NOT e.is_data_filtered AND NOT f.filtered_out
        THEN coalesce(max(t.self_ns), 0) END AS self_ns_max, -- the most of any part
    CASE WHEN s.stacks <> 'none' AND s.sample_filter IS NULL AND NOT e.is_data_filtered
        THEN CASE WHEN count(t.part_id) < s.parts THEN 0 ELSE min(t.total_ns) END
        END AS total_ns_min, -- the least of any part; NULL where profile.total_ns is
    CASE WHEN s.stacks <> 'none' AND s.sample_filter IS NULL AND NOT e.is_data_filtered
        THEN total(t.total_ns) / s.parts END AS total_ns_mean, -- over all parts, also those that never ran it
    CASE WHEN s.stacks <> 'none' AND s.sample_filter IS NULL AND NOT e.is_data_filtered
        THEN coalesce(max(t.total_ns), 0) END AS total_ns_max, -- the most of any part
    CASE WHEN f.why_uncounted_id IS NULL THEN (
        SELECT p.source FROM part_tally x JOIN part p ON p.id = x.part_id WHERE x.function_id = f.id AND x.calls > 0
        ORDER BY x.calls DESC, p.id LIMIT 1) END AS busiest_part, -- the part with calls_max, as in parts; NULL if that is 0
    CASE WHEN NOT e.is_data_filtered AND NOT f.filtered_out THEN (
        SELECT p.source FROM part_tally x JOIN part p ON p.id = x.part_id WHERE x.function_id = f.id AND x.self_ns > 0
        ORDER BY x.self_ns DESC, p.id LIMIT 1) END AS slowest_part -- the same for self_ns_max
FROM session s
CROSS JOIN function f ON f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
LEFT JOIN part_tally t ON t.function_id = f.id
LEFT JOIN event e ON e.id = s.time_event_id
LEFT JOIN module m ON m.id = f.module_id
WHERE s.parts IS NOT NULL
GROUP BY s.id, f.id;

-- one row per sampled event
CREATE VIEW events AS
SELECT
    e.session_id AS session_id, -- the session
    e.id AS event_id, -- unique in the file
    e.name AS event, -- the event's name
    e.is_clock AS is_clock, -- 1 if it counts nanoseconds
    CASE WHEN e.id = s.time_event_id
        THEN s.ns_per_unit END AS ns_per_event, -- for the session's time event; NULL for the others
    e.frequency AS frequency, -- the samples per second that were asked for, or NULL
    e.period AS period, -- the events per sample that were asked for, or NULL
    e.samples AS samples, -- all that were kept, overhead included
    e.total AS total, -- the events that they stand for
    CASE WHEN s.stacks <> 'none'
        THEN e.truncated_samples END AS truncated_samples, -- those with a truncated stack; NULL without stacks
    e.is_data_filtered AS is_data_filtered -- 1 if --filter-data applies to it
FROM event e
JOIN session s ON s.id = e.session_id;

-- one row per remark that a reader of the session should know
CREATE VIEW notes AS
SELECT
    session_id AS session_id, -- the session
    id AS note_id, -- in the order they were made
    text AS note, -- the remark
    is_warning AS is_warning -- 1 if it says that some figures may be wrong
FROM note;

-- one row per source line of a function whose blocks were counted
CREATE VIEW line_counts AS
SELECT
    s.id AS session_id, -- the session
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    file.text AS file, -- the source file, from debug info
    t.line AS line, -- the line in it
    t.count AS count -- how often control came to the line, or went round within it, as gcov counts
FROM detail d
JOIN function f ON f.id = d.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
JOIN line_tally t ON t.function_id = f.id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase file ON file.id = t.file_id
WHERE d.why_no_blocks_id IS NULL AND f.why_uncounted_id IS NULL;

-- one row per basic block; a call ends one
CREATE VIEW block_counts AS
SELECT
    s.id AS session_id, -- the session
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    t.address AS address, -- the ELF address of its first instruction
    t.size AS size, -- in bytes
    t.instructions AS instructions, -- how many it has
    file.text AS file, -- the source file, from debug info
    t.line AS line, -- the line in it
    t.count AS count -- how often it was entered
FROM detail d
JOIN function f ON f.id = d.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
JOIN block_tally t ON t.function_id = f.id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase file ON file.id = t.file_id
WHERE d.why_no_blocks_id IS NULL AND f.why_uncounted_id IS NULL;

-- one row per way on from a conditional jump or a switch
CREATE VIEW branch_counts AS
SELECT
    s.id AS session_id, -- the session
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    t.address AS address, -- the ELF address of the jump
    t.way AS way, -- taken, not taken, or case
    nullif(t.target, 0) AS target, -- where it leads; NULL if that is outside the function
    file.text AS file, -- the source file, from debug info
    t.line AS line, -- the line in it
    t.count AS count -- how often control went that way
FROM detail d
JOIN function f ON f.id = d.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
JOIN way_tally t ON t.function_id = f.id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase file ON file.id = t.file_id
WHERE d.why_no_blocks_id IS NULL AND f.why_uncounted_id IS NULL AND t.way IN ('taken', 'not taken', 'case');

-- one row per call instruction in a function whose blocks were counted
CREATE VIEW call_site_counts AS
SELECT
    s.id AS session_id, -- the session
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    t.address AS address, -- the ELF address of the call
    file.text AS file, -- the source file, from debug info
    t.line AS line, -- the line in it
    t.count AS calls, -- how often it was made
    back.count AS returns -- how often it came back; NULL if nothing follows it, or a jump table leads there too
FROM detail d
JOIN function f ON f.id = d.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
JOIN way_tally t ON t.function_id = f.id
LEFT JOIN way_tally back ON back.function_id = f.id AND back.address = t.address AND back.way = 'return'
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase file ON file.id = t.file_id
WHERE d.why_no_blocks_id IS NULL AND f.why_uncounted_id IS NULL AND t.way = 'call';

-- one row per loop
CREATE VIEW loop_counts AS
SELECT
    s.id AS session_id, -- the session
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    t.address AS address, -- the ELF address of its first block
    file.text AS file, -- the source file, from debug info
    t.line AS line, -- the line in it
    t.entries AS entries, -- how often it was begun
    t.trips AS trips, -- the passes through its body that reached the end
    1.0 * t.trips / nullif(t.entries, 0) AS mean_trips -- trips / entries
FROM detail d
JOIN function f ON f.id = d.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
JOIN loop_tally t ON t.function_id = f.id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase file ON file.id = t.file_id
WHERE d.why_no_blocks_id IS NULL AND f.why_uncounted_id IS NULL;

-- one row per --probe
CREATE VIEW probes AS
SELECT
    p.session_id AS session_id, -- the session
    p.id AS probe_id, -- unique in the file
    p.text AS probe, -- as typed
    (SELECT count(*) FROM probe_site x WHERE x.id BETWEEN p.session_id * 100000000 AND p.session_id * 100000000 + 99999999
        AND x.probe_id = p.id) AS functions, -- how many it matched
    (SELECT coalesce(sum(x.hits), 0) FROM probe_site x
        WHERE x.id BETWEEN p.session_id * 100000000 AND p.session_id * 100000000 + 99999999
        AND x.probe_id = p.id) AS hits, -- its rows in probe_hits
    p.dropped AS dropped, -- hits that met the condition, but found their thread's buffer full
    (SELECT f.name || ': ' || why.text FROM probe_site x
        CROSS JOIN function f ON f.id = x.function_id
        CROSS JOIN phrase why ON why.id = coalesce(x.why_incomplete_id, f.why_uncounted_id)
        LEFT JOIN function_tally c ON c.function_id = f.id
        WHERE x.id BETWEEN p.session_id * 100000000 AND p.session_id * 100000000 + 99999999 AND x.probe_id = p.id
        ORDER BY c.calls DESC, f.name LIMIT 1) AS why_incomplete -- a function in which other hits may have been missed, and why
FROM probe p;

-- one row per --probe and function that it matched
CREATE VIEW probe_sites AS
SELECT
    p.session_id AS session_id, -- the session
    p.id AS probe_id, -- as in probes
    p.text AS probe, -- as typed
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    x.hits AS hits, -- its rows in probe_hits
    why.text AS why_incomplete -- why hits may have been missed here, besides those dropped
FROM probe_site x
JOIN probe p ON p.id = x.probe_id
JOIN function f ON f.id = x.function_id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase why ON why.id = coalesce(x.why_incomplete_id, f.why_uncounted_id);

-- one row per hit of a --probe that met its condition
CREATE VIEW probe_hits AS
SELECT
    s.id AS session_id, -- the session
    h.id AS hit_id, -- unique in the file; a thread's hits are in this order
    h.time_ns AS time_ns, -- from the start of the window
    h.thread_id AS thread_id, -- as in threads
    t.pid AS pid, -- the process id
    t.tid AS tid, -- the thread id
    x.probe_id AS probe_id, -- as in probes
    p.text AS probe, -- as typed
    x.function_id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    h.arg0 AS arg0, -- the whole register, unless the probe gave it a type; NULL if it did not ask for it
    h.arg1 AS arg1, -- likewise
    h.arg2 AS arg2, -- likewise
    h.arg3 AS arg3, -- likewise
    h.arg4 AS arg4, -- likewise
    h.arg5 AS arg5, -- likewise
    h.retval AS retval -- likewise, at a return
FROM hit h
JOIN session s ON s.id = h.id / 100000000 AND h.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
LEFT JOIN probe_site x ON x.id = h.site_id
LEFT JOIN probe p ON p.id = x.probe_id
LEFT JOIN function f ON f.id = x.function_id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN thread t ON t.id = h.thread_id;

-- one row per --hook and function that it named
CREATE VIEW hooked_functions AS
SELECT
    s.id AS session_id, -- the session
    hook.text AS hook, -- PAT=FILE.so, as typed
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    CASE WHEN f.why_uncounted_id IS NULL THEN coalesce(c.calls, 0) END AS calls, -- as in profile
    why.text AS why_incomplete -- why the hook missed some or all of what happened there
FROM hooked h
JOIN function f ON f.id = h.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
LEFT JOIN function_tally c ON c.function_id = f.id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase hook ON hook.id = h.hook_id
LEFT JOIN phrase why ON why.id = coalesce(h.why_incomplete_id, f.why_uncounted_id);

-- one row per --hook, function and counter that the hook added to
CREATE VIEW hook_counters AS
SELECT
    s.id AS session_id, -- the session
    hook.text AS hook, -- PAT=FILE.so, as typed
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    t.name AS counter, -- the name given to tripline_add()
    CASE WHEN why.id IS NULL THEN t.value END AS value, -- the sum over all threads and processes; NULL if incomplete
    t.value AS value_seen, -- the same, complete or not
    why.text AS why_incomplete -- as in hooked_functions
FROM hooked h
JOIN function f ON f.id = h.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
JOIN hook_tally t ON t.function_id = h.function_id AND t.hook_id = h.hook_id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase hook ON hook.id = h.hook_id
LEFT JOIN phrase why ON why.id = coalesce(h.why_incomplete_id, f.why_uncounted_id);

-- one row per timed function and range of durations, for the calls that returned
CREATE VIEW durations AS
SELECT
    s.id AS session_id, -- the session
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    t.low_ns AS low_ns, -- these calls took at least this long
    t.high_ns AS high_ns, -- and less than this, which is at most an eighth more
    t.calls AS calls, -- how many they were
    min(max(t.total_ns, t.calls * t.low_ns), t.calls * t.max_ns) AS total_ns, -- their sum
    t.max_ns AS max_ns -- the longest of them
FROM duration_tally t
JOIN function f ON f.id = t.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
LEFT JOIN module m ON m.id = f.module_id
WHERE t.calls > 0;

-- one row per function that --time named
CREATE VIEW timings AS
SELECT
    s.id AS session_id, -- the session
    f.id AS function_id, -- as in profile
    f.name AS function, -- the demangled name
    m.name AS module, -- its file's base name
    CASE WHEN f.why_uncounted_id IS NULL THEN coalesce(c.calls, 0) END AS calls, -- as in profile
    (SELECT coalesce(sum(calls), 0) FROM duration_tally WHERE function_id = f.id) AS timed, -- the calls in durations
    CASE WHEN why.id IS NULL THEN d.tail_calls END AS tail_calls, -- those that left by a jump to another function
    CASE WHEN why.id IS NULL THEN max(0, coalesce(c.calls, 0) - d.tail_calls - d.lost_calls -
        (SELECT coalesce(sum(calls), 0) FROM duration_tally WHERE function_id = f.id))
        END AS unfinished, -- those that never returned: by an exception, longjmp or exit, or before the end
    CASE WHEN why.id IS NULL THEN d.lost_calls END AS lost, -- those that returned, but whose start was not found
    (SELECT sum(total_ns) FROM duration_tally WHERE function_id = f.id) AS total_ns, -- of the timed calls
    (SELECT min(max(b.total_ns / b.calls, b.low_ns), b.high_ns - 1) FROM duration_tally b WHERE b.function_id = f.id AND b.calls > 0
        AND (SELECT sum(calls) FROM duration_tally WHERE function_id = f.id AND low_ns <= b.low_ns) * 100 >=
            (SELECT sum(calls) FROM duration_tally WHERE function_id = f.id) * 50
        ORDER BY b.low_ns LIMIT 1) AS p50_ns, -- the mean of the range that holds the median
    (SELECT min(max(b.total_ns / b.calls, b.low_ns), b.high_ns - 1) FROM duration_tally b WHERE b.function_id = f.id AND b.calls > 0
        AND (SELECT sum(calls) FROM duration_tally WHERE function_id = f.id AND low_ns <= b.low_ns) * 100 >=
            (SELECT sum(calls) FROM duration_tally WHERE function_id = f.id) * 99
        ORDER BY b.low_ns LIMIT 1) AS p99_ns, -- the same for the 99th percentile
    (SELECT max(max_ns) FROM duration_tally WHERE function_id = f.id AND calls > 0) AS max_ns, -- the longest, exactly
    why.text AS why_untimed -- why some or all of its calls are missing
FROM detail d
JOIN function f ON f.id = d.function_id
JOIN session s ON s.id = f.id / 100000000 AND f.id BETWEEN s.id * 100000000 AND s.id * 100000000 + 99999999
LEFT JOIN function_tally c ON c.function_id = f.id
LEFT JOIN module m ON m.id = f.module_id
LEFT JOIN phrase why ON why.id = coalesce(d.why_untimed_id, f.why_uncounted_id)
WHERE d.is_timed;
