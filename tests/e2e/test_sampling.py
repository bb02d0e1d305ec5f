"""Samples against what the program itself measured, with perf events and with the timer."""

import math
import shutil
import sys

import pytest

from harness.permissions import needs_permission
from harness.programs import without_perf
from harness.stacks import TIMER, both_samplers

ROUNDS = 150
PAGES = 16
IN_KERNEL = """import os, sys
while os.times().system < float(sys.argv[1]):
    os.urandom(1 << 20)
print(os.times().system)"""


@pytest.fixture
def program(build):
    return build("time_split.c")


def assert_split_as_measured(db, stdout):
    true_heavy, true_light = map(int, stdout.split()[-2:])
    (heavy, heavy_samples), (light, light_samples) = db.rows(
        "SELECT self_ns, samples FROM profile WHERE function IN ('heavy', 'light') ORDER BY function")
    samples = heavy_samples + light_samples
    assert samples > 50
    share = true_heavy / (true_heavy + true_light)
    assert share == pytest.approx(0.75, abs=0.1)
    assert heavy / (heavy + light) == pytest.approx(share, abs=4.5 * math.sqrt(share * (1 - share) / samples))
    # In a virtual machine the clock events also count what the host takes away.
    assert 0.8 < (heavy + light) / (true_heavy + true_light) < 1.5


@both_samplers
def test_a_three_to_one_split_is_reported_so(tripline, program, env):
    run = tripline("record", "--", program, ROUNDS, env=env)
    db = tripline.db()
    assert_split_as_measured(db, run.stdout)
    assert db.calls("time_split")["heavy"] == ROUNDS
    assert db.rows("SELECT * FROM samples WHERE module = '[unknown]'") == []
    assert db.value("SELECT DISTINCT file FROM samples WHERE function = 'heavy'").endswith("time_split.c")


@both_samplers
def test_an_attached_process_is_sampled_without_counting(tripline, spawn, program, env):
    target = spawn(program, ROUNDS, "wait")
    target.readline()
    recording = tripline.attach(target, "--no-count", env=env)
    assert target.finish("\n") == 0 and recording.wait() == 0
    assert_split_as_measured(tripline.db(), target.stdout)
    assert tripline.db().rows("SELECT calls, why_uncounted FROM profile WHERE function = 'heavy'") == [
        (None, "--no-count")]


def test_an_ordinary_user_gets_the_same_split(nobody, program):
    run = nobody("record", "--", shutil.copy(program, nobody.folder), ROUNDS)
    assert_split_as_measured(nobody.db(), run.stdout)


def test_the_timer_takes_over_where_perf_events_are_refused(tripline, spawn, program):
    refused = (*without_perf(), tripline.path, "record")
    run = spawn.run(*refused, "--", program, ROUNDS)
    assert "perf events are refused" in run.stderr
    assert tripline.db().value("SELECT sampling FROM sessions") == "timer"
    assert_split_as_measured(tripline.db(), run.stdout)
    assert "leave out -e" in spawn.run(*refused, "-e", "page-faults", "--", program, status=125).stderr


@both_samplers
def test_a_filter_keeps_one_function_and_makes_the_others_time_unknown(tripline, program, env):
    run = tripline("record", "--filter", "heav*", "--", program, ROUNDS // 2, env=env)
    db = tripline.db()
    assert db.rows("SELECT DISTINCT function FROM samples") == [("heavy",)]
    assert db.value("SELECT self_ns FROM profile WHERE function = 'heavy'") > 0.7 * int(run.stdout.split()[0])
    assert db.rows("SELECT calls, self_ns FROM profile WHERE function = 'light'") == [(ROUNDS // 2, None)]


def test_a_filter_may_be_a_range_of_run_time_addresses(tripline, spawn, program):
    target = spawn(program, ROUNDS // 4, "wait")
    recording = tripline.attach(target, "--filter", target.readline())
    assert target.finish("\n") == 0 and recording.wait() == 0
    db = tripline.db()
    assert db.rows("SELECT DISTINCT function FROM samples") == [("heavy",)]
    assert db.rows("SELECT function FROM profile WHERE self_ns IS NOT NULL") == [("heavy",)]


def test_a_filter_may_be_a_module(tripline, program):
    tripline("record", "--filter", "@time_split", "--", program, ROUNDS // 4)
    db = tripline.db()
    assert db.rows("SELECT DISTINCT module FROM samples") == [("time_split",)]
    assert db.rows("SELECT DISTINCT module FROM profile WHERE self_ns IS NOT NULL") == [("time_split",)]


def test_an_extra_event_is_given_per_call(tripline, program):
    needs_permission("perf events")
    tripline("record", "-e", "page-faults", "-c", 1, "--stacks", "none", "--", program, 20)
    db = tripline.db()
    assert db.rows("SELECT calls, self_per_call FROM function_events"
                   " WHERE function = 'touch' AND event = 'page-faults'") == [(20, PAGES)]
    assert db.value("SELECT self_ns FROM profile WHERE function = 'heavy'") > 0


def test_time_in_a_kernel_that_is_not_sampled_is_measured_and_fails_the_gate(tripline):
    needs_permission("perf events")
    for label, seconds in (("short", 0), ("long", 0.7)):
        run = tripline("record", "--no-count", "-e", "cpu-clock:u", "--label", label, "--", sys.executable, "-Sc",
                       IN_KERNEL, seconds)
    db = tripline.db()
    system_ns = db.value("SELECT value FROM counters WHERE event = 'system_time' AND session_id = 2")
    assert 0.8 * float(run.stdout) < system_ns / 1e9 <= db.value("SELECT duration_ns / 1e9 FROM sessions WHERE id = 2")
    said = " ".join(tripline("report").stdout.split())
    assert "in user mode" in said and "was in the kernel, and is in no function's time" in said
    gate = ["--fail-on", "time>50%"]
    assert "over the limit: [not sampled] in [kernel]" in tripline("diff", "short", "long", *gate, status=1).stderr
    tripline("diff", "long", "long", *gate)
    assert "[not sampled]" not in tripline("diff", "short", "long", "--exclude", "@[kernel]").stdout


def test_an_unknown_event_is_refused_in_one_line_before_the_command_runs(tripline, program):
    run = tripline("record", "-e", "cyclez", "--", program, 1, status=125)
    assert run.stdout == ""
    [line] = run.stderr.splitlines()
    assert "cyclez" in line and "cpu-clock" in line


@pytest.mark.parametrize("counting", [(), ("--no-count",)], ids=["counting", "not-counting"])
def test_the_timer_cuts_no_system_call_short(tripline, build, counting):
    run = tripline("record", *counting, "--", build("long_calls.c"), env=TIMER)
    assert run.stdout == "0 failed, 0 cut short, 0 with wrong bytes\n"
    assert tripline.db().value("SELECT sum(samples) FROM profile WHERE function = 'getrandom'") > 0
