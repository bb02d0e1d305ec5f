-- What annotate reads. The views show one session only.

-- name: candidates
SELECT p.function_id, p.function, p.symbol, p.module, m.path, p.address, p.file,
       p.calls_at_least > 0 OR p.samples > 0 OR p.total_samples > 0 OR p.overhead_ns > 0
FROM profile p LEFT JOIN modules m USING (module_id);

-- name: function
SELECT p.function, p.module, m.path, m.build_id, p.file, p.line, p.address, p.calls_at_least, p.why_uncounted,
       p.also_inlined, p.has_blocks, p.why_no_blocks
FROM profile p LEFT JOIN modules m USING (module_id) WHERE p.function_id = ?1;

-- name: events
SELECT event_id, self IS NULL, overhead FROM function_events WHERE function_id = ?1;

-- name: calls
SELECT call_site, callee_id, callee, callee_module, sum(calls_at_least), calls IS NULL,
       is_from_afar OR is_tail IS NULL, min(is_from_afar)
FROM call_edges WHERE caller_id = ?1 AND calls_at_least > 0 GROUP BY 1, 2, 7 ORDER BY 5 DESC, 2;

-- name: blocks
SELECT address, size, count FROM block_counts WHERE function_id = ?1 ORDER BY address;

-- name: ways
SELECT address, way, target, count FROM branch_counts WHERE function_id = ?1 ORDER BY address, target;

-- name: call_sites
SELECT address, calls, returns FROM call_site_counts WHERE function_id = ?1;

-- name: loops
SELECT file, line, address, entries, trips FROM loop_counts WHERE function_id = ?1;

-- name: lines
SELECT file, line, count FROM line_counts WHERE function_id = ?1;
