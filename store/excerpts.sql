-- name: excerpt
SELECT packed FROM excerpt WHERE function_id = ?;
