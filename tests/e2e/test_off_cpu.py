"""Blocked time, against what the program itself measured: from context switches, and from the timer."""

import json
import shutil

import pytest

from harness import wait_until
from harness.scripted import MS
from harness.stacks import both_samplers, names, stacks_of


def waits_under(db, function):
    """(reasons, waits, total_ns, max_ns, stacks without the libraries' frames) of the waits below a function."""
    stacks = stacks_of(db)
    rows = [row for row in db.rows("SELECT reason, waits, total_ns, max_ns, stack_id FROM off_cpu")
            if function in names(stacks[row[4]])]
    reasons, waits, totals, longest, ids = zip(*rows) if rows else [()] * 5
    return (set(reasons), sum(waits), sum(totals), max(longest, default=0),
            {names(stacks[stack], "sleeper") for stack in ids})


def assert_rested(db, stdout):
    """The program's own figure includes the wait for a CPU after each sleep, which only perf's does too."""
    for function, reason, count, each_ms, measured in zip(
            ("nap", "doze"), ("clock_nanosleep", "pselect6"), (10, 5), (20, 10), map(int, stdout.split())):
        reasons, waits, total_ns, max_ns, stacks = waits_under(db, function)
        assert reason in reasons and stacks == {(function, "rest", "main", "_start")}
        if db.value("SELECT off_cpu FROM sessions") == "perf":
            assert waits == count and count * each_ms * MS * 0.99 <= total_ns <= measured
            assert max_ns >= 0.99 * each_ms * MS
        else:
            # On a busy machine the timer comes late, and misses a wait.
            assert count / 2 <= waits <= count and count * each_ms * MS / 2 <= total_ns <= 1.5 * measured


@both_samplers
@pytest.mark.parametrize("flags", ["-O2", "-O0"])
def test_ten_sleeps_of_20_ms_are_200_ms_under_their_caller(tripline, build, flags, env):
    run = tripline("record", "--off-cpu", "--", build("sleeper.c", flags=flags), env=env)
    assert_rested(tripline.db(), run.stdout)
    assert "nap" in tripline("report", "--off-cpu").stdout


def test_an_ordinary_user_sees_them_too(nobody, build):
    run = nobody("record", "--off-cpu", "--no-count", "--", shutil.copy(build("sleeper.c"), nobody.folder))
    assert_rested(nobody.db(), run.stdout)


@both_samplers
@pytest.mark.parametrize("counting", [(), ("--no-count",)], ids=["counting", "not-counting"])
def test_waits_that_outlast_the_recording_are_there_while_it_runs(tripline, spawn, build, counting, env):
    target = spawn(build("sleeper.c"), "attach")
    target.readline()
    db = tripline.db()
    expected = {"wants_lock": "futex", "hibernates": "clock_nanosleep", "reads_input": "read"}
    with tripline.attach(target, "--off-cpu", *counting, env=env):
        wait_until(lambda: all(waits_under(db, function)[2] > 450 * MS for function in expected))
    duration_ns = db.value("SELECT duration_ns FROM sessions")
    for function, reason in expected.items():
        reasons, _, total_ns, max_ns, _ = waits_under(db, function)
        assert reason in reasons and 450 * MS < max_ns <= total_ns <= duration_ns
    assert target.finish("\n") == 0


@both_samplers
def test_waiting_for_a_cpu_or_for_tripline_is_not_being_blocked(tripline, build, env):
    tripline("record", "--off-cpu", "--", build("sleeper.c"), "busy", env=env)
    assert tripline.db().value("SELECT total_ns FROM profile WHERE function = 'competes'") > 100 * MS
    assert waits_under(tripline.db(), "competes")[1] <= 1  # a page fault may wait for the other thread's


@both_samplers
def test_without_stacks_a_wait_still_has_its_function_and_reason(tripline, build, env):
    tripline("record", "--off-cpu", "--stacks", "none", "--", build("sleeper.c"), env=env)
    assert tripline.db().rows("SELECT function, reason, stack_id FROM off_cpu ORDER BY total_ns DESC LIMIT 1") == [
        ("clock_nanosleep", "clock_nanosleep", None)]


def test_blocked_time_is_recorded_only_when_asked_for(tripline, build):
    tripline("record", "--", build("sleeper.c"))
    assert tripline.db().rows("SELECT * FROM off_cpu") == []
    assert "--no-sample" in tripline("record", "--off-cpu", "--no-sample", "--", "true", status=125).stderr


def test_diff_compares_each_functions_waits(tripline, build):
    for requests in (1000, 5000):
        tripline("record", "--off-cpu", "--include", "serve", "--", build("app.c"), requests)
    stored = tripline.db().rows("SELECT total(o.waits), total(o.total_ns) FROM sessions s LEFT JOIN off_cpu o "
                                "ON o.session_id = s.id AND reason = 'clock_nanosleep' GROUP BY s.id ORDER BY s.id")

    def flushes(*options):
        rows = json.loads(tripline("diff", 1, 2, "--off-cpu", "--format", "json", *options).stdout)
        return [row for row in rows if row["reason"] == "clock_nanosleep"]

    (row,) = flushes()
    assert row["function"] == "flush_log" and row["blocked_ns_change"] == stored[1][1] - stored[0][1]
    assert [(row[f"{side}_waits"], row[f"{side}_blocked_ns"]) for side in ("base", "new")] == stored
    assert flushes("--per", "serve")[0]["blocked_ns_change"] == pytest.approx(
        stored[1][1] / 5000 - stored[0][1] / 1000, abs=1)
    assert flushes("--exclude", "flush_log") == []
    text = tripline("diff", 1, 2).stdout
    assert "\nBlocked " in text and "clock_nanosleep flush_log" in " ".join(text.split())
