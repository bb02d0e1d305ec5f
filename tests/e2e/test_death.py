"""Whatever happens to tripline, the target lives and computes what it would have."""

import os
import random
import signal
import time

import pytest
from harness import code_snapshot, wait_until
from harness.traced import MODES, controller_of, has_exited, rounds, status_of, wait_until_untraced

SIGNAL_STATE = ("SigBlk", "SigIgn", "SigCgt")
# How long the target takes to get through its functions while they trap, and tripline to attach.
RUN_SECONDS = 0.06
ATTACH_SECONDS = 0.06


class Target:
    """new_functions.c, waiting to start."""

    def __init__(self, spawn, build, *arguments):
        program = build("new_functions.c")
        self.expected = spawn.run(program, arguments[0], 0, input="\n\n").stdout.splitlines()[1]
        self.process = spawn(program, arguments[0], 200, *arguments[1:])
        self.pid = self.process.pid
        self.process.expect("ready")
        self.code = code_snapshot(self.pid)
        self.trap_state = self.sigtrap_state()

    def sigtrap_state(self):
        return [int(status_of(self.pid)[field], 16) >> (signal.SIGTRAP - 1) & 1 for field in SIGNAL_STATE]

    def check_result(self):
        assert self.process.readline() == self.expected

    def check_clean(self):
        assert code_snapshot(self.pid) == self.code
        assert self.sigtrap_state() == self.trap_state
        assert "memfd:tripline" not in open(f"/proc/{self.pid}/maps").read()

    def end(self):
        assert self.process.finish("\n") == 0


def kill_all(recording, controller):
    """The front process is stopped first, so that it cannot clean up in between."""
    recording.signal(signal.SIGSTOP)
    os.kill(controller, signal.SIGKILL)
    recording.signal(signal.SIGKILL)
    recording.wait()
    wait_until(lambda: has_exited(controller), "the controller's death")


@MODES
@rounds(12, 1000)
def test_the_target_survives_the_front_process_being_killed_at_any_moment(tripline, spawn, build, mode, count):
    moments = random.Random(1)
    for _ in range(count):
        target = Target(spawn, build, moments.choice([1, 3]))
        recording = tripline.start("record", "-p", target.pid, *mode, "-o", f"{target.pid}.db")
        time.sleep(moments.uniform(0, ATTACH_SECONDS))
        target.process.send()
        time.sleep(moments.uniform(0, RUN_SECONDS))
        recording.signal(signal.SIGSTOP)
        controller = controller_of(recording)
        recording.signal(signal.SIGKILL)
        target.check_result()
        recording.wait()
        wait_until(lambda: not controller or has_exited(controller), "the controller to leave")
        target.check_clean()
        target.end()
        for leftover in tripline.folder.glob(f"{target.pid}.db*"):
            leftover.unlink()


@MODES
@rounds(12, 1000)
def test_the_front_process_cleans_up_after_a_killed_controller(tripline, spawn, build, mode, count):
    moments = random.Random(2)
    for _ in range(count):
        target = Target(spawn, build, moments.choice([1, 3]))
        recording = tripline.attach(target.pid, *mode, "--no-sample")
        target.process.send()
        time.sleep(moments.uniform(0, RUN_SECONDS))
        os.kill(controller_of(recording), signal.SIGKILL)
        target.check_result()
        assert recording.wait() == 125
        assert "the controller was killed; the program is back as it was" in recording.stderr
        target.check_clean()
        target.end()
        assert tripline.db().value("SELECT status FROM sessions") == "interrupted"
        tripline.db().path.unlink()


def survive_killing_all(tripline, target, mode, delay):
    recording = tripline.attach(target.pid, *mode, "--no-sample", "-o", f"{target.pid}.db")
    controller = controller_of(recording)
    target.process.send()
    time.sleep(delay)
    kill_all(recording, controller)
    target.check_result()
    assert "is back as it was" in tripline("repair", "-p", target.pid).stdout
    target.check_clean()
    target.end()
    for leftover in tripline.folder.glob(f"{target.pid}.db*"):
        leftover.unlink()


@MODES
@rounds(12, 1000)
def test_the_target_survives_all_of_tripline_being_killed(tripline, spawn, build, mode, count):
    moments = random.Random(3)
    for _ in range(count):
        target = Target(spawn, build, moments.choice([1, 3]), *moments.choice([[], ["handle"], ["ignore"]]))
        survive_killing_all(tripline, target, mode, moments.uniform(0, RUN_SECONDS))


DEFEATS_OF_THE_NET = ["block", "reset"]


@rounds(6, 1000)
def test_with_eager_a_target_that_defeats_the_net_survives_too(tripline, spawn, build, count):
    moments = random.Random(4)
    for _ in range(count):
        target = Target(spawn, build, 3, moments.choice(DEFEATS_OF_THE_NET))
        survive_killing_all(tripline, target, ["--eager"], moments.uniform(0, RUN_SECONDS))


@pytest.mark.parametrize("habit", DEFEATS_OF_THE_NET)
@rounds(2, 100)
def test_without_eager_such_a_target_may_die_but_never_computes_wrongly(tripline, spawn, build, habit, count):
    """The figures of docs/safety.md are what this prints under pytest's -s."""
    moments, survivors = random.Random(5), 0
    for _ in range(count):
        target = Target(spawn, build, 1, habit)
        recording = tripline.attach(target.pid, "--no-sample", "-o", f"{target.pid}.db")
        controller = controller_of(recording)
        target.process.send("\n")
        time.sleep(moments.uniform(0, RUN_SECONDS))
        kill_all(recording, controller)
        status = target.process.wait()
        assert (status, target.process.stdout.splitlines()[1:]) in [(0, [target.expected]), (-signal.SIGTRAP, [])]
        survivors += status == 0
        for leftover in tripline.folder.glob(f"{target.pid}.db*"):
            leftover.unlink()
    print(f"{habit}: {survivors} of {count} survived")


@MODES
def test_a_new_recording_takes_over_from_a_killed_one(tripline, spawn, build, mode):
    target = Target(spawn, build, 3)
    recording = tripline.attach(target.pid, *mode, "--no-sample")
    kill_all(recording, controller_of(recording))
    with tripline.attach(target.pid, "--no-sample"):
        target.process.send()
        target.check_result()
    calls = tripline.db().calls()
    assert (calls["f00000"], calls["f33333"]) == (9, 3)
    target.check_clean()
    assert "nothing to repair" in tripline("repair", "-p", target.pid).stdout


@MODES
def test_a_launched_command_outlives_tripline(tripline, spawn, build, mode):
    program = build("new_functions.c")
    expected = spawn.run(program, 3, 0, input="\n\n").stdout.splitlines()[1]
    recording = tripline.start("record", *mode, "--", program, 3, 0)
    recording.expect("ready")
    kill_all(recording, controller_of(recording))
    assert recording.ask() == expected


def test_a_killed_recording_keeps_what_it_had_and_is_marked_interrupted(tripline, spawn, build):
    target = Target(spawn, build, 1)
    recording = tripline.attach(target.pid)
    target.process.send()
    target.check_result()
    db = tripline.db()
    wait_until(lambda: db.calls().get("f33333") == 1, "the counts to be committed")
    recording.stop(signal.SIGKILL, status=None)
    wait_until_untraced(target.pid)
    assert "interrupted" in tripline("sessions").stdout
    wait_until(lambda: db.value("SELECT status FROM sessions") == "interrupted", "the heartbeat to go stale")
    assert db.value("PRAGMA integrity_check") == "ok"
    assert db.calls()["f00000"] == 3
    assert [path.name for path in tripline.folder.glob("tripline.db*")] == ["tripline.db"]


def test_the_controller_leaves_cleanly_when_it_is_asked_to_end(tripline, spawn, build):
    target = Target(spawn, build, 1)
    recording = tripline.attach(target.pid)
    os.kill(controller_of(recording), signal.SIGTERM)
    assert recording.wait() == 0
    target.check_clean()
