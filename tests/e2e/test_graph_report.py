"""report --graph, and --callers and --callees with -g, against sums that Python makes of the same calls."""

import random
import re
from collections import Counter

import pytest

from harness.programs import sqlite_work
from harness.scripted import KINDS, MS, Graph, Script


def data(tripline, *arguments):
    return tripline.json("report", *arguments)


def edges(rows, relation="callee"):
    ends = ("entry", "function") if relation == "callee" else ("function", "entry")
    return {(row[ends[0]], row[ends[1]], row["via"]): row for row in rows if row["relation"] == relation}


def functions(rows):
    return {row["function"]: row for row in rows if row["relation"] == "function"}


def column(rows, name):
    return {key: row[name] for key, row in rows.items() if row[name]}


def shown(tripline, *arguments):
    text = tripline("report", *arguments).stdout
    return [re.split(r"\s{2,}", line.strip()) for line in text.split("\n\n", 1)[1].splitlines()]


def reach(pairs, start):
    seen, stack = set(), [start]
    while stack:
        at = stack.pop()
        new = {callee for caller, callee in pairs if caller == at} - seen
        seen |= new
        stack += new
    return seen


@pytest.mark.parametrize("seed", range(6))
def test_time_is_the_truth_or_is_marked_as_a_bound(tripline, spawn, seed):
    """Random walks through a random program, whose stacks lack the functions that jumped."""
    rng, script = random.Random(seed), Graph()
    names = [f"f{number}" for number in range(14)]
    exits = {name: [(f"{name}:{rng.randint(1, 3)}", rng.choice(names[max(0, index - 2):]),
                     "tail" if seed and rng.random() < 0.35 else "call") for _ in range(3)]
             for index, name in enumerate(names)}
    exits["main"] = [(f"main:{place}", names[place], "call") for place in (1, 2, 3)]
    calls, along, inside, walks = Counter(), Counter(), Counter(), []
    for _ in range(150):
        at, stack, taken = "main", [], []
        for _ in range(rng.randint(1, 6)):
            site, callee, kind = rng.choice(exits[at])
            count = rng.randint(1, 1000)
            script.edge(site, callee, count, kind)
            calls[at, callee, kind] += count
            stack += [site] * (kind == "call")
            taken.append((at, callee, kind))
            at = callee
        script.stack(" ".join(stack + [f"{at}:9"]))
        walks.append({"main"} | {callee for _, callee, _ in taken})
        along.update(dict.fromkeys(taken, MS))
        inside.update(dict.fromkeys(walks[-1], MS))
    script.write(spawn)
    rows = data(tripline, "--graph")
    assert column(edges(rows), "calls") == column(edges(rows, "caller"), "calls") == calls
    for found, truth in ((edges(rows), along), (functions(rows), inside)):
        for key, time in truth.items():
            assert found[key]["total_ns"] in (time, None) and found[key]["total_ns_at_least"] <= time, key
        assert len(column(found, "total_ns")) > (len(truth) / 10 if seed else len(truth) - 1)
    for name, row in functions(rows).items():
        from_callers = sum(edge["total_ns_at_least"] for key, edge in edges(rows).items() if key[1] == name)
        assert name == "main" or from_callers >= row["total_ns_at_least"]
    pairs = {key[:2] for key in calls}
    cycles = {frozenset(other for other in reach(pairs, name) if name in reach(pairs, other)) for name in names}
    numbered = {row["cycle"]: row for row in rows if row["relation"] == "cycle"}
    members = {number: frozenset(name for name, row in functions(rows).items() if row["cycle"] == number)
               for number in numbered}
    assert set(members.values()) == {cycle for cycle in cycles if len(cycle) > 1}
    for number, row in numbered.items():
        assert row["calls"] == sum(count for (caller, callee, _), count in calls.items()
                                   if callee in members[number] and caller not in members[number])
        assert row["total_ns"] in (MS * sum(bool(walk & members[number]) for walk in walks), None)


def shop(**options):
    script = Graph(**options).edge("serve", "parse", 3000).edge("reload", "parse", 10).edge("parse:1", "lex", 4000)
    return script.edge("parse:2", "lex", 5000).edge("parse:3", "finish", 3010, "tail")


def sampled_shop():
    return shop().stack("serve parse", 100).stack("serve parse:2 lex", 150).stack("serve finish", 50).stack("serve", 100)


def test_callers_stand_above_and_callees_below(tripline, spawn):
    sampled_shop().write(spawn)
    assert shown(tripline, "--graph", "parse")[:6] == [
        ["share", "total", "self", "calls", "total/call", "error", "via", "function", "module"],
        ["300 ms", "3,000", "100 µs", "±11%", "┌ serve", "app"],
        ["<3 ms", "10", "<300 µs", "├ reload", "app"],
        ["75.0%", "300 ms", "100 ms", "3,010", "99.7 µs", "±11%", "parse", "app"],
        ["150 ms", "9,000", "16.7 µs", "±16%", "├ lex", "app"],
        ["50.0 ms", "3,010", "16.6 µs", "±28%", "jump", "└ finish", "app"]]
    assert "reached by tail jumps" in tripline("report", "--graph").stdout
    assert functions(data(tripline, "--graph"))["parse"]["jumped_ns"] == 50 * MS


def test_callers_and_callees_have_exact_counts_with_or_without_samples(tripline, spawn):
    sampled_shop().write(spawn)
    assert [(row["function"], row["calls"], row["total_ns"], row["total_ns_per_call"], row["total_ns_per_call_below"])
            for row in data(tripline, "--callers", "parse")] == [("serve", 3000, 300 * MS, 1e5, None),
                                                                 ("reload", 10, 0, None, 3e5)]
    assert [(row["function"], row["via"], row["share"]) for row in data(tripline, "--callees", "parse")] == [
        ("[self]", None, 1 / 3), ("lex", "call", 1 / 2), ("finish", "tail", 1 / 6)]
    shop(sample=False, stacks=False).write(spawn)
    assert shown(tripline, "--callers", "parse") == [
        ["Callers of parse in app: 3,010 calls"], [""], ["calls", "caller", "module"], ["3,000", "serve", "app"],
        ["10", "reload", "app"]]
    assert column(functions(data(tripline, "--graph")), "calls") == {"lex": 9000, "parse": 3010, "finish": 3010}


def test_rows_per_and_sort(tripline, spawn):
    script = sampled_shop()
    for number in range(1, 12):
        script.edge("reload:2", f"small{number}", number)
    script.write(spawn)
    assert list(functions(data(tripline, "--graph", "-n", 2))) == ["serve", "parse"]
    assert list(functions(data(tripline, "--graph", "-n", 1, "--sort", "calls"))) == ["lex"]
    assert len(functions(data(tripline, "--graph", "small*"))) == 11
    assert ["10", "└ … 4 more"] in shown(tripline, "--graph")
    assert "more" not in tripline("report", "--graph", "-n", 0).stdout
    lex = edges(data(tripline, "--graph", "--per", "parse"))["parse", "lex", "call"]
    assert (lex["calls_per"], lex["total_ns_per"], lex["total_ns_per_call"]) == (9000 / 3010, 150e6 / 3010, 150e6 / 9000)
    text = tripline("report", "--graph", env={"COLUMNS": 72}).stdout
    assert max(map(len, text.splitlines())) <= 72 and "┌ serve" in text


def test_time_that_may_have_come_two_ways_goes_to_neither(tripline, spawn):
    script = Graph().edge("main", "fork", 10).edge("fork:1", "left", 9, "tail").edge("fork:2", "right", 1, "tail")
    script.edge("left", "join", 9, "tail").edge("right", "join", 1, "tail")
    script.stack("main join", 40).stack("main left", 4).write(spawn)
    assert column(edges(data(tripline, "--graph")), "total_ns") == {("main", "fork", "call"): 44 * MS,
                                                                    ("fork", "join", "unsplit"): 40 * MS}
    assert shown(tripline, "--callees", "fork")[3:6] == [["90.9%", "40.0 ms", "±31%", "unsplit", "join", "app"],
                                                         ["9.1%", "≥4.00 ms", "9", "≥444 µs", "±98%", "jump", "left", "app"],
                                                         ["-", "1", "-", "jump", "right", "app"]]


def test_edges_of_unknown_kind_or_jumper_are_marked(tripline, spawn):
    script = Graph().edge("main:1", "first", 5).edge("main:1", "far", 4, "afar")
    script.edge("main:2", "one", 2).edge("main:2", "other", 3, "either")
    script.stack("main:1 far", 8).stack("main:2 other", 6).write(spawn)
    assert {key[1:]: (row["calls"], row["total_ns"]) for key, row in edges(data(tripline, "--graph")).items()} == {
        ("first", "call"): (5, 8 * MS), ("far", "afar"): (4, 8 * MS), ("one", "call"): (2, None),
        ("other", "either"): (3, 6 * MS)}
    assert {"…jump", "either"} <= {cell for row in shown(tripline, "--callees", "main") for cell in row}


def test_a_recursion_counts_once_and_has_no_time_per_call(tripline, spawn):
    Graph().edge("main", "walk", 2).edge("walk", "walk", 98).stack("main walk walk walk", 10).write(spawn)
    assert [(row["function"], row["total_ns"], row["total_ns_per_call"], row["recursive"])
            for row in data(tripline, "--callers", "walk")] == [("walk", 10 * MS, None, 1), ("main", 10 * MS, 5 * MS, 0)]


def test_what_was_not_watched_throughout_is_a_bound(tripline, spawn):
    script = Graph().function("unseen", why="not selected").edge("main:1", "hot", 77).order("uncounted", 3, "too hot")
    script.edge("unseen", "after", 5, "tail").stack("main:1 hot", 9).stack("main:2 unseen", 2).stack("main:2 after", 3)
    script.write(spawn)
    assert shown(tripline, "--callees", "main")[3:6] == [["64.3%", "9.00 ms", "≥77", "±65%", "hot", "app"],
                                                         ["21.4%", "3.00 ms", "±113%", "stack", "after", "app"],
                                                         ["14.3%", "2.00 ms", "±139%", "stack", "unseen", "app"]]
    found = edges(data(tripline, "--graph"))
    assert [found["main", "hot", "call"][key] for key in ("calls", "calls_at_least", "total_ns_per_call")] == [None, 77, None]
    assert found["unseen", "after", "tail"]["total_ns"] is None


def test_a_function_that_exists_only_inlined_still_has_callers(tripline, spawn):
    Script(stacks=True, edges=True).stack("main parse+peek", 4).write(spawn)
    assert [(row["function"], row["total_ns"]) for row in data(tripline, "--callers", "peek")] == [("parse", 4 * MS)]


@pytest.mark.parametrize("words, status, cause", [
    ("--graph -s 1", 1, "record with -g"), ("--callers f -s 1", 1, "with -g"), ("--graph pars", 1, "it has parse@app"),
    ("--callers *e", 1, "ambiguous"), ("--graph a b", 2, "one function"), ("--graph --tree", 2, "of its own"),
    ("--graph --coverage", 2, "two views")])
def test_a_mistake_gets_one_line(tripline, spawn, words, status, cause):
    Script(sample=False).write(spawn)
    sampled_shop().write(spawn)
    result = tripline("report", *words.split(), status=status)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_real_tail_jumps_get_their_own_time_and_not_their_share_of_calls(tripline, build):
    rounds = int(tripline("record", "-g", "--", build("jumpers.c"), 300).stdout)
    dear, cheap = data(tripline, "--callers", "burn")
    assert [(row["function"], row["via"], row["calls"]) for row in (dear, cheap)] == [("dear", "tail", rounds),
                                                                                     ("cheap", "tail", 9 * rounds)]
    assert dear["total_ns"] > cheap["total_ns"]
    assert dear["samples"] + cheap["samples"] == tripline.db().value(
        "SELECT total_samples FROM profile WHERE function = 'burn'")


def test_real_mutual_tail_recursion_is_a_cycle(tripline, build):
    tripline("record", "-g", "--no-sample", "--", build("graph.c", "gcc", "-fno-ipa-cp -fno-ipa-icf"), "tails")
    rows = data(tripline, "--graph", "is_even")
    assert [(row["relation"], row["via"], row["calls"]) for row in rows] == [
        ("caller", "tail", 30), ("caller", "call", 6), ("function", None, 36), ("callee", "tail", 30), ("cycle", None, 6)]


def test_the_graph_of_sqlite_adds_up(tripline):
    program = sqlite_work()
    tripline("record", "-g", "--", program, 20000)
    rows, db = data(tripline, "--graph"), tripline.db()
    calls, samples, recursive = Counter(), Counter(), set()
    for row in rows:
        if row["relation"] == "caller":
            calls[row["entry_id"]] += row["calls"] or 0
            samples[row["entry_id"]] += row["samples"]
            recursive |= {row["entry_id"]} if row["recursive"] or row["module"] == "[kernel]" else set()
    assert +calls == dict(db.rows("SELECT function_id, calls FROM profile WHERE calls > 0"))
    on_stacks = dict(db.rows("SELECT function_id, total_ns FROM profile"))
    for row in rows:
        if row["relation"] == "function" and row["module"] == program.name and calls[row["entry_id"]]:
            assert row["total_ns_at_least"] - row["jumped_ns"] == pytest.approx(on_stacks[row["entry_id"]], abs=2)
            assert row["entry_id"] in recursive or row["function"] == "_start" or samples[row["entry_id"]] == row["samples"]


def test_edges_that_are_alike_share_a_row_and_can_be_judged_anew(tripline, spawn):
    script = Graph().edge("a", "b", 5).edge("a", "b", 7).edge("a:2", "b", 1).order("commit")
    script.order("edge", *script.site("a"), 2, *KINDS["call"], 6, 1).order("edge", *script.site("a:2"), 2, *KINDS["tail"], 2, 3)
    script.write(spawn)
    assert tripline.db().rows("SELECT call_site, is_tail, calls FROM call_edges ORDER BY 1") == [(0x1020, 0, 13), (0x1040, 1, 2)]


def test_sessions_that_are_empty_filtered_or_without_stacks(tripline, spawn):
    Graph().write(spawn)
    assert "No function was called" in tripline("report", "--graph").stdout
    shop(stacks=False).write(spawn)
    assert "needs stacks" in tripline("report", "--graph").stdout
    assert data(tripline, "--callers", "lex")[0]["total_ns"] is None
    shop(filter="lex").stack("serve parse:2 lex", 150).write(spawn)
    caption, _, _, lex, finish = shown(tripline, "--callees", "parse")[:5]
    assert "≥150 ms" in caption[0] and lex[1:4] == ["≥150 ms", "9,000", "≥16.7 µs"] and finish[:3] == ["-", "3,010", "-"]
