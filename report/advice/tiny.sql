-- A function so short that calling it is much of its cost, called so often that this matters.

-- name: obstacle
SELECT why AS evidence, next FROM lack WHERE why IS NOT NULL;

-- name: findings
-- Samples in so short a function often fall on its counting code, so those are a sign too.
SELECT CASE WHEN r.ns_samples >= 10 THEN r.ns END AS at_stake_ns, r.function_id, r.calls,
       1.0 * r.ns / r.calls AS each_ns, r.ns / whole.ns AS time_share,
       r.overhead_ns, '{function} is tiny, and is called {calls} times' AS finding,
       CASE WHEN r.ns_samples < 10
            THEN 'Counting them took {overhead_ns}, which hides their own time; record --no-count would show that.'
            ELSE 'A call takes {each_ns}, and together they take {time_share} of the CPU time.'
                 || CASE WHEN r.overhead_ns > 0 THEN ' Counting them took another {overhead_ns}.' ELSE '' END END
       || ' Call it less often, give it more work per call, or let the compiler inline it.' AS evidence,
       CASE WHEN this.has_edges OR this.stacks <> 'none' THEN 'report {session} --callers {function}'
            ELSE 'record -g {again}' END AS next
FROM ran r, whole, this
WHERE r.calls >= 1000000 AND r.ns <= 25 * r.calls
  AND (r.ns_samples >= 10 AND r.ns >= 0.03 * whole.ns
       OR r.ns + r.overhead_ns >= max(0.1, 10.0 / this.samples) * this.sampled_ns);
