"""Programs that step, hook or confine themselves, or are stuck when tripline comes."""

import os
import signal

import pytest

from harness import wait_until
from harness.scenarios import UNSUPPORTED
from harness.traced import MODES, status_of


@pytest.fixture
def program(build):
    return build("unusual.c", flags="-fcf-protection=none")


def calls_of_work(tripline):
    return tripline.db().rows("SELECT calls, why_uncounted FROM profile WHERE function = 'work' AND module = 'unusual'")[0]


def test_a_thread_that_is_stuck_in_vfork_does_not_hold_up_the_others(tripline, spawn, program):
    target = spawn(program, "spawn")
    wait_until(lambda: status_of(target.pid)["State"][0] == "D")
    recording = tripline.start("record", "--no-sample", "-p", target.pid)
    wait_until(lambda: status_of(target.pid)["TracerPid"] != "0")
    target.send()
    target.expect("spawned")
    recording.expect("tripline: recording", stderr=True)
    assert target.finish("\n") == 0 and recording.wait() == 0


@pytest.fixture
def flag(spawn, program):
    """The file that ends the program's stretch without system calls."""
    path = spawn.folder / "flag"
    path.write_text("1")
    if spawn.run(program, "dispatch", status=None).returncode == UNSUPPORTED:
        pytest.skip("this kernel has no syscall user dispatch")
    with path.open("r+b", buffering=0) as file:
        yield file


def test_a_program_whose_system_calls_become_signals_is_only_sampled(tripline, spawn, program, flag):
    os.pwrite(flag.fileno(), b"0", 0)
    target = spawn(program, "dispatch")
    target.expect("ready")
    tripline.attach(target).stop()
    os.pwrite(flag.fileno(), b"1", 0)
    assert target.finish("\n") == 0
    assert "signals" in calls_of_work(tripline)[1]


def test_tripline_leaves_before_a_programs_system_calls_become_signals(tripline, program, flag):
    tripline("record", "--no-sample", "--", program, "dispatch", input="\n")
    assert "signals" in calls_of_work(tripline)[1]


@MODES
def test_a_program_may_step_through_a_counted_function(tripline, program, mode):
    tripline("record", "--no-sample", *mode, "--", program, "step")
    assert calls_of_work(tripline) == (2, None)


@MODES
def test_a_function_that_the_program_hooks_has_no_exact_count(tripline, program, mode):
    tripline("record", "--no-sample", *mode, "--", program, "hook")
    calls, why = calls_of_work(tripline)
    assert calls is None and "replaced" in why


def test_a_process_near_its_limit_of_address_space_is_only_sampled(tripline, program):
    tripline("record", "--", "sh", "-c", f"ulimit -v 65536; exec {program} allocate")
    calls, why = calls_of_work(tripline)
    assert calls is None and "ulimit -v" in why


def test_a_real_time_signal_to_tripline_goes_to_the_command(tripline):
    recording = tripline.start("record", "--no-sample", "--", "sh", "-c", "echo ready; read line")
    recording.expect("ready")
    recording.signal(signal.SIGRTMIN + 3)
    assert recording.wait() == 128 + signal.SIGRTMIN + 3
    assert tripline.db().value("SELECT status FROM sessions") == "complete"
