-- What the rules share. Each of their statements is put behind this, and before it comes a table `given` with one row:
-- the session_id, and the ids of the events and the places of the counters that count instructions and cycles.
--
-- A rule has two statements. "obstacle" gives a row if the session cannot show what the rule looks for, and "findings"
-- a row for each case of it. Their columns are described in report/advice/wording.h.

-- A sum's times are added up over its parts, so what they compare with is `span_ns`, the parts' durations together.
this AS (
    SELECT s.*, coalesce(s.parts, 1) AS runs,
           coalesce((SELECT sum(duration_ns) FROM parts WHERE session_id = s.id), s.duration_ns) AS span_ns,
           s.counting <> 'none' AND NOT s.is_first_hit AS has_counts,
           e.event_id AS time_event_id, coalesce(e.samples, 0) AS samples, e.total * e.ns_per_event AS sampled_ns,
           s.sample_filter IS NOT NULL OR coalesce(e.is_data_filtered, 0) AS is_filtered
    FROM sessions s LEFT JOIN events e ON e.session_id = s.id AND e.ns_per_event IS NOT NULL
    WHERE s.id = (SELECT session_id FROM given)),

-- `ns` is with the callees, where that is known.
ran AS (
    SELECT function_id, module_id, function, symbol, address, calls, samples, self_ns, overhead_ns, first_hit_ns,
           max(self_ns, coalesce(total_ns, 0)) AS ns, max(samples, coalesce(total_samples, 0)) AS ns_samples
    FROM profile
    WHERE session_id = (SELECT session_id FROM given) AND (calls > 0 OR samples > 0 OR total_samples > 0)),

-- Without the time in the counting code.
whole AS (SELECT total(self_ns) AS ns, total(calls) AS calls, count(nullif(calls, 0)) AS called FROM ran),

-- A first call waits for tripline, for long on a busy machine. So the time just before each is not held against the program.
trapping AS (
    SELECT total(min(gap_ns, 1e7)) * (SELECT runs FROM this) AS ns FROM (
        SELECT first_hit_ns - lag(first_hit_ns) OVER (ORDER BY first_hit_ns) AS gap_ns FROM ran
        WHERE first_hit_ns IS NOT NULL AND (SELECT counting FROM this) = 'lazy')),

-- The CPU time of all threads, against the elapsed time without that. A counter also has what no sample may see.
cpu AS (
    SELECT ns, elapsed_ns, ns / span_ns AS share, ns < 0.2 * elapsed_ns AND elapsed_ns - ns >= 2e8 * runs AS is_low,
           (SELECT count(*) FROM threads WHERE session_id = (SELECT id FROM this)) AS threads
    FROM (SELECT coalesce((SELECT 1.0 * max(value) FROM counters WHERE session_id = this.id AND event GLOB '*-clock*'),
                          CASE WHEN NOT is_filtered AND lost_samples = 0 THEN sampled_ns END) AS ns,
                 CASE WHEN NOT EXISTS (SELECT 1 FROM counters WHERE session_id = this.id AND counters.runs > 1)
                      THEN span_ns - trapping.ns END AS elapsed_ns, span_ns, runs
          FROM this, trapping)),

-- Why there are no counts and times to put side by side, and how to get them. A whole system cannot be counted.
lack AS (
    SELECT CASE WHEN NOT has_counts THEN 'calls were not counted'
                WHEN time_event_id IS NULL THEN 'time was not sampled'
                WHEN is_filtered THEN 'a filter dropped samples'
                WHEN samples < 50 THEN 'there are too few samples' END AS why,
           CASE WHEN system_wide THEN NULL
                WHEN has_counts AND time_event_id IS NOT NULL AND NOT is_filtered THEN 'record -F 10000 {again}'
                ELSE 'record {again}' END AS next
    FROM this),

-- Without edges, some 2,000 samples' stacks tell who calls whom.
some_stacks AS (
    SELECT x.stack_id, count(*) AS samples FROM this CROSS JOIN samples x
    WHERE NOT this.has_edges AND this.has_counts AND this.stacks <> 'none' AND x.session_id = this.id
      AND x.event_id = this.time_event_id AND x.time_ns / 1000 % 10007 < 10007 * 2000.0 / this.samples
    GROUP BY 1),

stack_pairs AS (
    SELECT lead(f.function_id) OVER (PARTITION BY k.stack_id ORDER BY f.depth) AS caller_id,
           f.function_id AS callee_id, k.samples
    FROM some_stacks k CROSS JOIN stack_frames f ON f.stack_id = k.stack_id WHERE NOT f.inlined),

-- A function that nearly all stacks show under one caller is taken to have all its calls from there.
edges AS (
    SELECT caller_id, callee_id, sum(calls) AS calls, 1 AS is_exact FROM call_edges
    WHERE caller_id IN (SELECT function_id FROM ran) AND caller_id <> callee_id GROUP BY 1, 2
    UNION ALL
    SELECT caller_id, callee_id, NULL, 0 FROM (
        SELECT caller_id, callee_id, sum(samples) AS samples, sum(sum(samples)) OVER (PARTITION BY callee_id) AS in_all
        FROM stack_pairs WHERE caller_id <> callee_id GROUP BY 1, 2)
    WHERE samples >= 5 AND samples >= 0.9 * in_all),

-- A caller and a callee. `share` is that of the caller's own code and these calls in the session's time, or without
-- samples, that of these calls in all calls. `ns` is the caller's time, and at least the two's own.
pairs AS (
    SELECT e.caller_id, e.callee_id, e.is_exact, a.calls AS caller_calls, coalesce(e.calls, b.calls) AS calls,
           b.calls AS callee_calls,
           CASE WHEN (SELECT why FROM lack) IS NULL
                THEN (a.self_ns + 1.0 * b.ns * coalesce(e.calls, b.calls) / b.calls) / whole.ns
                ELSE coalesce(e.calls, b.calls) / whole.calls END AS share,
           CASE WHEN (SELECT why FROM lack) IS NULL
                THEN max(a.ns, a.self_ns + 1.0 * b.self_ns * coalesce(e.calls, b.calls) / b.calls) END AS ns
    FROM edges e JOIN ran a ON a.function_id = e.caller_id JOIN ran b ON b.function_id = e.callee_id, whole
    WHERE a.calls > 0 AND b.calls >= 10000),

lack_of_pairs AS (
    SELECT CASE WHEN NOT has_counts THEN why WHEN has_edges THEN NULL WHEN why IS NOT NULL THEN why || ' and there are no edges'
                WHEN stacks = 'none' THEN 'there are neither edges nor stacks' END AS why,
           CASE WHEN NOT system_wide THEN 'record -g {again}' END AS next
    FROM this, lack),

-- The latest other sessions that have this one's program, and each module that the two share in the same build.
relatives AS (
    SELECT s.id, s.command FROM sessions s, this
    WHERE s.id <> this.id AND s.counting <> 'none' AND NOT s.is_first_hit AND s.status = 'complete' AND this.has_counts
      AND s.selection IS this.selection AND s.attached = this.attached AND s.parts IS this.parts
      AND instr(s.command || ' ', substr(this.command || ' ', 1, instr(this.command || ' ', ' '))) = 1
      AND NOT EXISTS (SELECT 1 FROM modules a JOIN modules b USING (path)
                      WHERE a.session_id = this.id AND b.session_id = s.id AND a.build_id IS NOT b.build_id)
    ORDER BY s.id DESC LIMIT 8),

-- Functions of this session, and their calls in those.
namesakes AS (
    SELECT p.session_id, ran.function_id, p.calls
    FROM relatives r CROSS JOIN profile p ON p.session_id = r.id AND p.calls > 0
    LEFT JOIN ran ON ran.address = p.address AND ran.function = p.function AND ran.calls > 0),

-- An interpreter is one program with many behaviours, so a peer must also have called nearly the same functions.
peers AS (
    SELECT session_id, total(namesakes.calls) / whole.calls AS size FROM namesakes, whole GROUP BY 1
    HAVING count(*) + whole.called - 2 * count(function_id) <= 10 + 0.05 * whole.called)
