"""What every command owes a user at a shell: suggestions, examples, plain text on request, and quiet pipes."""

import os
import re
import subprocess

import pytest

from harness import TRIPLINE
from harness.terminal import terminal  # noqa: F401

MEANT = "id you mean __libc_start_main?"
TYPED = "__libc_strat_main"


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    path = tmp_path_factory.mktemp("manners") / "true.db"
    subprocess.run([TRIPLINE, "record", "-g", "--time", "exit", "-o", path, "--", "true"], check=True, capture_output=True)
    return path


@pytest.mark.parametrize("typed, advice", [("recrod", "did you mean record?"), ("version", "did you mean --version?"),
                                           ("frobnicate", "'tripline --help' lists them")])
def test_a_mistyped_command(tripline, typed, advice):
    assert tripline(typed, status=2).stderr == f"tripline: there is no command '{typed}'; {advice}\n"


def test_a_mistyped_function_of_a_program(tripline):
    assert MEANT in tripline("record", "--include", TYPED, "--", "true", status=125).stderr
    assert MEANT in tripline("functions", "libc.so.6", "--include", TYPED, status=1).stderr
    assert "you mean" not in tripline("record", "--include", TYPED + "@true", "--", "true", status=None).stderr


@pytest.mark.parametrize("words", ["annotate", "diff 1 1 --include", "report --per", "report --callers", "report --graph",
                                   "report --coverage", "report --durations"])
def test_a_mistyped_function_of_a_session(tripline, session, words):
    result = tripline(*words.split(), TYPED, "-i", session, status=None)
    assert result.returncode and result.stderr.count(MEANT) == 1


def test_a_function_that_exists_gets_no_suggestion(tripline, session):
    assert "you mean" not in tripline("report", "--durations", "_exit", "-i", session, status=1).stderr


def test_every_command_has_an_example(tripline):
    commands = re.findall(r"^  (\w+)", tripline("--help").stdout, re.MULTILINE)
    assert commands and [name for name in commands if f"\n  tripline {name}" not in tripline(name, "--help").stdout] == []


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(terminal, session, no_color):
    screen = terminal(TRIPLINE, "report", "-i", session, env={"NO_COLOR": no_color})
    assert screen.wait() == 0
    assert bool(re.search(rb"\x1b\[\d+m", screen.output)) == (not no_color)


@pytest.mark.parametrize("signal_is_ignored", [False, True])
@pytest.mark.parametrize("words", ["report -n 0", "report --html -", "export --format callgrind", "sql --schema"])
def test_a_closed_pipe_is_no_error(session, words, signal_is_ignored):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = subprocess.run([TRIPLINE, *words.split(), "-i", session], stdout=closed, stderr=subprocess.PIPE,
                                restore_signals=not signal_is_ignored, timeout=60)
    assert (result.returncode, result.stderr) == (0 if signal_is_ignored else -13, b"")
