"""Each export, as its real reader sees it: against the SQL views for SQLite, and against sessions made to measure."""

import os
import pty
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import PROGRAMS, cache, needs, readers
from harness.programs import sqlite_work
from harness.scripted import MS, Graph, Script

FORMATS = ["pprof", "callgrind", "gmon", "folded", "dot", "order"]
UNKNOWN = " [calls unknown]"


def export(tripline, format, *options, **how):
    return tripline("export", "--format", format, "-o", "out", *options, **how).stderr


def known(figures):
    return {key: figure for key, figure in figures.items() if figure}


def by_plain_name(figures):
    """Namesakes add up, and marks go."""
    sums = Counter()

    def plain(name):
        return name.removesuffix(UNKNOWN).split("@")[0]

    for key, figure in known(figures).items():
        sums[plain(key) if isinstance(key, str) else tuple(map(plain, key))] += figure
    return dict(sums)


def scripted_gprof(tripline, spawn):
    """gprof needs some binary, but takes the symbols from a list."""
    symbols = tripline.db().rows("SELECT address, symbol FROM profile WHERE module = 'app'") + [(1 << 20, "end")]
    (tripline.folder / "symbols").write_text("".join(f"{address:016x} T {name}\n" for address, name in symbols))
    return readers.gprof(spawn, needs("true"), "out", "-S", "symbols")


class Sqlite:
    """One recording for all tests."""

    def __init__(self, tripline):
        self.program = sqlite_work()
        cache.session(tripline.folder, "export of sqlite", lambda: tripline("record", "-g", "--", self.program, 10000))
        self.db = tripline.db()

    def sums(self, column, name="function", where="1"):
        return known(dict(self.db.rows(f"SELECT {name}, sum({column}) FROM profile WHERE {where} GROUP BY 1")))

    def time(self):
        return pytest.approx(self.sums("self_ns"), rel=1e-4)

    def edges(self, where="1"):
        return {(caller, callee): calls for caller, callee, calls in
                self.db.rows(f"SELECT caller, callee, sum(calls) FROM call_edges WHERE {where} GROUP BY 1, 2")}


@pytest.fixture
def sqlite(tripline):
    return Sqlite(tripline)


def test_pprof_has_the_calls_and_time_of_sqlite(tripline, spawn, sqlite):
    export(tripline, "pprof")
    calls, time = readers.pprof(spawn, "out", "calls"), readers.pprof(spawn, "out", "cpu", "-noinlines")
    assert by_plain_name(calls.own) == sqlite.sums("calls")
    assert by_plain_name(calls.edges) == sqlite.edges("caller_id <> callee_id")
    assert by_plain_name(time.own) == sqlite.time()
    assert time.inclusive["main"] == pytest.approx(sqlite.sums("total_ns")["main"], rel=1e-4)
    assert calls.text.startswith("File: sqlite_work\n")


def test_callgrind_has_the_calls_and_time_of_sqlite(tripline, spawn, sqlite):
    export(tripline, "callgrind")
    calls, time = readers.callgrind(spawn, "out", "Calls"), readers.callgrind(spawn, "out", "ns")
    assert by_plain_name(calls.own) == sqlite.sums("calls")
    assert by_plain_name({ends: n for ends, n in calls.edges.items() if UNKNOWN not in ends[1]}) == sqlite.edges()
    assert by_plain_name(time.own) == sqlite.time()
    assert time.inclusive["main"] == pytest.approx(sqlite.sums("total_ns")["main"], rel=1e-4)
    assert time.inclusive["_start@sqlite_work"] >= time.inclusive["main"]


def test_gprof_has_the_calls_and_time_of_sqlite(tripline, spawn, sqlite):
    advice = re.search(r"-S, from: (.*)", export(tripline, "gmon"))
    recipe = advice[1].replace("PROGRAM", '"$0"') if advice else 'nm --defined-only "$0"'
    spawn.run("sh", "-c", f"{recipe} > symbols", sqlite.program)
    own, calls, edges = readers.gprof(spawn, sqlite.program, "out", "-S", "symbols")
    inside = "module = 'sqlite_work'"
    assert calls == sqlite.sums("calls", "symbol", inside)
    expected = sqlite.edges(f"caller_{inside} AND callee_{inside}")
    assert {ends: count for ends, count in edges.items() if ends[0] != "_start"} == expected
    time = sqlite.sums("self_ns", "symbol", inside)
    assert {name: own[name] for name in time} == pytest.approx({name: ns / 1e9 for name, ns in time.items()}, abs=0.0051)


def test_dot_and_folded_have_the_calls_and_time_of_sqlite(tripline, spawn, sqlite):
    export(tripline, "dot", "-n", 0)
    nodes, edges = readers.graphviz(spawn, "out")
    assert by_plain_name({name: int(node.get("calls", 0)) for name, node in nodes.items()}) == sqlite.sums("calls")
    assert by_plain_name({name: int(node["self_ns"]) for name, node in nodes.items()}) == sqlite.time()
    assert by_plain_name({ends: sum(int(edge.get("calls", 0)) for edge in some)
                          for ends, some in edges.items()}) == sqlite.edges()
    assert "the graph has 80 of " in export(tripline, "dot")
    assert {"main", "sqlite3VdbeExec"} < readers.graphviz(spawn, "out")[0].keys()
    leaves = Counter()
    for stack, ns in readers.folded(tripline("export", "--format", "folded", "--no-inline").stdout).items():
        leaves[stack[-1]] += ns
    assert by_plain_name(leaves) == sqlite.time()


def test_gprof_needs_no_help_with_a_plain_program_and_no_edges(tripline, spawn, build):
    program = build("graph.c", flags="-O0")
    tripline("record", "--", program, "plain")
    assert "all calls show as made by _start; record with -g" in export(tripline, "gmon")
    calls = readers.gprof(spawn, program, "out")[1]
    assert [calls[name] for name in ("main", "shared_leaf", "other_leaf", "recursive")] == [1, 8, 4, 10]


def test_lld_lays_a_program_out_in_first_call_order(tripline, spawn, build):
    flags = ["-O0", "-ffunction-sections", "-pthread", "-fuse-ld=lld"]
    needs("ld.lld")
    tripline("record", "--first-hit", "--", build("graph.c", flags=flags), "plain")
    export(tripline, "order")
    expected = "main plain two_sites shared_leaf other_leaf through_pointer through_plt recursive".split()
    listed = (tripline.folder / "out").read_text().split()
    assert listed[listed.index("main"):][:len(expected)] == expected and "tails" not in listed
    readers.quietly(spawn, "gcc", *flags, PROGRAMS / "graph.c", "-Wl,--symbol-ordering-file=out", "-o", "ordered")
    laid_out = spawn.run("nm", "-n", "--defined-only", "ordered").stdout.split()[2::3]
    assert laid_out[laid_out.index("main"):][:len(expected)] == expected


def test_an_order_without_any_symbol_is_refused(tripline, spawn):
    Script().function("#odd", 1).write(spawn)
    assert "not stripped" in export(tripline, "order", status=1)


def test_an_order_says_what_it_lacks(tripline, spawn):
    script = Script()
    for name, calls, hit in [("late", 1, 9), ("twin", 1, 7), ("early", 1, 2), ("twin", 1, 1), ("#odd", 1, 3),
                             ("rare", 2, None), ("often", 5, None), ("idle", 0, None)]:
        script.function(name, calls)
        if hit:
            script.order("hit", script.functions, "jump", hit)
    script.function("unwatched", why="too short").write(spawn)
    result = tripline("export", "--format", "order")
    assert result.stdout.split() == ["twin", "early", "late", "often", "rare"]
    for words in ("the most called first: 2", "are left out: 1", "may be missing: 1"):
        assert words in result.stderr


def test_pprof_has_every_event_and_blocked_time(tripline, spawn):
    script = Script(stacks=True, off_cpu=True, clock=False).order("event", "page-faults", False, False, 0, False, 10)
    script.function("main", calls=1).function("work", calls=2**40)
    script.stack("main work+step", samples=3, period=1000).stack("main", thread=2, period=1000)
    script.stack("main work", samples=7, event=2, period=10).stack("work", period=1000, truncated=True)
    script.wait("main rest", "read", 5 * MS).order("progress", 10 * MS, 0, 0.5).write(spawn)
    export(tripline, "pprof")
    time = readers.pprof(spawn, "out", "cpu")
    assert time.own == {"step": 1500, "work": 500, "main": 500, "[truncated]": 0}
    assert time.edges == {("main", "work"): 1500, ("work", "step"): 1500, ("[truncated]", "work"): 500}
    for sample_type, expected in {"samples": {"step": 3, "work": 1, "main": 1}, "page-faults": {"work": 70},
                                  "cycles": {"step": 3000, "work": 1000, "main": 1000},
                                  "calls": {"main": 1, "work": 2**40}, "waits": {"[blocked in read]": 1},
                                  "off_cpu": {"[blocked in read]": 5 * MS}}.items():
        assert known(readers.pprof(spawn, "out", sample_type).own) == expected
    assert readers.pprof(spawn, "out", "cpu", "-tagfocus=tid=^12$").own == {"main": 500}


def test_pprof_keeps_a_library_out_of_the_programs_instructions(tripline, spawn, build):
    program = build("graph.c", flags="-O0")
    main = int(re.search(r"^(\w+) T main$", spawn.run("nm", program).stdout, re.MULTILINE)[1], 16)
    script = Script().order("module", program).order("module", "/opt/libx.so")
    for number, (name, module, samples) in enumerate([("main", 2, 3), ("main_of_x", 3, 5)], 1):
        script.order("function", module, name, name, main, None, 0, False, False, None)
        script.order("samples", number, 1, MS, False, main, samples)
    script.write(spawn)
    export(tripline, "pprof")
    listing = readers.quietly(spawn, "go", "tool", "pprof", "-disasm=main", "out")
    assert re.findall(r"(\S+) +\S+ +(\w+): PUSH", listing)[0] == ("3ms", f"{main:x}")


def test_folded_stacks_by_event_thread_and_wait(tripline, spawn):
    script = Script(stacks=True, off_cpu=True).order("event", "page-faults", False, False, 0, False, 10)
    script.stack("main:1 work+step", 2).stack("main:2 work+step", thread=2).stack("work", truncated=True)
    script.stack("main work", 7, event=2, period=10).stack("main", overhead=True).wait("main rest", "read", 5).write(spawn)

    def stacks(*options):
        return readers.folded(tripline("export", "--format", "folded", *options).stdout)

    assert stacks() == {("main", "work", "step [inlined]"): 3 * MS, ("[truncated]", "work"): MS}
    assert stacks("-e", "page-faults") == {("main", "work"): 70}
    assert stacks("--off-cpu") == {("main", "rest", "[blocked in read]"): 5}
    assert stacks("--by", "thread", "--no-inline")["thread 12 (worker)", "main", "work"] == MS


def test_callgrind_counts_recursive_time_once_and_invents_no_call(tripline, spawn):
    graph = Graph().edge("main", "even", 1).edge("even", "odd", 5).edge("odd", "even", 4).edge("odd:2", "odd", 2)
    graph.stack("main even odd even odd:2 odd", 3).stack("main even", 1).stack("main:5 odd", 2).write(spawn)
    export(tripline, "callgrind")
    time = readers.callgrind(spawn, "out", "ns")
    assert known(time.inclusive) == {"main": 6 * MS, "even": 4 * MS, "odd": 3 * MS, "odd" + UNKNOWN: 2 * MS}
    assert time.edges == {("main", "even"): 1, ("even", "odd"): 5, ("odd", "even"): 4, ("odd", "odd"): 2,
                          ("main", "odd" + UNKNOWN): 1}


def test_gmon_carries_figures_beyond_its_fields(tripline, spawn):
    graph = Graph().edge("_start", "main", 1).edge("main", "hot", 3 * 2**32 + 5)
    graph.stack("main hot", period=5000_000 * MS).stack("main", 250).write(spawn)
    export(tripline, "gmon")
    own, calls, _ = scripted_gprof(tripline, spawn)
    assert (own["hot"], own["main"], calls) == (5000, 0.25, {"main": 1, "hot": 3 * 2**32 + 5})


def test_unknown_calls_are_never_plain_numbers(tripline, spawn):
    graph = Graph().function("_start").function("blind", why="too short").function("partly", why="it was too dear")
    graph.edge("blind", "exact", 3).edge("exact", "partly", 7).stack("blind").stack("blind exact partly").write(spawn)
    assert "the calls of 2 functions are unknown" in export(tripline, "pprof")
    assert readers.pprof(spawn, "out", "calls").own == {"blind" + UNKNOWN: 0, "exact": 3, "partly" + UNKNOWN: 7}
    assert known(readers.pprof(spawn, "out", "cpu").own) == {"blind": MS, "partly": MS}
    assert "the calls of 2 functions are unknown" in export(tripline, "callgrind")
    assert known(readers.callgrind(spawn, "out", "Calls").own) == {"exact": 3, "partly" + UNKNOWN: 7}
    assert known(readers.callgrind(spawn, "out", "ns").own) == {"blind" + UNKNOWN: MS, "partly" + UNKNOWN: MS}
    assert "which gprof leaves blank: 2" in export(tripline, "gmon")
    assert scripted_gprof(tripline, spawn)[1] == {"exact": 3}
    export(tripline, "dot")
    nodes = readers.graphviz(spawn, "out")[0]
    assert {name: node.get("calls") for name, node in nodes.items()} == {"blind": None, "exact": "3", "partly": None}
    assert "calls unknown" in nodes["blind"]["label"] and "≥7 calls" in nodes["partly"]["label"]


def test_a_session_that_did_not_count_has_no_calls_at_all(tripline, spawn):
    Script(count=False).function("f", samples=2, why="not counted").write(spawn)
    export(tripline, "pprof")
    assert "\nsamples/count cpu/nanoseconds[dflt]\n" in readers.quietly(spawn, "go", "tool", "pprof", "-raw", "out")
    export(tripline, "callgrind")
    assert "Events recorded:  ns\n" in readers.callgrind(spawn, "out", "ns").text
    assert "calls" not in tripline("export", "--format", "dot").stdout
    assert "record with --first-hit" in export(tripline, "order", status=1)


def test_namesakes_stay_apart(tripline, spawn):
    script = Script().order("module", "/opt/libx.so")
    script.function("f", 1).function("f", 2).function("f", 3, module=2).function("g", 4).write(spawn)
    expected = {"f@app+0x1000": 1, "f@app+0x2000": 2, "f@libx.so": 3, "g": 4}
    export(tripline, "pprof")
    assert readers.pprof(spawn, "out", "calls").own == expected
    assert "record with -g" in export(tripline, "callgrind")
    assert readers.callgrind(spawn, "out", "Calls").own == expected


def test_hostile_names_stay_text(tripline, spawn):
    spelt = {name: name for name in ['a"]; x -> y [label="', "<b>&amp;</b>", "back\\N\\", "(1) calls=5", "[u8; 4]",
                                     "op<int>(char)", "step 12", "größe"]}
    spelt |= {"two\nfn=lines": "two\\nfn=lines", "\x1b[2J\udcff": "\\x1b[2J\\xff"}
    script = Script(command='./appNEWLINEevents: x "&lt;')
    for number, name in enumerate(spelt, 1):
        script.function(name.replace("\n", "NEWLINE"), calls=number, samples=number)
    script.write(spawn)
    spawn.run(needs("sqlite3"), "tripline.db", "UPDATE function SET name = replace(name, 'NEWLINE', char(10));"
              "UPDATE session SET command = replace(command, 'NEWLINE', char(10))")
    expected = {name: number for number, name in enumerate(spelt.values(), 1)}
    export(tripline, "pprof")
    assert readers.pprof(spawn, "out", "calls").own == expected
    export(tripline, "callgrind")
    assert readers.callgrind(spawn, "out", "Calls").own == expected
    assert readers.folded(tripline("export", "--format", "folded").stdout) == {
        (name.replace(";", ":").replace(" 12", "_12"),): number * MS for name, number in expected.items()}
    export(tripline, "dot")
    drawing = ElementTree.fromstring(readers.quietly(spawn, "dot", "-Tsvg", "out"))
    labels = [[text.text for text in node.iterfind(".//{*}text")] for node in drawing.iterfind(".//{*}g[@class='node']")]
    assert {label[0]: int(label[2].split()[0]) for label in labels} == expected
    assert drawing.find(".//{*}text").text == './app\\nevents: x "&lt;'


def test_an_empty_interrupted_session_is_read_by_all(tripline, spawn):
    Graph().function("_start").write(spawn, interrupted=True)
    checks = {"pprof": lambda: readers.pprof(spawn, "out", "cpu").own, "dot": lambda: readers.graphviz(spawn, "out")[0],
              "callgrind": lambda: readers.callgrind(spawn, "out", "ns").own,
              "gmon": lambda: re.findall(r"_start", readers.quietly(spawn, "gprof", "-b", tripline.path, "out"))}
    for format in FORMATS:
        assert "Cut short" in export(tripline, format)
        assert not checks.get(format, (tripline.folder / "out").read_text)()


def test_a_module_is_picked_by_any_of_its_names(tripline, spawn):
    script = Script().order("module", "/opt/libx.so.1").order("module", "/opt/liby.so")
    script.function("own", 1).function("x", 9, samples=9, module=2).function("y", 1, module=3).write(spawn)
    for options, expected in [((), "own"), (("-m", "libx"), "x"), (("--module", "/opt/liby.so"), "y")]:
        assert tripline("export", "--format", "order", *options).stdout.split() == [expected]
    export(tripline, "dot", "-m", "libx")
    assert list(readers.graphviz(spawn, "out")[0]) == ["x"]
    assert "is ambiguous: /opt/libx.so.1, /opt/liby.so" in export(tripline, "gmon", "-m", "lib*", status=1)
    assert "has no executable or library 'libz'" in export(tripline, "gmon", "-m", "libz", status=1)


@pytest.mark.parametrize("options, status, words", [
    ([], 2, "choose a --format"), (["--format", "csv"], 2, "not 'csv'"), (["--format", "dot", "x"], 2, "unexpected 'x'"),
    (["--format", "pprof", "-m", "app"], 2, "--format pprof takes no --module"),
    (["--format", "folded", "--by", "line"], 2, "thread or process"), (["--format", "dot", "-n", "-1"], 2, "-n takes"),
    (["--format", "dot", "-e", "cs"], 1, "no one event called 'cs'"), (["--format", "dot", "-s", "9"], 1, "9"),
    (["--format", "folded"], 1, "need samples"), (["--format", "folded", "--off-cpu"], 1, "record with --off-cpu"),
    (["--format", "dot", "-s", "1"], 1, "only totals"), (["--format", "pprof", "-s", "2"], 1, "--format order")])
def test_a_mistake_is_named_and_writes_nothing(tripline, spawn, options, status, words):
    scripts = Script(stat=True), Script(first_hit=True, sample=False), Script(sample=False)
    cache.session(spawn.folder, "three that lack samples", lambda: [script.write(spawn) for script in scripts])
    assert words in tripline("export", "-o", "out", *options, status=status).stderr
    assert not (tripline.folder / "out").exists()


def test_a_terminal_gets_no_binary(tripline):
    ours, theirs = pty.openpty()
    with os.fdopen(ours), os.fdopen(theirs):
        assert "name a file with -o" in tripline("export", "--format", "pprof", stdout=theirs, status=2).stderr
