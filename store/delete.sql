-- Takes out session ?1, whose ids run from ?2 to ?3.
DELETE FROM sample WHERE session_id = ?1;
DELETE FROM location WHERE id BETWEEN ?2 AND ?3;
DELETE FROM event_tally WHERE function_id BETWEEN ?2 AND ?3;
DELETE FROM thread_tally WHERE thread_id BETWEEN ?2 AND ?3;
DELETE FROM function_tally WHERE function_id BETWEEN ?2 AND ?3;
DELETE FROM function WHERE id BETWEEN ?2 AND ?3;
DELETE FROM event WHERE id BETWEEN ?2 AND ?3;
DELETE FROM thread WHERE id BETWEEN ?2 AND ?3;
DELETE FROM module WHERE id BETWEEN ?2 AND ?3;
DELETE FROM phrase WHERE id BETWEEN ?2 AND ?3;
DELETE FROM note WHERE id BETWEEN ?2 AND ?3;
DELETE FROM recorder WHERE session_id = ?1;
DELETE FROM session WHERE id = ?1;
