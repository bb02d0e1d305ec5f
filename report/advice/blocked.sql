-- Time that is mostly blocked. Most programs have threads that only wait, so what counts is the threads that do the work.

-- name: obstacle
-- Without --off-cpu, only the CPU time can tell, and only if it is nearly all of the time or little of it.
SELECT CASE WHEN system_wide THEN 'most of a whole system is always waiting' ELSE 'waits were not recorded' END AS evidence,
       CASE WHEN NOT system_wide THEN 'record --off-cpu {again}' END AS next
FROM this, cpu
WHERE system_wide OR off_cpu = 'none' AND NOT coalesce(cpu.is_low OR cpu.share >= 0.8 AND cpu.threads <= runs, 0);

-- name: findings
, work AS (
    SELECT thread_id, count(*) AS samples, max(time_ns) - min(time_ns) AS active_ns FROM this CROSS JOIN samples x
    WHERE this.off_cpu <> 'none' AND this.samples >= 20 AND x.session_id = this.id AND x.event_id = this.time_event_id
    GROUP BY 1),
-- A wait is idle if a thread sits in it once or twice, until others have done their work.
waits AS (
    SELECT thread_id, reason, function_id, sum(waits) AS waits, sum(total_ns) AS ns, max(max_ns) AS max_ns,
           reason IN ('wait4', 'waitid') OR reason = 'futex' AND sum(waits) <= 2 AS is_idle
    FROM off_cpu WHERE session_id = (SELECT id FROM this) GROUP BY 1, 2, 3),
-- Where hardly any work is done, a thread that was there only briefly does not speak for the whole time.
workers AS (
    SELECT thread_id FROM work, this, cpu
    WHERE work.samples >= 0.1 * (SELECT max(samples) FROM work)
      AND (coalesce(cpu.share, 1) >= 0.2 OR 0.25 * duration_ns <=
           max(active_ns, work.samples * sampled_ns / this.samples + (SELECT total(ns) FROM waits WHERE thread_id = work.thread_id)))),
-- There, an idle wait is not for work either.
held_up AS (
    SELECT thread_id, sum(waits.ns) AS ns FROM waits, cpu WHERE cpu.share < 0.2 OR NOT is_idle GROUP BY 1),
-- For each part of a sum, the workers' mean. With too few samples to tell who they are, the longest.
lost AS (
    SELECT total(ns) AS ns FROM (
        SELECT min(coalesce(p.duration_ns, this.duration_ns),
                   coalesce(avg(CASE WHEN t.thread_id IN workers THEN coalesce(h.ns, 0) END), max(h.ns))) AS ns
        FROM this CROSS JOIN threads t ON t.session_id = this.id
        LEFT JOIN held_up h USING (thread_id) LEFT JOIN parts p USING (part_id) GROUP BY t.part_id)),
worst AS (
    SELECT reason, function_id, sum(waits) AS waits, sum(waits.ns) AS ns, max(max_ns) AS max_ns
    FROM waits, cpu WHERE cpu.share < 0.2 OR thread_id IN workers OR NOT EXISTS (SELECT 1 FROM workers) GROUP BY 1, 2, is_idle
    ORDER BY is_idle OR max(waits.ns) < 0.1 * (SELECT duration_ns FROM this), sum(waits.ns) DESC LIMIT 1)
SELECT lost.ns AS at_stake_ns, worst.function_id, worst.reason, worst.waits, worst.ns AS waits_ns, worst.max_ns,
       span_ns, runs, 1.0 * lost.ns / span_ns AS blocked_share, cpu.ns AS cpu_ns,
       'the time is mostly blocked, above all in {reason}' AS finding,
       'The work was blocked for {blocked_share} of {span_ns}' || CASE WHEN runs > 1 THEN ' in {runs} parts' ELSE '' END
       || CASE WHEN cpu.ns IS NULL THEN '. ' ELSE ', and used {cpu_ns} of CPU time. ' END
       || CASE WHEN lost.ns < 0.5 * span_ns THEN 'Much of the rest went to first calls, which wait for tripline. ' ELSE '' END
       || CASE WHEN worst.waits = 1 THEN 'One wait in {function} took {waits_ns}.'
               ELSE '{waits} waits in {function} took {waits_ns} over all threads, the longest {max_ns}.' END
       || ' Unless it is waiting for work, faster code will gain little.' AS evidence,
       'report {session} --off-cpu' AS next
FROM this, cpu, worst, lost
WHERE lost.ns >= 1e8 * runs AND lost.ns >= 0.5 * CASE WHEN cpu.share < 0.2 THEN cpu.elapsed_ns ELSE span_ns END
UNION ALL
SELECT cpu.elapsed_ns - cpu.ns, NULL, NULL, NULL, NULL, NULL, span_ns, runs, NULL, cpu.ns,
       'the time is mostly off the CPU: blocked, or waiting for a CPU',
       CASE WHEN runs > 1 THEN 'In {span_ns} together, the {runs} parts' ELSE 'In {span_ns} it' END
       || ' used {cpu_ns} of CPU time. This session does not show what the waits were for.',
       'record --off-cpu {again}'
FROM this, cpu WHERE off_cpu = 'none' AND cpu.is_low;
