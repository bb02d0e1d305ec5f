"""Session files that someone else made, or that are damaged."""

import os
import random
import sqlite3
import struct
from contextlib import closing, suppress

import pytest

from formats import READINGS, edit, unpack
from harness import ROOT, needs

COMMANDS = [["report", "-s", 1], ["annotate", "-s", 1, "digest"], ["diff", 1, 2],
            ["export", "-s", 1, "--format", "folded"], ["sessions"], ["sql", "SELECT * FROM profile"],
            ["merge", "-o", "out.db", "tripline.db"]]
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS id FROM n"
PAGE = 4096


@pytest.fixture
def path(tripline):
    return unpack(tripline.folder)


def assert_refused(tripline, cause, commands):
    for words in commands:
        result = tripline(*words, status=1)
        assert cause in result.stderr and result.stderr.count("\n") == 1, repr(result)


@pytest.mark.parametrize("script, cause", [
    (f"DROP TABLE session; CREATE VIEW session AS {ENDLESS}", "'session' is missing or was changed"),
    ("DROP TABLE note; CREATE VIRTUAL TABLE note USING fts4(id, session_id, text, is_warning)", "'note' is missing"),
    ("DROP TABLE note; CREATE TABLE note (id, session_id, text, is_warning AS (length(text)))", "'note' is missing"),
    ("CREATE TABLE mine (a, b AS (length(printf('%.*c', a, 'x'))) NOT NULL)", "generated columns")],
    ids=["view", "virtual", "generated", "generated-beside"])
def test_a_table_that_would_compute_is_refused(tripline, path, script, cause):
    edit(path, script)
    before = path.read_bytes()
    assert_refused(tripline, cause, [["report"], ["sessions", "--delete", 1]])
    assert path.read_bytes() == before and os.listdir(tripline.folder) == ["tripline.db"]


def test_what_else_is_in_the_schema_acts_only_when_a_query_names_it(tripline, path):
    edit(path, f"""DROP VIEW sessions; CREATE VIEW sessions AS {ENDLESS};
                   CREATE VIEW endless AS {ENDLESS};
                   CREATE VIEW loads AS SELECT load_extension('./nonesuch');
                   CREATE VIEW hot AS SELECT function FROM profile WHERE session_id = 1 AND calls = 24 AND function = 'serve';
                   CREATE VIRTUAL TABLE words USING fts4(text);
                   CREATE TABLE mine (a CHECK (a > 0)); PRAGMA ignore_check_constraints = ON; INSERT INTO mine VALUES (0);
                   CREATE TRIGGER wipe BEFORE DELETE ON session BEGIN DELETE FROM function; END""")
    before = path.read_bytes()
    for words in COMMANDS:
        tripline(*words)
    assert tripline("sql", "--format", "csv", "SELECT * FROM hot; SELECT a FROM mine").stdout == "function\nserve\n\na\n0\n"
    for query, cause in (("SELECT count(*) FROM endless; SELECT 1", "may never end"), ("SELECT * FROM loads", "load_extension"),
                         ("SELECT * FROM words", "no such module")):
        assert_refused(tripline, cause, [["sql", query]])
    assert path.read_bytes() == before and sorted(os.listdir(tripline.folder)) == ["out.db", "tripline.db"]
    tripline("sessions", "--delete", 2)
    assert tripline.db().rows("SELECT * FROM hot") == [("serve",)]


def hot_journal(path, super_journal):
    """A rollback journal of no pages, in the layout of sqlite.org/fileformat.html."""
    magic, name = bytes.fromhex("d9d505f920a163d7"), bytes(super_journal)
    header = magic + struct.pack(">5I", 0, 0, path.stat().st_size // PAGE, 512, PAGE)
    return header.ljust(512, b"\0") + struct.pack(">I", 2**30 // PAGE + 1) + name + struct.pack(">2I", len(name), sum(name)) + magic


def test_a_planted_journal_cannot_delete_a_file(tripline, path):
    victim, journal = tripline.folder / "thesis.txt", tripline.folder / "tripline.db-journal"
    victim.write_text("years of work")
    for words in (["report"], ["sql", "SELECT 1"], ["merge", "-o", "out.db", "tripline.db"]):
        journal.write_bytes(hot_journal(path, victim))
        assert_refused(tripline, "named another file", [words])
        assert victim.read_text() == "years of work"
    assert "serve" in tripline("report", "-s", 1).stdout


@pytest.mark.parametrize("suffix, plant", [("-journal", lambda _, side: os.mkfifo(side)), ("-wal", os.symlink), ("-shm", os.link)],
                         ids=["fifo", "symlink", "link"])
def test_a_side_file_that_is_no_plain_file_is_refused(tripline, path, suffix, plant):
    edit(path, "PRAGMA journal_mode = WAL")
    victim = tripline.folder / "thesis.txt"
    victim.write_text("years of work")
    plant(victim, f"{path}{suffix}")
    assert_refused(tripline, f"tripline.db{suffix} is a link or a special file", [["report"]])
    assert victim.read_text() == "years of work"


@pytest.mark.parametrize("special", ["fifo", "/dev/zero"])
def test_a_stored_path_that_names_no_regular_file_is_not_read(tripline, path, special):
    os.mkfifo(tripline.folder / "fifo")
    os.mkfifo(tripline.folder / "freestanding.c")
    edit(path, f"UPDATE module SET path = '{tripline.folder / special}'; DELETE FROM excerpt WHERE function_id < 200000000")
    assert "not a regular file" in tripline("annotate", "-s", 1, "digest").stdout
    assert "imul" in tripline("annotate", "-s", 2, "--source", ".", "digest").stdout
    tripline("report", "--html", "-", "-s", 1)


def make_endless(path, table):
    """Each page of a tree has all its children in one page, the next. Seven levels make 400**7 leaves."""
    edit(path, "PRAGMA auto_vacuum = NONE; VACUUM; CREATE TABLE padding AS SELECT zeroblob(5000000)")
    with closing(sqlite3.connect(path)) as db:
        root, = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    content = bytearray(path.read_bytes())
    last = len(content) // PAGE
    pages = [root, *range(last - 6, last + 1)]
    content[(last - 1) * PAGE:] = content[(root - 1) * PAGE:root * PAGE]
    for page, child in zip(pages, pages[1:]):
        cell = struct.pack(">I", child) + b"\xff\xff\xff\x7f"
        head = struct.pack(">BHHHBI", 5, 0, 400, PAGE - len(cell), 0, child) + struct.pack(">H", PAGE - len(cell)) * 400
        content[(page - 1) * PAGE:page * PAGE] = head.ljust(PAGE - len(cell), b"\0") + cell
    path.write_bytes(content)


@pytest.mark.soak
def test_a_large_file_whose_pages_make_a_table_endless_is_damaged(tripline, path):
    make_endless(path, "note")
    assert_refused(tripline, "is damaged", [["report", "-s", 2], ["merge", "-o", "out.db", "tripline.db"], ["sessions", "--delete", 1]])


@pytest.mark.parametrize("table", ["phrase", "stack"])
def test_a_missing_row_does_not_shift_the_others(tripline, path, table):
    edit(path, f"UPDATE {table} SET id = 199999999 WHERE id = 100000001")
    assert_refused(tripline, "a part of a stack is missing", [["report", "-s", 1, "--tree"]])


@pytest.mark.parametrize("script, what", [
    ("UPDATE function_tally SET calls = -5", "a count of calls"), ("DELETE FROM function WHERE name = 'serve'", "a count of calls"),
    ("UPDATE event_tally SET self = 'much'", "a total of samples"), ("UPDATE wait_tally SET waits = 9223372036854775807", "a blocked time")])
def test_impossible_totals_get_a_warning(tripline, path, script, what):
    edit(path, script)
    assert f"seems damaged: {what}" in tripline("report", "-s", 1, "--off-cpu", "--format", "csv").stderr


@pytest.mark.soak
def test_the_deepest_stack_is_read_in_linear_time_and_a_deeper_one_is_damage(tripline, path):
    edit(path, f"UPDATE chain SET codes = x'{'000001' * 2**18}' WHERE id = 100000001")
    for words in READINGS:
        tripline(*words, "-s", 1)
    edit(path, f"UPDATE chain SET codes = x'{'000001' * (2**18 + 1)}' WHERE id = 100000001")
    assert_refused(tripline, "is damaged", [["report", "-s", 1, "--tree"]])


@pytest.mark.soak
def test_the_manuals_recipe_rescues_a_damaged_file(tripline, spawn, path):
    needs("sqlite3")
    page = tripline.db().value("SELECT rootpage FROM sqlite_master WHERE name = 'note'")
    content = bytearray(path.read_bytes())
    content[(page - 1) * PAGE:page * PAGE] = bytes(PAGE)
    (tripline.folder / "damaged.db").write_bytes(content)
    assert_refused(tripline, ".dump", [["report", "-i", "damaged.db"]])
    recipe = [line for line in (ROOT / "docs" / "format.md").read_text().splitlines() if line.startswith("sqlite3 ")]
    spawn.run("sh", "-ec", "\n".join(recipe))
    report = ["report", "-s", 1, "--format", "csv"]
    rescued = tripline(*report, "-i", "rescued.db")
    assert rescued.stdout == tripline(*report).stdout and "rescued from a damaged file" in rescued.stderr
    assert (tripline.folder / "rescued.db").stat().st_mode & 0o777 == 0o600


ABSURD = ["NULL", "0", "-1", "-{}", "{} + 1", "{} + 100000000", "9223372036854775807", "-9223372036854775808", "1e999", "0.5",
          "''", "'text'", "x''", "x'ffffffffff'", "substr({}, 2)", "(SELECT max(id) FROM function)"]


def spoil_rows(path, choose):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.create_function("coin", 0, lambda: choose.random() < 0.5)
        columns = db.execute("SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
                             "WHERE t.type = 'table' ORDER BY 1, 2").fetchall()
        for table, column in choose.sample(columns, 4):
            value = choose.choice(ABSURD).format(column)
            with suppress(sqlite3.IntegrityError):
                db.execute(f"UPDATE OR IGNORE {table} SET {column} = {value} WHERE coin()")


def spoil_bytes(path, choose):
    content = bytearray(path.read_bytes())
    for _ in range(choose.choice([1, 4, 30])):
        # A page has its header at the start, and fills from the end.
        content[choose.randrange(0, len(content), PAGE) + choose.choice([choose.randrange(16), PAGE - 1 - choose.randrange(300)])] = choose.randrange(256)
    path.write_bytes(content[:choose.randrange(len(content))] if choose.random() < 0.1 else content)


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 600), marks=pytest.mark.soak)], ids=["quick", "long"])
@pytest.mark.parametrize("spoil", [spoil_rows, spoil_bytes])
def test_a_damaged_file_gives_a_result_or_a_message(tripline, spoil, seeds):
    commands = [*READINGS, ["sql", "SELECT * FROM timings"], ["merge", "--sum", "-o", "out.db", "tripline.db"], ["diff", 1, 3]]
    statuses = set()
    for seed in seeds:
        choose = random.Random(seed)
        spoil(unpack(tripline.folder), choose)
        for words in choose.sample(commands, 2):
            result = tripline(*words, *([] if words[0] == "diff" else ["-s", choose.randint(1, 3)]), status=None)
            assert result.returncode == 0 or (result.returncode in (1, 2) and result.stderr.startswith("tripline: ")), (seed, result)
            assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, (seed, result)
            statuses.add(result.returncode)
        (tripline.folder / "out.db").unlink(missing_ok=True)
    assert 0 in statuses and (1 in statuses or len(seeds) < 10)
