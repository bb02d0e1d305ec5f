"""Opens a session file as any stock SQLite client would."""

import sqlite3
from contextlib import closing
from pathlib import Path


class Database:
    def __init__(self, path):
        self.path = Path(path)

    def connect(self):
        # Not read-only: the journal that a killed writer left has to be rolled back.
        return sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=rw", uri=True, timeout=30)

    def query(self, sql, parameters, row_factory=None):
        with closing(self.connect()) as db:
            db.row_factory = row_factory
            return db.execute(sql, parameters).fetchall()

    def change(self, script):
        with closing(self.connect()) as db:
            db.executescript(script)

    def rows(self, sql, *parameters):
        """A list of tuples."""
        return self.query(sql, parameters)

    def dicts(self, sql, *parameters):
        return [dict(row) for row in self.query(sql, parameters, sqlite3.Row)]

    def value(self, sql, *parameters):
        """The only column of the only row."""
        rows = self.rows(sql, *parameters)
        assert len(rows) == 1 and len(rows[0]) == 1, sql
        return rows[0][0]

    def calls(self, module=None, session=None):
        """{function: calls} of one session, by default the latest. Namesakes add up; None is not counted."""
        return dict(self.rows(
            """SELECT function, CASE WHEN count(calls) = count(*) THEN sum(calls) END FROM profile
               WHERE session_id = coalesce(?1, (SELECT id FROM sessions WHERE is_latest))
                 AND (?2 IS NULL OR module = ?2) GROUP BY function""", session, module))
