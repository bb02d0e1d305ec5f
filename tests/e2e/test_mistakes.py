"""A mistyped or absurd command line gets a message that leads to the right one."""

import re

import pytest

from harness import needs
from harness.events import needs_breakpoints


def test_every_command_suggests_the_option_that_was_meant(tripline):
    commands = re.findall(r"^  ([a-z]+) ", tripline("--help").stdout, re.M)
    assert len(commands) > 10
    for command in commands:
        refused = tripline(command, "--hlep", status=125 if command == "record" else 2)
        assert refused.stderr == f"tripline: {command} has no option --hlep; did you mean --help?\n"


@pytest.mark.parametrize("line, message", [
    ("record --inclde=main", "no option --inclde; did you mean --include?"),
    ("record -include main", "no option -include; did you mean --include?"),
    ("top --no", "did you mean --no-count or --no-sample or --no-children?"),
    ("top --blocks main", "top has no option --blocks; see"),
    ("record --eager=yes", "--eager takes no value"),
    ("record --eager -xq", "no option -x;"),
    ("functions true -xh", "no option -x;"),
    ("functions true --include", "--include needs a value"),
    ("stack -p 1 -p 2", "-p takes one process"),
    ("top -p 1,2", "only 'record' takes several"),
    ("record -p nginx", "try -p $(pidof nginx)"),
    ("record -p 1,x", "not 'x'"),
    ("record --stacks dwraf", "did you mean dwarf?"),
    ("top --sort clals", "did you mean calls?"),
    ("top --format jsno", "did you mean json?"),
    ("stat --format jsno", "did you mean json?"),
    ("events --format jsno", "did you mean json?"),
    ("record -o - -- true", "cannot go through a pipe"),
    ("record -d 0x10", "-d takes a time"),
    ("functions true --where lops>1", "did you mean loops?"),
    ("functions true --where raeches('main')", "did you mean reaches?"),
])
def test_a_mistake_is_named(tripline, line, message):
    assert message in tripline(*line.split(), status=125 if line.startswith("record") else 2).stderr


def test_a_mistyped_event_or_function_in_one_is_named(tripline):
    needs_breakpoints()
    assert "did you mean page-faults?" in tripline("events", "page-fualts").stderr
    assert "did you mean malloc?" in tripline("record", "-e", "mem:mallco:x", "--", "true", status=125).stderr


@pytest.mark.parametrize("label, is_doubted", [("8", True), ("latest", True), ("n8", False), ("08", False), ("1.2", False)])
def test_a_label_that_may_select_another_session_gets_a_warning(tripline, label, is_doubted):
    assert (f"-s {label} " in tripline("record", "--no-count", "--label", label, "--", "true").stderr) == is_doubted


def test_absurd_files_are_refused(tripline):
    (tripline.folder / "many").write_text("f\n" * 100_001)
    assert "line 100001: there are more than 100000" in tripline("functions", "true", "--include", "@many", status=2).stderr
    (tripline.folder / "many").write_text("f*\n" * 10_001)
    assert "more than 10000 globs" in tripline("functions", "true", "--include", "@many", status=2).stderr
    assert "longer than 16 MiB" in tripline("functions", "true", "--where", "@/dev/stdin", input=" " * (17 << 20),
                                            status=2).stderr
    assert "not text" in tripline("functions", "true", "--where", "@/dev/zero", status=2).stderr


def test_a_condition_may_leave_only_what_is_probed(tripline, build):
    run = tripline("record", "--no-sample", "--where", "0", "--probe", "recursion(arg0)", "--", build("nested.c"),
                   "recursion", 0)
    assert "only the functions of --probe and --hook are counted" in run.stderr
    assert ": 1 call of 1 function in" in run.stderr and "1 probe hit\n" in run.stderr


def test_a_module_goes_by_the_name_of_a_link_to_it(tripline, build):
    folder = tripline.folder / "bin"
    folder.mkdir()
    (folder / "shop-server").symlink_to(build("app.c"))
    path = {"PATH": f"{folder}:/usr/bin"}
    for name in ("shop-server", "bin/shop-server"):
        tripline("record", "--no-sample", "--include", f"serve@{name}", "--", "shop-server", 12, env=path)
    assert tripline.db().rows("SELECT function, calls FROM profile WHERE calls") == [("serve", 12)] * 2
    assert "call of serve (12 calls)" in tripline("report", "--per", "serve@shop-server", env=path).stdout


def test_a_mistyped_module_is_named_before_the_recording_begins(tripline, spawn, build):
    app = spawn(build("app.c"), "later")
    app.expect("ready")
    for typed, advice in (("@lbic", "did you mean @libc?"), ("serve@shop", "and the program is @app")):
        said = tripline("record", "-p", app.pid, "--no-sample", "-d", "1ms", "--include", typed, status=125).stderr
        assert said.index(advice) < said.index("tripline: recording")


def test_a_name_without_its_scope_is_completed(tripline):
    refused = tripline("functions", needs("/usr/lib/x86_64-linux-gnu/libstdc++.so.6"), "--include", "terminate", status=1)
    assert "did you mean std::terminate?" in refused.stderr


def test_a_command_that_crashes_is_said_to(tripline):
    crashed = tripline("record", "--no-count", "--", "sh", "-c", "kill -SEGV $$", status=139)
    assert "sh was killed by signal 11 (Segmentation fault)\n" in crashed.stderr
