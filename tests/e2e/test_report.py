"""`report`, on sessions whose numbers are known."""

import csv
import io
import re
import unicodedata

import pytest

from harness.scripted import MS, Script

LONG = ("std::_Rb_tree<int, std::pair<int const, std::string>, std::less<int> >::_M_insert_unique"
        "(std::pair<int const, std::string> const&, bool)")


def shop():
    script = Script(label="shop").order("module", "/lib/libc.so.6")
    script.function("handle(Request&)", symbol="_Z6handleR7Request", calls=1000, samples=100)
    script.function("parse", calls=3000, samples=300, overhead=100, inlined=True)
    script.function("free", calls=2_000_000, module=2).function("never")
    return script.function("spin", calls=77, why="a trap that turned hot")


def table(tripline, *arguments, columns=None):
    return tripline("report", *arguments, env={"COLUMNS": columns}).stdout


def row(text, function):
    return next(re.split(r"\s{2,}", line.strip()) for line in text.split("\n\n")[1].splitlines() if function in line)


def data(tripline, *arguments):
    return {each["function"]: each for each in tripline.json("report", *arguments)}


def width(line):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in line)


def test_calls_stand_beside_time_with_errors_bounds_and_marks(tripline, spawn):
    shop().write(spawn)
    text = table(tripline)
    assert row(text, "parse") == ["75.0%", "300 ms", "3,000*", "100 µs", "±11%", "parse", "app"]
    assert row(text, "free") == ["<3 ms", "2,000,000", "<1.5 ns", "free", "libc.so.6"]
    assert row(text, "spin") == ["<3 ms", "≥77", "-", "spin", "app"]
    assert "never" not in text and "also inlined" in text


def test_header_says_what_is_missing(tripline, spawn):
    shop().order("note", "no PMU here").order("progress", 10**9, 125, 1).write(spawn, interrupted=True)
    header = table(tripline).split("\n\n")[0]
    for fact in ("1 (shop): ./app", "interrupted", "2,004,000", "1 function: a trap that turned hot", "no PMU here",
                 "500 samples of cpu-clock", "100 ms of that (20.0%)", "125 samples lost (20.0%)"):
        assert fact in header
    warnings = tripline("report", "--format", "csv").stderr
    assert "interrupted" in warnings and "125 samples lost" in warnings


def test_the_cure_for_lost_samples_fits_the_session(tripline, spawn):
    Script().order("progress", 10**9, 1, 1).write(spawn)
    Script(stacks=True).order("event", "mem:x:w", False, False, 0, False, 1).order("progress", 10**9, 1, 1).write(spawn)
    assert "try a lower -F\n" in table(tripline, "-s", 1) and "try a higher -c, or --stacks fp" in table(tripline)


def test_csv_and_json_carry_the_same_raw_numbers(tripline, spawn):
    shop().write(spawn)
    rows = data(tripline)
    assert (rows["parse"]["self_ns"], rows["parse"]["share"], rows["parse"]["self_ns_per_call"]) == (300 * MS, 0.75, 1e5)
    assert (rows["free"]["self_ns_per_call"], rows["free"]["self_ns_per_call_below"]) == (None, 1.5)
    assert (rows["spin"]["calls"], rows["spin"]["calls_at_least"]) == (None, 77)
    assert list(csv.DictReader(io.StringIO(tripline("report", "--format", "csv").stdout))) == [
        {key: "" if value is None else str(value) for key, value in each.items()} for each in rows.values()]


@pytest.mark.parametrize("name", ["handle", "handle(Request&)", "_Z6handleR7Request", "handle@app", "app+0x1000"])
def test_per_divides_by_a_functions_calls(tripline, spawn, name):
    shop().write(spawn)
    assert row(table(tripline, "--per", name), "parse")[:3] == ["75.0%", "300 µs", "3*"]
    assert data(tripline, "--per", name)["free"]["calls_per"] == 2000


@pytest.mark.parametrize("name, cause", [("nonesuch", "no function"), ("never", "never called"),
                                         ("spin", "turned hot"), ("free", "libc.so.6+0x3000")])
def test_per_refuses_what_cannot_divide(tripline, spawn, name, cause):
    shop().function("free", calls=5).function("parse").write(spawn)
    result = tripline("report", "--per", name, status=1)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
    assert data(tripline, "--per", "free@app")["parse"]["calls_per"] == 600
    assert data(tripline, "--per", "parse")["parse"]["calls_per"] == 1


def test_sorting_and_row_limits(tripline, spawn):
    script = Script()
    for number in range(1, 41):
        script.function(f"f{number:02}", calls=number**2, samples=number % 40)
    script.write(spawn)
    for column, first in (("self", "f39"), ("calls", "f40"), ("self/call", "f01"), ("function", "f01")):
        assert list(data(tripline, "--sort", column, "-n", 1)) == [first]
    assert len(data(tripline)) == 40
    assert "10 more functions" in table(tripline) and "more functions" not in table(tripline, "-n", 0)


def test_each_further_event_is_shown_per_call(tripline, spawn):
    script = shop().order("event", "page-faults", False, False).order("samples", 1, 2, 50, False, 0x1004, 40)
    script.function("faulty", why="excluded").order("samples", 6, 2, 50, False, 0x6004, 60).write(spawn)
    assert "page-faults/call" in table(tripline) and row(table(tripline), "handle")[5] == "2"
    assert [(name, each["page-faults"]) for name, each in data(tripline, "--sort", "page-faults", "-n", 2).items()] == [
        ("faulty", 3000), ("handle(Request&)", 2000)]


def test_sessions_without_one_half_or_with_a_filter(tripline, spawn):
    Script(label="counts", sample=False).function("work", calls=5).write(spawn)
    Script(label="times", count=False).function("work", samples=4).write(spawn)
    Script(label="brief").function("work", calls=3).write(spawn)
    script = Script(filter="0x1000-0x1008").function("half", calls=2, samples=4, filtered=True)
    script.function("other", calls=2, filtered=True).write(spawn)
    assert row(table(tripline, "-s", "counts"), "work") == ["5", "work", "app"]
    assert row(table(tripline, "-s", 2), "work") == ["100.0%", "4.00 ms", "4", "±98%", "work", "app"]
    assert row(table(tripline, "-s", "brief"), "work")[:3] == ["<3 ms", "3", "<1 ms"]
    assert row(table(tripline), "half")[1:4] == ["≥4.00 ms", "2", "≥2.00 ms"]
    assert row(table(tripline), "other")[:3] == ["-", "2", "-"]
    assert "no samples" in tripline("report", "-s", "counts", "--sort", "self", status=2).stderr
    assert "no session 'typo'" in tripline("report", "-s", "typo", status=1).stderr


@pytest.mark.parametrize("columns", [72, 80, 140])
def test_the_report_fits_the_terminal(tripline, spawn, columns):
    Script(command="./app " + "x" * 300).function(LONG, calls=10**9, samples=9).function("関数" * 60, calls=1).write(spawn)
    text = table(tripline, columns=columns)
    assert max(map(width, text.splitlines())) <= columns
    assert "1,000,000,000" in text and "unique" in text
    assert LONG in table(tripline)


def test_names_stay_text(tripline, spawn):
    name = 'a\x1b[2J\r"b",\\\x9b\u202e'
    Script(label=name, command=name).function(name + "\udcff", calls=1).order("note", name).write(spawn)
    assert not re.search("[\x1b\r\x9b\u202e\udcff]", table(tripline) + tripline("sessions").stdout)
    assert list(data(tripline)) == [name + "\ufffd"]
    rows = csv.DictReader(io.StringIO(tripline("report", "--format", "csv").stdout, newline=""))
    assert [each["function"] for each in rows] == [name + "\ufffd"]


@pytest.mark.parametrize("words", ["--sort colour", "-n -1", "-n", "--format xml", "--nonesuch", "tripline.db"])
def test_wrong_usage_is_status_2(tripline, spawn, words):
    shop().write(spawn)
    result = tripline("report", *words.split(), status=2)
    assert result.stderr.count("\n") == 1 and not result.stdout


def test_a_warning_of_the_recorder_reaches_every_reader_and_a_plain_note_does_not(tripline, spawn):
    for file in ("0.db", "1.db"):
        Script(stacks=True).stack("main f", 10).order("note", "harmless").order("warning", "doubtful").write(spawn, file)
    tripline("merge", "--sum", "0.db", "1.db")
    for command in ("annotate f", "annotate f --format csv", "report --format json", "report --advice --format csv",
                    "diff 1 3", "export --format folded", "export --format dot"):
        result = tripline(*command.split())
        said = result.stdout + result.stderr
        assert "doubtful" in said and "harmless" not in said, command


@pytest.mark.parametrize("name, calls, hints", [("app+0x1000", 1000, ["debug symbols"]), ("operator+0x", 1000, []),
                                                ("tiny", 10_000_000, ["count fewer"])])
def test_what_gets_in_the_way_of_reading_a_profile_is_named_with_its_cure(tripline, spawn, name, calls, hints):
    Script().function(name, calls=calls, samples=60, overhead=40).write(spawn)
    text = " ".join(tripline("report").stdout.split())
    assert [hint for hint in ("debug symbols", "count fewer") if hint in text] == hints
