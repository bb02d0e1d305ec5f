"""The progress line shows on a terminal only, and leaves no trace."""

import re
import sqlite3
from contextlib import closing

import pytest

from harness import needs
from harness.terminal import terminal  # noqa: F401

COUNTING_UP = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {}) SELECT max(i) AS largest FROM n"


@pytest.fixture
def target(spawn, build):
    target = spawn(build(["steered.c", "steered.S"]))
    assert target.ask() == "ok"
    return target


def test_an_attached_recording_shows_its_counts_and_erases_them(tripline, terminal, target):
    screen = terminal(tripline.path, "record", "-p", target.pid, "--include", "work", "--no-sample", size=(24, 200))
    screen.expect("tripline: recording")
    assert target.ask("work 123") == "ok"
    screen.wait_until(lambda: re.search(r"^tripline: 0:\d\d, 123 calls of 1 function$", screen.text, re.M))
    screen.type("\x03")
    assert screen.wait() == 0
    assert [line.split()[1] for line in screen.text.strip().splitlines()] == ["recording", "session"]


@pytest.mark.parametrize("launched", [False, True], ids=["quiet", "launched"])
def test_a_quiet_recording_and_a_launched_command_have_none(tripline, terminal, target, launched):
    what = ["--", needs("sleep"), 0.7] if launched else ["-q", "-d", 0.7, "-p", target.pid]
    screen = terminal(tripline.path, "record", "--no-sample", *what)
    assert screen.wait() == 0 and b"\x1b" not in screen.output and screen.output.count(b"\r") == 1


def test_a_slow_finish_shows_once_the_command_has_ended(tripline, terminal):
    screen = terminal(tripline.path, "record", "--no-sample", "--", "sh", "-c", "echo ready; read line")
    screen.expect("ready")
    with closing(sqlite3.connect(tripline.db().path, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        screen.type("\n")
        screen.expect("tripline: finishing the session, 0:0")
    assert screen.wait() == 0 and "finishing" not in screen.text and "session 1" in screen.text


def test_a_long_step_shows_until_its_output_comes(tripline, terminal):
    tripline("record", "--no-sample", "--include", "@true", "--", needs("true"))
    for rows in (5_000_000 * 2**power for power in range(7)):
        screen = terminal(tripline.path, "sql", COUNTING_UP.format(rows))
        assert screen.wait() == 0 and screen.text.split() == ["largest", str(rows)]
        if b"tripline: sql is working, 0:0" in screen.output:
            return
    pytest.fail("no progress line")
