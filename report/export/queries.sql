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
