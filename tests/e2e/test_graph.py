"""record -g: exact edges, against a program's text and against callgrind."""

import re
from collections import Counter

import pytest

from harness import needs
from harness.callgrind import callgrind_calls
from harness.images import listing
from harness.programs import sqlite_work
from harness.tallies import record
from harness.traced import MODES

CALL, TAIL = 0, 1


def graph(build, compiler="gcc", flags=""):
    return build("graph.c", compiler, f"{flags} {'-fno-ipa-cp -fno-ipa-icf' if compiler == 'gcc' else ''}")


def assert_edges_add_up(db):
    assert db.rows("""SELECT function, calls, edges FROM profile
                      LEFT JOIN (SELECT callee_id, sum(calls) AS edges FROM call_edges GROUP BY 1) ON callee_id = function_id
                      WHERE calls <> coalesce(edges, 0)""") == []


def edges(tripline, program, *arguments, options=()):
    """{callee: {(caller, is_tail): calls}}"""
    run = tripline("record", "-g", "--no-sample", *options, "--", program, *arguments)
    db = tripline.db()
    assert_edges_add_up(db)
    found = {"output": run.stdout}
    for callee, caller, is_tail, calls in db.rows("SELECT callee, caller, is_tail, calls FROM call_edges"):
        found.setdefault(callee, Counter())[caller, is_tail] += calls
    return found


@pytest.mark.parametrize("options, flags", [((), ""), (("--eager",), "-fno-plt"), ((), "-no-pie -fcf-protection -Wl,-z,now"),
                                            ((), "-static")])
def test_direct_indirect_recursive_and_library_calls(tripline, build, spawn, options, flags):
    program = graph(build, flags=flags)
    found = edges(tripline, program, "plain", options=options)
    assert found["shared_leaf"] == {("two_sites", CALL): 4, ("through_pointer", CALL): 4}
    assert found["other_leaf"] == {("two_sites", CALL): 1, ("through_pointer", CALL): 3}
    assert found["recursive"] == {("plain", CALL): 1, ("recursive", CALL): 9}
    assert found["getppid"] == {("through_plt", CALL): 5} and found["strlen"]["through_plt", CALL] == 5
    code = spawn.run(needs("objdump"), "--disassemble=two_sites", program).stdout
    sites = {int(address, 16) for address in re.findall(r"^ *(\w+):.*\scall ", code, re.M)}
    assert {site for site, in tripline.db().rows("SELECT call_site FROM call_edges WHERE caller = 'two_sites'")} == sites


@pytest.mark.parametrize("compiler, flags, options", [("gcc", "", ()), ("gcc", "", ("--eager",)), ("clang", "", ())])
def test_a_tail_jump_is_shown_under_the_function_that_jumped(tripline, build, compiler, flags, options):
    found = edges(tripline, graph(build, compiler, flags), "tails", options=options)
    assert found["first_jumper"] == {("tails", CALL): 6}
    assert found["second_jumper"] == {("first_jumper", TAIL): 3} and found["jumped_to"] == {("second_jumper", TAIL): 3}
    assert found["shared_leaf"] == {("forwarder", TAIL): 4, ("tails", CALL): 2}
    assert found["other_leaf"] == {("pointer_jumper", TAIL): 6}
    assert found["is_even"] == {("tails", CALL): 6, ("is_odd", TAIL): 30} and found["is_odd"] == {("is_even", TAIL): 30}


def test_a_function_that_is_not_counted_can_still_be_the_caller_or_the_jumper(tripline, build):
    found = edges(tripline, graph(build), "tails", options=("--include", "jumped_to", "--include", "is_even"))
    assert found["jumped_to"] == {("second_jumper", TAIL): 3}
    assert found["is_even"] == {("tails", None): 36}


def test_calls_that_may_be_jumps_are_not_passed_off_as_calls(tripline, build):
    found = edges(tripline, graph(build), "tails", options=("--exclude", "forwarder"))
    assert found["shared_leaf"] == {("tails", None): 6}
    assert found["state"] == {("tails", None): 21}


@MODES
def test_four_threads_lose_no_edge(tripline, build, mode):
    found = edges(tripline, graph(build), "threads", options=mode)
    assert found["shared_leaf"] == {("worker", CALL): 2_000_000, ("forwarder", TAIL): 2_000_000}


@MODES
def test_a_signal_handler_that_calls_the_same_functions_loses_no_edge(tripline, build, mode):
    found = edges(tripline, graph(build), "signalled", options=mode)
    rounds, signals = map(int, found["output"].split())
    assert found["handler"] == {("[signal handler called]", CALL): signals}
    assert found["shared_leaf"] == {("signalled", CALL): rounds, ("handler", CALL): signals}
    assert found["is_even"] == {("signalled", CALL): rounds, ("handler", CALL): signals,
                                ("is_odd", TAIL): 2 * rounds + 7 * signals}


@pytest.mark.parametrize("scenario", ["many", "own_gs"])
def test_more_edges_than_a_table_holds_are_all_there(tripline, build, scenario):
    tripline("record", "-g", "--no-sample", "--", graph(build), scenario)
    assert tripline.db().rows("SELECT caller, count(DISTINCT call_site), min(calls), max(calls) FROM call_edges"
                              " WHERE callee = 'other_leaf' GROUP BY 1") == [("many_sites", 70_000, 4, 4)]


def test_a_table_may_be_emptied_while_a_signal_has_interrupted_a_count(tripline, build):
    found = edges(tripline, graph(build), "emptied")
    assert found["shared_leaf"] == found["reads_flags"] == {("interrupted", CALL): int(found["output"])}
    assert found["other_leaf"] == {("some_sites", CALL): 200 * 200}


def test_a_stack_without_room_for_counting_is_not_overrun(tripline, build):
    found = edges(tripline, graph(build), "cramped")
    assert found["forwarder"] == {("cramped", CALL): 1, ("on_stack", CALL): 25}


def test_callers_are_right_across_dlclose_and_exec(tripline, build):
    libraries = [build("calls_back.c", flags=f"-shared -fPIC -DTIMES={times}", name=f"lib{times}.so") for times in (2, 3)]
    edges(tripline, graph(build), "reloading", *libraries, libraries[0])
    assert tripline.db().rows("SELECT caller_module, caller, calls FROM call_edges WHERE callee = 'shared_leaf'"
                              " ORDER BY 1") == [("lib2.so", "calls_back", 4), ("lib3.so", "calls_back", 3)]


@pytest.mark.parametrize("way", ["launch-lazy", "attach-eager"])
def test_awkward_entries_keep_their_counts(tripline, build, way):
    outcome = record(tripline, way, build(["shapes.c", "shapes.S", "shapes_state.S"]), "all", options=["-g"])
    outcome.check(may_be_null=outcome.reasons)
    assert len(outcome.reasons.keys() & outcome.claimed.keys()) < 10
    assert_edges_add_up(tripline.db())


def test_go_keeps_its_counts_and_stacks(tripline, build):
    tripline("record", "-g", "--no-sample", "--", build("growing_stacks.go"), input="\n")
    assert_edges_add_up(tripline.db())
    assert tripline.db().value("SELECT calls FROM call_edges WHERE caller = 'main.smallFrame' AND callee = caller") == (
        8 * 50 * 299)


def test_the_direct_calls_of_sqlite_are_callgrinds(tripline, spawn):
    program = sqlite_work()
    direct = {(int(callee, 16), int(site, 16))
              for site, callee in re.findall(r"^ *(\w+):\tcall +(\w+) <[^@>]*>$", listing(program), re.M)}
    expected = {edge: calls for edge, calls in callgrind_calls(spawn, program, 5000).items() if edge in direct}
    tripline("record", "-g", "--no-sample", "--", program, 5000)
    ours = {(callee, site): calls for callee, site, calls in tripline.db().rows(
        """SELECT address, call_site, e.calls FROM call_edges e JOIN profile ON function_id = callee_id
           WHERE caller_module = ?1 AND callee_module = ?1 AND is_tail = 0""", program.name) if (callee, site) in direct}
    assert len(expected) > 1000 and ours == expected
    assert_edges_add_up(tripline.db())


def test_without_the_flag_there_are_no_edges(tripline, build):
    tripline("record", "--no-sample", "--", graph(build), "plain")
    assert tripline.db().rows("SELECT * FROM call_edges") == []
    assert "--no-count" in tripline("record", "-g", "--no-count", "--", "true", status=125).stderr
