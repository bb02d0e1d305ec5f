"""Signals, system calls and job control work as they do without tripline."""

import errno
import os
import pty
import select
import shlex
import signal
import time
from pathlib import Path

import pytest

from harness import needs, wait_until
from harness.scenarios import (assert_left_alone, behaviour, check_counts, check_scenario, each_counting, each_way,
                               own_counts, status_field)

WAITS = {"read": 0, "poll": 7, "select": 270, "epoll_wait": 232, "timed_epoll_wait": 232, "futex": 202,
         "waitpid": 61, "sigsuspend": 130, "sigwaitinfo": 128, "nanosleep": 230}  # and their system calls


@each_way
@pytest.mark.parametrize("scenario", [
    "untouched", "blocked", "ignored", "handled", "handled_once", "handled_and_blocked",
    "handled_on_alternate_stack", "changed_while_recording", "pending_for_thread", "pending_for_process",
    "pending_then_unblocked", "blocked_in_some_threads"])
def test_sigtrap_state_is_kept(tripline, build, way, scenario):
    check_scenario(tripline, way, build("signals.c"), scenario)


@each_way
@pytest.mark.parametrize("scenario", [
    "ignored_across_exec", "blocked_across_exec", "handled_across_exec", "pending_across_exec",
    "ignored_across_spawn", "handled_across_fork"])
def test_sigtrap_state_is_inherited(tripline, build, way, scenario):
    check_scenario(tripline, way, build("signals.c"), scenario)


@pytest.mark.parametrize("way", ["launch-lazy", "attach-lazy"])
@pytest.mark.parametrize("scenario", ["fork_amid_blocked_traps", "clone_without_handlers"])
def test_a_child_that_is_born_without_the_net_has_its_own_sigtrap_state(tripline, build, way, scenario):
    check_scenario(tripline, way, build("unsettled.c", flags="-static"), scenario)


@each_way
@pytest.mark.parametrize("scenario", ["own_int3", "own_int3_at_entry", "fatal_int3", "fatal_int3_though_ignored",
                                      "fatal_int3_though_blocked", "fatal_int3_afterwards"])
def test_the_programs_own_int3_is_its_own(tripline, build, way, scenario):
    check_scenario(tripline, way, build("signals.c"), scenario)


@each_way
@pytest.mark.parametrize("scenario", ["segv_handler", "stack_overflow", "longjmp", "swapcontext", "cancellation",
                                      "alarms", "queued_signals"])
def test_unusual_control_flow_is_counted_exactly(tripline, build, way, scenario):
    check_scenario(tripline, way, build("signals.c"), scenario)


def start_waiting(spawn, build, call):
    target = spawn(build("waits.c"), call, "resumed")
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().split()[0] == str(WAITS[call]), call)
    return target


def end_wait(target, call):
    if call.startswith("sig"):
        target.signal(signal.SIGUSR1)
    else:
        target.send("go")


@each_counting
@pytest.mark.parametrize("call", [call for call in WAITS if call not in ("nanosleep", "timed_epoll_wait")])
def test_a_system_call_outlasts_attach_and_detach(tripline, build, spawn, counting, call):
    native = start_waiting(spawn, build, call)
    end_wait(native, call)
    native.expect("done")
    native.finish()
    target = start_waiting(spawn, build, call)
    tripline.attach(target, *counting).stop()
    assert_left_alone(target.pid)
    assert target.stdout == ""
    with tripline.attach(target, *counting):
        end_wait(target, call)
        target.expect("done")
        target.finish()
    assert behaviour(target) == behaviour(native)
    check_counts(tripline.db(), own_counts(target.stdout))


@each_counting
def test_epoll_wait_with_a_timeout_goes_on_or_fails_as_after_any_stop(tripline, build, spawn, counting):
    target = start_waiting(spawn, build, "timed_epoll_wait")
    tripline.attach(target, *counting).stop()
    assert target.ask("go") in ("returned 1, errno 0", f"returned -1, errno {errno.EINTR}")
    assert target.finish() == 0


@each_counting
def test_a_sleep_is_neither_cut_short_nor_started_again(tripline, build, spawn, counting):
    target = start_waiting(spawn, build, "nanosleep")
    seen_asleep = time.monotonic()
    tripline.attach(target, *counting).stop()
    at_least_ms = int(1000 * (time.monotonic() - seen_asleep))
    assert target.stdout == ""
    target.signal(signal.SIGUSR1)
    assert target.readline() == f"returned -1, errno {errno.EINTR}"
    assert int(target.readline().split()[1]) >= at_least_ms, "by the kernel's account of the time that was left"


def is_stopped(pid):
    return status_field(pid, "State") in "Tt"


@each_counting
@pytest.mark.parametrize("stopped_first", [True, False], ids=["before_attach", "while_attached"])
def test_a_stopped_process_stays_stopped(tripline, build, spawn, counting, stopped_first):
    target = spawn(build("family.c"), "plain")
    target.expect("ready")

    def stop():
        target.signal(signal.SIGSTOP)
        assert os.waitid(os.P_PID, target.pid, os.WSTOPPED).si_status == signal.SIGSTOP
        target.send()

    if stopped_first:
        stop()
    with tripline.attach(target, *counting):
        if not stopped_first:
            stop()
    wait_until(lambda: status_field(target.pid, "State") == "T", "it to be stopped")
    assert_left_alone(target.pid)
    assert target.stdout == "ready\n"
    target.signal(signal.SIGCONT)
    assert target.finish() == 0


@each_counting
def test_a_process_stopped_at_attach_is_counted_once_continued(tripline, build, spawn, counting):
    target = spawn(build("family.c"), "fork")
    target.expect("ready")
    target.signal(signal.SIGSTOP)
    wait_until(lambda: is_stopped(target.pid))
    with tripline.attach(target, *counting):
        target.signal(signal.SIGCONT)
        target.send()
        target.expect("done")
    check_counts(tripline.db(), own_counts(target.stdout))


@each_counting
def test_stops_at_any_moment_lose_no_call(tripline, build, spawn, counting):
    target = spawn(build("family.c"), "many_threads")
    target.expect("ready")
    with tripline.attach(target, *counting):
        target.send()
        for _ in range(100):
            target.signal(signal.SIGSTOP)
            time.sleep(0.0005)
            target.signal(signal.SIGCONT)
            time.sleep(0.0005)
        target.expect("done")
    check_counts(tripline.db(), own_counts(target.stdout))
    assert target.finish() == 0


@each_counting
def test_detaching_amid_first_hits_leaves_no_trap_pending(tripline, build, spawn, counting):
    for delay in (0, 0.001, 0.004):
        target = spawn(build("family.c"), "many_threads")
        target.expect("ready")
        with tripline.attach(target, *counting):
            target.send()
            time.sleep(delay)
        assert target.finish() == 0
        assert sum(own_counts(target.stdout).values()) == 2000


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self, spawn):
        self.terminal, other = pty.openpty()
        self.seen = ""
        spawn(needs("setsid"), "--ctty", needs("bash"), "--norc", "--noediting", "-i", stdin=other, stdout=other,
              stderr=other, start_new_session=False, env={"PS1": "prompt> ", "HISTFILE": "", "HOME": spawn.folder,
                                                          "LC_ALL": "C"})
        os.close(other)
        self.expect("prompt> ")

    def type(self, text, then):
        os.write(self.terminal, text.encode())
        return self.expect(then)

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.terminal], [], [], 20)[0], f"no {text!r} in {self.seen!r}"
            self.seen += os.read(self.terminal, 4096).decode()
        before, _, self.seen = self.seen.partition(text)
        return before

    def status(self):
        self.type("echo status=$?.\n", "status=$?.")
        self.expect("status=")
        return int(self.expect("."))


@pytest.fixture
def shell(spawn):
    shell = Shell(spawn)
    yield shell
    os.close(shell.terminal)


def record_line(tripline, counting, *command):
    return shlex.join(map(str, [tripline.path, "record", *counting, "--", *command]))


@each_counting
def test_ctrl_z_and_fg_work_in_a_shell(tripline, build, shell, counting):
    shell.type(record_line(tripline, counting, build("family.c"), "fork") + "\n", "ready\r\n")
    job = os.tcgetpgrp(shell.terminal)
    for _ in range(2):
        assert "Stopped" in shell.type("\x1a", "prompt> ")
        assert shell.status() == 128 + signal.SIGTSTP
        shell.type("fg\n", " fork\r\n")
        # bash prints the job's name before it hands the terminal over.
        wait_until(lambda: os.tcgetpgrp(shell.terminal) == job and status_field(job, "State") == "S")
    output = shell.type("\n", "done\r\n") + shell.type("\n", "prompt> ")
    assert shell.status() == 0
    check_counts(tripline.db(), own_counts(output))


def test_ctrl_z_right_after_fg_is_not_lost(tripline, build, shell):
    shell.type(record_line(tripline, ["--no-sample"], build("family.c", flags="-static"), "plain") + "\n", "ready\r\n")
    job = os.tcgetpgrp(shell.terminal)
    for _ in range(100):
        shell.type("\x1a", "prompt> ")
        shell.type("fg\n", " plain\r\n")
        while os.tcgetpgrp(shell.terminal) != job or is_stopped(job):  # wait_until() would sleep the moment away
            assert status_field(job, "State") != "Z"
    shell.type("\n\n", "prompt> ")
    assert shell.status() == 0


@each_counting
def test_ctrl_c_ends_the_command_and_keeps_its_counts(tripline, build, shell, counting):
    shell.type(record_line(tripline, counting, build("family.c"), "fork") + "\n", "ready\r\n")
    output = shell.type("\n", "done\r\n")
    shell.type("\x03", "prompt> ")
    assert shell.status() == 128 + signal.SIGINT
    check_counts(tripline.db(), own_counts(output))


@each_counting
def test_ctrl_c_reaches_a_command_that_handles_it_once(tripline, shell, counting):
    # Perl runs handlers between statements, so a signal that comes just before a blocking read would wait for its end.
    script = ("$| = 1; $SIG{INT} = sub { $n++; print uc qq(caught\\n) }; print uc qq(ready\\n);"
              " select undef, undef, undef, 0.01 until $n; <STDIN>; exit $n")
    shell.type(record_line(tripline, counting, needs("perl"), "-e", script) + "\n", "READY")
    shell.type("\x03", "CAUGHT")
    shell.type("\n", "prompt> ")
    assert shell.status() == 1


@each_counting
def test_an_interactive_interpreter_takes_ctrl_c_and_ctrl_z(tripline, shell, counting):
    shell.type(record_line(tripline, counting, needs("/usr/bin/python3"), "-qI") + "\n", ">>> ")
    job = os.tcgetpgrp(shell.terminal)
    shell.type("n = 6; print(n * 111)\n", "666")
    shell.type("while True: n = n * (n != 6 or print(n * 7) or 2)\n\n", "42")
    shell.type("\x03", "KeyboardInterrupt")
    shell.expect(">>> ")
    assert "Stopped" in shell.type("\x1a", "prompt> ")
    shell.type("fg\n", "-qI\r\n")
    wait_until(lambda: os.tcgetpgrp(shell.terminal) == job and status_field(job, "State") == "S")
    shell.type("exit(5)\n", "prompt> ")
    assert shell.status() == 5
    assert tripline.db().calls()["Py_RunMain"] == 1


def test_a_background_command_that_reads_the_terminal_is_stopped(tripline, build, shell):
    shell.type("set -b; " + record_line(tripline, ["--no-sample"], build("family.c"), "plain") + " &\n", "Stopped")
    shell.expect(" plain\r")
    shell.type("fg\n", " plain\r\n")
    shell.type("\n", "done\r\n")
    shell.type("\n", "prompt> ")
    assert shell.status() == 0
