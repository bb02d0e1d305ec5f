"""diff, on sessions whose numbers the test chose and on programs that were rebuilt."""

import csv
import io
import random
import re
import shutil

import pytest

from harness import needs
from harness.programs import sqlite_work
from harness.scripted import MS, Script


def session(spawn, functions, name="tripline.db", interrupted=False, **options):
    """`functions` is {name: calls} or {name: (calls, samples[, why it is uncounted])}."""
    script = Script(**options)
    for function, figures in functions.items():
        calls, samples, why = (*figures, None)[:3] if isinstance(figures, tuple) else (figures, 0, None)
        script.function(function, calls, samples, why=why)
    script.write(spawn, name, interrupted)


def sessions(spawn, base, new, **options):
    session(spawn, base, **options)
    session(spawn, new, **options)


def rows(tripline, *arguments, **options):
    return tripline.json("diff", *(arguments or (1, 2)), **options)


def by_name(tripline, *arguments, **options):
    return {row["function"]: row for row in rows(tripline, *arguments, **options)}


def verdicts(tripline, *arguments):
    return {name: row["verdict"] for name, row in by_name(tripline, *arguments).items()}


def counts(row):
    return row["base_calls"], row["new_calls"]


def flowing(text):
    return " ".join(text.split())


# Calls against speed

def test_a_change_in_time_splits_into_calls_and_speed(tripline, spawn):
    sessions(spawn, {"often": (1000, 200), "slow": (1000, 200), "both": (1000, 200), "traded": (1000, 400),
                     "steady": (1000, 200), "rare": (4000, 800)},
             {"often": (3000, 600), "slow": (1000, 700), "both": (2000, 1200), "traded": (4000, 400),
              "steady": (1000, 215), "rare": (1000, 200)})
    found = by_name(tripline)
    assert {name: (row["verdict"], row["ns_from_calls"] / MS, row["ns_from_speed"] / MS) for name, row in found.items()} == {
        "often": ("more calls", 400, 0), "slow": ("slower", 0, 500), "both": ("more calls, slower", 600, 400),
        "traded": ("more calls, faster", 300, -300), "steady": ("noise", 0, 15), "rare": ("fewer calls", -600, 0)}
    assert list(found) == ["both", "rare", "slow", "often", "traded", "steady"]
    assert found["steady"]["self_ns_change_error"] == pytest.approx(1.96 * 415 ** 0.5 * MS)
    table = tripline("diff", 1, 2).stdout
    assert "2.00 s → 3.3" in table and "+700 ms from calls, +600 ms from speed" in flowing(table)
    assert "~+15.0 ms" in table and "~+500" not in table


def test_calls_that_have_gone_save_no_more_than_they_took(tripline, spawn):
    sessions(spawn, {"f": (100000, 300)}, {"f": (1000, 200)})
    row = by_name(tripline)["f"]
    assert (row["ns_from_calls"] / MS, row["ns_from_speed"] / MS) == (-297, 197)


def test_swapping_the_sides_only_changes_the_signs(tripline, spawn):
    chance = random.Random(1)
    sessions(spawn, *({f"f{i}": (chance.randrange(1, 9000), chance.randrange(300)) for i in range(40)} for _ in "ab"))
    there, back = by_name(tripline, 1, 2), by_name(tripline, 2, 1)
    assert len(there) == 40
    for name, row in there.items():
        assert row["ns_from_calls"] + row["ns_from_speed"] == pytest.approx(row["self_ns_change"], abs=1)
        for key in ("ns_from_calls", "ns_from_speed", "calls_change", "time_trend", "speed_trend"):
            assert row[key] == pytest.approx(-back[name][key], abs=1e-3)


def test_chance_alone_is_noise_even_among_many_functions(tripline, spawn):
    chance, due = random.Random(2), [1 + i % 40 for i in range(600)]
    sessions(spawn, *({f"f{i}": (1000, sum(chance.random() < 0.05 for _ in range(20 * mean))) for i, mean in enumerate(due)}
                      for _ in "ab"))
    assert set(verdicts(tripline, 1, 2, "--noise", 0).values()) == {"noise", "same"}


def test_runs_may_differ_by_an_allowance_however_many_samples_they_have(tripline, spawn):
    sessions(spawn, {"f": (1000, 20000)}, {"f": (1000, 23000)})
    assert verdicts(tripline) == {"f": "noise"}
    assert verdicts(tripline, 1, 2, "--noise", "5%") == {"f": "slower"}


@pytest.mark.parametrize("samples, expected", [(11, "+100 ms within noise"), (17, "+700 ms spread over many functions")])
def test_changes_that_are_each_noise_are_also_judged_together(tripline, spawn, samples, expected):
    sessions(spawn, {f"f{i}": (1000, 10) for i in range(100)}, {f"f{i}": (1000, samples) for i in range(100)})
    assert set(verdicts(tripline).values()) == {"noise"}
    said = flowing(tripline("diff", 1, 2).stdout)
    assert expected in said and ("a busier machine" in said) == ("spread" in expected)


@pytest.mark.parametrize("options, expected", [
    ({"sample": False}, "1 changed in calls, and"), ({"count": False}, "0 changed in time, and"),
    ({"count": False, "sample": False}, "neither calls nor times")], ids=str)
def test_the_header_speaks_only_of_what_both_sides_measured(tripline, spawn, options, expected):
    Script().function("f", 1000, 10).write(spawn)
    Script(**options).function("f", 2000 * options.get("count", 1), 10 * options.get("sample", 1)).write(spawn)
    assert expected in flowing(tripline("diff", 1, 2).stdout)


def test_a_function_too_rare_to_be_sampled_in_the_base_has_not_become_slower(tripline, spawn):
    sessions(spawn, {"f": (100, 0), "g": (1, 100)}, {"f": (1000000, 500), "g": (1, 100)})
    row = by_name(tripline)["f"]
    assert row["verdict"] == "more calls" and row["ns_from_calls"] == pytest.approx(500 * MS, rel=0.001)


def test_what_was_not_counted_is_unknown_and_not_zero(tripline, spawn):
    sessions(spawn, {"f": (5000, 100)}, {"f": (70, 900, "a trap that turned hot")})
    row = by_name(tripline)["f"]
    assert (counts(row), row["new_calls_at_least"], row["ns_from_calls"]) == ((5000, None), 70, None)
    assert row["verdict"] == "more time"
    assert "≥70" in tripline("diff", 1, 2).stdout


def test_per_compares_windows_of_different_lengths(tripline, spawn):
    sessions(spawn, {"request": (1000, 100), "lock": (2000, 100)}, {"request": (3000, 300), "lock": (12000, 600)})
    found = by_name(tripline, 1, 2, "--per", "request")
    assert (found["lock"]["calls_change"], found["lock"]["self_ns_change"]) == (2, 100_000)
    assert (found["lock"]["verdict"], found["request"]["verdict"]) == ("more calls", "same")
    tripline("diff", 1, 2, "--per", "request", "--fail-on", "calls>100%")
    assert "lock" in tripline("diff", 1, 2, "--per", "request", "--fail-on", "calls>99%", status=1).stderr


# Matching

def placed(spawn, module, *functions):
    """Each function is (name, file, calls)."""
    script = Script(sample=False).order("module", module)
    for number, (name, file, calls) in enumerate(functions, 1):
        script.order("function", 2, name, name, 0x40 * number, file, 1).order("calls", 1, number, calls)
    script.write(spawn)


def test_statics_match_by_their_file_whatever_the_build_folder(tripline, spawn):
    placed(spawn, "/a/libx.so.1.2", ("init", "/ci/1/net/util.c", 100), ("init", "/ci/1/disk/util.c", 200))
    placed(spawn, "/b/libx.so.1.3", ("init", "/home/me/disk/util.c", 900), ("init", "/home/me/net/util.c", 100))
    assert {row["file"]: counts(row) for row in rows(tripline)} == {"/home/me/disk/util.c": (200, 900),
                                                                   "/home/me/net/util.c": (100, 100)}
    assert "libx.so.1.2 with libx.so.1.3" in tripline("diff", 1, 2).stdout


def test_clones_new_parameters_and_moves_are_followed(tripline, spawn):
    placed(spawn, "/a/libx.so", ("pack.isra.0", "a.c", 500), ("put(int)", "a.c", 300), ("moved", "a.c", 200),
           ("get(int)", "a.c", 100), ("get(long)", "a.c", 700))
    placed(spawn, "/a/libx.so", ("get(long)", "a.c", 700), ("get(int)", "a.c", 100), ("moved", "b.c", 200),
           ("put(int, bool)", "a.c", 300), ("pack.constprop.0", "a.c", 100), ("pack.constprop.1", "a.c", 400))
    assert {name: counts(row) for name, row in by_name(tripline).items()} == {
        "pack": (500, 500), "put(int, bool)": (300, 300), "moved": (200, 200), "get(int)": (100, 100), "get(long)": (700, 700)}


# The gate

@pytest.mark.parametrize("base, new, options, status", [
    (1000, 1050, [], 0), (1000, 1051, [], 1), (1000, 10, [], 0), (10, 99, [], 0), (10, 100, [], 1), (0, 100, [], 1),
    (10, 11, ["--min-calls", 0], 1), (1000, 4999, ["--min-calls", 5000], 0), (1000, 2000, ["--exclude", "f"], 0),
    (1000, 2000, ["--include", "main"], 0), (10**15, 10**15 + 5 * 10**13, [], 0), (10**15, 10**15 + 5 * 10**13 + 1, [], 1)])
def test_the_gate_is_exact_above_its_floor_and_blind_to_time(tripline, spawn, base, new, options, status):
    sessions(spawn, {"main": (1, 10), "f": base}, {"main": (1, 900), "f": new})
    said = tripline("diff", 1, 2, "--fail-on", "calls>5%", *options, status=status).stderr
    assert re.search(r"counts below \d+ are ignored", said)
    assert ("over the limit: f in app" in said) == bool(status)


def test_limits_on_the_number_of_calls_and_on_time(tripline, spawn):
    sessions(spawn, {"f": (1000, 500), "g": (10, 3)}, {"f": (1500, 1000), "g": (10, 9)})
    for limits, status in [(["calls>500"], 0), (["calls > 499"], 1), (["time>50%"], 1), (["time>100%"], 0),
                           (["calls>499", "time>100%"], 1)]:
        tripline("diff", 1, 2, *(f"--fail-on={limit}" for limit in limits), status=status)
    found = by_name(tripline, 1, 2, "--fail-on", "time>50%", status=1)
    assert (found["f"]["gate"], found["g"]["gate"]) == ("failed", "passed")


@pytest.mark.parametrize("functions, options, why", [
    ({"f": 1000}, {"interrupted": True}, "cut short"), ({"f": (0, 5)}, {"count": False}, "no call counts"),
    ({}, {}, "counted no call"), ({"f": (7, 0, "given up"), "g": 1}, {}, "cannot tell: f")])
def test_a_gate_that_cannot_judge_fails(tripline, spawn, functions, options, why):
    session(spawn, {"f": 1000})
    session(spawn, functions, **options)
    assert why in tripline("diff", 1, 2, "--fail-on", "calls>5%", status=1).stderr
    tripline("diff", 1, 2)


def test_a_gate_on_nothing_fails(tripline, spawn):
    sessions(spawn, {"f": 1000}, {"f": 1000})
    assert "no function" in tripline("diff", 1, 2, "--fail-on", "calls>5%", "--exclude", "*", status=1).stderr
    assert "'typo'" in tripline("diff", 1, 2, "--fail-on", "calls>5%", "--include", "typo", status=1).stderr


# Input and output

def test_every_way_to_name_a_session(tripline, spawn):
    session(spawn, {"f": 1}, label="before")
    session(spawn, {"f": 2})
    session(spawn, {"f": 3}, "a:b.db", label="v1:rc")
    session(spawn, {"f": 4}, "a:b.db")
    (spawn.folder / "before").mkdir()
    for operand, calls in {"1": 1, "before": 1, "latest": 2, "tripline.db": 2, "tripline.db:before": 1, "a:b.db": 4,
                           "a:b.db:1": 3, "a:b.db:v1:rc": 3}.items():
        assert rows(tripline, operand, 2)[0]["base_calls"] == calls, operand
    assert counts(rows(tripline, "-i", "a:b.db", 1, 2)[0]) == (3, 4)


@pytest.mark.parametrize("arguments, status, cause", [
    ([1], 2, "BASE and NEW"), ([1, 9], 1, "no session '9'"), ([1, "gone.db"], 1, "gone.db"),
    ([1, "tripline.db:x"], 1, "no session 'x'"), ([1, 1, "--fail-on", "calls"], 2, "quote it"),
    ([1, 1, "--fail-on", "calls>-5%"], 2, "calls>-5%"), ([1, 1, "--fail-on", "time>5"], 2, "time>5"),
    ([1, 1, "--noise", "nan"], 2, "percentage"), ([1, 1, "--edges"], 1, "record with -g"), ([1, 1, "--per", "g"], 1, "'g'")])
def test_mistakes_are_named(tripline, spawn, arguments, status, cause):
    session(spawn, {"f": 1})
    result = tripline("diff", *arguments, status=status)
    assert cause in result.stderr and not result.stdout


def test_sessions_that_were_recorded_differently_get_a_warning(tripline, spawn):
    session(spawn, {"f": (1000, 10)}, edges=True)
    session(spawn, {"f": (1000, 10)}, interrupted=True)
    said = tripline("diff", 1, 2, "--format", "csv").stderr
    assert "-g differs" in said and "cut short" in said


def test_empty_sessions(tripline, spawn):
    sessions(spawn, {}, {})
    assert rows(tripline) == []
    assert "No function was called or sampled" in tripline("diff", 1, 2).stdout


def test_names_stay_text(tripline, spawn):
    name = '=cmd|"x",\x1b[2J'
    sessions(spawn, {name: 100}, {name: 900}, command="./app \x1b]0;title\x07")
    result = tripline("diff", 1, 2, "--fail-on", "calls>5%", status=1)
    assert "\x1b" not in result.stdout + result.stderr and "\\x1b[2J" in result.stdout
    assert list(by_name(tripline)) == [name]
    [row] = csv.DictReader(io.StringIO(tripline("diff", 2, 1, "--format", "csv").stdout))
    assert not row["function"].startswith("=") and row["calls_change"] == "-800"


def test_sessions_from_stat_compare_their_totals(tripline, spawn):
    for faults, switches in ((1000, 100), (1100, 110)):
        Script(stat=True, count=False, sample=False).counter("page-faults", faults, runs=10, deviation=5) \
            .counter("cs", switches, runs=10, deviation=30).write(spawn)
    assert {row["event"]: (row["change"], row["verdict"]) for row in rows(tripline)} == {"page-faults": (100, "more"),
                                                                                         "cs": (10, "noise")}


# Real recordings

def test_a_rebuilt_program(tripline, build):
    for flags, name in (("", "app-old"), ("-DSECOND", "app-new")):
        tripline("record", "-g", "--label", name, "--", build("releases.c", flags=flags, name=name), 1500)
    found = by_name(tripline, "app-old", "app-new")
    assert {name: counts(found[name]) for name in ("parse", "checksum", "render", "legacy", "audit")} == {
        "parse": (1500, 12000), "checksum": (1500, 1500), "render": (1500, 1500), "legacy": (1500, 0), "audit": (0, 1500)}
    assert (found["legacy"]["verdict"], found["audit"]["verdict"], found["checksum"]["verdict"]) == ("gone", "new", "slower")
    assert found["parse"]["ns_from_calls"] > 2 * abs(found["parse"]["ns_from_speed"])
    edges = {(row["caller"], row["callee"]): counts(row) for row in rows(tripline, 1, 2, "--edges") if row["verdict"] != "same"}
    assert {edge: calls for edge, calls in edges.items() if edge[0] == "serve"} == {
        ("serve", "parse"): (1500, 12000), ("serve", "legacy"): (1500, 0), ("serve", "audit"): (0, 1500)}
    assert re.search(r"1,500 +12,000 .* serve +parse", tripline("diff", 1, 2).stdout)
    said = tripline("diff", 1, 2, "--fail-on", "calls>5%", status=1).stderr
    assert re.findall(r"over the limit: (\w+)", said) == ["parse", "audit"]


@pytest.mark.soak
def test_sqlite_passes_the_gate_against_itself_and_fails_it_with_more_work(tripline):
    program = sqlite_work()
    for orders in (5000, 5000, 6000):
        tripline("record", "-g", "--", program, orders)
    tripline("diff", 1, 2, "--fail-on", "calls>0%")
    found = by_name(tripline, 1, 3, "--fail-on", "calls>5%", "--include", "@sqlite_work", status=1)
    base, new = (tripline.db().calls("sqlite_work", number) for number in (1, 3))
    plain = {name for name in new if new[name] and not any(other.startswith(name + ".") for other in new) and "." not in name}
    assert len(plain) > 300
    assert {name: counts(found[name]) for name in plain} == {name: (base[name], new[name]) for name in plain}
    assert {name for name in plain if found[name]["gate"] == "failed"} == {
        name for name in plain if new[name] >= 100 and 100 * new[name] > 105 * base[name]}


@pytest.mark.parametrize("source, first, second", [
    ("language.cc", "-O1", "-O1 -falign-functions=64"), ("language.rs", "-C metadata=a", "-C metadata=b")])
@pytest.mark.soak
def test_the_same_source_built_twice_has_nothing_new(tripline, build, source, first, second):
    for flags in (first, second):
        tripline("record", "--no-sample", "--", build(source, flags=flags), input="\n\n")
    found = rows(tripline, 1, 2, "--include", "@language")
    assert len(found) > 10 and not {row["verdict"] for row in found} & {"new", "gone"}


@pytest.mark.soak
def test_a_stripped_copy_matches_by_address(tripline, spawn, build):
    program = build("releases.c", flags="", name="app-old")
    spawn.run(needs("strip"), shutil.copy(program, spawn.folder / "stripped"))
    tripline("record", "--", program, 100)
    tripline("record", "--", "./stripped", 300)
    assert counts(by_name(tripline)["parse"]) == (100, 300)
