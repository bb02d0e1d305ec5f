-- name: begin_session
INSERT INTO session (label, command, pid, host, started_at, attached, counting, sampling, selection, sample_filter,
                     data_filter, stacks, off_cpu, system_wide, is_stat, has_edges, is_first_hit)
VALUES (?, ?, ?, ?, strftime('%Y-%m-%dT%H:%M:%SZ', ?, 'unixepoch'), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: filtered_in_kernel
UPDATE session SET filtered_in_kernel = 1 WHERE id = ?;

-- name: begin_recorder
INSERT INTO recorder (session_id, heartbeat, pid, pid_space, start_ticks) VALUES (?, julianday('now'), ?, ?, ?);

-- name: progress
UPDATE session SET duration_ns = ?2, lost_samples = ?3, ns_per_unit = ?4, time_event_id = ?5 WHERE id = ?1;

-- name: heartbeat
UPDATE recorder SET heartbeat = julianday('now') WHERE session_id = ?;

-- name: end_session
UPDATE session SET ending = ?2, exit_code = ?3 WHERE id = ?1;

-- name: end_recorder
DELETE FROM recorder WHERE session_id = ?;

-- name: note
INSERT INTO note (id, session_id, text, is_warning) VALUES (?, ?, ?, ?);

-- name: phrase
INSERT INTO phrase (id, text) VALUES (?, ?);

-- name: module
INSERT INTO module (id, session_id, name, path, build_id) VALUES (?, ?, ?, ?, ?);

-- name: thread
INSERT INTO thread (id, session_id, pid, tid, name, command) VALUES (?, ?, ?, ?, ?, ?);

-- name: rename_thread
UPDATE thread SET name = coalesce(?2, name), command = coalesce(?3, command) WHERE id = ?1;

-- name: event
INSERT INTO event (id, session_id, name, is_clock, frequency, period, is_data_filtered) VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: event_total
UPDATE event SET samples = samples + ?2, total = total + ?3, truncated_samples = truncated_samples + ?4 WHERE id = ?1;

-- name: counter
INSERT OR REPLACE INTO counter (id, session_id, name, unit, value, raw_value, enabled_ns, running_ns, runs, deviation)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: function
INSERT INTO function (id, module_id, name, symbol, address, file_id, line, also_inlined, filtered_out, why_uncounted_id)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: uncounted
UPDATE function SET why_uncounted_id = ?2 WHERE id = ?1 AND why_uncounted_id IS NULL;

-- name: counted
UPDATE function SET why_uncounted_id = NULL WHERE id = ?;

-- name: filtered_out
UPDATE function SET filtered_out = 1 WHERE id = ?;

-- name: method
INSERT INTO function_tally (function_id, method_id) VALUES (?1, ?2)
ON CONFLICT (function_id) DO UPDATE SET method_id = ?2;

-- name: first_hit
INSERT INTO function_tally (function_id, first_hit_ns) VALUES (?1, ?2)
ON CONFLICT (function_id) DO UPDATE SET first_hit_ns = min(coalesce(first_hit_ns, ?2), ?2);

-- name: function_calls
INSERT INTO function_tally (function_id, calls) VALUES (?1, ?2)
ON CONFLICT (function_id) DO UPDATE SET calls = calls + ?2;

-- name: thread_calls
INSERT INTO thread_tally (thread_id, function_id, calls) VALUES (?1, ?2, ?3)
ON CONFLICT (thread_id, function_id) DO UPDATE SET calls = calls + ?3;

-- name: function_events
INSERT INTO event_tally (function_id, event_id, samples, self, overhead_samples, overhead, total_samples, total)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
ON CONFLICT (function_id, event_id) DO UPDATE
SET samples = samples + ?3, self = self + ?4, overhead_samples = overhead_samples + ?5, overhead = overhead + ?6,
    total_samples = total_samples + ?7, total = total + ?8;

-- name: excerpt
INSERT OR REPLACE INTO excerpt (function_id, packed) VALUES (?, ?);

-- name: location
INSERT INTO location (id, function_id, address, file_id, line, is_overhead) VALUES (?, ?, ?, ?, ?, ?);

-- name: sample
INSERT INTO sample (session_id, number, time_ns, thread_id, cpu, event_id, period, location_id, stack_id, data_address)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: sample_pack
INSERT INTO sample_pack (id, samples) VALUES (?, ?);

-- name: frame
INSERT INTO frame (session_id, code, function_id, address, inlined_id, file_id, line) VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: chain
INSERT INTO chain (id, codes) VALUES (?, ?);

-- name: stack
INSERT INTO stack (id, leaf_codes, chain_id, is_truncated) VALUES (?, ?, ?, ?);

-- name: depth
INSERT INTO depth (session_id, depth) VALUES (?, ?);

-- name: wait
INSERT INTO wait_tally (thread_id, stack_id, function_id, reason_id, waits, total_ns, max_ns)
VALUES (?1, coalesce(?2, 0), coalesce(?3, 0), coalesce(?4, 0), ?5, ?6, ?7)
ON CONFLICT (thread_id, stack_id, function_id, reason_id) DO UPDATE
SET waits = waits + ?5, total_ns = total_ns + ?6, max_ns = max(max_ns, ?7);

-- name: edge
INSERT INTO edge (id, session_id, caller_id, site, callee_id, is_tail, is_from_afar, calls)
VALUES (?, ?, ?, ?, ?, ?, ?, 0);

-- name: edge_calls
UPDATE edge SET calls = ?2 WHERE id = ?1;

-- name: probe
INSERT INTO probe (id, session_id, text) VALUES (?, ?, ?);

-- name: probe_dropped
UPDATE probe SET dropped = dropped + ?2 WHERE id = ?1;

-- name: probe_site
INSERT INTO probe_site (id, probe_id, function_id, why_incomplete_id) VALUES (?1, ?2, ?3, ?4)
ON CONFLICT (id) DO UPDATE SET why_incomplete_id = coalesce(why_incomplete_id, ?4);

-- name: probe_site_hits
UPDATE probe_site SET hits = hits + ?2 WHERE id = ?1;

-- name: hooked
INSERT INTO hooked (function_id, hook_id, why_incomplete_id) VALUES (?, ?, ?)
ON CONFLICT (function_id, hook_id) DO UPDATE SET why_incomplete_id = coalesce(why_incomplete_id, excluded.why_incomplete_id);

-- name: hook_count
INSERT INTO hook_tally (function_id, hook_id, name, value) VALUES (?, ?, ?, ?)
ON CONFLICT (function_id, hook_id, name) DO UPDATE SET value = value + excluded.value;

-- name: detail
INSERT OR REPLACE INTO detail (function_id, has_blocks, is_timed, why_no_blocks_id, why_untimed_id, tail_calls, lost_calls)
VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: block
INSERT OR REPLACE INTO block_tally (function_id, address, size, instructions, file_id, line, count) VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: way
INSERT OR REPLACE INTO way_tally (function_id, address, way, target, file_id, line, count) VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: loop
INSERT OR REPLACE INTO loop_tally (function_id, address, file_id, line, entries, trips) VALUES (?, ?, ?, ?, ?, ?);

-- name: line
INSERT OR REPLACE INTO line_tally (function_id, file_id, line, count) VALUES (?, ?, ?, ?);

-- name: forget_blocks
DELETE FROM block_tally WHERE function_id = ?;

-- name: forget_ways
DELETE FROM way_tally WHERE function_id = ?;

-- name: forget_loops
DELETE FROM loop_tally WHERE function_id = ?;

-- name: duration
INSERT INTO duration_tally (function_id, low_ns, high_ns, calls, total_ns, max_ns) VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT (function_id, low_ns) DO UPDATE
SET calls = calls + excluded.calls, total_ns = total_ns + excluded.total_ns, max_ns = max(max_ns, excluded.max_ns);
