"""Totals, trees, callers, callees, breakdowns and blocked time, against sums that Python makes of the same stacks."""

import csv
import io
import random
import re
from collections import Counter, namedtuple

import pytest

from harness import cache
from harness.scripted import MS, Script

Sample = namedtuple("Sample", "stack thread event period truncated")
CALLS = {"main": 1, "a": 10, "b": 20, "c": 30, "d": 40, "memcpy": 50}
PLACES = ["a:1", "a:2", "b:3", "c:4", "d:5", "a+x:6", "b+x:7", "b+y+x:8", "c+d:9", "memcpy:10"]
TIDS = {1: 11, 2: 12, 3: 21}


def session(**options):
    script = Script(stacks=True, **options).order("module", "/lib/libc.so.6").order("thread", 21, 20, "kid", "./kid")
    for name, calls in CALLS.items():
        script.function(name, calls=calls, module=2 if name == "memcpy" else 1)
    return script


@pytest.fixture
def samples(spawn):
    """Random stacks full of recursion and inlining, of two events, in three threads and over several commits."""
    rng, kept = random.Random(4), []
    script = session().order("event", "page-faults", False, False).order("calls", 3, 2, 5)
    for number in range(600):
        truncated, overhead = rng.random() < 0.1, rng.random() < 0.1
        stack = ["main:20"] * (not truncated) + rng.choices(PLACES, k=rng.randint(truncated, 5))
        sample = Sample(stack, rng.choice(list(TIDS)), rng.choice([1, 1, 2]), rng.randint(1, 9) * 1000, truncated)
        script.stack(" ".join(stack), 1, sample.thread, sample.event, sample.period, overhead, truncated)
        kept += [sample] * (not overhead)
        if number % 100 == 0:
            script.order("commit")
    cache.session(spawn.folder, "random stacks", lambda: script.write(spawn))
    return kept


def holder(place):
    return re.split("[+:]", place)[0]


def steps(sample, inlined=True):
    """(name, holder if inlined), from the outermost in."""
    frames = [("[truncated]", None)] * sample.truncated
    for place in sample.stack:
        outer, *inner = place.split(":")[0].split("+")
        frames += [(outer, None)] + [(name, outer) for name in inner if inlined]
    return frames


def summed(samples, keys_of, event=1):
    """Each sample counts once for each of its keys."""
    sums = Counter()
    for sample in samples:
        for key in set(keys_of(sample)) if sample.event == event else ():
            sums[key] += sample.period
    return sums


def data(tripline, *arguments):
    return tripline.json("report", *arguments)


def shown(tripline, *arguments, part=1):
    text = tripline("report", *arguments).stdout
    return [re.split(r"\s{2,}", line.strip()) for line in text.split("\n\n")[part].splitlines()]


def step_of(row):
    holders = dict(enumerate(CALLS, 100_000_001))
    return row["function"], holders[row["function_id"]] if row["inlined"] else None


def by_path(rows):
    paths = {None: ()}
    for row in rows:
        paths[row["node"]] = paths[row["parent"]] + (step_of(row),)
        assert row["depth"] == len(paths[row["node"]]) - 1
    return {paths[row["node"]]: row for row in rows}


def column(rows, name):
    return {key: row[name] for key, row in rows.items() if row[name]}


def starts(path):
    return [tuple(path[:end + 1]) for end in range(len(path))]


def test_a_total_counts_each_sample_once_and_no_overhead(tripline, samples):
    totals = {event: summed(samples, lambda sample: map(holder, sample.stack), event) for event in (1, 2)}
    db = tripline.db()
    assert dict(db.rows("SELECT function, total_ns FROM profile")) == totals[1]
    assert dict(db.rows("SELECT function, total FROM function_events WHERE event = 'page-faults'")) == totals[2]
    assert db.value("SELECT total_ns_per_call FROM profile WHERE function = 'b'") == totals[1]["b"] / 20
    assert [(row["function"], row["total_ns"]) for row in data(tripline, "--sort", "total")] == totals[1].most_common()
    assert {row["function"]: row["total"] for row in data(tripline, "-e", "page-faults")} == totals[2]


def test_the_stock_shell_reads_back_every_stack(tripline, spawn, samples):
    query = """SELECT group_concat(f.function || ':' || f.line || ':' || inlined, ' '), stack_truncated, stack_id
               FROM samples JOIN stack_frames f USING (stack_id) WHERE NOT is_overhead GROUP BY time_ns"""
    rows = [line.split("|") for line in spawn.run("sqlite3", "tripline.db", query).stdout.splitlines()]
    expected = [" ".join(f"{name}:{place.split(':')[1]}:{int(index > 0)}" for place in reversed(sample.stack)
                         for index, name in reversed(list(enumerate(place.split(":")[0].split("+")))))
                for sample in samples]
    assert [(stack, int(truncated)) for stack, truncated, _ in rows] == [
        (stack, sample.truncated) for stack, sample in zip(expected, samples)]
    assert len({row[2] for row in rows}) == len({(row[0], row[1]) for row in rows})
    assert tripline.db().rows("""SELECT DISTINCT p.function FROM stack_frames f JOIN profile p USING (function_id)
                                 WHERE f.function = 'y'""") == [("b",)]


@pytest.mark.parametrize("flags", ["--tree", "--inverted", "--tree --no-inline", "--inverted -e page-faults"])
def test_trees(tripline, samples, flags):
    event, unit = (2, "") if "-e " in flags else (1, "_ns")

    def path(sample):
        return steps(sample, "--no-inline" not in flags)[::-1 if "--inverted" in flags else 1]

    rows = by_path(data(tripline, *flags.split(), "-n", 0))
    assert column(rows, "total" + unit) == summed(samples, lambda sample: starts(path(sample)), event)
    if "--tree" in flags:
        assert column(rows, "self_ns") == summed(samples, lambda sample: [tuple(path(sample))])


def test_folding_keeps_the_heaviest_branches_and_loses_no_time(tripline, samples):
    totals = summed(samples, lambda sample: starts(steps(sample)))
    whole = sum(sample.period for sample in samples if sample.event == 1)
    for flags, percent in (([], 1), (["--percent-limit", "4%"], 4), (["-n", 7], None)):
        rows = by_path(data(tripline, "--tree", *flags))
        if percent:
            assert set(rows) == {path for path, total in totals.items() if 100 * total >= percent * whole}
        else:
            assert sorted(column(rows, "total_ns").values()) == sorted(totals.values())[-7:]
        for path, row in rows.items():
            below = sum(other["total_ns"] for other in rows.values() if other["parent"] == row["node"])
            assert row["self_ns"] + row["folded_ns"] + below == totals[path]
    assert "below 4%; --percent-limit" in tripline("report", "--tree", "--percent-limit", 4).stdout


@pytest.mark.parametrize("function", ["main", "a", "d", "x"])
@pytest.mark.parametrize("view, end", [("--callers", "[none]"), ("--callees", "[self]")])
def test_callers_and_callees_under_recursion(tripline, samples, function, view, end):
    def outwards(sample):
        return steps(sample)[::-1 if view == "--callers" else 1]

    def neighbours(sample):
        path = outwards(sample) + [(end, None)]
        return [path[i + 1] for i, (name, _) in enumerate(path) if name == function]

    def branches(sample):
        names = [name for name, _ in outwards(sample)]
        return starts(outwards(sample)[names.index(function):]) if function in names else []

    total = summed(samples, lambda sample: [name for name, _ in steps(sample)])[function]
    assert {step_of(row): (row["total_ns"], row["share"]) for row in data(tripline, view, function)} == {
        step: (ns, ns / total) for step, ns in summed(samples, neighbours).items()}
    assert column(by_path(data(tripline, view, function, "--tree", "-n", 0)), "total_ns") == summed(samples, branches)


def module(place):
    return "libc.so.6" if holder(place) == "memcpy" else "app"


@pytest.mark.parametrize("by, columns, key", [
    ("module", "module", lambda sample: (module(sample.stack[-1]),)),
    ("thread", "tid", lambda sample: (TIDS[sample.thread],)),
    ("process", "pid command", lambda sample: (20, "./kid") if sample.thread == 3 else (4242, "./app")),
    ("line", "function line", lambda sample: (holder(sample.stack[-1]), int(sample.stack[-1].split(":")[1]))),
    ("instruction", "line", lambda sample: (int(sample.stack[-1].split(":")[1]),)),
    ("thread,function", "tid function", lambda sample: (TIDS[sample.thread], holder(sample.stack[-1])))])
def test_breakdowns(tripline, samples, by, columns, key):
    rows = data(tripline, "--by", by)
    assert {tuple(row[name] for name in columns.split()): row["self_ns"] for row in rows if row["samples"]} == summed(
        samples, lambda sample: [key(sample)])
    assert [row["self_ns"] for row in rows] == sorted((row["self_ns"] for row in rows), reverse=True)
    assert list(csv.DictReader(io.StringIO(tripline("report", "--by", by, "--format", "csv").stdout))) == [
        {name: "" if value is None else str(value) for name, value in row.items()} for row in rows]


def test_breakdowns_have_totals_and_calls(tripline, samples):
    totals = summed(samples, lambda sample: map(module, sample.stack))
    assert [(row["module"], row["total_ns"], row["calls_per"]) for row in data(tripline, "--by", "module", "--per", "b")] == [
        ("app", totals["app"], 106 / 20), ("libc.so.6", totals["libc.so.6"], 50 / 20)]
    assert [(row["tid"], row["calls"]) for row in data(tripline, "--by", "thread", "--sort", "calls")] == [
        (11, 151), (21, 5), (12, 0)]
    assert {row["function"]: row["total_ns"] for row in data(tripline, "--tree", "--by", "thread") if not row["depth"]} == {
        f"thread {tid} ({'kid' if tid == 21 else 'worker'})": ns
        for tid, ns in summed(samples, lambda sample: [TIDS[sample.thread]]).items()}


def test_a_tree_indents_only_where_it_forks(tripline, spawn):
    script = session().stack("main a b+x", 600).stack("main a c", 295).stack("main a d", 5)
    script.stack("memcpy", 100, truncated=True).write(spawn)
    header, _, tree, _ = tripline("report", "--tree").stdout.split("\n\n")
    assert "10.0% truncated" in header
    assert tree.splitlines() == [
        "share   total    self   folded  all calls  function         module",
        "90.0%  900 ms                           1  ├ main           app",
        "90.0%  900 ms          5.00 ms         10  │ a              app",
        "60.0%  600 ms                          20  │ ├ b            app",
        "60.0%  600 ms  600 ms                      │ │ x [inlined]  app",
        "29.5%  295 ms  295 ms                  30  │ └ c            app",
        "10.0%  100 ms                              └ [truncated]",
        "10.0%  100 ms  100 ms                  50    memcpy         libc.so.6"]


def test_an_inverted_table_cuts_a_long_line_of_callers_after_its_last_fork(tripline, spawn):
    line = " ".join(f"f{number}" for number in range(12))
    session().stack(f"{line} a {line} memcpy").stack(f"{line} b {line} memcpy").write(spawn)
    lengths = [len(shown(tripline, "--inverted", *flags, part=2)) - 1 for flags in ([], ["-n", 0])]
    assert lengths == [13 + 2 * 7, 13 + 2 * 13] and len(data(tripline, "--inverted")) == 13 + 2 * 13


def test_only_the_rows_of_a_recursion_are_marked(tripline, spawn):
    session().stack("main a b a b a c", 3).stack("main a", 1).write(spawn)
    assert shown(tripline, "--callers", "a", part=2)[1:] == [
        ["100.0%", "4.00 ms", "4", "1", "main", "app"], ["75.0%", "3.00 ms", "3", "20", "↻", "b", "app"]]
    assert {row["function"]: row["recursive"] for row in data(tripline, "--callees", "a")} == {"b": 1, "c": 0, "[self]": 0}


def test_what_a_filter_or_no_stacks_hides_is_null(tripline, spawn):
    Script().function("a", calls=1, samples=2).write(spawn)
    session(filter="a").stack("main a", 2).order("in_kernel").write(spawn)
    script = session(data_filter="table").order("event", "mem:table:w", False, False, 0, True)
    script.stack("main a", 2).stack("main a", 3, event=2, period=1).write(spawn)
    db = tripline.db()
    assert db.rows("SELECT self_ns, total_ns, total_ns_per_call FROM profile WHERE function = 'a'") == [
        (2 * MS, None, None), (2 * MS, None, None), (2 * MS, 2 * MS, MS / 5)]
    assert db.rows("""SELECT samples, self, total, self_at_least FROM function_events
                      WHERE function IN ('main', 'a') AND event LIKE 'mem%'""") == [(None, None, None, 0), (3, None, None, 3)]
    assert db.rows("SELECT DISTINCT stack_id, stack_truncated FROM samples WHERE session_id = 1") == [(None, None)]
    assert "total" not in shown(tripline, "-s", 1)[0] and shown(tripline, "-s", 2)[1][1:3] == ["2.00 ms", "≥2.00 ms"]
    assert data(tripline, "-s", 2)[0]["total_ns"] is data(tripline)[0]["mem:table:w"] is None
    assert "Applied in the kernel" in tripline("report", "-s", 2).stdout
    assert "by tripline only" in tripline("report").stdout


def test_the_joint_table_derives_what_its_events_allow(tripline, spawn):
    script = session(clock=False).order("event", "instructions", False, False).counter("instructions", 1, running=0.5)
    script.stack("main a", 100).stack("main a", 50, event=2, period=5 * MS).stack("main b", 3).stack("main b", 3, event=2)
    script.order("progress", 10**9, 0, 0.5).write(spawn)
    heading, first = shown(tripline)[:2]
    assert {"total": "50.0 ms", "IPC": "2.50", "instructions/call": "25.0M"}.items() <= dict(zip(heading, first)).items()
    assert [row["ipc"] for row in data(tripline, "--sort", "ipc", "-n", 2)] == [2.5, None]
    assert re.search("Scaled +instructions .* 50.0% of the time", tripline("report").stdout)
    assert re.search("Totals +instructions 1\n", tripline("report").stdout)
    assert data(tripline, "--tree")[0]["total_ns"] == 51.5 * MS
    assert data(tripline, "--tree", "-e", "cycles")[0]["total"] == 103 * MS


def sleepy():
    script = session(off_cpu=True).order("module", "[kernel]").order("progress", 2 * 10**9, 0, 1)
    script.function("nanosleep", module=2).function("usleep", module=2).function("sys_sleep", module=3)
    for caller in "bbbbbbbccc":
        script.wait(f"main {caller} a usleep nanosleep sys_sleep", "clock_nanosleep", 20 * MS)
    script.wait("main d", "futex", 300 * MS, thread=2).order("commit").wait("main d", "futex", 200 * MS, 500 * MS, thread=2)
    return script.wait("main d", "futex", 100 * MS, thread=2)


def test_blocked_time_shows_under_the_programs_own_function(tripline, spawn):
    sleepy().write(spawn)
    assert tripline.db().rows("SELECT tid, function, reason, waits, total_ns, max_ns FROM off_cpu ORDER BY waits") == [
        (12, "d", "futex", 2, 600 * MS, 500 * MS), (11, "nanosleep", "clock_nanosleep", 3, 60 * MS, 20 * MS),
        (11, "nanosleep", "clock_nanosleep", 7, 140 * MS, 20 * MS)]
    assert shown(tripline, "--off-cpu") == [
        ["share", "total", "waits", "wakes/s", "mean", "max", "reason", "function ← callers"],
        ["75.0%", "600 ms", "2", "1", "300 ms", "500 ms", "futex", "d ← main"],
        ["25.0%", "200 ms", "10", "5", "20.0 ms", "20.0 ms", "clock_nanosleep", "a ← …"]]
    assert [row["through"] for row in data(tripline, "--off-cpu")] == ["d", "nanosleep"]


@pytest.mark.parametrize("flags, key, expected", [
    ("--by thread", "tid", [(12, 600, 2), (11, 200, 10)]),
    ("--by reason --sort waits", "reason", [("clock_nanosleep", 200, 10), ("futex", 600, 2)]),
    ("--callers a", "function", [("b", 140, 7), ("c", 60, 3)]),
    ("--callees main", "function", [("d", 600, 2), ("b", 140, 7), ("c", 60, 3)]),
    ("--tree -n 3", "function", [("main", 800, 12), ("d", 600, 2), ("futex", 600, 2)]),
    ("--inverted --percent-limit 50", "function", [("futex", 600, 2), ("d", 600, 2), ("main", 600, 2)])])
def test_blocked_time_in_the_other_views(tripline, spawn, flags, key, expected):
    sleepy().write(spawn)
    assert [(row[key], row["total_ns"] / MS, row["waits"]) for row in data(tripline, "--off-cpu", *flags.split())] == expected


def test_a_standard_library_is_not_the_one_that_waits(tripline, spawn):
    script = Script(stacks=True, off_cpu=True).function("main").function("nap").function("nanosleep")
    script.order("frame", 3, 1, None, None, 0).order("frame", 1, 1, None, "app.cc", 9)
    script.order("frame", 2, 1, "sleep_for<long>", "/usr/include/c++/12/thread", 80, None, "app.cc", 4)
    script.order("wait", 1, 3, "clock_nanosleep", 5, 5, 1, 3, 2).write(spawn)
    assert [(row["stack"], row["line"]) for row in data(tripline, "--off-cpu", "--by", "line")] == [("nap ← main", 4)]


def test_waits_and_samples_without_a_stack_keep_their_function(tripline, spawn):
    Script(stacks=True, off_cpu=True).function("a", samples=2).order("wait", 1, 1, "read", 5, 5).write(spawn)
    assert [(row["function"], row["total_ns"]) for row in data(tripline, "--off-cpu")] == [("a", 5)]
    assert [(row["function"], row["total_ns"]) for row in data(tripline, "--tree")] == [("[truncated]", 2 * MS), ("a", 2 * MS)]
    assert tripline.db().rows("SELECT total_ns, (SELECT stack_id FROM off_cpu) FROM profile") == [(2 * MS, None)]


def test_a_system_wide_session_is_by_process_and_module(tripline, spawn):
    session(count=False, system_wide=True).stack("main a", 3).stack("main memcpy", 2).stack("a", thread=3).write(spawn)
    assert [row[2:] for row in shown(tripline)] == [
        ["samples", "pid", "command", "module"], ["3", "4242", "./app", "app"], ["2", "4242", "./app", "libc.so.6"],
        ["1", "20", "./kid", "app"]]
    assert data(tripline, "--by", "function")[0]["self_ns"] == 4 * MS


@pytest.mark.parametrize("name, outcome", [
    ("mem*y@libc", "memcpy in libc.so.6"), ("app+0x2000", "a in app"), ("handle", "handle(Request&) in app: 3.00 ms"),
    ("memcpy", "ambiguous: memcpy at libc.so.6+0x6000, memcpy at app+0x8000"), ("?", "ambiguous: a at"),
    ("Handle", "it has handle(Request&)@app"), ("zzz", "no function 'zzz'"), ("d", "too little time"),
    ("idle", "never called")])
def test_naming_a_function(tripline, spawn, name, outcome):
    script = session().stack("main a b memcpy", 5).stack("main handle(Request&)", 2).function("memcpy")
    script.stack("main memcpy:2").stack("main a+handle").function("idle").write(spawn)
    result = tripline("report", "--callers", name, status=0 if " in " in outcome else 1)
    assert outcome in result.stdout + result.stderr and result.stderr.count("\n") <= 1


def test_a_view_without_its_data_says_how_to_record_it(tripline, spawn):
    Script(label="flat").function("a", samples=1).write(spawn)
    Script(label="bare").function("a").order("frame", 1, 1, None, None, 0).order("stack", 1, 1, 1, 0, 1, 0, 1).write(spawn)
    Script(label="counts", sample=False).function("a", calls=7).write(spawn)
    Script(label="stat", count=False, sample=False, stat=True).write(spawn)
    for words, advice in (("flat --tree", "without --stacks none"), ("flat --callers a", "without --stacks none"),
                          ("flat --off-cpu", "record with --off-cpu"), ("flat -e cs", "record with -e cs"),
                          ("counts --by line", "without --no-sample"), ("stat --tree", "'tripline record'"),
                          ("bare --by line", "with -g")):
        result = tripline("report", "-s", *words.split(), status=1)
        assert advice in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
    assert shown(tripline, "-s", "counts", "--by", "module") == [["calls", "module"], ["7", "app"]]


def test_an_empty_session_has_empty_views(tripline, spawn):
    Script(stacks=True, off_cpu=True).write(spawn)
    for words in ("--tree", "--inverted", "--by line", "--off-cpu", "--off-cpu --tree"):
        assert data(tripline, *words.split()) == [] and len(shown(tripline, *words.split())) == 1


def test_contradictions_are_wrong_usage(tripline, spawn):
    sleepy().write(spawn)
    for words in ("--tree --inverted", "--by colour", "--by thread,", "--by reason", "--tree --by line", "--off-cpu -e cs",
                  "--percent-limit 5", "--tree --percent-limit nan", "--tree --sort max", "--by line --sort calls"):
        result = tripline("report", *words.split(), status=2)
        assert result.stderr.count("\n") == 1 and not result.stdout


def test_every_view_fits_the_terminal_and_names_stay_text(tripline, spawn):
    name = "\x1b[2J" + "long_" * 30
    script = Script(stacks=True, off_cpu=True).function(name, calls=10**9).wait(f"main {name}+{name}", "\x1b[2J", MS)
    script.order("event", "page-faults", False, False).stack("main", event=2)
    for depth in range(40):
        script.stack(f"main {f'{name} ' * depth} leaf+{name}")
    script.write(spawn)
    for words in ("", "--tree", "--inverted", "--callees *long*", "--by instruction", "--off-cpu", "--off-cpu --tree"):
        text = tripline("report", *words.split(), env={"COLUMNS": 80}).stdout
        assert max(map(len, text.splitlines())) <= 80 and "\x1b" not in text, words
        assert re.search(r"^ *(share|self|total)  .*  (function|callee)", text, re.MULTILINE), "rows, and not lists"


@pytest.mark.parametrize("damage", ["UPDATE chain SET codes = x'ffffff'", "DELETE FROM chain", "DELETE FROM location",
                                    "UPDATE stack SET leaf_codes = x''", "UPDATE sample_pack SET samples = x'0180'"])
def test_damaged_stacks_get_one_line(tripline, spawn, damage):
    session().stack("main a").write(spawn)
    tripline.db().change(damage)
    assert "damaged" in tripline("report", "--tree", status=1).stderr


def test_ever_new_stacks_cost_bounded_memory(tripline, spawn):
    script = Script(stacks=True)
    for number in range(800):
        script.frame(f"f{number}")
    script.start(spawn)
    peaks = []
    for _ in range(2):
        for _ in range(10):
            script.order("random", 1100, 800, 3).commit()
        with open(f"/proc/{script.process.pid}/status") as status:
            peaks.append(int(re.search(r"VmHWM:\s+(\d+) kB", status.read())[1]) * 1024)
    script.finish()
    assert peaks[1] - peaks[0] < 11_000 * 800 * 4 / 4, "a quarter of what remembering them would take"
    assert [(row["function"], row["samples"]) for row in data(tripline, "--callers", "f0", "-n", 1)] == [("[none]", 22_000)]
    assert tripline.db().value("SELECT total_ns FROM profile WHERE function = 'f0'") == 22_000 * MS


def test_a_sample_takes_a_twentieth_of_a_stack_copy_even_if_no_two_stacks_are_equal(tripline, spawn):
    script = Script(stacks=True)
    for number in range(60):
        script.frame(f"f{number}")
    script.order("random", 5000, 60, 60).write(spawn)
    assert tripline.db().value("SELECT count(DISTINCT stack_id) FROM samples") == 5000
    assert (tripline.folder / "tripline.db").stat().st_size < 5000 * 8192 / 20
