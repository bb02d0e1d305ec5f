-- What a report reads. The views show one session only.

-- name: session
SELECT id, label, command, pid, host, replace(replace(started_at, 'T', ' '), 'Z', ' UTC'), duration_ns, exit_code,
       lost_samples, status, attached, counting, sampling, selection, sample_filter, data_filter,
       filtered_in_kernel, stacks, off_cpu, system_wide, is_stat, has_edges, is_first_hit, parts
FROM sessions;

-- name: pid
SELECT pid FROM sessions;

-- name: labels
-- Of all sessions.
SELECT 'latest' FROM sessions WHERE is_latest
UNION ALL SELECT * FROM (SELECT label FROM sessions ORDER BY id DESC);

-- name: events
SELECT event_id, event, is_clock, ns_per_event, samples,
       coalesce(1.0 * total / nullif(samples, 0), period, 1e9 / frequency / coalesce(ns_per_event, nullif(is_clock, 0))),
       truncated_samples, is_data_filtered, period IS NOT NULL
FROM events ORDER BY event_id;

-- name: counters
SELECT event, unit, value, raw_value, enabled_ns, running_ns, runs, deviation FROM counters ORDER BY counter_id;

-- name: blocked
SELECT total(waits), total(total_ns) FROM off_cpu;

-- name: notes
SELECT note, is_warning FROM notes ORDER BY is_warning DESC, note_id;

-- name: reasons
-- Nobody expects counts of the kernel, the vdso, generated code or what is no function, nor any from --first-hit.
SELECT CASE WHEN calls_at_least = 0 OR NOT (SELECT is_first_hit FROM sessions) THEN why_uncounted END, count(*),
       max(calls_at_least), function
FROM profile WHERE address IS NOT NULL AND module NOT GLOB '[[]*]' GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: functions
-- Those that show any sign of having run.
SELECT function_id, function, module, file, line, calls_at_least, why_uncounted, also_inlined, samples,
       self_ns IS NULL, self_ns_at_least, overhead_ns, total_samples, total_ns_at_least, first_hit_ns,
       (SELECT path FROM modules m WHERE m.module_id = profile.module_id), has_blocks, why_no_blocks,
       (SELECT coalesce(why_untimed, '') FROM timings t WHERE t.function_id = profile.function_id),
       (SELECT max(coalesce(why_incomplete, '')) FROM hooked_functions h WHERE h.function_id = profile.function_id)
FROM profile
WHERE calls_at_least > 0 OR samples > 0 OR overhead_ns > 0 OR total_samples > 0
   OR (SELECT count(*) FROM events WHERE ns_per_event IS NULL) > 0
      AND function_id IN (SELECT function_id FROM function_events WHERE samples > 0 OR total_samples > 0);

-- name: function_events
SELECT function_id, event_id, samples, self_at_least FROM function_events WHERE samples > 0;

-- name: candidates
SELECT p.function, p.symbol, p.module, m.path, p.address, p.calls, p.why_uncounted, p.also_inlined
FROM profile p LEFT JOIN modules m USING (module_id);

-- name: spread
SELECT calls_min, calls_mean, calls_max, self_ns_min, self_ns_mean, self_ns_max,
       total_ns_min, total_ns_mean, total_ns_max, busiest_part, slowest_part
FROM spread WHERE function_id = ?1;

-- name: session_list
SELECT id, label, status, duration_ns AS duration, substr(replace(started_at, 'T', ' '), 1, 16) AS "started (UTC)",
       exit_code AS exit, pid, host, command
FROM sessions ORDER BY id;

-- name: session_data
SELECT * FROM sessions ORDER BY id;

-- name: function
SELECT p.function, p.symbol, p.module, m.path, p.address, p.calls, p.module_id, p.calls_at_least, p.also_inlined
FROM profile p LEFT JOIN modules m USING (module_id) WHERE p.function_id = ?1;

-- name: threads
SELECT thread_id, pid, tid, name, command,
       (pid, coalesce(part_id, 0)) IN (SELECT pid, coalesce(part_id, 0) FROM threads WHERE tid IS NULL AND pid > 0),
       (SELECT part FROM parts p WHERE p.part_id = threads.part_id)
FROM threads ORDER BY thread_id;

-- name: waits
SELECT stack_id, function_id, thread_id, reason, waits, total_ns, max_ns FROM off_cpu;

-- name: function_calls
SELECT NULL, function_id, calls FROM profile WHERE calls > 0;

-- name: thread_calls
SELECT thread_id, function_id, calls FROM thread_calls WHERE calls IS NOT NULL;

-- name: edges
SELECT caller_id, callee_id, call_site, is_tail, is_from_afar, calls_at_least FROM call_edges;

-- name: coverage
SELECT p.function_id, p.function, p.symbol, p.module_id, p.module, m.path, p.address, p.file, p.line, p.calls_at_least,
       p.why_uncounted, p.also_inlined, p.first_hit_ns
FROM profile p LEFT JOIN modules m USING (module_id) WHERE p.address IS NOT NULL AND p.module NOT GLOB '[[]*]';

-- name: witnesses
-- Functions that have run, though they may have no call and no frame.
SELECT caller_id FROM call_edges UNION SELECT function_id FROM off_cpu;

-- name: timing
SELECT function_id, function, module, calls, timed, tail_calls, unfinished, lost, total_ns, p50_ns, p99_ns, max_ns,
       why_untimed
FROM timings WHERE function_id = ?1;

-- name: timings
SELECT t.function_id, t.function, t.module, t.calls, t.timed, t.tail_calls, t.unfinished, t.lost, t.total_ns, t.p50_ns,
       t.p99_ns, t.max_ns, t.why_untimed, p.function, p.symbol, p.module,
       (SELECT path FROM modules m WHERE m.module_id = p.module_id), p.address
FROM timings t CROSS JOIN profile p USING (function_id)
ORDER BY t.total_ns DESC, p.calls_at_least DESC, t.function_id;

-- name: durations
SELECT low_ns, high_ns, calls, total_ns, max_ns FROM durations WHERE function_id = ?1 ORDER BY low_ns;

-- name: probes
SELECT probe, hits, dropped, why_incomplete FROM probes ORDER BY probe_id;

-- name: probe_sites
SELECT b.probe_id, b.probe, s.function_id, s.hits, p.function, p.symbol, p.module,
       (SELECT path FROM modules m WHERE m.module_id = p.module_id), p.address
FROM probes b
LEFT JOIN probe_sites s ON s.probe_id = b.probe_id AND s.hits > 0
LEFT JOIN profile p ON p.function_id = s.function_id
ORDER BY b.probe_id, s.hits DESC, s.function_id;

-- name: probe_hits
-- GROUP BY would sort millions of rows.
SELECT probe_id, function_id, arg0, arg1, arg2, arg3, arg4, arg5, retval FROM probe_hits;

-- name: hook_counts
SELECT h.function_id, h.hook, c.counter, c.value_seen, h.calls, h.why_incomplete,
       c.counter IS NOT NULL OR (h.why_incomplete IS NOT NULL AND h.calls IS NOT 0), p.function, p.symbol, p.module,
       (SELECT path FROM modules m WHERE m.module_id = p.module_id), p.address
FROM hooked_functions h CROSS JOIN profile p USING (function_id)
LEFT JOIN hook_counters c ON c.function_id = h.function_id AND c.hook = h.hook
ORDER BY p.calls_at_least DESC, h.function_id, h.hook, c.counter;

-- name: named_for_blocks
SELECT why_no_blocks, function, symbol, module, (SELECT path FROM modules m WHERE m.module_id = p.module_id), address
FROM profile p WHERE has_blocks OR why_no_blocks IS NOT NULL;

-- name: loops
SELECT l.function_id, l.address, l.file, l.line, l.entries, l.trips, p.function, p.symbol, p.module,
       (SELECT path FROM modules m WHERE m.module_id = p.module_id), p.address
FROM loop_counts l CROSS JOIN profile p USING (function_id) WHERE l.entries > 0 OR l.trips > 0
ORDER BY l.trips DESC, l.entries DESC, l.function_id, l.address;
