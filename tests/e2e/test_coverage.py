"""report --coverage, and the report of a session with --first-hit or --max-overhead."""

import re

import pytest

from harness.scripted import MS, Script

RAN_ONCE = "it ran; --first-hit does not count how often"


def session(**options):
    script = Script(stacks=True, off_cpu=True, **options).order("module", "/usr/lib/libc.so.6").order("module", "[vdso]")
    script.function("puts", calls=1, module=2).function("gets", module=2).function("time", module=3, why="the vdso")
    script.function("called", calls=3).function("idle").function("spare").function("tiny", inlined=True)
    script.function("sideways", samples=1).function("left_out", why="not selected").function("given_up", calls=9, why="hot")
    script.function("cloned.lto_priv.0").function("cloned.isra.0", calls=1).function("in_progress")
    script.order("edge", script.numbers["in_progress"], 0, script.numbers["called"], 0, False, 3)
    return script.stack("main called").wait("sleeper waiting", "futex", MS)


def statuses(tripline, *arguments):
    found = {}
    for row in tripline.json("report", "--coverage", *arguments):
        found.setdefault(row["status"], set()).add(row["function"])
    return found


def tables(tripline, *arguments):
    return [[re.split(r"\s{2,}", line.strip()) for line in part.splitlines()]
            for part in tripline("report", *arguments).stdout.split("\n\n")[1:]]


def test_never_ran_is_said_only_where_it_is_true(tripline, spawn):
    session().write(spawn)
    assert statuses(tripline) == {
        "ran": {"puts", "called", "sideways", "given_up", "cloned.isra.0", "in_progress", "main", "sleeper", "waiting"},
        "never_ran": {"idle", "spare", "gets"}, "inlined": {"tiny", "cloned.lto_priv.0"}, "unwatched": {"left_out"}}


def test_the_program_comes_first_and_system_libraries_are_only_summed(tripline, spawn):
    session().write(spawn)
    modules, files, missed, _ = tables(tripline, "--coverage")
    assert modules == [["covered", "ran", "never ran", "inlined", "unwatched", "module"], ["80.0%", "8", "2", "2", "1", "app"],
                       ["50.0%", "1", "1", "0", "0", "libc.so.6"], ["75.0%", "9", "3", "2", "1", "[all]"]]
    assert files[1:] == [["80.0%", "8", "2", "2", "1", "app.c", "app"]]
    assert missed[1:] == [["idle", "app.c:5", "app"], ["spare", "app.c:6", "app"]]
    assert tables(tripline, "--coverage", "-n", 1)[2][2] == ["… 1 more function; -n 0 shows all"]


def test_patterns_narrow_it(tripline, spawn):
    session().write(spawn)
    assert tables(tripline, "--coverage", "@libc")[2][1:] == [["gets", "app.c:2", "libc.so.6"]]
    assert statuses(tripline, "id*", "puts@libc") == {"never_ran": {"idle"}, "ran": {"puts"}}
    assert statuses(tripline, "*p.c") == statuses(tripline)
    assert "matches 'typo'" in tripline("report", "--coverage", "idle", "typo", status=1).stderr


def test_after_an_attach_a_function_is_only_not_called(tripline, spawn):
    session(attached=True).write(spawn)
    assert statuses(tripline)["not_called"] == {"idle", "spare", "gets"}
    assert "never ran" not in tripline("report", "--coverage").stdout


def test_it_says_what_it_needs(tripline, spawn):
    Script(count=False).write(spawn)
    assert "--first-hit" in tripline("report", "--coverage", status=1).stderr
    assert "of its own" in tripline("report", "--coverage", "--tree", status=2).stderr


def test_the_header_and_key_say_what_matters(tripline, spawn):
    session().write(spawn)
    text = tripline("report").stdout
    assert "1 function: hot (given_up: at least 9 calls)" in text and "vdso" not in text
    assert "0 calls: it ran, but was in progress" in text


def test_a_first_hit_session_is_in_the_order_of_first_calls(tripline, spawn):
    script = Script(sample=False, first_hit=True).order("module", "/usr/lib/libc.so.6").function("idle")
    for name, module, ns in (("late", 1, 3000), ("early", 1, 2000), ("start", 2, 0)):
        script.function(name, calls=1, module=module, why=RAN_ONCE).order("hit", script.functions, "trap", ns)
    script.write(spawn)
    header = tripline("report").stdout.split("\n\n")[0]
    assert "3 of 4 watched" in header and "Uncounted" not in header
    assert tables(tripline)[0][:3] == [["first hit", "function", "module"], ["2.00 µs", "early", "app"], ["3.00 µs", "late", "app"]]
    assert [row[1] for row in tables(tripline, "--sort", "first_hit", "-n", 0)[0][1:]] == ["start", "early", "late"]
    assert "without --first-hit" in tripline("report", "--sort", "calls", status=2).stderr


@pytest.mark.parametrize("options", [("--first-hit",), ()])
def test_a_real_program(tripline, build, options):
    tripline("record", *options, "--", build("hot_and_heavy.c"), 0)
    assert statuses(tripline, "hot_and_heavy.c") == {"ran": {"main", "heavy", "tiny"}, "never_ran": {"idle"}}
    order = [row[-2] for row in tables(tripline, "--sort", "first_hit")[0] if row[-1] == "hot_and_heavy"]
    assert [name for name in order if name in ("main", "heavy", "tiny")] == ["main", "heavy", "tiny"]
