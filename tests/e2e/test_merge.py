"""merge and its sum, on scripted sessions, and recorders under Open MPI."""

import csv
import io
import re
import resource
import shutil
import signal
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness import ROOT, Database, Spawner, needs, wait_until
from harness.images import run
from harness.scripted import MS, WRITE_SESSION, Script
from harness.servers import MPI_ENVIRONMENT

IDS = 100_000_000


def rich(rank, **options):
    """Each rank numbers its functions, frames and phrases differently."""
    script = Script(label=f"rank{rank}", stacks=True, off_cpu=True, edges=True, **options)
    script.order("note", "shared").order("note", f"of rank {rank}")
    names = ["main", "work", "leaf"]
    for name in names[rank:] + names[:rank]:
        script.functions = script.numbers[name] = len(script.numbers) + 1
        script.order("function", 1, name, name, 0x1000 * (1 + names.index(name)), f"{name}.c", 1, False, False, None)
    main, work, leaf = (script.numbers[name] for name in names)
    script.order("calls", 1, main, 1).order("calls", 2, work, 10 * (rank + 1)).order("calls", 1, leaf, 6 * rank)
    script.order("hit", work, "jump", 500 - rank).order("details", work, 10 * (rank + 1))
    script.order("hook", work, "work=hook.so", "bytes", 100 + rank, None).order("probe", work, rank + 1)
    script.order("edge", main, 0x1004, work, 0, False, 10 * (rank + 1)).order("edge", work, 0x2004, leaf, 0, False, 6 * rank)
    script.stack("main work:3", 2 + rank).stack("main work+peek leaf", 3 * rank, thread=2).stack("main work", overhead=True)
    return script.stack("work work", truncated=True).wait("main work", "read", MS * (rank + 1)).counter("faults", 7 + rank)


@pytest.fixture(scope="module")
def rank_files(tmp_path_factory):
    with Spawner(tmp_path_factory.mktemp("ranks")) as spawn:
        for rank in range(3):
            rich(rank).write(spawn, f"{rank}.db")
        return spawn.folder


@pytest.fixture
def ranks(rank_files, tmp_path):
    shutil.copytree(rank_files, tmp_path, dirs_exist_ok=True)
    return ["0.db", "1.db", "2.db"]


def names_of(db, kind):
    return [name for name, in db.rows("SELECT name FROM sqlite_master WHERE type = ? AND name NOT GLOB 'sqlite_*'", kind)]


def contents(db, session):
    """Every view's rows, with ids made relative to the session. An id of another session stands out."""
    def relative(name, value):
        return value - session * IDS if name.endswith("_id") and isinstance(value, int) else value

    return {view: Counter(tuple(relative(*cell) for cell in row.items() if cell[0] not in ("id", "session_id", "is_latest"))
                          for row in db.dicts(f"SELECT * FROM {view} WHERE {'id' if view == 'sessions' else 'session_id'} = ?",
                                              session))
            for view in names_of(db, "view")}


def report(tripline, *arguments):
    return tripline.json("report", *arguments)


def edit(path, script):
    Database(path).change(script)


def test_every_view_of_every_session_arrives_whole(tripline, spawn, ranks):
    tripline("merge", "--sum", "-o", "sum.db", *ranks[1:])
    Script(label="first").function("f", 3).write(spawn)
    Script(label="deleted").write(spawn)
    tripline("sessions", "--delete", 2)
    first, inputs = contents(tripline.db(), 1), [(tripline.folder / name).read_bytes() for name in ("0.db", "sum.db")]
    tripline("merge", "-o", "tripline.db", "0.db", "sum.db")
    assert [(tripline.folder / name).read_bytes() for name in ("0.db", "sum.db")] == inputs
    assert contents(tripline.db(), 1) == first
    for new, (name, old) in enumerate([("0.db", 1), ("sum.db", 1), ("sum.db", 2), ("sum.db", 3)], start=3):
        assert contents(tripline.db(), new) == contents(tripline.db(name), old)
        assert report(tripline, "-s", new, "--tree") and len(report(tripline, "-s", new, "--tree")) == len(
            report(tripline, "-i", name, "-s", old, "--tree"))


def filled_tables(db):
    return [table for table in names_of(db, "table") if db.rows(f"SELECT 1 FROM {table} LIMIT 1")]


def cells(db, table, session):
    """The rows, with each number in the session's range of ids made relative, whatever its column is called."""
    def relative(cell):
        if cell == session:
            return "session"
        return ("id", cell % IDS) if isinstance(cell, int) and cell // IDS == session else cell

    return Counter(tuple(map(relative, row)) for row in db.rows(f"SELECT * FROM {table}"))


# Rows for the tables that rich() cannot fill. Its first function, thread and so on have the id 100000001.
UNSCRIPTED = """
INSERT INTO excerpt VALUES (100000001, x'c0de');
"""


def test_every_table_is_summed_copied_and_deleted(tripline, ranks):
    def start_file(name, last_id):
        shutil.copy(tripline.folder / "0.db", tripline.folder / name)
        tripline("sessions", "-i", name, "--delete", 1)
        edit(tripline.folder / name, f"UPDATE sqlite_sequence SET seq = {last_id}")
        return tripline.db(name)

    first, second = start_file("first.db", 7_654_320), start_file("second.db", 8_654_320)
    tables = [table for table in names_of(first, "table") if table != "recorder"]
    edit(tripline.folder / "1.db", UNSCRIPTED)
    tripline("merge", "--sum", "-o", "first.db", *ranks[1:])
    tripline("sessions", "-i", "first.db", "--delete", 7_654_321, "--delete", 7_654_322)
    assert filled_tables(first) == tables, "the top of store/merge/sum.sql says how a new table joins the sum"
    tripline("merge", "-o", "second.db", "first.db")
    for table in tables:
        assert cells(second, table, 8_654_321) == cells(first, table, 7_654_323), table
    tripline("sessions", "-i", "second.db", "--delete", "latest")
    assert filled_tables(second) == [], "store/delete.sql needs a line for each table"


def test_the_sum_knows_every_column_of_every_table(tripline, ranks):
    db = tripline.db("0.db")
    filled = {table: set(re.findall(r"\w+", columns)) for table, columns in
              re.findall(r"INSERT (?:OR IGNORE )?INTO (\w+) \(([^)]*)\)", (ROOT / "store" / "merge" / "sum.sql").read_text())[::-1]}
    left_out = {(table, column[1]) for table in names_of(db, "table") if table != "recorder"
                for column in db.rows(f"PRAGMA table_info({table})") if column[1] not in filled.get(table, ())}
    set_later = {("session", "time_event_id"), ("event", "samples"), ("event", "truncated_samples"), ("event", "total")}
    assert left_out == set_later | {("session", "pid"), ("session", "uid"), ("counter", "deviation")}


def test_a_session_is_taken_once_however_it_is_named(tripline, ranks):
    shutil.copy(tripline.folder / "1.db", tripline.folder / "copy.db")
    (tripline.folder / "link.db").hardlink_to(tripline.folder / "0.db")
    result = tripline("merge", "--sum", "-o", "0.db", "1.db", "./1.db", "copy.db", "0.db", "link.db")
    assert "added 1 session to 0.db" in result.stderr and "the sum of 2" in result.stderr
    assert tripline.db("0.db").calls()["work"] == 30
    assert "is a sum itself" in tripline("merge", "--sum", "--label", "all", "-o", "0.db", "0.db", *ranks).stderr
    assert tripline.db("0.db").rows("SELECT label FROM sessions") == [("rank0",), ("rank1",), ("sum",), ("rank2",), ("all",)]
    assert tripline.db("0.db").calls()["work"] == 60


def test_a_session_that_is_recording_is_taken_as_it_stands_and_summed_in_its_latest_state(tripline, spawn):
    script = Script().function("f", 5).start(spawn, "live.db")
    assert "still recording" in tripline("merge", "--sum", "live.db").stderr
    assert tripline.db().rows("SELECT status FROM sessions") == [("interrupted",)] * 2
    script.order("calls", 1, 1, 2).finish()
    tripline("merge", "--sum", "tripline.db", "live.db")
    assert tripline.db().rows("SELECT status, calls FROM sessions JOIN profile ON session_id = id ORDER BY id") == [
        ("interrupted", 5), ("interrupted", 5), ("complete", 7), ("complete", 7)]


def overwrite_a_page(path):
    with closing(sqlite3.connect(path)) as db:
        page, size = db.execute("SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'sample'").fetchone()
    with open(path, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.mark.parametrize("spoil", [
    lambda path: path.unlink(), lambda path: path.write_text("text"), lambda path: path.write_bytes(b""),
    lambda path: path.write_bytes(path.read_bytes()[:20000]), overwrite_a_page,
    lambda path: edit(path, "PRAGMA application_id = 7"), lambda path: edit(path, "PRAGMA user_version = 99"),
    lambda path: edit(path, "DROP TABLE chain"), lambda path: edit(path, "UPDATE sample SET thread_id = 700000001"),
    lambda path: edit(path, "DELETE FROM frame")],
    ids=["missing", "text", "empty", "cut", "page", "foreign", "newer", "no-table", "stray-id", "no-frames"])
def test_a_bad_file_is_named_and_nothing_changes(tripline, ranks, spoil):
    spoil(tripline.folder / "2.db")
    before = {path: path.read_bytes() for path in tripline.folder.glob("*.db*")}
    for output in ("new.db", "0.db"):
        message = tripline("merge", "--sum", "-o", output, "1.db", "2.db", status=1).stderr
        assert "2.db" in message and message.count("\n") == 1
    assert {path: path.read_bytes() for path in tripline.folder.glob("*.db*")} == before


def test_a_full_disk_changes_nothing(tripline, spawn, ranks):
    rich(1).stack("main leaf", 20000).write(spawn, "large.db")
    before = {path: path.read_bytes() for path in tripline.folder.glob("*.db*")}
    limit = len(before[tripline.folder / "0.db"]) + 8192
    for output in ("new.db", "0.db"):
        assert "disk is full" in tripline("merge", "--sum", "-o", output, "1.db", "large.db", status=1,
                                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))).stderr
    assert {path: path.read_bytes() for path in tripline.folder.glob("*.db*")} == before


@pytest.mark.parametrize("output, number", [("new.db", signal.SIGINT), ("0.db", signal.SIGKILL),
                                            pytest.param("0.db", signal.SIGTERM, marks=pytest.mark.soak)])
def test_a_signal_half_way_changes_nothing(tripline, ranks, output, number):
    before = {path: path.read_bytes() for path in tripline.folder.glob("*.db*")}
    with closing(sqlite3.connect(tripline.folder / "2.db")) as obstacle:
        obstacle.execute("BEGIN EXCLUSIVE")
        merge = tripline.start("merge", "--sum", "-o", output, "1.db", "2.db")
        wait_until(lambda: has_open(merge.pid, "2.db"), "the second input's turn")
        merge.signal(number)
    assert merge.wait() == -number
    if number == signal.SIGKILL:
        tripline("sessions", "-i", output)
    assert {path: path.read_bytes() for path in tripline.folder.glob("*.db*")} == before


def has_open(pid, name):
    with suppress(FileNotFoundError):
        return any(link.readlink().name == name for link in Path(f"/proc/{pid}/fd").iterdir())


def test_a_job_that_ran_twice_is_noticed_and_s_picks_one_run(tripline, spawn):
    for name, label, calls in (("a.db", "old", 1), ("b.db", "old", 2), ("a.db", "new", 10), ("b.db", "new", 20)):
        Script(label=label).function("f", calls).write(spawn, name)
    for picked, calls in (([], 33), (["-s", "latest"], 30), (["-s", 1], 3), (["-s", "new"], 30)):
        assert ("-s latest" in tripline("merge", "--sum", *picked, "a.db", "b.db").stderr) == (not picked)
        assert tripline.db().calls() == {"f": calls}
    tripline("merge", "--sum", "-s", "old", "tripline.db")
    assert tripline.db().calls() == {"f": 3}
    for name in ("a.db", "tripline.db"):
        assert f"{name} has no session 'other'" in tripline("merge", "-s", "other", name, status=1).stderr


def test_a_rank_that_stored_nothing_is_not_taken_for_an_idle_one(tripline, spawn, ranks):
    killed = spawn(WRITE_SESSION, "killed.db")
    killed.send(rich(0).lines[0])
    wait_until(lambda: '"recording"' in tripline("sessions", "-i", "killed.db", "--format", "json", status=None).stdout)
    killed.kill()
    killed.wait()
    assert "killed.db:1, which was cut short" in tripline("merge", "--sum", "0.db", "killed.db", status=1).stderr
    tripline("sessions", "-i", "killed.db", "--delete", 1)
    assert "killed.db holds no session" in tripline("merge", "--sum", "0.db", "killed.db", status=1).stderr


@pytest.mark.parametrize("arguments", [[], ["-o"], ["-o", "%z", "x"], ["-o", "", "x"], ["--label", "x", "x"], ["--nope", "x"]])
def test_wrong_usage(tripline, arguments):
    assert tripline("merge", *arguments, status=2).stderr.count("\n") == 1


FRAMES = "(SELECT group_concat(function || ':' || line) FROM stack_frames f WHERE f.stack_id = x.stack_id)"
TOTALS = [
    "SELECT function, sum(calls), sum(samples), sum(self_ns), sum(total_ns), sum(overhead_ns), min(first_hit_ns) FROM profile",
    "SELECT function || tid, sum(calls) FROM thread_calls",
    "SELECT caller || callee || call_site, sum(calls) FROM call_edges",
    f"SELECT {FRAMES} || tid || stack_truncated || is_overhead, count(*), sum(period), sum(time_ns) FROM samples x",
    f"SELECT {FRAMES} || reason, sum(waits), sum(total_ns), max(max_ns) FROM off_cpu x",
    "SELECT event, sum(samples), sum(total), sum(truncated_samples) FROM events",
    "SELECT function, sum(count) FROM block_counts",
    "SELECT function, sum(count) FROM branch_counts",
    "SELECT function, sum(count) FROM line_counts",
    "SELECT function, sum(entries), sum(trips) FROM loop_counts",
    "SELECT function || hook || counter, sum(value) FROM hook_counters",
    "SELECT function, sum(calls), sum(total_ns), max(max_ns) FROM durations",
    "SELECT probe, sum(hits), sum(dropped) FROM probes",
    "SELECT function || tid, count(*), sum(arg1), count(arg0) FROM probe_hits",
    "SELECT event, sum(value) FROM counters",
    "SELECT tid, count(*) FROM threads",
]


def assert_totals_agree(db, sum_id):
    for query in TOTALS:
        whole, parts = (db.rows(f"{query} WHERE session_id {relation} ? GROUP BY 1", sum_id) for relation in "=<")
        assert whole == parts, query


def test_the_sum_is_the_total_of_its_parts_in_sql_and_in_every_report(tripline, ranks):
    tripline("merge", "--sum", *ranks)
    db = tripline.db()
    assert_totals_agree(db, 4)
    assert all(db.rows(f"{query} GROUP BY 1") for query in TOTALS)
    assert db.value("SELECT count(*) FROM profile WHERE session_id = 4") == 3
    assert db.rows("SELECT note FROM notes WHERE session_id = 4 AND (note GLOB '*rank 1' OR note GLOB '*shared')") == [
        ("in 1.db:1: of rank 1",), ("shared",)]
    for view in (["--by", "line"], ["--by", "thread"], ["--by", "module"], ["--callers", "work"]):
        assert report(tripline, *view)
    for view in (["--inverted"], ["--graph"], ["--off-cpu", "--tree"], ["--per", "main"]):
        assert "work" in tripline("report", *view).stdout
    assert {row["function"]: row["status"] for row in report(tripline, "--coverage")} == dict.fromkeys(("main", "work", "leaf"), "ran")
    tree = [Counter() for _ in range(2)]
    for session in (1, 2, 3, 4):
        for row in report(tripline, "-s", session, "--tree", "-n", 0):
            tree[session == 4][row["function"], row["depth"]] += row["total_ns"]
    assert tree[0] == tree[1] != Counter()


def test_the_spread_shows_in_the_report_in_csv_in_json_and_in_sql(tripline, ranks):
    tripline("merge", "--sum", *ranks)
    tripline("sessions", "--delete", 1, "--delete", 2, "--delete", 3)
    expected = {"calls_min": 0, "calls_mean": 6, "calls_max": 12, "self_ns_min": 0, "self_ns_mean": 3 * MS,
                "self_ns_max": 6 * MS, "total_ns_max": 6 * MS, "slowest_part": "2.db:1", "busiest_part": "2.db:1"}
    assert expected.items() <= tripline.db().dicts("SELECT * FROM spread WHERE function = 'leaf'")[0].items()
    assert expected.items() <= next(row for row in report(tripline) if row["function"] == "leaf").items()
    rows = csv.DictReader(io.StringIO(tripline("report", "--format", "csv").stdout))
    assert {row["function"]: float(row["calls_mean"]) for row in rows} == {"main": 1, "work": 20, "leaf": 6}
    assert re.search(r"3\.00 ms +4\.00 ms +5\.00 ms +10 +20 +30 +work", tripline("report").stdout)
    assert re.search(r"total min.*\n +2\.00 ms +6\.00 ms +10\.0 ms .* main", tripline("report", "--sort", "total").stdout, re.DOTALL)
    assert "busiest part" in tripline("report", "--sort", "calls", "-n", 1).stdout
    assert "calls_min" not in report(tripline, "-i", "0.db")[0]


def test_a_count_that_one_part_lacks_is_null_but_a_module_that_it_never_loaded_is_zero(tripline, spawn):
    Script().function("f", 5).function("g", 1, why="too short").function("h", 1).write(spawn, "a.db")
    other = Script().function("f", 1).function("g", 4).order("module", "/opt/plugin.so")
    other.function("plugged", 8, module=2).write(spawn, "b.db")
    edit(tripline.folder / "b.db", "UPDATE module SET path = '/elsewhere/app' WHERE name = 'app';"
                                   "UPDATE module SET build_id = NULL WHERE name = 'plugin.so'")
    tripline("merge", "--sum", "a.db", "b.db")
    assert tripline.db().rows("""SELECT p.function, calls, calls_at_least, why_uncounted, calls_min, calls_mean
                                 FROM profile p JOIN spread USING (function_id) ORDER BY 1""") == [
        ("f", 6, 6, None, 1, 3), ("g", None, 5, "too short", None, None),
        ("h", None, 1, "not known as a function in every part of the sum", None, None), ("plugged", 8, 8, None, 0, 4)]
    Script(count=False).function("f").write(spawn, "c.db")
    tripline("merge", "--sum", "b.db", "c.db")
    assert tripline.db().calls() == {"f": None, "g": None, "plugged": None}


def test_a_module_that_one_part_could_not_read_is_not_known_to_be_idle_there(tripline, spawn):
    Script().function("f", 5).write(spawn, "a.db")
    Script().function("[unknown]", samples=1, why="not a known function").write(spawn, "b.db")
    edit(tripline.folder / "b.db", "UPDATE module SET build_id = NULL; UPDATE function SET address = NULL")
    tripline("merge", "--sum", "a.db", "b.db")
    assert tripline.db().calls()["f"] is None


def test_builds_stay_apart_but_kernels_at_different_addresses_do_not(tripline, spawn):
    for name, build_id, address in (("a.db", "aa", -4096), ("b.db", "bb", -8192)):
        Script().function("f", 5).order("module", "[kernel]").function("schedule", samples=2, module=2, why="in the kernel").write(spawn, name)
        edit(tripline.folder / name, f"""UPDATE module SET build_id = CASE name WHEN 'app' THEN '{build_id}' END;
                                         UPDATE function SET address = {address} WHERE name = 'schedule'""")
    tripline("merge", "--sum", "a.db", "b.db")
    assert tripline.db().rows("SELECT function, calls, samples FROM profile WHERE session_id = 3 ORDER BY 1") == [
        ("f", 5, 0), ("f", 5, 0), ("schedule", None, 4)]
    assert "2 different modules called app" in tripline("report").stdout


def test_processes_with_one_pid_are_told_apart_by_their_part(tripline, ranks):
    tripline("merge", "--sum", *ranks)
    assert {(row["part"], row["pid"]): row["calls"] for row in report(tripline, "--by", "process")} == {
        ("0.db:1", 4242): 11, ("1.db:1", 4242): 27, ("2.db:1", 4242): 43}


def test_cycles_of_different_lengths_give_the_right_cycles_and_the_right_time(tripline, spawn):
    for name, scale, f, g in (("a.db", 0.25, 4, 0), ("b.db", 0.5, 2, 6)):
        script = Script(clock=False, stacks=True).function("f", 1).function("g", 1)
        script.stack("f", f).stack("g", g).order("progress", MS, 0, scale).write(spawn, name)
    tripline("merge", "--sum", "a.db", "b.db")
    times = {"f": 2 * MS, "g": 3 * MS}
    assert dict(tripline.db().rows("SELECT function, self_ns FROM profile WHERE session_id = 3")) == times
    assert {row["function"]: row["total_ns"] for row in report(tripline, "--tree")} == times
    assert {row["function"]: row["cycles"] for row in report(tripline)} == {"f": 6 * MS, "g": 6 * MS}


@pytest.mark.parametrize("options, what", [
    ({"edges": True}, "-g"), ({"sample": False}, "sampling"), ({"clock": False}, "events"), ({"stacks": True}, "--stacks"),
    ({"filter": "f"}, "--filter"), ({"off_cpu": True}, "--off-cpu"), ({"first_hit": True}, "--first-hit"),
    ({"stat": True}, "stat against record")])
def test_parts_that_cannot_be_added_are_refused(tripline, spawn, options, what):
    Script(**options).write(spawn, "a.db")
    Script().write(spawn, "b.db")
    message = tripline("merge", "--sum", "a.db", "b.db", status=1).stderr
    assert "a.db:1 and b.db:1" in message and what in message
    assert not (tripline.folder / "tripline.db").exists()


def test_parts_that_cover_one_machine_twice_or_ran_in_turn_get_a_note(tripline, spawn):
    for _ in range(2):
        Script(system_wide=True, count=False).write(spawn)
    for start, remarks in (("09:00:01", ["counts several times"]), ("09:01:00", ["counts several times", "all run at once"])):
        edit(tripline.folder / "tripline.db",
             f"UPDATE session SET started_at = '2025-01-01T' || CASE id WHEN 1 THEN '09:00:00' ELSE '{start}' END || 'Z'")
        tripline("merge", "--sum", "tripline.db")
        notes = tripline.db().rows("SELECT note FROM notes WHERE session_id = (SELECT max(id) FROM sessions) ORDER BY note_id")
        assert all(remark in note for remark, (note,) in zip(remarks, notes, strict=True))


def test_stat_sessions_add_up_but_for_elapsed_time(tripline, spawn):
    Script(stat=True, sample=False).counter("faults", 3).counter("duration_time", 5, "ns").counter("cs", 1).write(spawn)
    Script(stat=True, sample=False).counter("faults", 4).counter("duration_time", 9, "ns").write(spawn)
    tripline("merge", "--sum", "tripline.db")
    assert tripline.db().rows("SELECT event, value FROM counters WHERE session_id = 3") == [
        ("faults", 7), ("duration_time", 9), ("cs", None)]


@pytest.mark.parametrize("recorders", [3, pytest.param(32, marks=pytest.mark.soak)])
def test_recorders_that_create_one_file_at_the_same_moment_lose_nothing(tripline, spawn, build, recorders):
    program = build("shop.c", flags="-O0 -fno-builtin")
    waiting = [spawn("sh", "-c", 'echo ready; read go; exec "$@"', "sh", tripline.path, "record", "--label", number,
                     "--include", "@shop", "-g", "--off-cpu", "--", program, number) for number in range(recorders)]
    for recorder in waiting:
        recorder.expect("ready")
    for recorder in waiting:
        recorder.send()
    for recorder in waiting:
        assert recorder.wait() == 0, repr(recorder)
    assert [path.name for path in tripline.folder.iterdir()] == ["tripline.db"]
    assert tripline.db().rows("""SELECT CAST(label AS INTEGER), status, calls FROM sessions JOIN profile ON session_id = id
                                 WHERE function = 'serve' ORDER BY 1""") == [(n, "complete", 3 * n) for n in range(recorders)]
    tripline("merge", "--sum", "tripline.db")
    assert_totals_agree(tripline.db(), recorders + 1)
    listing = tripline.json("annotate", "serve")
    assert max(row["calls"] or 0 for row in listing) == 50 * 3 * sum(range(recorders))


UNEVEN = r"""
#include <mpi.h>

__attribute__((noipa)) static int step(int x) { return x + 1; }

int main(int argc, char **argv)
{
    int rank, part = 0, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 1000 * rank; i++)
        part = step(part);
    MPI_Allreduce(&part, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize() || sum != 6000;
}
"""
FEW = ["--no-sample", "--include", "@uneven", "--include", "MPI_Allreduce"]


@pytest.mark.parametrize("output, options", [
    ("run.%q{OMPI_COMM_WORLD_RANK}.db", FEW), pytest.param("run.all.db", FEW, marks=pytest.mark.soak),
    pytest.param("run.%q{OMPI_COMM_WORLD_RANK}.db", ["-g", "--off-cpu"], marks=pytest.mark.soak),
    pytest.param("run.all.db", [], marks=pytest.mark.soak)], ids=["files", "one-file", "files-whole", "one-file-whole"])
def test_a_recorder_for_each_rank(tripline, spawn, output, options):
    run("mpicc", "-O2", "-o", tripline.folder / "uneven", "-xc", "-", "-xnone", input=UNEVEN)
    spawn.run(needs("mpirun"), "-n", 4, tripline.path, "record", "-o", output, *options, "--", "./uneven", input="",
              env=MPI_ENVIRONMENT)
    files = sorted(tripline.folder.glob("run.*"))
    assert len(files) == (4 if "%" in output else 1)
    tripline("merge", "--sum", *files)
    db = tripline.db()
    assert db.rows("SELECT status, exit_code FROM sessions") == [("complete", 0)] * 5
    assert (db.calls("uneven")["step"], db.calls()["MPI_Allreduce"]) == (6000, 4)
    assert db.rows("SELECT calls_min, calls_mean, calls_max FROM spread WHERE function = 'step' AND module = 'uneven'") == [
        (0, 1500, 3000)]
