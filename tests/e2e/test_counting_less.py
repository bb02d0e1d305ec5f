"""--first-hit and --max-overhead."""

import pytest

from harness import code_snapshot, wait_until
from harness.traced import MODES


@pytest.fixture
def program(build):
    return build("hot_and_heavy.c")


def test_first_hit_says_what_ran_and_in_which_order(tripline, program):
    tripline("record", "--first-hit", "--", program, 0)
    assert tripline.db().rows(
        """SELECT function, calls, calls_at_least, first_hit_ns > 0, why_uncounted LIKE '%--first-hit%' FROM profile
           WHERE module = 'hot_and_heavy' AND function IN ('main', 'tiny', 'heavy', 'idle') ORDER BY first_hit_ns""") == [
        ("idle", 0, 0, None, None), ("main", None, 1, 1, 1), ("heavy", None, 1, 1, 1), ("tiny", None, 1, 1, 1)]
    assert tripline.db().value("SELECT max(calls_at_least) FROM profile") == 1


def test_first_hit_leaves_nothing_in_a_function_that_has_run(tripline, spawn, program):
    target = spawn(program, 600_000)
    db = tripline.db()
    wait_until(lambda: any(path == str(program) for path, _ in code_snapshot(target.pid)))
    with tripline.attach(target, "--first-hit", "--no-sample", "--include", "tiny", "--include", "heavy"):
        wait_until(lambda: db.value("SELECT count(first_hit_ns) FROM profile") == 2)
        during = code_snapshot(target.pid)
    after = code_snapshot(target.pid)
    assert [during[key] for key in during if key[0] == str(program)] == [after[key] for key in after if key[0] == str(program)]


def test_first_hit_counts_a_function_once_in_many_processes(tripline):
    tripline("record", "--first-hit", "--no-sample", "--", "sh", "-c", "/bin/true; /bin/true; /bin/true")
    assert tripline.db().rows("SELECT calls, calls_at_least FROM profile WHERE function = 'exit'") == [(None, 1)]


@MODES
def test_max_overhead_gives_up_the_hottest_function_and_keeps_the_rest_exact(tripline, program, mode):
    tiny, heavy = map(int, tripline("record", "--max-overhead", 5, *mode, "--", program, 600).stdout.split())
    db = tripline.db()
    [(calls, at_least, why)] = db.rows("SELECT calls, calls_at_least, why_uncounted FROM profile WHERE function = 'tiny'")
    assert calls is None and 0 < at_least < tiny and "--max-overhead 5" in why
    assert db.calls("hot_and_heavy")["heavy"] == heavy
    assert any("tiny" in line and ("≥" in line or ">=" in line) for line in tripline("report").stdout.splitlines())


def test_max_overhead_gives_up_nothing_below_its_limit(tripline, program):
    tiny, _ = map(int, tripline("record", "--max-overhead", "10000%", "--", program, 300).stdout.split())
    assert tripline.db().calls("hot_and_heavy")["tiny"] == tiny


@pytest.mark.parametrize("options", [("--max-overhead", "0"), ("--max-overhead", "5x"), ("--max-overhead", "nan"),
                                     ("--first-hit", "-g"), ("--first-hit", "--eager"), ("--first-hit", "--no-count"),
                                     ("--first-hit", "-a")])
def test_wrong_options_are_refused_in_one_line(tripline, options):
    [line] = tripline("record", *options, "--", "true", status=125).stderr.splitlines()
    assert options[0] in line
