-- What one session shows of a search or a quadratic loop: a function that is called often, and each time makes many calls.

-- name: obstacle
SELECT why AS evidence, next FROM lack_of_pairs WHERE why IS NOT NULL;

-- name: findings
SELECT ns AS at_stake_ns, caller_id AS function_id, callee_id AS other_id, calls, caller_calls,
       1.0 * calls / caller_calls AS each,
       'each call of {function} makes ' || CASE WHEN is_exact THEN '' ELSE 'about ' END || '{each} calls of {other}' AS finding,
       CASE WHEN is_exact THEN '{caller_calls} calls made {calls}.'
            ELSE 'It has {caller_calls} calls, and {other} has {calls} and is sampled almost only under it.' END
       || ' If that is a search, or grows with the input, an index or a better algorithm would save most of them.' AS evidence,
       'report {session} --callees {function}' AS next, max(calls)
FROM pairs
WHERE caller_calls >= 100 AND calls >= 200 * caller_calls AND share >= 0.1
GROUP BY caller_id;
