"""Whatever happens to tripline, the target lives and computes what it would have."""

import os
import random
import signal
import time

import pytest
from harness import code_snapshot, wait_until
from harness.programs import gofmt
from harness.scenarios import assert_left_alone, behaviour, changed_code
from harness.traced import MODES, MODES_AND_DETAILS, controller_of, has_exited, kill_all, rounds, status_of, wait_until_untraced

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
        self.pid, self.folder = self.process.pid, spawn.folder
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
        for leftover in self.folder.glob(f"{self.pid}.db*"):
            leftover.unlink()


@MODES_AND_DETAILS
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


@MODES_AND_DETAILS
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


@MODES_AND_DETAILS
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
    db.change("UPDATE recorder SET heartbeat = julianday(heartbeat, '-4 seconds')")  # as if they had gone by
    assert db.value("SELECT status FROM sessions") == "interrupted"
    assert db.value("PRAGMA integrity_check") == "ok"
    assert db.calls()["f00000"] == 3
    assert [path.name for path in tripline.folder.glob("tripline.db*")] == ["tripline.db"]


def test_the_controller_leaves_cleanly_when_it_is_asked_to_end(tripline, spawn, build):
    target = Target(spawn, build, 1)
    recording = tripline.attach(target.pid)
    os.kill(controller_of(recording), signal.SIGTERM)
    assert recording.wait() == 0
    target.check_clean()


def check_orphaned(tripline, mode, *command):
    """The scenario acts only when all of tripline has been killed."""
    native = tripline.spawn.run(*command, status=None)
    target = tripline.spawn(*command)
    target.expect("ready")
    recording = tripline.attach(target, *mode, "--no-sample")
    # A thread may have been found with every signal blocked, halfway through pthread_create().
    wait_until(lambda: tripline.db().value("SELECT duration_ns FROM sessions") > 0)
    kill_all(recording, controller_of(recording))
    target.finish()
    assert behaviour(target) == behaviour(native)


@MODES
@pytest.mark.parametrize("program, scenario", [
    ("family.c", "fork"), ("family.c", "vfork"), ("family.c", "posix_spawn"), ("family.c", "exec_from_thread"),
    ("family.c", "churn"), ("unsettled.c", "dlmopen"), ("restricted.c", "change_root_later")])
def test_a_target_that_is_never_repaired_goes_on_with(tripline, build, mode, program, scenario):
    check_orphaned(tripline, mode, build(program), scenario)


@pytest.mark.parametrize("scenario", ["own_int3", "handled_across_fork", "ignored_across_exec", "changed_while_recording"])
def test_with_eager_a_target_that_is_never_repaired_has_its_own_sigtrap(tripline, build, scenario):
    check_orphaned(tripline, ["--eager"], build("signals.c"), scenario)


def test_with_eager_a_go_program_survives_all_of_tripline_being_killed(tripline, spawn):
    program, source = gofmt(spawn)
    target = spawn(program)
    recording = tripline.attach(target, "--eager", "--no-sample")
    kill_all(recording, controller_of(recording))
    assert (target.finish(source), target.stdout) == (0, spawn.run(program, input=source).stdout)


def start_family(tripline, mode):
    """A recorded shell whose child and grandchild wait for a line. Gives the recording and the three pids."""
    script = 'echo $$; (sh -c "echo \\$PPID; echo \\$\\$; read line"; echo middle); echo top'
    recording = tripline.start("record", "--no-sample", *mode, "--", "sh", "-c", script)
    pids = [int(recording.readline()) for _ in range(3)]
    assert all(changed_code(pid) for pid in pids)
    return recording, pids


@MODES
def test_repair_reaches_descendants_and_needs_no_privilege(nobody, mode):
    recording, pids = start_family(nobody, mode)
    kill_all(recording, controller_of(recording))
    assert nobody("repair", "-p", pids[0]).stdout.splitlines() == [f"process {pid} is back as it was" for pid in pids]
    for pid in pids:
        assert_left_alone(pid)
    assert (recording.ask(), recording.readline()) == ("middle", "top")


@MODES
@pytest.mark.parametrize("victim", ["front", "controller"])
def test_a_commands_descendants_are_cleaned_by_whichever_process_is_left(tripline, mode, victim):
    recording, pids = start_family(tripline, mode)
    os.kill(recording.pid if victim == "front" else controller_of(recording), signal.SIGKILL)
    for pid in pids:
        wait_until(lambda: not changed_code(pid), "its code to be back")
        wait_until_untraced(pid)
    assert (recording.ask(), recording.readline()) == ("middle", "top")


def test_repair_leaves_a_living_recording_alone_and_names_what_is_wrong(tripline, spawn, build):
    target = Target(spawn, build, 1)
    with tripline.attach(target.pid, "--no-sample"):
        assert "already traced by tripline-ctl" in tripline("repair", "-p", target.pid, status=1).stderr
        target.process.send()
        target.check_result()
    assert tripline.db().calls()["f00000"] == 3
    assert "no process" in tripline("repair", "-p", 2**22 + 1, status=1).stderr
    for words, cause in [([], "-p PID"), (["12"], "-p PID"), (["-p", "x"], "'x'")]:
        assert cause in tripline("repair", *words, status=2).stderr
