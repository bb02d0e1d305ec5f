"""What shows --blocks and --time: annotate, report --durations and --loops, lcov, and the closing line of record."""

import csv
import io
import json
import re
from collections import defaultdict

import pytest

from harness import build, cache, needs
from harness.gcov import by_gcov
from harness.programs import line_of
from harness.scripted import MS, Script

PARTLY = "did not name it in every part of the sum"


def record_statements(tripline):
    return tripline("record", "--no-sample", "--blocks", "@statements", "--time", "@statements", "--",
                    build("statements.c", flags="-O0"))


@pytest.fixture
def statements(tripline):
    cache.session(tripline.folder, "statements", lambda: record_statements(tripline))


def refuse(tripline, function, why):
    """As if it could have been neither copied nor timed."""
    which = f"function_id IN (SELECT id FROM function WHERE name GLOB '{function}')"
    tripline.db().change(f"""INSERT INTO phrase SELECT max(id) + 1, '{why}' FROM phrase;
        DELETE FROM duration_tally WHERE {which};
        UPDATE detail SET (why_no_blocks_id, why_untimed_id) = (SELECT max(id), max(id) FROM phrase) WHERE {which}""")


def tracefile(text, source):
    """The functions, lines and branches of one source file."""
    (record,) = [each for each in text.split("end_of_record") if re.search(rf"^SF:.*/{source}$", each, re.M)]
    jumps = defaultdict(list)
    for line, jump, count in re.findall(r"^BRDA:(\d+),(\d+),\d+,(.*)", record, re.M):
        jumps[int(line), jump].append(None if count == "-" else int(count))
    branches = defaultdict(list)
    for (line, _), ways in jumps.items():
        branches[line].append(ways)
    return ({name: int(count) for count, name in re.findall(r"^FNDA:(\d+),(.*)", record, re.M)},
            {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", record, re.M)}, branches)


def test_annotate_has_the_counts_of_lines_branches_cases_calls_and_loops(tripline, statements):
    text = tripline("annotate", "--by", "line", "loops").stdout
    assert re.search(r"\n +600 .*i < 5.*\n +↳ loop: entered 100, trips 500, mean 5.00\n +↳ taken 500 \(83.3%\), not taken 100\n", text)
    assert re.search(r"Duration +p50 .*, p99 .*, max .*, of 100 timed calls", text)
    assert re.search(r"callq .*<may_escape>\n +↳ called 100, returned 66\n", tripline("annotate", "calls_what_may_escape").stdout)
    assert f"(line {line_of('statements.c', 'total += 20')}): 22\n" in tripline("annotate", "choose").stdout
    assert re.findall(r"^ *never  \S+ +(.*)", tripline("annotate", "--by", "line", "main").stdout, re.M) == ["return 1;", "}"]

    rows = tripline.json("annotate", "choose")
    assert rows[0]["count"] == rows[-1]["count"] == 100
    (switch,) = [row for row in rows if row["cases"]]
    cases = dict(map(int, case.split(":")) for case in switch["cases"].split())
    assert sorted(cases.values()) == [11, 11, 11, 11, 12, 22] and cases.keys() < {row["address"] for row in rows}
    assert [(row["taken"], row["not_taken"]) for row in rows if row["taken"] is not None] == [(22, 78)]
    assert [(row["target_name"], row["calls"], row["returns"]) for row in rows if row["calls"]] == [("bump", 33, 33), ("twice", 11, 11)]
    assert [(row["loop_entries"], row["loop_trips"], row["mean_trips"])
            for row in tripline.json("annotate", "main") if row["loop_trips"]] == [(1, 100, 100)]
    lines = {row["line"]: row["count"] for row in tripline.json("annotate", "--by", "line", "choose") if row["count"] is not None}
    assert lines == dict(tripline.db().rows("SELECT line, count FROM line_counts WHERE function = 'choose'"))


def test_counts_outlive_the_code(tripline, statements):
    tripline.db().change("DELETE FROM excerpt; UPDATE module SET path = '/absent'")
    assert re.search(r"\n +600 .*i < 5.*\n +↳ loop: entered 100", tripline("annotate", "--by", "line", "loops").stdout)
    assert "↳ called 100, returned 66" in tripline("annotate", "calls_what_may_escape").stdout


def test_loops_come_by_their_trips(tripline, statements):
    rows = tripline.json("report", "--loops")
    assert len(rows) == 7 and [row["trips"] for row in rows] == sorted((row["trips"] for row in rows), reverse=True)
    assert (rows[0]["line"], rows[0]["mean_trips"]) == (line_of("statements.c", "j < 3"), 3)
    assert re.search(rf"\n +100 +1 +100  main +statements.c:{line_of('statements.c', 'n < 100')} ",
                     tripline("report", "--loops", "main").stdout)
    assert "No loop was entered" in tripline("report", "--loops", "bump").stdout
    assert "none of 'printf'" in tripline("report", "--loops", "printf", status=1).stderr


def test_lcov_is_gcovs_and_its_tools_read_it(tripline, spawn, statements):
    expected_lines, expected_branches = by_gcov(spawn, "statements.c", "gcc")
    assert tripline("export", "--format", "lcov", "-o", "app.info").stderr == ""
    functions, lines, branches = tracefile((tripline.folder / "app.info").read_text(), "statements.c")
    (gcov,) = json.loads(spawn.run("gcov", "-j", "-t", "covered.o").stdout)["files"]
    assert functions == {each["name"]: each["execution_count"] for each in gcov["functions"]} and functions["never_called"] == 0
    shared = lines.keys() & expected_lines.keys()
    assert len(shared) > 0.75 * len(expected_lines) and all(lines[line] == expected_lines[line] for line in shared)
    assert {line: sorted(sorted(count or 0 for count in ways) for ways in branches[line]) for line in expected_branches} == expected_branches
    assert branches[line_of("statements.c", "    if (n)")] == [[None, None]]

    ways = [count for jumps in branches.values() for ways in jumps for count in ways]
    summary = spawn.run(needs("lcov"), "--summary", "--rc", "lcov_branch_coverage=1", "app.info")
    pages = spawn.run(needs("genhtml"), "--branch-coverage", "-o", "pages", "app.info")
    for noun, counts in ("lines", lines.values()), ("functions", functions.values()), ("branches", ways):
        figures = f"({sum(map(bool, counts))} of {len(counts)} {noun})"
        assert figures in summary.stdout + summary.stderr and figures in pages.stdout
    assert list((tripline.folder / "pages").rglob("statements.c.gcov.html"))


def test_lcov_adds_up_a_shared_line_and_has_no_zero_for_what_ran_unseen(tripline):
    program = build("shared_lines.c", flags="-O0")
    positive, negative = line_of("shared_lines.c", "return 1"), line_of("shared_lines.c", "return -1")

    def lines_with(*patterns):
        tripline("record", "--no-sample", *(word for each in patterns for word in ("--blocks", each)), "--", program)
        export = tripline("export", "--format", "lcov")
        return tracefile(export.stdout, "shared_lines.c")[1], export.stderr

    lines, warnings = lines_with("rises", "falls")
    assert (lines[positive], lines[negative], warnings) == (5, 3, "")
    lines, warnings = lines_with("rises")
    assert lines[positive] == 5 and negative not in lines and "ran uncounted" in warnings


def test_lcov_keeps_odd_names_on_their_lines(tripline, statements):
    tripline.db().change(
        "UPDATE phrase SET text = '/a/./b/../c' || char(10) || 'DA:1,1/statements.c' WHERE text GLOB '*/statements.c';"
        "UPDATE function SET symbol = 'pair[a,b]' || char(10) || 'end' WHERE name = 'bump'")
    lines = tripline("export", "--format", "lcov").stdout.splitlines()
    assert r"SF:/a/c\nDA:1,1/statements.c" in lines and r"FNDA:55,pair[a;b]\nend" in lines


def test_a_function_without_blocks_says_why_everywhere(tripline):
    assert re.search(r"; \d+ with block counts; \d+ timed( and 1 not .*)?$", record_statements(tripline).stderr, re.M)
    refuse(tripline, "c[hl]*", "it is odd")
    refuse(tripline, "bump", "it is small")
    header = tripline("report").stdout
    assert "report --loops" in header and "report --durations" in header
    for topic in "No blocks", "Untimed":
        assert re.search(rf"{topic} +3 of the \d+ named functions that ran; 2 of them: it is odd \(the busiest is classify\)", header)
    listing = tripline("annotate", "choose").stdout
    assert "not counted: it is odd" in listing and "no call was timed: it is odd" in listing and "never" not in listing
    assert {row["count"] for row in tripline.json("annotate", "choose")} == {None}
    assert "Untimed: bump: it is small" in tripline("report", "--durations").stdout
    assert "it is odd" in tripline("report", "--loops", "choose", status=1).stderr
    export = tripline("export", "--format", "lcov")
    functions, lines, _ = tracefile(export.stdout, "statements.c")
    assert "choose" not in functions and line_of("statements.c", "total += 20") not in lines
    assert "choose is left out, as it has no blocks: it is odd" in export.stderr


def test_durations_are_the_sessions(tripline, statements):
    rows = tripline.json("report", "--durations")
    stored = tripline.db().dicts("SELECT * FROM timings WHERE calls > 0 ORDER BY total_ns DESC, calls DESC, function_id")
    assert rows == [{key: each[key] for key in rows[0]} for each in stored]
    ranges = list(csv.DictReader(io.StringIO(tripline("report", "--durations", "may_escape", "--format", "csv").stdout)))
    assert sum(int(row["range_calls"]) for row in ranges) == 66 and {row["unfinished"] for row in ranges} == {"34"}
    text = tripline("report", "--durations", "may_escape").stdout
    assert re.search(r"\n +100 +66 +0 +34 +0 ", text) and "34 never returned" in text and "--eager" in text
    assert "record --time" in tripline("report", "--durations", "printf", status=1).stderr


def timed(*durations):
    script = Script()
    script.function("naps", calls=len(durations))
    for ns in durations:
        script.order("details", 1, ns)
    return script


def histogram(tripline):
    return re.findall(r"^ *[\d.]+ \S?s +[\d.]+ \S?s +([\d,]+|⋮) *([█▏]*)", tripline("report", "--durations").stdout, re.M)


def test_two_modes_are_plain_to_see(tripline, spawn):
    timed(*[MS] * 9, 20 * MS).write(spawn)
    assert histogram(tripline) == [("9", "█" * 18), ("⋮", ""), ("1", "██")]


def test_a_histogram_of_any_spread_fits_a_screen(tripline, spawn):
    timed(0, *(int(1.1 ** power) for power in range(400))).write(spawn)
    bars = histogram(tripline)
    assert len(re.findall("[█▏]\n", tripline("report", "--durations").stdout)) <= 20
    assert sum(int(calls) for calls, _ in bars if calls != "⋮") == 401


def test_a_session_without_details_says_how_to_get_them(tripline, spawn):
    Script().function("main", calls=1).write(spawn)
    assert "--time" in tripline("report", "--durations", status=1).stderr
    assert "--blocks" in tripline("report", "--loops", status=1).stderr
    assert "--blocks" in tripline("export", "--format", "lcov", "-o", "app.info", status=1).stderr
    assert not (tripline.folder / "app.info").exists()
    assert not re.search("Blocks|Timed", tripline("report").stdout)
    for wrong in ["--loops"], ["--tree"], ["--html", "page.html"], ["one", "two"]:
        tripline("report", "--durations", *wrong, status=2)


def test_a_sum_with_a_plain_part_knows_no_details(tripline, spawn):
    timed(7).write(spawn, "detailed.db")
    Script().function("naps", calls=3).write(spawn, "plain.db")
    tripline("merge", "--sum", "-o", "tripline.db", "detailed.db", "plain.db")
    db = tripline.db()
    total = db.value("SELECT max(id) FROM sessions")
    assert db.rows("SELECT calls, has_blocks, why_no_blocks FROM profile WHERE session_id = ?", total) == [(4, 0, f"--blocks {PARTLY}")]
    for view in "line_counts", "block_counts", "branch_counts", "call_site_counts", "loop_counts":
        assert [session < total for session, in db.rows(f"SELECT session_id FROM {view}")] == [True]
    (row,) = tripline.json("report", "--durations")
    assert [row[key] for key in ("calls", "timed", "tail_calls", "unfinished", "lost", "why_untimed")] == [
        4, 1, None, None, None, f"--time {PARTLY}"]
    text = tripline("report", "--durations").stdout
    assert f"Partly timed: naps: --time {PARTLY}" in text and "≥7.00 ns" in text
    assert PARTLY in tripline("report", "--loops", status=1).stderr
    assert PARTLY in tripline("export", "--format", "lcov", status=1).stderr


def test_record_says_when_nothing_was_looked_into(tripline):
    program = build("statements.c", flags="-O0")
    said = tripline("record", "--no-sample", "--include", "main", "--include", "never_called", "--time", "loops",
                    "--blocks", "never_called", "--", program).stderr
    assert "--time did nothing" in said and "--blocks did nothing" not in said
    assert "no call was seen of what --blocks named" in said
