-- A call count that grows much faster than its caller's, from a smaller run of the same program to this one.

-- name: obstacle
SELECT why AS evidence, next, NULL AS peer FROM lack_of_pairs WHERE why IS NOT NULL
UNION ALL
SELECT * FROM (
    SELECT 'that needs a smaller run to compare with, and session {peer} is a larger one',
           'report {file} -s {peer} --advice', CAST(session_id AS TEXT)
    FROM peers WHERE size >= 1.5 AND (SELECT min(size) FROM peers) > 1 / 1.5 ORDER BY size DESC)
UNION ALL
SELECT 'that needs a run of the same build and job in this file, with half the input or less', NULL, NULL
WHERE NOT EXISTS (SELECT 1 FROM peers WHERE size <= 1 / 1.5);

-- name: findings
-- A pair's counts in smaller runs. Steep is faster than the caller's count to the power of 1.5, which n log n is not.
, trends AS (
    SELECT *, callee_growth * callee_growth >= caller_growth * caller_growth * caller_growth AS is_steep FROM (
        SELECT pairs.*, a.session_id AS peer, a.calls AS caller_before, b.calls AS callee_before,
               1.0 * caller_calls / a.calls AS caller_growth, 1.0 * callee_calls / b.calls AS callee_growth
        FROM pairs JOIN namesakes a ON a.function_id = caller_id
        JOIN namesakes b ON b.function_id = callee_id AND b.session_id = a.session_id
        WHERE a.session_id IN (SELECT session_id FROM peers) AND caller_calls >= 1.5 * a.calls))
SELECT ns AS at_stake_ns, caller_id AS function_id, callee_id AS other_id, CAST(peer AS TEXT) AS peer,
       caller_before, caller_calls, caller_growth, callee_before, callee_calls, callee_growth,
       'calls of {other} grow much faster than those of its caller {function}' AS finding,
       'Since session {peer}, {function} went from {caller_before} calls to {caller_calls} ({caller_growth} times), and {other} '
       || 'from {callee_before} to {callee_calls} ({callee_growth} times). A larger input will make this worse.' AS evidence,
       'diff {file} {peer} {id}' AS next, max(callee_growth)
FROM trends
WHERE is_steep AND caller_before >= 10 AND calls >= 10 * caller_calls AND calls >= 0.5 * callee_calls AND share >= 0.05
GROUP BY caller_id;
