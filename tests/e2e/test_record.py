"""The main job, end to end."""

import re
from collections import Counter

import pytest

from harness import code_snapshot, needs, wait_until
from harness.callgrind import callgrind_calls
from harness.images import listing
from harness.programs import sqlite_work
from harness.servers import Redis
from harness.traced import MODES


def symbols(spawn, program):
    """[(start, end, name)] by nm."""
    rows = [line.split() for line in spawn.run(needs("nm"), "-S", program).stdout.splitlines()]
    return [(int(row[0], 16), int(row[0], 16) + (int(row[1], 16) if len(row) == 4 else 1), row[-1])
            for row in rows if len(row) > 2 and row[-2] in "tTwW"]


def calls_by_callgrind(spawn, program, *arguments):
    """By entry address, less what callgrind counts and we do not: jumps to, from and within a function's own parts."""
    known = symbols(spawn, program)
    mnemonics = dict(re.findall(r"^ *([0-9a-f]+):\t(\w+)", listing(program), re.M))

    def name_at(address):
        return next((name for start, end, name in known if start <= address < end), "")

    entries = {start for start, _, name in known if ".cold" not in name}
    calls = Counter()
    for (callee, site), count in callgrind_calls(spawn, program, *arguments).items():
        is_loop = (site is not None and mnemonics[f"{site:x}"] != "call"
                   and name_at(site).removesuffix(".cold") == name_at(callee))
        if callee in entries and not is_loop:
            calls[callee] += count
    return calls


@MODES
def test_every_function_of_sqlite_has_callgrinds_count(tripline, spawn, mode):
    program = sqlite_work()
    expected = calls_by_callgrind(spawn, program, 5000)
    recorded = tripline("record", *mode, "--", program, 5000)
    assert recorded.stdout == spawn.run(program, 5000).stdout
    # Callgrind gives _init and _fini to no module, and does not see the jump from frame_dummy.
    ours = dict(tripline.db().rows("SELECT address, calls FROM profile WHERE module = ? AND calls IS NOT 0 AND address IS NOT NULL"
                                   " AND function NOT IN ('_init', '_fini', 'register_tm_clones')", program.name))
    assert len(expected) > 400
    assert ours == expected


@MODES
def test_four_threads_lose_no_call(tripline, build, mode):
    assert tripline("record", *mode, "--", build("four_threads.c")).stdout == "8000000\n"
    db = tripline.db()
    assert db.calls()["work"] == 8_000_000
    assert db.calls()["never_called"] == 0
    assert db.rows("SELECT count(DISTINCT tid), min(calls), max(calls) FROM thread_calls WHERE function = 'work'") \
        == [(4, 2_000_000, 2_000_000)]


def test_first_hits_are_in_the_order_of_the_calls(tripline, build):
    tripline("record", "--no-sample", "--", build("four_threads.c"))
    order = tripline.db().rows("SELECT function FROM profile WHERE module = 'four_threads' AND first_hit_ns IS NOT NULL"
                               " AND function IN ('work', 'main', 'run', 'never_called') ORDER BY first_hit_ns")
    assert order == [("main",), ("run",), ("work",)]


@pytest.mark.parametrize("options, counted, left_out", [
    (["--include", "work"], ["work"], ["main", "pthread_create"]),
    (["--include", "w*k", "--include", "@libc"], ["work", "pthread_create"], ["main"]),
    (["--exclude", "work@four_threads"], ["main", "pthread_create"], ["work"]),
    (["--include", "@four_threads", "--exclude", "main"], ["work"], ["main", "pthread_create"]),
])
def test_only_the_selected_functions_are_counted(tripline, build, options, counted, left_out):
    tripline("record", "--no-sample", *options, "--", build("four_threads.c"))
    db = tripline.db()
    truth = {"work": 8_000_000, "main": 1, "pthread_create": 4}
    assert {name: db.calls()[name] for name in counted} == {name: truth[name] for name in counted}
    for name in left_out:
        assert db.rows("SELECT calls, why_uncounted FROM profile WHERE function = ?", name) == [(None, "not selected")]


@MODES
def test_redis_is_profiled_per_request_and_left_as_it_was(tripline, spawn, mode):
    redis = Redis(spawn)
    before = code_snapshot(redis.pid)
    with tripline.attach(redis.pid, *mode):
        assert code_snapshot(redis.pid) != before
        assert redis.benchmark("-t", "set,get", "-n", 20_000).wait() == 0
    assert code_snapshot(redis.pid) == before
    assert redis.ask("PING") == "+PONG"

    calls = tripline.db().calls()
    assert calls["setCommand"] == calls["getCommand"] == 20_000
    assert calls["processCommand"] == 40_000 + calls["configGetCommand"]
    rows = {row["function"]: row for row in tripline.json("report", "--per", "processCommand")}
    assert rows["processCommand"]["calls_per"] == 1
    assert rows["setCommand"]["calls_per"] == pytest.approx(0.5, rel=1e-3)
    assert sum(row["self_ns_per"] or 0 for row in rows.values()) > 0
    assert "processCommand" in tripline("report", "--per", "processCommand").stdout


def test_counts_are_in_the_file_while_it_is_being_recorded(tripline, spawn):
    redis = Redis(spawn)
    with tripline.attach(redis.pid):
        for _ in range(3):
            assert redis.ask("PING") == "+PONG"
        db = tripline.db()
        wait_until(lambda: db.calls().get("pingCommand") == 3, "the counts to be committed")
        assert db.value("SELECT status FROM sessions") == "recording"
    assert db.value("SELECT status FROM sessions") == "complete"
    assert [path.name for path in tripline.folder.glob("tripline.db*")] == ["tripline.db"]


def test_a_program_that_runs_again_has_exact_counts_in_each_process(tripline, build):
    """The later ones are patched before they run."""
    program = build("hot_and_heavy.c")
    tripline("record", "--no-sample", "--", "sh", "-c", f"{program}; {program}; {program}")
    assert tripline.db().rows("SELECT calls FROM thread_calls WHERE function = 'tiny'") == [(100_000,)] * 3
    assert tripline.db().calls(program.name)["idle"] == 0
