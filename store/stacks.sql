-- Each hands take_row() the rows of session ?1, whose ids follow ?2, in the order of their numbers, which come
-- first. It returns NULL, so there is no result to step through, which would take as long again.

-- name: phrases
SELECT 1 FROM phrase WHERE id BETWEEN ?2 AND ?2 + 99999999 AND take_row(id - ?2, text) ORDER BY id;

-- name: locations
SELECT 1 FROM location
WHERE id BETWEEN ?2 AND ?2 + 99999999 AND take_row(id - ?2, function_id, address, line, file_id, is_overhead) ORDER BY id;

-- name: frames
SELECT 1 FROM frame WHERE session_id = ?1 AND take_row(code, function_id, address, line, file_id, inlined_id)
ORDER BY code;

-- name: chains
SELECT 1 FROM chain WHERE id BETWEEN ?2 AND ?2 + 99999999 AND take_row(id - ?2, codes) ORDER BY id;

-- name: stacks
SELECT 1 FROM stack WHERE id BETWEEN ?2 AND ?2 + 99999999 AND take_row(id - ?2, leaf_codes, chain_id, is_truncated)
ORDER BY id;

-- name: samples
SELECT 1 FROM sample_pack WHERE id BETWEEN ?2 AND ?2 + 99999999 AND take_row(id - ?2, samples) ORDER BY id;
