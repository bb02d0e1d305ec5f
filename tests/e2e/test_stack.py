"""`stack` shows what the program and gdb say is there, and leaves the process as it was."""

import csv
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import needs, needs_root, wait_until
from harness.namespaces import CONTAINER, unshare
from harness.programs import quick_gdb
from harness.scenarios import status_field
from harness.traced import children_of

KNOWN = ["shop::Till<long>::add(long, void (*)())", "outer", "main"]
WITH_FRAME_POINTER = "-O0"  # so that a sleeping thread has to be stopped too


def stacks(tripline, pid):
    """{tid: its frames}"""
    found = {}
    for row in tripline.json("stack", "-p", pid):
        found.setdefault(row["tid"], []).append(row)
    return found


def names(frames):
    return [frame["function"] for frame in frames]


def start(spawn, program, way, state="S", **options):
    target = spawn(program, way, **options)
    target.expect("ready")
    wait_until(lambda: status_field(target.pid, "State") == state)
    return target


def assert_known(frames, output):
    """The frames that the program has announced are there in a row, at its lines, and the stack is whole."""
    at = names(frames).index(KNOWN[0])
    assert names(frames)[at:at + 3] == KNOWN
    announced = re.findall(r"^(?:main|outer|add) (\d+)$", output, re.MULTILINE)
    assert [(Path(frame["file"]).name, frame["line"]) for frame in frames[at:at + 3]] == [
        ("stacks.cc", int(line)) for line in reversed(announced)]
    assert frames[-1]["function"] == "_start" and frames[0]["cut_short"] is None


@pytest.fixture
def program(build):
    return build("stacks.cc")


@pytest.mark.parametrize("way, state", [("read", "S"), ("spin", "R")])
@pytest.mark.parametrize("compiler, flags", [("g++", ""), ("g++", WITH_FRAME_POINTER), ("g++", "-static"),
                                             ("clang++", "-O0 -no-pie -w")])
def test_frames_have_the_programs_names_and_lines(tripline, build, spawn, compiler, flags, way, state):
    target = start(spawn, build("stacks.cc", compiler, flags), way, state)
    (frames,) = stacks(tripline, target.pid).values()
    assert_known(frames, target.stdout)
    assert frames[0]["state"] == {"S": "sleeping", "R": "running"}[state]
    assert not any(frame["by_frame_pointer"] for frame in frames)
    assert status_field(target.pid, "TracerPid") == "0"


GDB_ADDRESSES = """
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame = gdb.newest_frame()
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME) and frame.pc():
            print("frame", thread.ptid[1], frame.pc())
        frame = frame.older()
"""
PYTHON_THREADS = """
import sys, threading, time
for wait in threading.Event().wait, lambda: sorted([2, 1], key=lambda _: time.sleep(600)):
    threading.Thread(target=wait, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("kind", ["handler", "python"])
def test_addresses_are_gdbs_and_a_stopped_process_stays_stopped(tripline, program, spawn, kind):
    target = spawn(*([program, kind] if kind == "handler" else [needs("/usr/bin/python3"), "-c", PYTHON_THREADS]))
    target.expect("ready")
    target.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    ours = stacks(tripline, target.pid)
    wait_until(lambda: all(status_field(tid, "State") == "T" for tid in ours), "all to be stopped")
    assert {(frames[0]["state"], frames[0]["cut_short"]) for frames in ours.values()} == {("stopped", None)}
    (tripline.folder / "frames.py").write_text(GDB_ADDRESSES)
    gdb = spawn.run(*quick_gdb(), "-p", target.pid, "-ex", "set backtrace past-main", "-x", "frames.py")
    theirs = {}
    for tid, address in re.findall(r"^frame (\d+) (\d+)$", gdb.stdout, re.MULTILINE):
        theirs.setdefault(int(tid), []).append(int(address))
    assert {tid: [frame["address"] for frame in frames] for tid, frames in ours.items()} == theirs


def test_a_signal_handler_on_another_stack_leads_to_the_fault(tripline, program, spawn):
    target = start(spawn, program, "handler")
    frames = stacks(tripline, target.pid)[target.pid]
    assert "on_fault [signal handler called] faulty" in " ".join(names(frames))
    assert_known(frames, target.stdout)


def test_every_thread_is_shown_after_the_main_one_has_exited(tripline, program, spawn):
    target = start(spawn, program, "threads", "Z")

    def settled():
        found = stacks(tripline, target.pid)
        return sum("pause" in frames[0]["function"] for frames in found.values()) == 2 and found

    threads = wait_until(settled)
    assert [(frames[0]["thread"], frames[0]["state"], frames[0]["cut_short"]) for frames in threads.values()] == [
        ("idle\033[2J", "sleeping", None), ("idle\033[2J", "sleeping", None), ("busy", "running", None)]
    first, second, busy = threads
    text = tripline("stack", "-p", busy).stdout
    assert f'Thread {second} "idle\\x1b[2J", sleeping\n  the same stack as thread {first}\n' in text
    assert re.search(r"  #\d+ +0x[0-9a-f]+  outer  in stacks  at \S*stacks.cc:\d+\n", text)
    rows = csv.DictReader(tripline("stack", "-p", busy, "--format", "csv").stdout.splitlines())
    assert [row["function"] for row in rows if row["tid"] == str(first)] == names(threads[first])


@pytest.mark.parametrize("way, environment, last, why", [
    ("deep", {}, "recurse", "16,384"), ("smash", {}, "smash", "damaged"), ("smash", {"ZERO": 1}, "smash", "damaged"),
    ("generated_without_frame", {}, "[unknown]", "neither unwind information nor a frame pointer")])
def test_a_stack_that_is_cut_short_says_so(tripline, program, spawn, way, environment, last, why):
    target = start(spawn, program, way, env=environment)
    frames = stacks(tripline, target.pid)[target.pid]
    assert frames[-1]["function"] == last and (len(frames) == 16384) == (way == "deep")
    assert why in frames[0]["cut_short"]
    assert tripline("stack", "-p", target.pid).stdout.endswith(f"  cut short: {frames[0]['cut_short']}\n")
    assert target.finish("\n") == 0 and target.stdout.endswith("read 1\n")


def test_generated_code_is_crossed_by_frame_pointer_and_named_by_its_perf_map(tripline, program, spawn):
    target = start(spawn, program, "generated_with_frame")
    perf_map = Path(f"/tmp/perf-{target.pid}.map")
    perf_map.write_text(re.search("generated 0x(.*)", target.stdout)[1] + " a made up\n")
    try:
        frames = stacks(tripline, target.pid)[target.pid]
    finally:
        perf_map.unlink()
    assert_known(frames, target.stdout)
    assert [frame["depth"] for frame in frames if frame["by_frame_pointer"]] == [names(frames).index("made up") + 1]
    assert "~ found by frame pointer" in tripline("stack", "-p", target.pid).stdout


def test_the_vdso_is_crossed(tripline, program, spawn):
    target = start(spawn, program, "clock", "R")

    def in_vdso():
        frames = stacks(tripline, target.pid)[target.pid]
        assert_known(frames, target.stdout)
        return frames[0]["module"] == "[vdso]"

    wait_until(in_vdso)


def test_a_thread_that_cannot_stop_is_shown_as_far_as_possible(tripline, program, spawn):
    target = start(spawn, program, "vfork", "D")
    frames = stacks(tripline, target.pid)[target.pid]
    assert "vfork" in frames[0]["function"] and frames[0]["state"] == "uninterruptible"
    assert "stuck" in frames[0]["cut_short"]  # vfork keeps its return address in a register
    assert target.finish("\n") == 0 and target.stdout.endswith("resumed\n")


def test_no_signal_is_lost_or_doubled(tripline, program, spawn):
    target = start(spawn, program, "signals", "R")
    sent = 0
    for _ in range(8):
        stack = tripline.start("stack", "-p", target.pid)
        while stack.returncode is None:
            os.kill(target.pid, signal.SIGRTMIN)
            sent += 1
            if sent % 1000 == 0:  # beyond its limit, the queue would merge them
                wait_until(lambda: int(status_field(target.pid, "ShdPnd"), 16) == 0)
        assert stack.wait() == 0 and "cut short" not in stack.stdout
    wait_until(lambda: int(status_field(target.pid, "ShdPnd"), 16) == 0)
    target.signal(signal.SIGRTMIN + 1)
    assert target.expect("received") == f"received {sent}"


@pytest.mark.parametrize("call, flags, result", [
    ("read", WITH_FRAME_POINTER, 3), ("poll", WITH_FRAME_POINTER, 1), ("epoll_wait", WITH_FRAME_POINTER, 1),
    ("futex", WITH_FRAME_POINTER, 0), ("timed_epoll_wait", "", 1)])
def test_a_system_call_goes_on(tripline, build, spawn, call, flags, result):
    target = spawn(build("waits.c", flags=flags), call, "resumed")
    wait_until(lambda: status_field(target.pid, "State") == "S")
    frames = stacks(tripline, target.pid)[target.pid]
    assert frames[0]["cut_short"] is None and "main" in names(frames)
    assert target.ask("go") == f"returned {result}, errno 0"


def test_threads_may_come_and_go(tripline, build, spawn):
    target = spawn(build("family.c"), "churn")
    target.expect("ready")
    for _ in range(5):
        assert "main" in names(stacks(tripline, target.pid)[target.pid])
    assert target.finish() == 0


@pytest.mark.parametrize("flags", [WITH_FRAME_POINTER, "-static"])
def test_an_ordinary_user_sees_a_program_that_was_replaced(nobody, build, flags):
    path = Path(shutil.copy(build("stacks.cc", flags=flags), nobody.folder / "with space"))
    target = start(nobody.spawn, path, "read")
    path.unlink()
    shutil.copy(needs("cat"), path)
    assert_known(stacks(nobody, target.pid)[target.pid], target.stdout)


def test_a_deleted_library_is_crossed_even_if_it_cannot_be_named(nobody, program):
    libc = re.search(r"/\S*/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
    copy = Path(shutil.copy(libc, nobody.folder))
    target = start(nobody.spawn, shutil.copy(program, nobody.folder), "read", env={"LD_LIBRARY_PATH": nobody.folder})
    copy.unlink()
    assert_known(stacks(nobody, target.pid)[target.pid], target.stdout)
    assert re.fullmatch("tripline: some frames have no name: .*deleted.*\n", nobody("stack", "-p", target.pid).stderr)


def test_a_process_in_other_namespaces(tripline, build, spawn):
    target = spawn(*unshare(spawn, *CONTAINER), "sh", "-c",
                   'mkdir in && mount -t tmpfs none in && cp "$0" in && exec in/stacks spin', build("stacks.cc", flags=WITH_FRAME_POINTER))
    target.expect("ready")
    (pid,) = children_of(target.pid)
    assert_known(stacks(tripline, pid)[pid], target.stdout)


def test_go_is_followed_by_its_frame_pointers(tripline, build, spawn):
    source = tripline.folder / "waiting.go"
    source.write_text('package main\nimport "os"\n'
                      'func main() { os.Stdout.WriteString("ready\\n"); os.Stdin.Read(make([]byte, 1)) }\n')
    target = spawn(build(source))
    target.expect("ready")
    frames = wait_until(lambda: next((frames for frames in stacks(tripline, target.pid).values()
                                      if "syscall.read" in names(frames)), None))
    assert names(frames)[-3:-1] == ["main.main", "runtime.main"] and frames[0]["cut_short"] is None


def test_refusals_name_the_cause(tripline, build, program, spawn, no_leak_check):
    def refusal(*command):
        process = spawn.run(*command, status=1)
        assert process.stdout == "" and re.fullmatch("tripline: .*\n", process.stderr)
        return process.stderr

    assert "no process" in refusal(tripline.path, "stack", "-p", 2**22 + 1)
    target = start(spawn, program, "spin", "R")
    assert "SYS_PTRACE" in refusal(build("without_syscall.c"), 101, "fail", tripline.path, "stack", "-p", target.pid)
    with tripline.attach(target, "--no-sample", "--include", "outer"):
        assert "already traced" in refusal(tripline.path, "stack", "-p", target.pid)


def test_another_users_process_is_refused(nobody, program, spawn):
    needs_root("to run two users' processes")
    assert "sudo" in nobody("stack", "-p", start(spawn, program, "read").pid, status=1).stderr


def test_wrong_usage(tripline):
    for words, cause in [([], "-p PID"), (["12"], "'12'"), (["-p", "x"], "'x'"), (["--format", "xml"], "'xml'")]:
        assert cause in tripline("stack", *words, status=2).stderr
