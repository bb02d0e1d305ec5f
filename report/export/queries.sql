-- What exports read beyond a report's queries. The views show one session only.

-- name: modules
-- The busiest first.
SELECT m.module_id, m.module, m.path, m.build_id, busy.uncounted
FROM modules m
LEFT JOIN (SELECT module_id, total(self_ns_at_least) AS ns, total(calls_at_least) AS calls,
                  count(CASE WHEN address IS NOT NULL THEN why_uncounted END)
                  - count(CASE WHEN (SELECT is_first_hit FROM sessions) AND calls_at_least > 0 THEN why_uncounted END)
                  AS uncounted
           FROM profile GROUP BY module_id) busy USING (module_id)
ORDER BY busy.ns DESC, busy.calls DESC, m.module_id;

-- name: first_hits
-- Static functions may share a symbol, which a linker wants to hear of once.
SELECT symbol, min(first_hit_ns) AS hit FROM profile
WHERE module_id = ?1 AND address IS NOT NULL AND (first_hit_ns IS NOT NULL OR calls_at_least > 0)
GROUP BY coalesce(symbol, function_id) ORDER BY hit IS NULL, hit, sum(calls_at_least) DESC, min(address);

-- name: stand_in
-- A function of module ?1 that can pass for whoever else called into it: its start, or one that did not run.
SELECT address, symbol FROM profile WHERE module_id = ?1 AND address IS NOT NULL AND symbol IS NOT NULL
ORDER BY symbol IN ('_start', '_rt0_amd64_linux') DESC, symbol = '_init' DESC, calls IS 0 DESC,
         symbol GLOB '*[.$]*', address
LIMIT 1;

-- name: lcov_items
-- The functions, branches and lines of module ?1, or of all for 0. The last column is 0 for what control never came to.
-- Copies of a function or a line add up. Those of a branch do not, as the compiler may have turned one round.
WITH counted AS (SELECT * FROM profile WHERE has_blocks AND ?1 IN (0, module_id))
SELECT file, 0, min(line), coalesce(symbol, function), 0, 0, sum(calls), sum(calls) > 0
FROM counted WHERE file IS NOT NULL AND line > 0 GROUP BY 1, 4
HAVING sum(calls) > 0 OR NOT max(also_inlined OR coalesce(samples, 0) > 0 OR coalesce(total_samples, 0) > 0)
UNION ALL
SELECT file, 1, line, NULL, dense_rank() OVER (PARTITION BY file, line ORDER BY function_id, address) - 1,
       row_number() OVER (jump ORDER BY way, target) - 1, count, max(count) OVER jump > 0
FROM branch_counts WHERE file IS NOT NULL AND line > 0 AND function_id IN (SELECT function_id FROM counted)
WINDOW jump AS (PARTITION BY function_id, address)
UNION ALL
SELECT file, 2, line, NULL, 0, 0, sum(count), sum(count) > 0
FROM line_counts WHERE file IS NOT NULL AND function_id IN (SELECT function_id FROM counted) GROUP BY 1, 3
ORDER BY 1, 2, 3, 4, 5, 6;

-- name: lcov_unseen
-- Functions that ran, or may have, without their blocks being counted: they were refused, not named, or in progress.
SELECT p.function_id, m.path, m.build_id, p.address FROM profile p JOIN modules m USING (module_id)
WHERE p.file IS NOT NULL AND p.address IS NOT NULL
  AND p.module_id IN (SELECT module_id FROM profile WHERE has_blocks AND ?1 IN (0, module_id))
  AND CASE WHEN p.calls_at_least > 0 THEN NOT p.has_blocks
           ELSE p.samples > 0 OR p.total_samples > 0 OR p.calls IS NULL AND p.why_no_blocks IS NOT NULL END;

-- name: lcov_refused
SELECT coalesce(function, '?'), why_no_blocks FROM profile WHERE why_no_blocks IS NOT NULL AND ?1 IN (0, module_id)
ORDER BY file IS NULL, calls_at_least DESC, function_id;
