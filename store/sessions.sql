-- name: find
-- An id comes before a label that looks like one, and of sessions with one label the latest comes first.
SELECT id FROM session
WHERE ?1 = 'latest' OR CAST(id AS TEXT) = ?1 OR label = ?1
ORDER BY CAST(id AS TEXT) = ?1 DESC, id DESC LIMIT 1;

-- name: next_id
SELECT coalesce(max(id), 0) + 1
FROM (SELECT max(id) AS id FROM session UNION ALL SELECT seq FROM main.sqlite_sequence WHERE name = 'session');

-- name: recorder
-- Deleting cannot be undone, so a recorder on another machine may be silent for longer than `status` allows.
SELECT r.pid, coalesce(s.host, '?') FROM recorder r JOIN session s ON s.id = r.session_id
WHERE s.id = ?1
  AND coalesce(recorder_is_alive(r.pid, r.pid_space, r.start_ticks), (julianday('now') - r.heartbeat) * 86400 < 60);

-- name: other_recorders
SELECT 1 FROM main.recorder WHERE pid <> ? AND recorder_is_alive(pid, pid_space, start_ticks);

-- name: known_heartbeats
-- Hides the table from this connection's views, so that they tell at once a dead recorder from a suspended one.
CREATE TEMP VIEW recorder AS
SELECT session_id,
       CASE recorder_is_alive(pid, pid_space, start_ticks) WHEN 1 THEN julianday('now') WHEN 0 THEN 0
            ELSE heartbeat END AS heartbeat
FROM main.recorder;
