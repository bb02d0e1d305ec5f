"""top: its figures, its keys, and that neither the target nor the terminal is the worse for it."""

import csv
import fcntl
import io
import json
import os
import re
import shlex
import shutil
import signal
import termios
from collections import Counter
from pathlib import Path

import pytest

from harness import build, code_snapshot, needs, wait_until
from harness.scenarios import assert_left_alone, status_field
from harness.servers import Redis
from harness.terminal import terminal  # noqa: F401
from harness.traced import (MODES, children_of, controller_of, is_stopped, kill_all, of_each_thread, read_memory, rounds,
                            wait_until_untraced)

STEERED = ["steered.c", "steered.S"]
OWN = ("--include", "@steered", "--no-sample")
EAGER_IN_SOAK = pytest.mark.parametrize("mode", [(), pytest.param(("--eager",), marks=pytest.mark.soak)], ids=["lazy", "eager"])


def start_steered(spawn, program=None):
    target = spawn(program or build(STEERED))
    assert target.ask() == "ok"
    target.code = code_snapshot(target.pid)
    return target


@pytest.fixture
def target(spawn):
    return start_steered(spawn)


def assert_unharmed(target):
    wait_until_untraced(target.pid)
    assert code_snapshot(target.pid) == target.code
    assert target.ask("work 5") == "ok"


def start_plain(tripline, target, *options, **streams):
    top = tripline.start("top", "-p", target.pid, "-I", "100ms", *options, **streams)
    top.expect("tripline: watching", stderr=True)
    return top


@pytest.fixture
def top(tripline, terminal):
    def start(target, *options, **settings):
        screen = terminal(tripline.path, "top", "-p", target.pid, "-I", "100ms", *options, **settings)
        screen.expect("calls/s")
        return screen

    return start


def row_of(screen, name):
    """The words of a function's row, or none."""
    return next((line.split() for line in screen.text.splitlines()[3:-2] if name in line.split()), [])


def select(screen, name):
    screen.type(f"/{name}\r")
    screen.expect(f"only '{name}'")
    screen.wait_until(lambda: name in screen.text.splitlines()[3].split(), f"the row of {name}")


def stop_counting(screen, name):
    select(screen, name)
    screen.type("s")
    screen.expect(f"stopped counting {name}")  # its row may still say so from the last time
    screen.wait_until(lambda: "stopped" in row_of(screen, name), f"{name} to be stopped")


def resume_counting(screen, name):
    select(screen, name)
    screen.type("s")
    screen.expect(f"counting {name} again")


def quit_top(screen):
    screen.type("q")
    assert screen.wait() == 0 and screen.is_restored()


def counts_of(tripline, name):
    return tripline.db().rows("SELECT calls, calls_at_least, why_uncounted FROM profile WHERE function = ?", name)[0]


def code_of(pid, program, address):
    """The first bytes of a function, as they are now."""
    base = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if line.endswith(str(program)))
    return read_memory(pid, int(base.split("-")[0], 16) + address, 6)


# Plain text


def test_the_intervals_add_up_to_the_programs_own_count_and_no_file_is_left(tripline, target):
    top = start_plain(tripline, target, "--format", "csv", *OWN)
    assert [target.ask(line) for line in ("work 1000", "fork", "exec", "work 234")] == ["ok"] * 4
    wait_until(lambda: ",work," in top.stdout)
    assert (target.ask("work 5"), target.finish(), top.wait()) == ("ok", 0, 0)
    rows = [row for row in csv.DictReader(io.StringIO(top.stdout)) if row["function"] == "work"]
    assert sum(int(row["calls"]) for row in rows) == 1000 + 3 * 234 + 3 * 5
    assert float(rows[0]["calls_per_second"]) == pytest.approx(int(rows[0]["calls"]) * 1e9 / int(rows[0]["interval_ns"]))
    assert {row[name] for row in rows for name in ("samples", "share", "self_ns_per_call")} == {""}
    assert f"process {target.pid} has ended" in top.stderr and not os.listdir(tripline.folder)


def test_figures_agree_with_the_stored_session_and_the_program(tripline, spawn):
    target = spawn(build("hot_and_heavy.c"), 600_000)
    wait_until(lambda: any("hot_and_heavy" in path for path, _ in code_snapshot(target.pid)))
    rows = json.loads(tripline("top", "-p", target.pid, "-I", "200ms", "-d", "0.6", "--format", "json", "--include",
                               "@hot_and_heavy", "-o", "kept.db").stdout)
    sums = Counter()
    for row in rows:
        sums.update({(row["function"], name): row[name] or 0 for name in ("calls", "samples")})
        if row["samples"] and row["calls"]:
            assert row["self_ns_per_call"] == pytest.approx(row["self_ns"] / row["calls"], rel=1e-3)
    for name, calls, samples in tripline.db("kept.db").rows(
            "SELECT function, calls, samples FROM profile WHERE function IN ('tiny', 'heavy')"):
        assert (sums[name, "calls"], sums[name, "samples"]) == (calls, samples) and calls
    assert abs(sums["tiny", "calls"] - 100_000 * sums["heavy", "calls"]) <= 100_000
    first = [row for row in rows if row["time_ns"] == rows[0]["time_ns"]]
    assert sum(row["share"] for row in first) == pytest.approx(1)
    assert [row["share"] for row in first] == sorted((row["share"] for row in first), reverse=True)


def test_a_function_that_is_given_up_has_no_rate(tripline, spawn):
    target = spawn(build("hot_and_heavy.c"), 600_000)
    wait_until(lambda: any("hot_and_heavy" in path for path, _ in code_snapshot(target.pid)))
    top = start_plain(tripline, target, "--format", "csv", "--max-overhead", 1, "--include", "@hot_and_heavy")
    row = wait_until(lambda: re.search(r".*,tiny,.*--max-overhead.*\n", top.stdout))[0].split(",")
    assert row[5:7] == ["", ""] and row[10] == ""


def test_a_function_that_the_program_hooks_loses_its_rate_at_once(top, target):
    screen = top(target, *OWN)
    assert target.ask("work 10") == "ok"
    select(screen, "other")
    assert row_of(screen, "other")[1] != "-" and target.ask("hook") == "ok"
    screen.expect("not counted: the program replaced its code")
    assert row_of(screen, "other")[1] == "-"
    quit_top(screen)


def test_plain_text_has_a_table_for_each_refresh(tripline, target):
    tables = tripline("top", "-p", target.pid, "-I", "100ms", "-n", 3, *OWN).stdout.split("\n\n")
    assert len(tables) == 4 and all(re.match(r"0:\d\d  last ", table) for table in tables[:3])
    assert_unharmed(target)


def test_an_ordinary_user_is_told_when_the_kernel_is_left_out(nobody):
    target = start_steered(nobody.spawn, shutil.copy(build(STEERED), nobody.folder))
    said = nobody("top", "-p", target.pid, "-I", "100ms", "-n", 1, "--include", "@steered", "-o", "tripline.db").stdout
    lacks_kernel = "only user mode" in nobody("report").stdout
    assert "of a CPU" in said and ("in user mode" in said) == lacks_kernel
    assert_unharmed(target)


@pytest.mark.parametrize("options, word", [
    ((), "-p"), (("--", "true"), "-p"), (("-p", 1, "-I", "10ms"), "-I"), (("-p", 1, "-n", 0), "-n"),
    (("-p", 1, "--sort", "size"), "--sort"), (("-p", 1, "--label", "x"), "-o"), (("-p", 1, "-g"), "-g")])
def test_wrong_options_are_refused_in_one_line(tripline, target, options, word):
    [line] = tripline("top", *(target.pid if each == 1 else each for each in options), status=2).stderr.splitlines()
    assert word in line and "top --help" in line


def test_a_pattern_that_matches_nothing_is_an_error(tripline, terminal, target):
    screen = terminal(tripline.path, "top", "-p", target.pid, "--include", "no_such", "--no-sample")
    assert screen.wait() == 1 and "matches nothing" in screen.text and screen.modes() == screen.first_modes
    assert_unharmed(target)


def test_a_closed_pipe_ends_it(tripline, target):
    reading, writing = os.pipe()
    top = start_plain(tripline, target, *OWN, stdout=writing)
    os.close(writing)
    os.close(reading)
    assert top.wait() == 0
    assert_unharmed(target)


def test_a_reader_that_is_stuck_holds_up_nothing_and_misses_no_call(tripline, target):
    reading, writing = os.pipe()
    os.write(writing, b"\n" * fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ))
    top = start_plain(tripline, target, *OWN, "--format", "csv", stdout=writing)
    os.close(writing)
    assert target.ask("work 77") == "ok"
    wait_until(lambda: any("pipe_write" in channel for channel in of_each_thread(top.pid, "wchan")))
    assert (target.ask("work 23"), target.finish()) == ("ok", 0)
    with open(reading) as output:
        assert sum(int(row["calls"]) for row in csv.DictReader(io.StringIO(output.read().lstrip()))
                   if row["function"] == "work") == 100
    assert top.wait() == 0


# Stopping and resuming


@MODES
def test_stopping_restores_the_code_and_resuming_counts_exactly_in_every_process(tripline, spawn, top, target, mode):
    program = build(STEERED)
    work = int(re.search(r"^(\w+) T work$", spawn.run(needs("nm"), program).stdout, re.M)[1], 16)
    original = code_of(target.pid, program, work)
    screen = top(target, *OWN, *mode, "-o", "tripline.db")
    assert [target.ask(line) for line in ("fork", "work 100")] == ["ok"] * 2
    stop_counting(screen, "work")
    assert [target.ask(line) for line in ("fork", "exec", "work 5000")] == ["ok"] * 3
    family = [target.pid, *children_of(target.pid)]
    screen.wait_until(lambda: [code_of(pid, program, work) for pid in family] == [original] * 4)
    # A program that starts meanwhile is counted for a moment.
    early = wait_until(lambda: tripline.db().value("SELECT calls FROM profile WHERE function = 'other'") == 6 and
                       counts_of(tripline, "work")[1])
    assert early in range(200, 5201) and target.ask("work 9999") == "ok"
    resume_counting(screen, "work")
    assert target.ask("work 7") == "ok"
    screen.type("a")
    screen.expect("average")
    screen.wait_until(lambda: row_of(screen, "work")[:3] == ["-", "-", "-"], "an average without a rate")
    quit_top(screen)
    assert counts_of(tripline, "work") == (None, early + 4 * 7, "counting it was stopped in top")
    assert counts_of(tripline, "other")[0] == 2 + 3 * 4
    assert_unharmed(target)
    for pid in family:
        assert_left_alone(pid)


@MODES
def test_resuming_moves_threads_that_are_in_the_first_bytes(tripline, top, target, mode):
    screen = top(target, *OWN, *mode, "-o", "tripline.db")
    assert [target.ask("settle"), target.ask("cycle")] == ["ok"] * 2
    for name in ("spinner", "reader"):
        stop_counting(screen, name)
    assert target.ask("cycle") == "ok"
    for name in ("spinner", "reader"):
        resume_counting(screen, name)
    assert [target.ask("cycle") for _ in range(3)] == ["ok"] * 3
    quit_top(screen)
    assert [counts_of(tripline, name)[1] for name in ("spinner", "reader")] == [5, 5]
    assert_unharmed(target)


@rounds(2, 200)
@EAGER_IN_SOAK
def test_a_hot_function_loses_and_regains_its_shortcuts_under_threads_and_signals(top, spawn, mode, count):
    target = spawn(build(["hot.c", "hot.S"]), "signalled")
    _, relayed, call, _ = (int(word, 0) for word in target.readline().split())

    def code():
        return read_memory(target.pid, relayed, 9), read_memory(target.pid, call, 5)

    original, before = code(), code_snapshot(target.pid)
    screen = top(target, "--include", "@hot", "--no-sample", *mode)
    screen.wait_until(lambda: code()[0].endswith(b"\xff\x54\x24\xf8") and
                      (mode or code()[1] != original[1] and code()[1][0] == 0xe8), "the shortcuts")
    patched = code()
    for _ in range(count):
        stop_counting(screen, "relayed")
        assert code() == original
        resume_counting(screen, "relayed")
        assert code() == patched
    screen.wait_until(lambda: re.fullmatch(r"[\d.]+[kMG]", row_of(screen, "relayed")[1]), "a rate")
    stop_counting(screen, "relayed")
    quit_top(screen)
    assert code_snapshot(target.pid) == before and target.finish("\n") == 0, repr(target)


@rounds(1, 200)
@EAGER_IN_SOAK
def test_all_of_tripline_may_be_killed_while_it_stops_and_resumes(tripline, top, spawn, mode, count):
    target = spawn(build(["hot.c", "hot.S"]), "signalled")
    target.readline()
    before = code_snapshot(target.pid)
    for _ in range(count):
        screen = top(target, "--include", "relayed", "--no-sample", *mode)
        stop_counting(screen, "relayed")
        controller = controller_of(screen.process)
        screen.type("s" * 1000)
        screen.wait_until(lambda: re.search("counting relayed( again)?$", screen.text, re.M), "an answer")
        kill_all(screen.process, controller)
        screen.wait_until(screen.is_restored, "the terminal to be restored")
        screen.close()
        tripline("repair", "-p", target.pid)
        assert code_snapshot(target.pid) == before
    assert target.finish("\n") == 0, repr(target)


def test_a_process_that_job_control_has_stopped_stays_so(top, target):
    screen = top(target, *OWN)
    assert target.ask("settle") == "ok"
    stop_counting(screen, "spinner")
    target.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    resume_counting(screen, "spinner")
    stop_counting(screen, "reader")
    quit_top(screen)
    wait_until(lambda: is_stopped(target.pid))
    target.signal(signal.SIGCONT)
    assert target.ask("cycle") == "ok"
    assert_unharmed(target)


def test_a_patch_that_carries_a_notice_is_not_stopped(top, target):
    screen = top(target, "--include", "_dl_debug_state", "--no-sample")
    assert target.ask("exec") == "ok"
    select(screen, "_dl_debug_state")
    screen.type("s")
    screen.expect("_dl_debug_state stays counted")
    quit_top(screen)


def toggle_many(screen, count):
    """Stops a dozen of the busiest functions at a time, and resumes them."""
    screen.type("c")
    for turn in range(count):
        screen.wait_until(lambda: screen.text.splitlines()[15] and not re.search(" stopped |PAUSED", screen.text), "rows")
        screen.type("p")
        screen.expect("PAUSED")
        for answer in ("^stopped counting|stays counted", "again$|stays counted"):
            screen.type("g" + "j" * (turn % 4 * 3) + "sj" * 12)
            screen.wait_until(lambda: re.search(answer, screen.text, re.M), answer)
        screen.type("p")


@pytest.mark.soak
@MODES
def test_a_loaded_redis_fails_no_request_while_functions_are_stopped_and_resumed(top, spawn, mode):
    redis = Redis(spawn)
    before = code_snapshot(redis.pid)
    load = redis.benchmark("-l", "-t", "set,get,incr,lpush,lpop")
    screen = top(redis, *mode, size=(40, 120))
    toggle_many(screen, 30)
    quit_top(screen)
    assert load.returncode is None and redis.ask("PING") == "+PONG" and code_snapshot(redis.pid) == before


@pytest.mark.soak
def test_a_go_program_that_starts_meanwhile_bears_stopping_and_resuming(top, spawn):
    target = spawn("sh", "-c", f"echo; read line; yes | {build('growing_stacks.go')} | stdbuf -oL uniq")
    target.readline()
    screen = top(target, "--include", "@growing_stacks", size=(40, 120))
    assert target.ask() == "ready"
    toggle_many(screen, 30)
    quit_top(screen)
    assert target.stdout.splitlines()[2:] in ([], ["120000 120000 120000"]) and not target.stderr
    assert target.returncode is None


# The screen


def test_sorting_searching_and_pausing(top, target):
    screen = top(target, *OWN)

    def names():
        return [line.split()[-2] for line in screen.text.splitlines()[3:-2] if line.endswith("steered")]

    assert target.ask("work 1000") == "ok"
    for keys, order in [("ac", ["work", "other"]), ("r", ["other", "work"]), ("f", ["other", "work"]),
                        ("r", ["work", "other"]), ("/OTX\x7f\r", ["other"]), ("/work\r", ["work"])]:
        screen.type(keys)
        screen.wait_until(lambda: [name for name in names() if name in ("work", "other")] == order, keys)
    screen.type("/\rp")
    screen.expect("PAUSED")
    frozen = names()
    assert target.ask("settle") == "ok"
    screen.type("?")
    screen.expect("Any key goes back")
    screen.type("x")
    screen.expect("PAUSED")
    assert "spinner" not in frozen and "spinner" not in names()
    screen.type("p")
    screen.wait_until(lambda: "spinner" in names())
    quit_top(screen)


def test_any_size_and_any_name_fit(top, spawn):
    hostile, wide = "a\x1b[2J\x1b]0;title\x07\n\udcff", "関数" * 200
    spawn.run(needs("objcopy"), "--redefine-sym", f"work={hostile}", "--redefine-sym", f"other={wide}",
              build(STEERED), "steered")
    target = start_steered(spawn, spawn.folder / "steered")
    screen = top(target, *OWN)
    assert target.ask("work 10") == "ok"
    screen.type("ac")
    screen.expect(r"a\x1b[2J\x1b]0;title\x07\n\xff")
    screen.wait_until(lambda: re.search(r"  [関数]+…[関数]+ +steered$", screen.text, re.M), "the wide name")
    assert b"\x07" not in screen.output
    for size in [(1, 1), (2, 7), (3, 20), (6, 40), (9, 3), (60, 300), (12, 50)]:
        seen = len(screen.output)
        screen.resize(*size)
        screen.wait_until(lambda: b"\x1b[H\x1b[J" in screen.output[seen:], f"a fresh screen at {size}")
    screen.wait_until(lambda: screen.text.splitlines()[-1].startswith("q quit"), "the keys in the last line")
    assert "calls/s" in screen.text.splitlines()[2] and "module" not in screen.text
    quit_top(screen)


@pytest.mark.parametrize("term", ["no-such-terminal", "dumb", None])
def test_a_terminal_that_cannot_be_drawn_on_gets_plain_text(tripline, terminal, target, term):
    screen = terminal(tripline.path, "top", "-p", target.pid, "-I", "100ms", "-n", 1, *OWN, env={"TERM": term})
    assert screen.wait() == 0 and "plain text" in screen.text and b"\x1b" not in screen.output


@pytest.mark.parametrize("way", ["Ctrl-C", "SIGTERM", "SIGHUP", "SIGKILL", "controller", "hangup"])
def test_however_it_ends_the_target_and_the_terminal_are_as_they_were(top, target, way):
    screen = top(target, *OWN)
    assert target.ask("work 10") == "ok"
    stop_counting(screen, "work")
    if way == "hangup":
        screen.close()
        screen.process.wait()
    else:
        if way == "Ctrl-C":
            screen.type("\x03")
        elif way == "controller":
            os.kill(controller_of(screen.process), signal.SIGKILL)
        else:
            os.killpg(screen.process.pid, signal.Signals[way])
        assert screen.wait() == {"SIGKILL": -signal.SIGKILL, "controller": 1}.get(way, 0)
        screen.wait_until(screen.is_restored, "the terminal to be restored")
    assert_unharmed(target)


def test_the_targets_exit_leaves_the_average_on_the_terminal(top, target):
    screen = top(target, *OWN)
    assert (target.ask("work 10"), target.finish(), screen.wait()) == ("ok", 0, 0)
    assert screen.is_restored() and re.search(rb"work .*has ended", screen.output.rpartition(b"?1049l")[2], re.S)


def test_a_blocked_terminal_holds_up_neither_the_target_nor_leaving(top, target):
    screen = top(target, *OWN)
    termios.tcflow(screen.slave, termios.TCOOFF)
    screen.type("?")
    assert [target.ask(line) for line in ("work 10", "exec", "work 10")] == ["ok"] * 3
    screen.process.signal(signal.SIGTERM)
    assert screen.process.wait() == 0
    assert_unharmed(target)
    termios.tcflow(screen.slave, termios.TCOON)
    screen.wait_until(screen.is_restored, "the terminal to be restored")


def test_ctrl_z_bg_and_fg(tripline, terminal, target):
    shell = terminal(needs("bash"), "--norc", "--noediting", "-i", env={"PS1": "prompt> ", "HISTFILE": ""})
    shell.type(shlex.join(map(str, [tripline.path, "top", "-p", target.pid, "-I", "100ms", *OWN])) + "\n")
    shell.expect("calls/s")
    job = os.tcgetpgrp(shell.master)
    shell.type("\x1a")
    shell.expect("Stopped")
    assert shell.is_restored() and status_field(job, "State") == "T"
    assert [target.ask(line) for line in ("work 10", "exec", "work 10")] == ["ok"] * 3
    shell.type("bg\n")
    shell.wait_until(lambda: status_field(job, "State") != "T")
    shell.type("echo still $((6 * 7))\n")
    shell.expect("still 42")
    assert shell.is_restored()
    shell.type("fg\n")
    shell.wait_until(lambda: not shell.is_restored() and "q quit" in shell.text and "still" not in shell.text)
    shell.type("a")
    shell.wait_until(lambda: row_of(shell, "work"))
    shell.type("q")
    shell.wait_until(shell.is_restored)
    assert_unharmed(target)
