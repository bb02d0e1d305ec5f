-- name: tables
-- For each table: its name, a letter for each column's role, and the statements that read and add a session's rows.
-- Names are in brackets, because a column in quotes that a damaged file lacks would be read as a string.
WITH field AS (
    SELECT t.name AS owner, '[' || c.name || ']' AS name, c.pk,
           CASE WHEN c.type <> 'INTEGER' THEN '-'
                WHEN c.name = 'session_id' OR t.name = 'session' AND c.name = 'id' THEN 's'
                WHEN c.name = 'id' OR c.name GLOB '*_id' THEN 'i' ELSE '-' END AS role
    FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name <> 'recorder')
SELECT owner, group_concat(role, ''),
       'SELECT ' || group_concat(name) || ' FROM main.[' || owner || '] WHERE ' ||
           max(CASE WHEN pk = 1 AND role = 's' THEN name || ' = ?1'
                    WHEN pk = 1 AND role = 'i' THEN name || ' BETWEEN ?1 * 100000000 AND ?1 * 100000000 + 99999999' END),
       'INSERT INTO main.[' || owner || '] (' || group_concat(name) || ') VALUES (' || group_concat('?') || ')'
FROM field GROUP BY owner;
