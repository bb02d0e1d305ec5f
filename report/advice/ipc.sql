-- Code in which the processor mostly stalls. At stake is what one instruction per cycle would save.

-- name: obstacle
-- Cycles are sampled by default, so a session without them is probably from a machine that cannot.
, hardware AS (SELECT count(*) > 0 AS was_used FROM events WHERE session_id = (SELECT id FROM this) AND event GLOB '*cycles*')
SELECT CASE WHEN NOT was_used THEN 'that needs record -e cycles,instructions, on a machine that has those events'
            WHEN instructions_event IS NULL THEN 'instructions were not sampled'
            WHEN is_filtered THEN 'a filter dropped samples' ELSE 'there are too few samples' END AS evidence,
       CASE WHEN was_used THEN 'record -e cycles,instructions {again}' ELSE 'events' END AS next
FROM given, this, hardware
WHERE NOT (instructions_event IS NOT NULL AND NOT is_filtered AND samples >= 50)
  AND NOT (instructions_event IS NULL AND instructions_counter IS NOT NULL);

-- name: findings
-- Few instructions give few samples, so the test is of a number of samples that is some two deviations higher.
, rates AS (
    SELECT r.function_id, r.self_ns, c.samples, i.samples AS instruction_samples, 1.0 * i.self / c.self AS ipc,
           (1.2 * i.self + 6.0 * e.total / e.samples) / c.self AS ipc_at_most
    FROM given CROSS JOIN ran r
    CROSS JOIN function_events c ON c.function_id = r.function_id AND c.event_id = cycles_event
    CROSS JOIN function_events i ON i.function_id = r.function_id AND i.event_id = instructions_event
    CROSS JOIN events e ON e.event_id = instructions_event
    WHERE r.self_ns >= 0.05 * (SELECT ns FROM whole) AND c.samples >= 20),
totals AS (
    SELECT value, row_number() OVER (ORDER BY counter_id) AS place FROM counters WHERE session_id = (SELECT id FROM this))
SELECT self_ns * (1 - ipc) AS at_stake_ns, function_id, ipc, self_ns, samples, instruction_samples,
       '{function} runs only {ipc} instructions per cycle' AS finding,
       'That is over {self_ns}, from {samples} samples of cycles and {instruction_samples} of instructions. The usual causes are '
       || 'cache misses, mispredicted branches and long chains of slow instructions.' AS evidence,
       'annotate {session} {function}' AS next
FROM rates WHERE ipc < 0.5 AND ipc_at_most < 0.8
UNION ALL
SELECT cpu.ns * (1 - 1.0 * i.value / c.value), NULL, 1.0 * i.value / c.value, NULL, CAST(c.value AS INTEGER),
       CAST(i.value AS INTEGER), 'the program runs only {ipc} instructions per cycle',
       'It took {samples} cycles for {instruction_samples} instructions. Samples of both would show where.',
       'record -e cycles,instructions {again}'
FROM given, cpu, totals i, totals c
WHERE instructions_event IS NULL AND i.place = instructions_counter AND c.place = cycles_counter
  AND c.value >= 1e8 AND i.value < 0.5 * c.value;
