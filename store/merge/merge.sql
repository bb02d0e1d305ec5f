-- name: sessions
-- Those that ?1 picks. The ranks of a job may share a label, so it stands for all that have it.
SELECT id, uid, ending IS 'complete', duration_ns, parts IS NOT NULL,
       (SELECT status = 'recording' FROM sessions v WHERE v.id = s.id)
FROM main.session s
WHERE ?1 IS NULL OR CASE WHEN ?1 = 'latest' THEN id = (SELECT max(id) FROM main.session)
                         WHEN ?1 IN (SELECT CAST(id AS TEXT) FROM main.session) THEN CAST(id AS TEXT) = ?1
                         ELSE label = ?1 END
ORDER BY id;

-- name: held
-- A copy that was taken while the session was recording does not stand for a later state of it.
SELECT id FROM main.session WHERE uid = ?1 AND (ending IS 'complete', duration_ns) >= (?2, ?3)
ORDER BY ending IS 'complete' DESC, duration_ns DESC LIMIT 1;

-- name: end_copy
UPDATE main.session SET ending = 'interrupted' WHERE id = ?1 AND ending IS NULL;
