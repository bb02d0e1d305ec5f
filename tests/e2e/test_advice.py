"""report --advice: each rule on both sides of its threshold, and the commands that it suggests, run by a shell."""

import pytest

from harness import needs
from harness.scripted import MS, Script

RULES = {"growth", "fan-out", "tiny", "blocked", "ipc"}


def advice(tripline, *arguments):
    items = tripline.json("report", "--advice", *arguments)
    assert {item["rule"] for item in items} == RULES
    assert not any("[unknown]" in item[key] or "{" in item[key] for item in items for key in ("finding", "evidence") if item[key])
    return items


def findings(tripline, *arguments):
    return {item["rule"]: item for item in advice(tripline, *arguments) if item["status"] == "found"}


def item_of(tripline, rule, *arguments):
    [item] = [item for item in advice(tripline, *arguments) if item["rule"] == rule]
    return item


def follow(tripline, item):
    """Pastes its command into a shell."""
    script = 'tripline() { "$TRIPLINE_PATH" "$@"; }\n' + item["next"]
    return tripline.spawn.run(needs("bash"), "-c", script, env={"TRIPLINE_PATH": tripline.path}).stdout


def searching(searches, comparisons, name="compare", **options):
    """Most of a second goes to the comparisons."""
    script = Script(**{"edges": True, "stacks": True} | options).function("main", 1).function("find", searches)
    script.function(name, comparisons).order("frame", 3, 0x3001, None, "app.c", 1).frames["callee"] = 1
    if options.get("edges", True):
        script.order("edge", 1, 0x1010, 2, 0, False, searches).order("edge", 2, 0x2010, 3, 0, False, comparisons)
    return script.stack("main find callee", 800).stack("main find", 100).stack("main", 100)


@pytest.mark.parametrize("calls, samples, status", [(100_000_000, 300, "found"), (10_000_000, 300, "clear"),
                                                    (100_000_000, 20, "clear")])
def test_a_tiny_function_must_be_short_and_matter(tripline, spawn, calls, samples, status):
    Script().function("getter", calls, samples).function("rest", 1, 1000 - samples).write(spawn)
    item = item_of(tripline, "tiny")
    assert item["status"] == status
    if status == "found":
        assert (item["function"], item["at_stake_ns"]) == ("getter", 300 * MS)
        assert "100,000,000 times" in item["finding"] and "3.00 ns" in item["evidence"]


def test_a_tiny_function_is_found_when_all_its_samples_are_in_the_counting_code(tripline, spawn):
    Script().function("getter", 100_000_000, overhead=300).function("rest", 1, 700).write(spawn)
    item = findings(tripline)["tiny"]
    assert "Counting them took 300 ms" in item["evidence"] and item["at_stake_ns"] is None


def test_findings_are_ranked_by_the_time_at_stake(tripline, spawn):
    Script().function("b", 10**8, 300).function("c", 10**9, 200).function("a", 10**8, 500).write(spawn)
    assert [(item["rank"], item["function"]) for item in advice(tripline)[:3]] == [(1, "a"), (2, "b"), (3, "c")]
    table = tripline("report", "--advice", "-n", 1).stdout
    assert "1. 500 ms at stake: a is tiny" in table and "2 more findings" in table and "b is tiny" not in table


@pytest.mark.parametrize("edges", [True, False])
def test_many_calls_per_call_are_found_by_edges_or_stacks(tripline, spawn, edges):
    searching(1000, 500_000, edges=edges).write(spawn)
    item = findings(tripline)["fan-out"]
    assert (item["function"], item["at_stake_ns"]) == ("find", 900 * MS)
    assert item["finding"] == f"each call of find makes {'' if edges else 'about '}500 calls of compare"
    assert "compare" in follow(tripline, item)


@pytest.mark.parametrize("before, expected", [(125_000, "found"), (1_000_000, "clear"), (800_000, "clear")],
                         ids=["quadratic", "linear", "n log n"])
def test_growth_is_judged_against_a_smaller_run(tripline, spawn, before, expected):
    searching(500, before).write(spawn)
    assert item_of(tripline, "growth")["status"] == "not_judged"
    searching(2000, 4_000_000).write(spawn)
    assert item_of(tripline, "growth")["status"] == expected
    assert "growth" not in findings(tripline, "-s", 1)
    assert follow(tripline, item_of(tripline, "growth", "-s", 1)) == tripline("report", "--advice").stdout


def test_another_program_is_no_smaller_run(tripline, spawn):
    searching(500, 125_000, command="./other").write(spawn)
    searching(2000, 4_000_000).write(spawn)
    assert item_of(tripline, "growth")["status"] == "not_judged"


def test_a_thread_that_only_waits_for_the_workers_is_no_finding(tripline, spawn):
    Script(off_cpu=True, stacks=True).stack("work", 950).wait("main join", "futex", 990 * MS, thread=2).write(spawn)
    assert item_of(tripline, "blocked")["status"] == "clear"
    script = Script(off_cpu=True, stacks=True).stack("work", 300).wait("main join", "futex", 990 * MS, thread=2)
    for _ in range(7):
        script.wait("work save", "fsync", 100 * MS)
    script.write(spawn)
    item = findings(tripline)["blocked"]
    assert (item["function"], item["at_stake_ns"]) == ("save", 700 * MS) and "fsync" in item["finding"]
    assert "fsync" in follow(tripline, item)


def test_idle_threads_do_not_add_to_the_blocked_time_of_a_starved_worker(tripline, spawn):
    Script(off_cpu=True, stacks=True).stack("work", 100).wait("work poll", "poll", 300 * MS) \
        .wait("pool idle", "futex", 1000 * MS, thread=2).write(spawn)
    assert item_of(tripline, "blocked")["status"] == "clear"


def test_a_short_lived_worker_does_not_hide_a_long_sleep(tripline, spawn):
    Script(off_cpu=True, stacks=True).stack("work", 50).wait("main rest", "nanosleep", 900 * MS, thread=2).write(spawn)
    assert findings(tripline)["blocked"]["at_stake_ns"] == 900 * MS


@pytest.mark.parametrize("off_cpu", [False, True])
def test_a_sum_has_the_blocked_time_of_all_its_parts(tripline, spawn, off_cpu):
    files = [f"{rank}.db" for rank in range(3)]
    for file in files:
        script = Script(off_cpu=off_cpu, stacks=True).stack("work", 100)
        (script.wait("work save", "fsync", 900 * MS) if off_cpu else script).write(spawn, file)
    tripline("merge", "--sum", *files)
    item = findings(tripline)["blocked"]
    assert item["at_stake_ns"] == 3 * findings(tripline, "-s", 1)["blocked"]["at_stake_ns"] == 2700 * MS
    assert "3 parts" in item["evidence"]


@pytest.mark.parametrize("gap_ns, status", [(1000, "found"), (4 * MS, "not_judged")])
def test_waiting_for_tripline_at_first_calls_is_not_held_against_the_program(tripline, spawn, gap_ns, status):
    script = Script().function("work", 1, 100)
    for number in range(2, 202):
        script.function(f"f{number}", 1).order("hit", number, "jump", number * gap_ns)
    script.write(spawn)
    assert item_of(tripline, "blocked")["status"] == status


def test_first_calls_do_not_hide_a_wait(tripline, spawn):
    script = Script(off_cpu=True, stacks=True)
    for number in range(1, 102):
        script.function(f"f{number}", 1).order("hit", number, "jump", number * 5 * MS)
    script.stack("work", 50).wait("work save", "fsync", 400 * MS).write(spawn)
    item = findings(tripline)["blocked"]
    assert item["at_stake_ns"] == 400 * MS and "first calls" in item["evidence"]


def test_poor_ipc_is_found_by_function(tripline, spawn):
    script = Script(clock=False).order("event", "instructions", False, False, 1000)
    for number, (name, instructions) in enumerate([("chase", 100), ("stream", 1500)], 1):
        script.function(name, 10, 500).order("samples", number, 2, MS, False, 0x1000 * number, instructions)
    script.write(spawn)
    item = item_of(tripline, "ipc")
    assert (item["function"], item["at_stake_ns"]) == ("chase", 400 * MS) and "0.200 instructions" in item["finding"]
    assert "chase" in follow(tripline, item)


@pytest.mark.parametrize("instructions, status", [(3e8, "found"), (2e9, "clear")])
def test_poor_ipc_is_found_in_totals(tripline, spawn, instructions, status):
    Script(stat=True, count=False, sample=False).counter("task-clock", 1e9, "ns").counter("cycles", 1e9) \
        .counter("instructions", instructions).write(spawn)
    assert item_of(tripline, "ipc")["status"] == status


@pytest.mark.parametrize("options", [{}, {"count": False}, {"sample": False}, {"first_hit": True}, {"filter": "f"},
                                     {"system_wide": True, "count": False}], ids=str)
def test_a_session_that_cannot_show_a_thing_is_not_cleared_of_it(tripline, spawn, options):
    Script(**options).write(spawn, interrupted=True)
    assert "clear" not in {item["status"] for item in advice(tripline)}
    assert "Not judged" in tripline("report", "--advice").stdout


@pytest.mark.parametrize("name", ["std::vector<int>::at(unsigned long) const", "a'; touch b; '$(touch b)\x1b[2J", "-n", "*"])
def test_commands_survive_any_name(tripline, spawn, name):
    file = "it's 100%p \x1b.db"
    searching(1000, 100_000_000, name).write(spawn, file)
    assert "find" in follow(tripline, findings(tripline, "-i", file)["tiny"])
    assert "\x1b" not in tripline("report", "-i", file, "--advice").stdout
    assert not (spawn.folder / "b").exists()


def test_it_goes_with_no_other_view(tripline):
    assert "--advice" in tripline("report", "--advice", "--tree", status=2).stderr


def test_a_real_search_is_suspected_and_then_shown_to_be_quadratic(tripline, build):
    program = build("wasteful.c")
    tripline("record", "-g", "-F", 4000, "--", program, "search", 8000)
    found = findings(tripline)
    assert found["fan-out"]["function"] == "search" and "32,004,000" in found["fan-out"]["evidence"]
    assert "32,004,000" in follow(tripline, found["fan-out"])
    tripline("record", "-g", "--", program, "search", 2000)
    growth = findings(tripline, "-s", 1)["growth"]
    assert "from 2,001,000 to 32,004,000" in growth["evidence"]
    assert "is_below" in follow(tripline, growth)


@pytest.mark.soak
def test_a_real_bisection_does_not_outgrow_its_caller(tripline, build):
    for keys in (20000, 200000):
        tripline("record", "-g", "--", build("wasteful.c"), "halve", keys)
    assert [item_of(tripline, rule)["status"] for rule in ("growth", "fan-out")] == ["clear", "clear"]


def test_following_the_advice_leads_to_where_a_program_sleeps(tripline, build):
    file = "my 100%p.db"
    tripline("record", "-o", file.replace("%", "%%"), "--", build("wasteful.c"), "sleep", 60)
    follow(tripline, findings(tripline, "-i", file)["blocked"])
    item = findings(tripline, "-i", file)["blocked"]
    assert "nanosleep" in item["finding"]
    assert "nanosleep" in follow(tripline, item)


@pytest.mark.parametrize("way", ["record --no-count", *(
    pytest.param(way, marks=pytest.mark.soak)
    for way in ("stat", "record --no-sample", "record --filter work", "record --first-hit", "record --stacks none", "attach"))])
def test_what_is_suggested_for_a_lacking_session_runs(tripline, spawn, build, way):
    program = build("wasteful.c")
    if way == "attach":
        tripline("record", "-d", "50ms", "-p", spawn(program, "sleep", 10**6).pid)
    else:
        tripline(*way.split(), "--", program, "work", 1)
    items = {item["next"]: item for item in advice(tripline) if item["next"]}
    for item in items.values():
        follow(tripline, item)
    recordings = sum(command.startswith("tripline record") for command in items)
    assert recordings and tripline.db().rows("SELECT count(*), count(DISTINCT command) FROM sessions") == [(1 + recordings, 1)]


def test_a_sum_is_neither_compared_with_its_parts_nor_recorded_again(tripline, spawn):
    for file in ("0.db", "1.db"):
        searching(1000, 500_000).write(spawn, file)
    tripline("merge", "--sum", "0.db", "1.db")
    assert "2,000 calls made 1,000,000" in findings(tripline)["fan-out"]["evidence"]
    assert item_of(tripline, "growth")["status"] == "not_judged"
    assert "tripline record" not in tripline("report", "--advice").stdout
