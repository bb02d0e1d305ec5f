"""The user's own routines run as often as what they hook, see the program's state, and leave it as it was."""

import signal
from collections import defaultdict
from pathlib import Path

import pytest

from harness import ROOT, build, code_snapshot, needs
from harness.hooks import FREESTANDING, PLAIN, build_hook
from harness.programs import line_of, sqlite_work
from harness.scripted import Script
from harness.servers import Redis
from harness.tallies import WAYS, record, ways
from harness.traced import MODES, controller_of, footprint, kill_all, rounds, wait_until_untraced

EXAMPLES = ROOT / "docs" / "examples"
EACH_KIND = pytest.mark.parametrize("kind", ["-DENTRY_ONLY", ""], ids=["entry", "all"])
WORK = {"adds_up": {"entry": 5000, "exit": 5000, "loop": 15000, "call": 15000}, "leaf": {"entry": 15000, "exit": 15000}}


def program():
    return build(["hooked.c", "hooked_state.S"], flags="-O0")


def hooking(hook, *patterns):
    return [f"--hook={pattern}={hook}" for pattern in patterns or WORK]


def counters(db):
    found = defaultdict(dict)
    for function, counter, value in db.rows("""SELECT function, counter, value FROM hook_counters
                                               WHERE session_id = (SELECT id FROM sessions WHERE is_latest)"""):
        found[function][counter] = value
    return found


def run(tripline, routine, *options, **more):
    return tripline("record", "--no-sample", *options, "--", program(), routine, **more)


def table(tripline, *arguments):
    return " ".join(tripline("report", *arguments).stdout.split())


def entries_against_calls(db):
    """The functions in which they differ, and how many were compared."""
    rows = db.rows("""SELECT h.function, h.calls, coalesce(c.value, 0) FROM hooked_functions h
                      LEFT JOIN hook_counters c ON c.function_id = h.function_id AND c.counter = 'entry'
                      WHERE h.why_incomplete IS NULL AND (h.calls OR c.value)""")
    assert db.rows("SELECT function FROM hook_counters WHERE counter = 'before init'") == []
    return [row for row in rows if row[1] != row[2]], len(rows)


@ways("attach-lazy")
@pytest.mark.parametrize("routine", ["crowd", "family"])
@EACH_KIND
def test_a_hooks_own_count_is_calls_with_threads_signals_and_children(tripline, way, routine, kind):
    claimed = record(tripline, way, program(), routine, options=hooking(build_hook("counts.c", kind))).check().claimed
    sums, leaves = claimed["adds_up"], claimed["leaf"]
    assert counters(tripline.db()) == ({"adds_up": {"entry": sums}, "leaf": {"entry": leaves}} if kind else {
        "adds_up": {"entry": sums, "exit": sums, "loop": 3 * sums, "call": 3 * sums}, "leaf": {"entry": leaves, "exit": leaves}})


@pytest.mark.parametrize("usual, flags, linker", [
    (PLAIN, "-fno-stack-protector -Wl,--no-as-needed", "ld"), (FREESTANDING, "-Wl,-z,pack-relative-relocs,--hash-style=sysv", "ld"),
    (PLAIN, "-fno-stack-protector -fuse-ld=gold -s", "ld.gold"), (FREESTANDING, "-fuse-ld=lld -Wl,--pack-dyn-relocs=relr", "ld.lld"),
], ids=["plain", "relr", "gold", "lld"])
def test_each_linkers_file_runs(tripline, usual, flags, linker):
    needs(linker)
    run(tripline, "once", *hooking(build_hook("counts.c", flags, usual=usual)))
    assert counters(tripline.db()) == WORK


def test_init_runs_once_for_each_point_and_is_told_where_it_is(tripline):
    address = int(run(tripline, "once", *hooking(build_hook("describes.c"), "adds_up")).stdout.split()[0])
    entry, call = (line_of("hooked.c", f"/* {mark} */") for mark in ("ENTRY", "CALL"))
    found = counters(tripline.db())["adds_up"]
    assert found.pop("state", 0) == 0 and found.pop("points") == 4 and found.pop("address") == address
    assert found == {f"{kind} adds_up hooked hooked.c": line for kind, line in enumerate([entry, call + 3, call, call])}


@pytest.mark.parametrize("way", [way if way == "launch-eager" else pytest.param(way, marks=pytest.mark.soak)
                                 for way in WAYS])
@pytest.mark.parametrize("vectors", ["", "-DVECTORS"], ids=["general", "vectors"])
@EACH_KIND
def test_a_hook_sees_every_register_and_changes_none(tripline, way, vectors, kind):
    if " avx " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX")
    hook = build_hook("wrecks.c", f"{kind} {vectors}")
    calls = record(tripline, way, program(), "state", options=hooking(hook, "keeps")).check().claimed["keeps"]
    assert counters(tripline.db()) == {"keeps": {"right": calls * (1 if kind else 6)}}


def test_two_hooks_share_a_function_that_the_selection_leaves_out(tripline):
    first, second = build_hook("counts.c"), build_hook("counts.c", "-DENTRY_ONLY")
    said = run(tripline, "once", "--include", "main", *hooking(first, "leaf"), *hooking(second, "leaf")).stderr
    assert "; 1 hooked" in said and tripline.db().calls()["leaf"] == 15000
    assert set(tripline.db().rows("SELECT hook, counter, value FROM hook_counters")) == {
        (f"leaf={first}", "entry", 15000), (f"leaf={first}", "exit", 15000), (f"leaf={second}", "entry", 15000)}


def test_every_routine_agrees_with_the_block_counts_of_sqlite(tripline, spawn):
    sqlite = sqlite_work()
    recorded = tripline("record", "--no-sample", "--blocks", "@sqlite_work", *hooking(build_hook("counts.c"), "@sqlite_work"),
                        "--", sqlite, 300)
    assert recorded.stdout == spawn.run(sqlite, 300).stdout
    db = tripline.db()
    wrong, compared = entries_against_calls(db)
    assert wrong == [] and compared > 400
    for counter, truth in {"call": "SELECT function_id, sum(calls) FROM call_site_counts",
                           "loop": "SELECT function_id, sum(count) FROM loop_counts JOIN block_counts USING (function_id, address)"}.items():
        expected = {function: total for function, total in db.rows(f"{truth} GROUP BY 1") if total}
        assert expected and dict(db.rows("SELECT function_id, value FROM hook_counters WHERE counter = ?", counter)) == expected


@pytest.mark.parametrize("kind, function, is_noted", [("", "jumps", True), ("", "note", False), ("-DENTRY_ONLY", "jumps", False)])
def test_exits_that_a_tail_jump_skipped_are_noted(tripline, kind, function, is_noted):
    tripline("record", "--no-sample", *hooking(build_hook("counts.c", kind), function), "--", build("probed.c"), "exits")
    assert bool(tripline.db().rows("SELECT note FROM notes WHERE note LIKE '%tail jump%'")) == is_noted


@pytest.mark.soak
def test_exits_are_the_calls_that_time_saw_return(tripline):
    sqlite = sqlite_work()
    tripline("record", "--no-sample", "--time", "sqlite3*", *hooking(build_hook("counts.c"), "sqlite3*"), "--", sqlite, 100)
    returned = dict(tripline.db().rows("SELECT function_id, timed + lost FROM timings WHERE timed + lost"))
    assert len(returned) > 100
    assert dict(tripline.db().rows("SELECT function_id, value FROM hook_counters WHERE counter = 'exit'")) == returned


@pytest.mark.soak
def test_a_running_redis_is_hooked(tripline, spawn):
    redis = Redis(spawn)
    with tripline.attach(redis.pid, "--no-sample", *hooking(build_hook("counts.c"), "*Command")):
        assert redis.benchmark("-t", "incr", "-c", 4, "-n", 2000).wait() == 0
    assert counters(tripline.db())["incrCommand"]["entry"] == 2000 and entries_against_calls(tripline.db())[0] == []
    assert redis.ask("PING") == "+PONG"


def test_counters_outlast_a_target_that_is_killed(tripline):
    run(tripline, "crash", *hooking(build_hook("counts.c")), status=128 + signal.SIGKILL)
    assert counters(tripline.db()) == WORK


@EACH_KIND
@rounds(3, 300)
def test_attaching_again_and_again_to_a_hot_hook_leaves_nothing_that_grows(tripline, spawn, kind, count):
    target, footprints = spawn(program(), "hot"), []
    assert target.ask() == "alive"
    code = code_snapshot(target.pid)
    for _ in range(count):
        with tripline.attach(target, "--no-sample", "--include", "leaf", *hooking(build_hook("counts.c", kind))):
            assert target.ask() == "alive"
        found = counters(tripline.db())["leaf"]
        # Each of two threads may have been between the count and the hook's additions.
        assert "before init" not in found and abs(found["entry"] - tripline.db().calls()["leaf"]) <= 2
        assert target.ask() == "alive" and code_snapshot(target.pid) == code
        footprints.append(footprint(target.pid))
        tripline.db().path.unlink()
    assert all(each == footprints[1] for each in footprints[1:])
    assert target.finish() == 0


@MODES
@EACH_KIND
@rounds(1, 100)
def test_the_target_survives_all_of_tripline_being_killed_while_a_hook_runs(tripline, spawn, mode, kind, count):
    for number in range(count):
        target = spawn(program(), "hot")
        assert target.ask() == "alive"
        recording = tripline.attach(target, *mode, "--no-sample", "--include", "leaf", "-o", f"{number}.db",
                                    *hooking(build_hook("counts.c", kind)))
        assert target.ask() == "alive"
        kill_all(recording, controller_of(recording))
        wait_until_untraced(target.pid)
        assert target.ask() == "alive" and target.finish() == 0


def test_a_function_that_cannot_be_hooked_says_why(tripline):
    said = tripline("record", "--no-sample", *hooking(build_hook("counts.c"), "holds_data", "odd_jumps"), "--",
                    build(["replicas.c", "replicas.S"], flags="-O0"), "by_hand").stderr
    why = "it may hold data among its instructions"
    assert "; 1 hooked and 1 not" in said
    assert dict(tripline.db().rows("SELECT function, why_incomplete FROM hooked_functions")) == {"holds_data": why, "odd_jumps": None}
    assert f"{why} (holds_data)" in table(tripline) and f"Incomplete in holds_data: {why}" in table(tripline, "--hooks")


@pytest.mark.soak
def test_go_functions_keep_their_calls_and_get_no_hook(tripline):
    record(tripline, "launch-lazy", build("spinning.go"), options=hooking(build_hook("counts.c", "-DENTRY_ONLY"), "main.deep")).check()
    assert "goroutine" in tripline.db().value("SELECT why_incomplete FROM hooked_functions") and not counters(tripline.db())


def test_too_many_counters_make_all_of_the_functions_incomplete(tripline):
    (tripline.folder / "many.c").write_text(f"""#include <tripline_hook.h>
        void tripline_entry(struct tripline_point *point, const struct tripline_registers *registers)
        {{ for (int i = 0; i < 70; i++) tripline_add(point, "{'x' * 30}{'y' * 50}" + i, 1); }}""")
    assert "0 hooked and 1 not" in run(tripline, "once", *hooking(build_hook(tripline.folder / "many.c"), "adds_up")).stderr
    assert tripline.db().rows("SELECT count(value), sum(value_seen), max(length(counter)), min(why_incomplete) FROM hook_counters") == [
        (0, 63 * 5000, 47, "the hook used more than 63 counters in it")]


def test_the_examples_do_what_they_say(tripline):
    run(tripline, "sizes", *hooking(build_hook(EXAMPLES / "sizes.c"), "leaf"), *hooking(build_hook(EXAMPLES / "repeats.c"), "leaf"))
    sizes = [10 * n * n for n in range(1, 101)] + [7] * 100
    limits = [0] + [16 * 4 ** n for n in range(7)]
    expected = {f"up to {high:6,}": sum(low < size <= high for size in sizes) for low, high in zip(limits, limits[1:])}
    expected.update({"up to any size": sum(size > limits[-1] for size in sizes), "bytes": sum(sizes), "hits": 99, "misses": 101})
    assert {row["counter"]: row["value"] for row in tripline.json("report", "--hooks")} == expected
    assert "leaf hits 99 0.495" in table(tripline, "--hooks", "le*")
    assert "none that matches 'main'" in tripline("report", "--hooks", "main", status=1).stderr


def test_a_sum_doubts_a_hook_that_a_part_lacks(tripline, spawn):
    for hooks in ["f=a.so", "f=b.so"], ["f=a.so"]:
        script = Script().function("f", calls=1)
        for hook in hooks:
            script.order("hook", 1, hook, "n", 5, None)
        script.write(spawn)
    tripline("merge", "--sum", "tripline.db")
    assert tripline.db().rows("SELECT hook, value, value_seen, why_incomplete FROM hook_counters WHERE session_id = 3 ORDER BY 1") == [
        ("f=a.so", 10, 10, None), ("f=b.so", None, 5, "this --hook did not name it in every part of the sum")]
