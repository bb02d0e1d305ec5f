"""The session file, read with Python's own SQLite client."""

import os
import re
import resource
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from harness import wait_until
from harness.scripted import MS, WRITE_SESSION, Script

JOURNALS = pytest.mark.parametrize("env", [{}, {"PRETEND_NFS": 1}], ids=["local", "nfs"])


def files(tripline):
    return sorted(os.listdir(tripline.folder))


def connect(tripline, name="tripline.db"):
    """A client that, like the sqlite3 shell, never waits for a lock."""
    return closing(sqlite3.connect(tripline.folder / name, timeout=0, isolation_level=None))


def status_by_tripline(tripline):
    return tripline("sql", "--format", "csv", "SELECT status FROM sessions").stdout.split()[1:]


def test_views_have_the_promised_columns(tripline, spawn):
    promised = {
        "sessions": "id label is_latest command pid host started_at duration_ns exit_code lost_samples status",
        "modules": "session_id module_id module path build_id",
        "threads": "session_id thread_id pid tid name command",
        "profile": "session_id function_id module module_id function symbol address file line calls calls_at_least "
                   "method why_uncounted also_inlined first_hit_ns samples self_ns total_ns overhead_ns "
                   "self_ns_per_call total_ns_per_call",
        "function_events": "session_id function_id module function event calls samples self total self_per_call",
        "thread_calls": "session_id function_id module thread_id pid tid function calls",
        "samples": "session_id function_id module thread_id pid time_ns tid cpu event period function address file "
                   "line data_address stack_id stack_truncated",
        "stack_frames": "session_id function_id module stack_id depth function address file line inlined",
        "counters": "session_id event value raw_value enabled_ns running_ns",
        "off_cpu": "session_id function_id module thread_id pid tid function reason waits total_ns max_ns stack_id",
        "call_edges": "session_id caller_id caller_module caller call_site callee_id callee_module callee calls is_tail",
    }
    Script().function("f", calls=1).stack("f").wait("f", "read", 1).counter("cycles", 1).order(
        "edge", 1, 0x1004, 1, 0, False, 1).write(spawn)
    for view, columns in promised.items():
        assert set(columns.split()) <= set(tripline.db().dicts(f"SELECT * FROM {view}")[0]), view
    assert tripline.db().value("PRAGMA application_id").to_bytes(4, "big") == b"TRIP"
    assert files(tripline) == ["tripline.db"]
    assert (tripline.folder / "tripline.db").stat().st_mode & 0o077 == 0


def test_what_is_unknown_is_null_and_what_is_none_is_zero(tripline, spawn):
    script = Script().function("busy", calls=4, samples=6, overhead=2).function("idle")
    script.function("given_up", calls=9, samples=1).order("uncounted", 3, "too hot").order("uncounted", 3, "later")
    script.function("dropped", calls=2, filtered=True).function("half", calls=2, samples=3, filtered=True)
    script.write(spawn)
    db = tripline.db()
    assert db.rows("""SELECT function, calls, calls_at_least, why_uncounted, samples, self_ns, overhead_ns,
                             self_ns_per_call FROM profile ORDER BY function_id""") == [
        ("busy", 4, 4, None, 6, 6 * MS, 2 * MS, 1.5 * MS),
        ("idle", 0, 0, None, 0, 0, 0, None),
        ("given_up", None, 9, "too hot", 1, MS, 0, None),
        ("dropped", 2, 2, None, None, None, None, None),
        ("half", 2, 2, None, 3, None, None, None),
    ]
    assert db.rows("SELECT calls, samples, self, self_per_call FROM function_events ORDER BY function_id") == db.rows(
        "SELECT calls, samples, self_ns, self_ns_per_call FROM profile ORDER BY function_id")
    assert db.rows("SELECT calls, calls_at_least FROM thread_calls WHERE function = 'given_up'") == [(None, 9)]
    assert db.value("SELECT count(*) FROM samples WHERE function = 'half'") == 3


def test_a_part_that_was_left_out_is_null(tripline, spawn):
    Script(sample=False).function("f", calls=3).write(spawn)
    Script(count=False).function("f", samples=2).write(spawn)
    assert tripline.db().rows("SELECT calls, why_uncounted IS NULL, samples, self_ns FROM profile") == [
        (3, 1, None, None), (None, 0, 2, 2 * MS)]


def test_sums_carry_over_commits_and_cycles_are_scaled(tripline, spawn):
    script = Script(clock=False).function("f", calls=2**40, samples=4).order("hit", 1, "trap", 70).start(spawn)
    script.order("calls", 2, 1, 7).order("calls", 1, 1, -1).order("samples", 1, 1, MS, False, 0xFFFFFFFF81000000, 4)
    script.order("hit", 1, "jump", 90).order("progress", 10**9, 0, 0.25).finish()
    db = tripline.db()
    assert db.rows("SELECT calls, self_ns, method, first_hit_ns FROM profile") == [(2**40 + 6, 2 * MS, "jump", 70)]
    assert db.rows("SELECT tid, calls FROM thread_calls ORDER BY tid") == [(11, 2**40 - 1), (12, 7)]
    assert db.value("SELECT self FROM function_events") == db.value("SELECT sum(period) FROM samples") == 8 * MS
    assert db.value("SELECT min(address) FROM samples") == -0x7F000000


@pytest.mark.parametrize("query", [
    "SELECT * FROM profile WHERE session_id = 1",
    "SELECT * FROM function_events WHERE function_id = 1",
    "SELECT * FROM profile JOIN thread_calls USING (function_id) WHERE thread_id = 1",
    "SELECT * FROM modules JOIN profile USING (session_id, module_id) WHERE module_id = 1",
    "SELECT * FROM samples s JOIN profile USING (function_id) JOIN threads USING (thread_id) WHERE s.session_id = 1",
    "SELECT * FROM stack_frames WHERE stack_id = 1",
    "SELECT * FROM samples s JOIN stack_frames USING (stack_id) WHERE s.session_id = 1",
    "SELECT * FROM off_cpu JOIN stack_frames USING (stack_id)",
])
def test_lookups_and_joins_by_id_scan_no_large_table(tripline, spawn, query):
    Script().write(spawn)
    plan = [row[3] for row in tripline.db().rows("EXPLAIN QUERY PLAN " + query)]
    assert [step for step in plan if re.match(r"SCAN [fxlckr]\b|MATERIALIZE", step)] == []


def test_a_join_by_name_gets_an_index(tripline, spawn):
    Script().write(spawn)
    plan = tripline.db().rows("""EXPLAIN QUERY PLAN SELECT * FROM profile a JOIN profile b USING (function, module)
                                 WHERE a.session_id = 1 AND b.session_id = 2""")
    assert any("name=?" in row[3] for row in plan), plan


@JOURNALS
def test_recorders_share_a_new_file(tripline, spawn, env):
    scripts = [Script(label=f"rank{rank}").function("f", samples=5) for rank in range(6)]
    writers = [spawn(WRITE_SESSION, "tripline.db", env=env) for _ in scripts]
    for rank, (script, writer) in enumerate(zip(scripts, writers)):
        for _ in range(10):
            script.order("calls", 1, 1, rank).order("commit")
        writer.close_stdin(script.order("finish", False).take().encode())
    for writer in writers:
        assert writer.wait() == 0, repr(writer)
    assert files(tripline) == ["tripline.db"]
    db = tripline.db()
    assert db.rows("""SELECT label, status, calls, samples FROM sessions JOIN profile ON id = session_id
                      ORDER BY label""") == [(f"rank{rank}", "complete", 10 * rank, 5) for rank in range(6)]
    assert db.value("SELECT count(DISTINCT function_id) FROM profile") == 6


def test_reader_and_recorder_never_wait_for_each_other(tripline, spawn):
    script = Script().function("f", calls=1).start(spawn)
    with connect(tripline) as slow, connect(tripline) as quick:
        slow.execute("BEGIN")
        assert slow.execute("SELECT calls FROM profile").fetchall() == [(1,)]
        for _ in range(50):
            script.order("calls", 1, 1, 1).order("commit")
        script.process.send(script.take())
        wait_until(lambda: quick.execute("SELECT calls FROM profile").fetchall() == [(51,)], "the last commit")
        script.finish()
        assert slow.execute("SELECT calls FROM profile").fetchall() == [(1,)]
    assert status_by_tripline(tripline) == ["complete"]
    assert files(tripline) == ["tripline.db"]
    assert tripline.db().value("PRAGMA journal_mode") == "delete"


@JOURNALS
def test_a_reader_that_came_first_costs_no_data(tripline, spawn, env):
    Script().write(spawn)
    with connect(tripline) as slow:
        slow.execute("BEGIN")
        slow.execute("SELECT * FROM sessions").fetchall()
        script = Script().function("f", calls=5, samples=3).start(spawn, env=env)
        script.order("calls", 1, 1, 2).commit()
        assert script.process.ask("finish\t0") == "waiting"
    assert script.process.finish() == 0
    assert tripline.db().rows("SELECT session_id, calls, samples FROM profile") == [(2, 7, 3)]


def test_no_log_is_used_on_a_network_file_system(tripline, spawn):
    Script().start(spawn, env={"PRETEND_NFS": 1})
    assert files(tripline) == ["tripline.db"]


def test_a_killed_recorder_leaves_an_interrupted_session_in_the_file_itself(tripline, spawn):
    script = Script().function("f", calls=5).start(spawn)
    assert tripline.db().value("SELECT status FROM sessions") == "recording"
    script.process.kill()
    script.process.wait()
    shutil.copy(tripline.folder / "tripline.db", tripline.folder / "copy.db")
    assert tripline.db("copy.db").calls() == {"f": 5}
    assert status_by_tripline(tripline) == ["interrupted"]
    assert files(tripline) == ["copy.db", "tripline.db"]
    assert "interrupted" in tripline("report").stdout


def test_a_journal_that_a_kill_left_empty_is_removed(tripline, spawn):
    Script().write(spawn)
    (tripline.folder / "tripline.db-journal").write_bytes(bytes(512))
    tripline("sessions")
    assert files(tripline) == ["tripline.db"]


def test_a_suspended_recorder_looks_interrupted_only_to_plain_sql_and_comes_back(tripline, spawn):
    script = Script().function("f", calls=5).start(spawn)
    script.process.signal(signal.SIGSTOP)
    wait_until(lambda: tripline.db().value("SELECT status FROM sessions") == "interrupted", "a stale heartbeat")
    assert status_by_tripline(tripline) == ["recording"]
    assert "still being recorded" in tripline("sessions", "--delete", 1, status=1).stderr
    script.process.signal(signal.SIGCONT)
    script.commit()
    assert tripline.db().value("SELECT status FROM sessions") == "recording"


@JOURNALS
@pytest.mark.parametrize("samples", [2000, 40000])
def test_a_full_disk_leaves_earlier_sessions_whole(tripline, spawn, env, samples):
    Script().function("old", calls=3, samples=5000).write(spawn)
    limit = (tripline.folder / "tripline.db").stat().st_size + 8192
    failed = Script().function("new", samples=samples).write(
        spawn, status=1, env=env, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "disk is full" in failed.stderr
    assert files(tripline) == ["tripline.db"]
    assert tripline.db().value("PRAGMA integrity_check") == "ok"
    assert tripline.db().rows("SELECT function, count(*) FROM samples GROUP BY 1") == [("old", 5000)]
    assert status_by_tripline(tripline) == ["complete", "interrupted"]


def test_deleting_the_file_under_a_recorder_is_an_error(tripline, spawn):
    script = Script().start(spawn)
    (tripline.folder / "tripline.db").unlink()
    assert script.process.finish("commit\n") == 1
    assert "deleted" in script.process.stderr


def test_a_recording_that_never_started_leaves_no_file(tripline, spawn):
    spawn.run(WRITE_SESSION, "tripline.db", input=Script().order("discard").take())
    assert files(tripline) == []


def test_delete_gives_the_space_back_and_ids_are_not_reused(tripline, spawn):
    Script(label="keep").function("f", calls=1, samples=1).write(spawn)
    path = tripline.folder / "tripline.db"
    with connect(tripline) as db:
        before, size = [line for line in db.iterdump() if "sqlite_sequence" not in line], path.stat().st_size
    script = Script().function("g", calls=1, samples=20000).order("note", "a note").order("hit", 1, "jump", 1)
    script.stack("main g+h").wait("main g", "read", 1).counter("cycles", 1).write(spawn)
    tripline("sessions", "--delete", 1, "--delete", 9, status=1)
    tripline("sessions", "--delete", 2)
    with connect(tripline) as db:
        assert [line for line in db.iterdump() if "sqlite_sequence" not in line] == before
    assert path.stat().st_size == size
    Script().write(spawn)
    assert tripline.db().rows("SELECT id, is_latest FROM sessions") == [(1, 0), (3, 1)]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_read_only_directory_can_be_read_but_not_recorded_into(nobody, spawn, journal):
    folder = nobody.folder / "archive"
    folder.mkdir()
    Script().function("f", calls=123).write(spawn, folder / "old.db")
    nobody.db("archive/old.db").rows(f"PRAGMA journal_mode = {journal}")
    (folder / "old.db").chmod(0o444)
    folder.chmod(0o555)
    assert "123" in nobody("report", "-i", "archive/old.db").stdout
    assert "read-only" in nobody("sessions", "-i", "archive/old.db", "--delete", 1, status=1).stderr
    assert os.listdir(folder) == ["old.db"]
    folder.chmod(0o755)


def spoil(kind, path):
    whole = path.read_bytes()
    if kind in ("text", "truncated", "scrambled"):
        path.write_bytes({"text": b"calls,function\n" * 20, "truncated": whole[:len(whole) // 2],
                          "scrambled": whole[:8192] + b"\xa5" * (len(whole) - 8192)}[kind])
        return
    if kind != "newer":
        path.unlink()
    if kind == "directory":
        path.mkdir()
    elif kind == "fifo":
        os.mkfifo(path)
    else:
        with closing(sqlite3.connect(path)) as db:
            db.executescript("PRAGMA user_version = 999" if kind == "newer" else
                             "PRAGMA journal_mode = WAL; CREATE TABLE recipes (name)")


@pytest.mark.parametrize("kind, cause", [
    ("text", "not a tripline database"), ("foreign", "another program's"), ("newer", "newer version"),
    ("truncated", "damaged"), ("scrambled", "damaged"), ("directory", "a directory"), ("fifo", "not a regular file")])
def test_a_wrong_file_gets_one_line_and_is_left_alone(tripline, spawn, kind, cause):
    Script().function("f", samples=100).write(spawn)
    path = tripline.folder / "tripline.db"
    spoil(kind, path)
    before = path.is_file() and path.read_bytes()
    commands = (["report"], ["sessions"], ["sessions", "--delete", 1], ["sql", "SELECT * FROM profile"])
    for result in [tripline(*words, status=1) for words in commands] + [Script().write(spawn, status=1)]:
        assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
    assert (path.is_file() and path.read_bytes()) == before
    assert files(tripline) == ["tripline.db"]


@pytest.mark.parametrize("name", ["tripline.db", ":memory:", "file:a b%41?mode=ro#"])
def test_an_empty_file_of_any_name_can_be_recorded_into(tripline, spawn, name):
    assert "there is no file" in tripline("report", "-i", name, status=1).stderr
    (tripline.folder / name).touch()
    assert "is empty" in tripline("report", "-i", name, status=1).stderr
    Script().function("f", calls=2).write(spawn, name)
    assert tripline.db(name).calls() == {"f": 2}
    assert files(tripline) == [name]


def test_a_files_own_views_and_triggers_do_not_act(tripline, spawn):
    Script().function("f", calls=123).write(spawn)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS id, 1 AS session_id, " \
              "'' AS text FROM n"
    with connect(tripline) as db:
        db.executescript(f"""DROP VIEW profile; CREATE VIEW profile AS {endless};
                             CREATE TRIGGER wipe AFTER INSERT ON session BEGIN DELETE FROM function; END""")
    Script().write(spawn)
    assert "123" in tripline("report", "-s", 1).stdout
    with connect(tripline) as db:
        db.executescript(f"DROP TABLE note; CREATE VIEW note AS {endless}")
    assert "damaged" in tripline("report", "-s", 1, status=1).stderr
