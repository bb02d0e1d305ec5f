"""`sql` and `sessions`."""

import csv
import io
import os
import re

import pytest

from harness import ROOT, cache
from harness.scripted import Script

QUERY = "-- the busiest\nSELECT function, /* exact */ calls\nFROM profile ORDER BY calls DESC; -- done\n"
ANSWER = [{"function": "new", "calls": 20}, {"function": "old", "calls": 10}]


def write_two_sessions(spawn):
    for label, name, calls in (("before", "old", 10), ("after", "new", 20)):
        script = Script(label=label, stacks=True, off_cpu=True).function(name, calls=calls).order("note", label)
        script.order("edge", 1, 0x1004, 1, 0, False, calls).order("details", 1, calls)
        script.order("hook", 1, "*=hook.so", "bytes", calls, None).order("probe", 1, calls)
        script.stack(f"{name} {name}+malloc", calls).wait(name, "read", calls).counter("cycles", calls).write(spawn)


@pytest.fixture(autouse=True)
def two_sessions(spawn):
    cache.session(spawn.folder, "two sessions", lambda: write_two_sessions(spawn))


def rows(tripline, *arguments, **options):
    return tripline.json("sql", *arguments, **options)


def views(tripline):
    return [name for name, in tripline.db().rows("SELECT name FROM sqlite_master WHERE type = 'view'")]


def test_every_view_answers_as_in_a_stock_client_and_s_restricts_it(tripline):
    tripline("merge", "--sum", "tripline.db")
    for view in views(tripline):
        everything = tripline.db().dicts(f"SELECT * FROM {view}")
        first = [each for each in everything if each.get("session_id", each.get("id")) == 1]
        assert rows(tripline, f"SELECT * FROM {view}") == everything
        assert rows(tripline, "-s", "before", f"SELECT * FROM {view}") == first != everything


def test_schema_and_manual_describe_every_column(tripline):
    described = [(each["view"], each["column"]) for each in rows(tripline, "--schema") if each["column"]]
    assert described == [(view, column[1]) for view in views(tripline)
                         for column in tripline.db().rows(f"PRAGMA table_info({view})")]
    manual = (ROOT / "docs" / "sql.md").read_text()
    assert [pair for pair in described if not all(f"`{name}`" in manual for name in pair)] == []


@pytest.mark.parametrize("saved", [
    QUERY.encode(), QUERY.replace("\n", "\r\n").encode("utf-8-sig"), QUERY.replace("\n", "\r").encode(),
    QUERY.encode("utf-16"), QUERY.replace(" ", "\u00a0").encode(), f"BEGIN; {QUERY} ;; COMMIT;".encode()],
    ids=["plain", "bom-crlf", "cr", "utf-16", "no-break-spaces", "transaction"])
def test_a_query_is_read_however_it_was_saved(tripline, saved):
    (tripline.folder / "query.sql").write_bytes(saved)
    assert rows(tripline, "-f", "query.sql") == rows(tripline, input=saved) == ANSWER


def test_an_argument_may_open_with_a_comment(tripline):
    assert rows(tripline, QUERY) == ANSWER


def test_several_statements(tripline):
    script = "SELECT 1 AS a; SELECT 2 AS b WHERE 0; SELECT 3 AS c"
    assert rows(tripline, script) == [{"a": 1}, {"c": 3}]
    assert tripline("sql", "--format", "csv", script).stdout == "a\n1\n\nb\n\nc\n3\n"


def test_every_kind_of_value_survives(tripline):
    query = "SELECT 9223372036854775807 a, 0.1 + 0.2 a, NULL n, x'00ff' b, 'x,\"y\"' || char(10, 160) t, 1e999 i"
    assert rows(tripline, query) == [
        {"a": 2**63 - 1, "a:2": 0.1 + 0.2, "n": None, "b": "00ff", "t": 'x,"y"\n\u00a0', "i": float("inf")}]
    assert list(csv.reader(io.StringIO(tripline("sql", "--format", "csv", query).stdout)))[1] == [
        str(2**63 - 1), repr(0.1 + 0.2), "", "00ff", 'x,"y"\n\u00a0', "1e999"]


def test_rows_too_wide_for_the_terminal_become_lists(tripline):
    text = tripline("sql", "-s", 1, "SELECT * FROM profile", env={"COLUMNS": 80}).stdout
    assert re.search(r"^calls +10$", text, re.MULTILINE) and max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("statement", [
    "DELETE FROM sessions", "DELETE FROM session", "DROP VIEW main.profile", "CREATE TABLE t (a)", "VACUUM",
    "VACUUM INTO 'copy.db'", "ATTACH 'other.db' AS other", "PRAGMA user_version = 7", "PRAGMA query_only = OFF",
    "PRAGMA journal_mode = WAL", "SELECT load_extension('nonesuch')", "SELECT 1; DELETE FROM sample"])
def test_nothing_can_be_written(tripline, statement):
    before = (tripline.folder / "tripline.db").read_bytes()
    result = tripline("sql", statement, status=1)
    assert "only reads" in result.stderr and not result.stdout
    assert (tripline.folder / "tripline.db").read_bytes() == before
    assert os.listdir(tripline.folder) == ["tripline.db"]


@pytest.mark.parametrize("words, status, cause", [
    (["SELECT cals FROM profile"], 1, "no such column: cals; 'tripline sql --schema'"),
    (["SELECT 1;\nSELEKT 2"], 1, 'line 2: near "SELEKT": syntax error'),
    (["SELECT abs(-9223372036854775807 - 1)"], 1, "integer overflow"),
    (["SELECT ?"], 1, "parameter"), (["-f", "missing.sql"], 1, "cannot read missing.sql"),
    (["-f", "tripline.db"], 1, "not text"), (["/* nothing */"], 2, "empty"), (["SELECT", "1"], 2, "in quotes")])
def test_a_mistake_gets_one_line(tripline, words, status, cause):
    result = tripline("sql", *words, status=status)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_sessions_lists_them(tripline):
    assert tripline.json("sessions") == tripline.db().dicts("SELECT * FROM sessions")
    lines = tripline("sessions", env={"COLUMNS": 80}).stdout.splitlines()
    assert [line.split()[:3] for line in lines[1:]] == [["1", "before", "complete"], ["2", "after", "complete"]]
