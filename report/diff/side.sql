-- What a diff reads of each session. The views show that one only.

-- name: modules
SELECT module_id, module, path, build_id FROM modules ORDER BY module_id;

-- name: functions
-- Also those that never ran, to tell them from those that are gone.
SELECT function_id, module_id, function, symbol, file, address, calls_at_least, why_uncounted, self_ns, total_ns
FROM profile ORDER BY function_id;

-- name: edges
SELECT caller_id, callee_id, calls_at_least FROM call_edges;
