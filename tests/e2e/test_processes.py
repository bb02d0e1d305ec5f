"""Children, threads and libraries come and go, and every call is counted."""

import random
import re
import shutil
import signal
import time

import pytest

from harness.scenarios import (assert_left_alone, check_counts, check_scenario, each_counting, each_way, own_counts,
                               status_field)


@pytest.fixture
def family(build, tmp_path):
    for name, level in (("first", "-O2"), ("second", "-O0")):
        shutil.copy(build("plugin.c", flags=f"-shared -fPIC {level} -DNAME={name}", name=f"{name}.so"), tmp_path)
    return build("family.c")


@each_way
@pytest.mark.parametrize("scenario", ["fork", "raw_fork", "vfork", "clone_vm", "posix_spawn", "fork_in_a_race",
                                      "exec_from_thread", "failed_exec", "many_processes"])
def test_children_are_counted_exactly(tripline, family, way, scenario):
    check_scenario(tripline, way, family, scenario)


@each_way
@pytest.mark.parametrize("scenario", ["main_exits_early", "main_exits", "churn", "many_threads"])
def test_threads_may_come_and_go(tripline, family, way, scenario):
    check_scenario(tripline, way, family, scenario)


@each_way
@pytest.mark.parametrize("scenario", ["dlopen", "same_address", "dlopen_cycles"])
def test_libraries_are_counted_from_resolver_to_destructor(tripline, family, way, scenario):
    check_scenario(tripline, way, family, scenario)


@each_way
@pytest.mark.parametrize("scenario", ["crash", "abort", "_exit", "sigkill"])
def test_a_sudden_end_leaves_exact_counts(tripline, family, way, scenario):
    check_scenario(tripline, way, family, scenario)


@each_counting
def test_a_target_killed_from_outside_leaves_exact_counts(tripline, family, spawn, counting):
    target = spawn(family, "fork")
    target.expect("ready")
    recording = tripline.attach(target, *counting)
    target.send()
    target.expect("done")
    target.signal(signal.SIGKILL)
    assert recording.wait() == 0 and target.wait() == -signal.SIGKILL
    check_counts(tripline.db(), own_counts(target.stdout))


@each_way
@pytest.mark.parametrize("scenario, own_calls", [("fork", 257), ("vfork", 256), ("posix_spawn", 1)])
def test_no_children_leaves_them_out_unharmed(tripline, family, way, scenario, own_calls):
    check_scenario(tripline, way, family, scenario, exact=None, options=["--no-children"])
    rounds = 2 if way.startswith("launch") and scenario != "posix_spawn" else 1
    assert tripline.db().value("SELECT sum(calls) FROM profile WHERE symbol GLOB 'step_??'") == own_calls * rounds
    assert tripline.db().value("SELECT count(DISTINCT pid) FROM threads") == 1


@each_counting
@pytest.mark.parametrize("children", [[], ["--no-children"]], ids=["followed", "not_followed"])
def test_a_daemon_outlives_the_command_and_is_clean(tripline, family, counting, children):
    recording = tripline.start("record", *counting, *children, "--", family, "daemon")
    recording.send()
    daemon = int(recording.expect("daemon").split()[1])
    try:
        assert recording.wait_for_exit() == 0
        recording.expect("done")
        check_counts(tripline.db(), own_counts(recording.stdout))
        assert_left_alone(daemon)
        assert int(status_field(daemon, "SigCgt"), 16) & 1 << signal.SIGTRAP - 1 == 0
    finally:
        recording.send()
    recording.expect("calls step_ff 1")


@each_counting
def test_attaching_again_and_again_amid_new_threads_and_children(tripline, family, spawn, counting):
    target = spawn(family, "churn")
    target.expect("ready")
    for _ in range(4):
        tripline.attach(target, *counting).stop()
        assert_left_alone(target.pid)
    assert target.finish() == 0, repr(target)


def test_each_thread_has_its_own_counts(tripline, family):
    tripline("record", "--no-sample", "--", family, "many_threads")
    assert tripline.db().rows("""SELECT count(DISTINCT thread_id), min(calls), max(calls) FROM thread_calls
                                 WHERE function GLOB 'step_??'""") == [(2000, 1, 1)]


@each_counting
def test_loading_a_library_again_takes_no_more_memory(tripline, family, spawn, counting):
    sizes = []
    for scenario in ("same_address", "dlopen_cycles"):
        target = spawn(family, scenario)
        target.expect("ready")
        with tripline.attach(target, *counting):
            target.send()
            target.expect("done")
            with open(f"/proc/{target.pid}/maps") as maps:
                sizes.append(len(maps.readlines()))
    assert sizes[1] <= sizes[0] + 4


@each_counting
@pytest.mark.parametrize("scenario", ["exec", "exec_from_thread", "dlopen", "spawn"])
def test_attaching_and_detaching_in_the_middle_of(tripline, build, spawn, counting, scenario):
    target = spawn(build("unsettled.c", flags="" if scenario == "dlopen" else "-static"), scenario)
    target.expect("busy")
    for _ in range(1 if scenario == "dlopen" else 6):
        tripline.attach(target, *counting).stop()
    with tripline.attach(target, *counting):
        target.send()
        target.expect("ready")
        target.expect("done")
    check_counts(tripline.db(), own_counts(target.stdout))
    assert_left_alone(target.pid)
    assert target.finish() == 0, repr(target)


@each_way
def test_a_library_in_a_namespace_of_its_own_is_counted(tripline, build, way):
    check_scenario(tripline, way, build("unsettled.c"), "dlmopen", exact=None)
    assert tripline.db().value("SELECT calls FROM profile WHERE function GLOB '*cbrt*' AND calls") == (
        2 if way.startswith("launch") else 1)


@each_way
@pytest.mark.parametrize("scenario", ["rings", "rings_later"])
def test_the_kernels_io_uring_threads_are_no_obstacle(tripline, build, way, scenario):
    check_scenario(tripline, way, build("unsettled.c", flags="-static"), scenario)


@each_way
@pytest.mark.parametrize("scenario", ["exit_amid_steps", "exec_amid_steps"])
def test_threads_may_be_killed_in_their_traps(tripline, build, way, scenario):
    check_scenario(tripline, way, build("unsettled.c", flags="-static"), scenario, exact=None)
    calls = [calls for calls, in tripline.db().rows("SELECT calls FROM profile WHERE symbol GLOB 'step_??'")]
    assert None not in calls and sum(calls) >= 64 - 3  # each thread may have drawn a step and not begun it


@each_counting
def test_the_target_may_be_killed_at_any_moment(tripline, build, spawn, counting):
    moments = random.Random(1)
    for _ in range(8):
        target = spawn(build("family.c", flags="-static"), "churn")
        target.expect("ready")
        recording = tripline.start("record", "-p", target.pid, *counting)
        time.sleep(moments.uniform(0, 0.06))
        target.send()
        time.sleep(moments.uniform(0, 0.02))
        target.signal(signal.SIGKILL)
        assert target.wait() == -signal.SIGKILL
        assert recording.wait() == 0 or re.search("has exited|no process", recording.stderr), repr(recording)
