"""--blocks: counts of blocks, branches, lines and loops, against gcov, callgrind and programs that know their own."""

import bisect
import re
from collections import defaultdict

import pytest

from harness import build
from harness.callgrind import callgrind_instructions
from harness.gcov import by_gcov
from harness.images import listing
from harness.programs import line_of, sqlite_work


def two_way_branches(db, source):
    branches = defaultdict(list)
    for line, *pair in db.rows("""SELECT line, min(count), max(count) FROM branch_counts
                                  WHERE way <> 'case' AND file LIKE ? GROUP BY address""", f"%/{source}"):
        branches[line].append(pair)
    return {line: sorted(pairs) for line, pairs in branches.items()}


@pytest.mark.parametrize("source, compiler, flags", [
    ("statements.c", "gcc", ""),
    ("statements.c", "gcc", "-fno-pie -no-pie -fcf-protection"),
    ("statements.cc", "g++", ""),
])
def test_lines_and_branches_are_gcovs(tripline, spawn, source, compiler, flags):
    lines, branches = by_gcov(spawn, source, compiler)
    program = build(source, flags=f"-O0 {flags}")
    assert tripline("record", "--blocks", "@statements", "--", program).stdout == spawn.run(program).stdout
    db = tripline.db()
    assert db.rows("SELECT function, why_no_blocks FROM profile WHERE why_no_blocks IS NOT NULL") == []
    ours = dict(db.rows("SELECT line, sum(count) FROM line_counts WHERE file LIKE ? GROUP BY line", f"%/{source}"))
    shared = ours.keys() & lines.keys()
    assert len(shared) > 0.75 * len(lines) and 0 in (lines[line] for line in shared)
    assert {line: ours[line] for line in shared} == {line: lines[line] for line in shared}
    assert len(branches) > 3
    assert {line: pairs for line, pairs in two_way_branches(db, source).items() if line in branches} == branches


def test_loops_cases_and_call_sites(tripline):
    tripline("record", "--no-sample", "--blocks", "@statements", "--", build("statements.c", flags="-O0"))
    db = tripline.db()
    loops = {line: rest for line, *rest in db.rows("SELECT line, entries, trips, mean_trips FROM loop_counts")}
    assert loops[line_of("statements.c", "n < 100")] == [1, 100, 100]
    assert loops[line_of("statements.c", "j < 3")][2] == 3
    assert loops[line_of("statements.c", "i < 5")] == [100, 500, 5]
    assert loops[line_of("statements.c", "i < n")][:2] == [100, sum(min(n, 40) for n in range(100))]
    assert loops[line_of("statements.c", "++k < 4")][:2] == [100, 301]
    assert len(loops) == 7
    assert db.rows("SELECT count FROM branch_counts WHERE way = 'case' ORDER BY target") == [
        (12,), (22,), (11,), (11,), (11,), (11,)]
    sites = {line: rest for line, *rest in db.rows("SELECT line, calls, returns FROM call_site_counts")}
    assert sites[line_of("statements.c", "    may_escape(n)")] == [100, 66]
    assert sites[line_of("statements.c", "setjmp(escape)")] == [100, 134]


def disagreements(db, program, expected):
    """Callgrind counts each round of an instruction that repeats."""
    instructions = [(int(at, 16), name) for at, name in re.findall(r"^ *([0-9a-f]+):\t(\w+)", listing(program), re.M)]
    wrong, compared = [], 0
    for function, start, size, length, count in db.rows(
            """SELECT function, address, size, instructions, count FROM block_counts
               WHERE function NOT IN ('_init', '_fini') AND module = ?""", program.name):
        inside = instructions[bisect.bisect(instructions, (start,)):bisect.bisect(instructions, (start + size,))]
        assert len(inside) == length
        compared += sum(expected[at] for at, _ in inside)
        wrong += [(function, hex(at), count, expected[at]) for at, name in inside
                  if expected[at] != count and not name.startswith("rep")]
    return wrong, compared


@pytest.mark.parametrize("mode", [(), pytest.param(("--eager",), marks=pytest.mark.soak)], ids=["lazy", "eager"])
def test_every_instruction_of_sqlite_has_callgrinds_count(tripline, spawn, mode):
    program = sqlite_work()
    expected = callgrind_instructions(spawn, program, 2000)
    recorded = tripline("record", *mode, "--no-sample", "--blocks", "@sqlite_work", "--", program, 2000)
    assert recorded.stdout == spawn.run(program, 2000).stdout
    db = tripline.db()
    wrong, compared = disagreements(db, program, expected)
    assert wrong == []
    refused = db.rows("SELECT function, why_no_blocks FROM profile WHERE calls > 0 AND why_no_blocks IS NOT NULL")
    assert refused == [] or mode
    assert compared > (0.5 if mode else 0.98) * sum(expected.values())
