"""--time: the duration of every call, against the program's own clock."""

import re

import pytest

from harness import build
from harness.scripted import MS
from harness.traced import MODES


def program():
    return build(["replicas.c", "replicas.S"], flags="-O2")


def endings(db, function):
    (row,) = db.rows("SELECT calls, timed, tail_calls, unfinished, lost FROM timings WHERE function = ?", function)
    return row


def test_a_function_that_always_leaves_by_a_jump_is_not_said_to_be_timed(tripline, build):
    said = tripline("record", "--no-sample", "--time", "pass_on", "--time", "twice", "--",
                    build("tail_jump.c", flags="-O2")).stderr
    assert tripline.db().rows("SELECT function, timed, tail_calls FROM timings ORDER BY 1") == [
        ("pass_on", 0, 3), ("twice", 3, 0)]
    assert "no duration for 1 function whose calls all ended in a tail jump" in said and "; 1 timed and 1 not" in said


@MODES
def test_nine_short_sleeps_and_a_long_one_show_as_two_modes(tripline, mode):
    recording = tripline("record", *mode, "--time", "naps", "--", program(), "two_modes")
    inside, outside = (sorted(map(int, each)) for each in zip(*re.findall(r"took (\d+) (\d+)", recording.stderr)))
    assert inside[0] >= MS and inside[9] >= 20 * MS
    db = tripline.db()
    buckets = db.rows("SELECT low_ns, high_ns, calls, total_ns, max_ns FROM durations ORDER BY low_ns")
    assert all(low <= total / calls <= most < high <= low * 9 / 8 for low, high, calls, total, most in buckets)
    ranges = [(low, high) for low, high, calls, *_ in buckets for _ in range(calls)]
    assert len(ranges) == 10
    # The two clocks may differ by the error of one's calibration.
    assert all(least * 0.999 < high and low <= most * 1.001 for (low, high), least, most in zip(ranges, inside, outside))
    total, median, p99, longest = db.rows("SELECT total_ns, p50_ns, p99_ns, max_ns FROM timings")[0]
    assert sum(inside) * 0.999 <= total <= sum(outside) * 1.001
    assert inside[9] * 0.999 <= longest <= outside[9] * 1.001
    assert ranges[4][0] <= median < ranges[4][1] and ranges[9][0] <= p99 <= longest


def test_each_way_of_leaving_is_counted_as_such(tripline):
    tripline("record", "--no-sample", "--time", "@replicas", "--", program(), "exits")
    db = tripline.db()
    assert endings(db, "leaves") == (32, 22, 5, 5, 0)
    assert endings(db, "passes_on") == (5, 2, 3, 0, 0)
    assert endings(db, "recurses") == (10_000, 10_000, 0, 0, 0)
    assert endings(db, "forks") == (1, 1, 0, 0, 0)
    assert endings(db, "yields") == (1, 1, 0, 0, 0)
    assert db.value("SELECT sum(calls) FROM durations WHERE function = 'leaves'") == 22
    assert db.rows("SELECT * FROM block_counts") == []


def test_a_trap_that_would_pass_for_time_is_named(tripline):
    recording = tripline("record", "--time", "@replicas", "--", program(), "by_hand")
    assert re.findall(r"(\w+) has room only for a trap", recording.stderr) == ["has_no_room"]
    assert "has_no_room has room only for a trap" in tripline("report", "--durations").stdout


def test_a_small_function_without_padding_gives_up_a_call_rather_than_trap(tripline):
    tripline("record", "--eager", "--time", "add_seven", "--", build("statements.c", flags="-O0"))
    assert endings(tripline.db(), "add_seven") == (1, 1, 0, 0, 0)


def test_a_call_that_throws_has_no_duration(tripline):
    tripline("record", "--no-sample", "--time", "@statements", "--", build("statements.cc", flags="-O0"))
    thrown = sum(n % 4 == 0 or n % 7 == 0 for n in range(50))
    assert endings(tripline.db(), "(anonymous namespace)::cleans_up(int)") == (50, 50 - thrown, 0, thrown, 0)
    assert endings(tripline.db(), "(anonymous namespace)::catches(int)") == (50, 50, 0, 0, 0)


@pytest.mark.parametrize("option", ["--time", "--blocks"])
@pytest.mark.parametrize("other", ["--no-count", "--first-hit", "-a"])
def test_both_options_need_counting(tripline, option, other):
    assert "build on counting" in tripline("record", option, "main", other, "--", "true", status=125).stderr


@pytest.mark.parametrize("option", ["--time", "--blocks"])
def test_a_pattern_that_matches_nothing_is_refused(tripline, option):
    refused = tripline("record", option, "absent", "--", build("statements.c", flags="-O0"), status=125)
    assert f"{option} 'absent' matches nothing" in refused.stderr and refused.stdout == ""
