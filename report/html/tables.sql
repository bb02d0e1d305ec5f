-- The page's tables of threads and parts. A column's name is its key there. The views show one session only.

-- name: threads
SELECT thread_id AS id, pid, tid, coalesce(name, '') AS name, (SELECT part FROM parts p WHERE p.part_id = t.part_id) AS part,
       CASE WHEN tid IS NULL OR (pid, coalesce(part_id, 0)) NOT IN (
                SELECT pid, coalesce(part_id, 0) FROM threads WHERE tid IS NULL AND pid > 0)
            THEN coalesce(calls, 0) END AS calls
FROM threads t LEFT JOIN (SELECT thread_id, total(calls) AS calls FROM thread_calls GROUP BY 1) USING (thread_id)
ORDER BY thread_id;

-- name: threadCalls
-- Where there are very many, only those of sampled functions.
SELECT thread_id AS thread, function_id AS holder, calls FROM thread_calls
WHERE calls IS NOT NULL
  AND ((SELECT count(*) FROM thread_calls) <= 200000 OR function_id IN (SELECT function_id FROM profile WHERE samples > 0));

-- name: slices
-- ?1 is a slice's length.
SELECT thread_id AS thread, max(time_ns, 0) / ?1 AS slice, function_id AS holder, count(*) AS samples,
       total(period) * (SELECT max(ns_per_event) FROM events) AS amount
FROM samples WHERE NOT is_overhead AND event_id = (SELECT event_id FROM events WHERE ns_per_event IS NOT NULL)
GROUP BY 1, 2, 3;

-- name: spread
SELECT function_id AS id, calls_min AS callsMin, calls_mean AS callsMean, calls_max AS callsMax,
       self_ns_min AS selfMin, self_ns_mean AS selfMean, self_ns_max AS selfMax, slowest_part AS slowest
FROM spread WHERE calls_max > 0 OR self_ns_max > 0;
