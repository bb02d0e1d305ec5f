-- name: tables
-- SQLite's statistics differ with how it was built.
SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_stat*';

-- name: has_table
SELECT 1 FROM sqlite_master WHERE name = ?1 AND sql = ?2;

-- name: computed_columns
-- Checking the pages would compute them, however long that takes.
SELECT count(*) FROM sqlite_master t, pragma_table_xinfo(t.name) c
WHERE t.type LIKE 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL %' AND c.hidden > 1;

-- name: impossible
-- In the session whose ids run from ?1 to ?2. Only totals: a row for each sample or function would slow every report.
SELECT 'a duration' FROM session WHERE id = ?1 / 100000000 AND NOT are_amounts(duration_ns, lost_samples)
UNION ALL
SELECT 'a count of calls' FROM function_tally t LEFT JOIN function f ON f.id = function_id
WHERE function_id BETWEEN ?1 AND ?2 AND (f.id IS NULL OR NOT are_amounts(calls))
UNION ALL
SELECT 'a total of samples' FROM event WHERE id BETWEEN ?1 AND ?2 AND NOT are_amounts(samples, truncated_samples)
UNION ALL
SELECT 'a total of samples' FROM event_tally t LEFT JOIN function f ON f.id = function_id LEFT JOIN event e ON e.id = event_id
WHERE function_id BETWEEN ?1 AND ?2
  AND (f.id IS NULL OR e.id IS NULL OR NOT are_amounts(t.samples, self, overhead_samples, overhead, total_samples, t.total))
UNION ALL
SELECT 'a blocked time' FROM wait_tally LEFT JOIN thread t ON t.id = thread_id
WHERE thread_id BETWEEN ?1 AND ?2 AND (t.id IS NULL OR NOT are_amounts(waits, total_ns, max_ns));
