-- What annotate reads. The views show one session only.

-- name: candidates
SELECT p.function_id, p.function, p.symbol, p.module, m.path, p.address, p.file,
       p.calls_at_least > 0 OR p.samples > 0 OR p.total_samples > 0 OR p.overhead_ns > 0
FROM profile p LEFT JOIN modules m USING (module_id);

-- name: function
SELECT p.function, p.module, m.path, m.build_id, p.file, p.line, p.address, p.calls_at_least, p.why_uncounted,
       p.also_inlined
FROM profile p LEFT JOIN modules m USING (module_id) WHERE p.function_id = ?1;

-- name: events
SELECT event_id, self IS NULL, overhead FROM function_events WHERE function_id = ?1;

-- name: calls
SELECT call_site, callee_id, callee, callee_module, sum(calls_at_least), calls IS NULL,
       is_from_afar OR is_tail IS NULL, min(is_from_afar)
FROM call_edges WHERE caller_id = ?1 AND calls_at_least > 0 GROUP BY 1, 2, 7 ORDER BY 5 DESC, 2;
