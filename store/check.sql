-- name: tables
-- SQLite's statistics differ with how it was built.
SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_stat*';

-- name: has_table
SELECT 1 FROM sqlite_master WHERE name = ?1 AND sql = ?2;

-- name: computed_columns
-- Checking the pages would compute them, however long that takes.
SELECT count(*) FROM sqlite_master t, pragma_table_xinfo(t.name) c
WHERE t.type LIKE 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL %' AND c.hidden > 1;
