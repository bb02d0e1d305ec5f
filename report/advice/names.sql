-- name: function
-- The last column is whether its name tells it from the other functions of its module, and from inlined copies elsewhere.
SELECT function, module, address,
       (SELECT count(*) FROM profile q WHERE q.session_id = p.session_id AND q.module = p.module AND q.function = p.function) = 1
FROM profile p WHERE function_id = ?1;
