"""A function that runs as a copy, for --blocks and --time, does what it did before, or says why it has no copy."""

import signal

import pytest

from harness import build
from harness.scenarios import DETAILS
from harness.tallies import ATTACHED, outcome_of, record, ways
from harness.traced import MODES

OWN = ["--blocks", "@replicas", "--time", "@replicas"]


def program(flags="-O0"):
    return build(["replicas.c", "replicas.S"], flags=flags)


def reasons(db):
    return dict(db.rows("SELECT function, why_no_blocks FROM profile WHERE why_no_blocks IS NOT NULL AND calls_at_least"))


def check_lines(db, outcome):
    claimed = {int(name[5:]): outcome.claimed.pop(name) for name in list(outcome.claimed) if name.startswith("line:")}
    counted = dict(db.rows("SELECT line, count FROM line_counts WHERE file LIKE '%/replicas.c'"))
    assert claimed and {line: counted.get(line) for line in claimed} == claimed
    outcome.check()


@ways("launch-lazy", "attach-eager")
def test_assembly_keeps_its_flags_and_what_cannot_be_followed_keeps_its_calls(tripline, way):
    record(tripline, way, program(), "by_hand", options=OWN).check()
    db = tripline.db()
    refused = {name: why for name, why in reasons(db).items() if db.calls()[name] == 7}
    assert refused == {
        "holds_data": "it may hold data among its instructions",
        "is_jumped_into": "other code jumps or calls into the middle of it",
        "computes_its_jump": "it has an indirect jump whose targets cannot all be found",
        **({"has_no_room": "it would need a lasting trap, and --eager leaves none"} if "eager" in way else {})}
    assert db.rows("SELECT * FROM block_counts WHERE function = 'holds_data'") == []
    loops = "SELECT entries, trips FROM loop_counts WHERE function = ?"
    assert db.rows(loops, "loops_to_its_entry") == [(7, 28)]
    assert db.rows(loops, "odd_jumps") == [(7, 21)]
    assert db.rows("SELECT count FROM branch_counts WHERE function = 'has_no_room' ORDER BY target") == (
        [] if "eager" in way else [(2,), (5,)])


@pytest.mark.parametrize("flags, function, calls, why", [
    ("-O0 -fsplit-stack", "descends", 501, "-fsplit-stack"),
    ("-Os -fsplit-stack", "descends", 501, "-fsplit-stack"),
    ("-O2 -mindirect-branch=thunk -fcf-protection=none", "adds_to_a_label", 30, "cannot all be found"),
])
def test_ways_in_that_lead_through_other_functions_are_noticed(tripline, spawn, flags, function, calls, why):
    odd = build("odd_ways.c", flags=flags)
    assert tripline("record", "--no-sample", "--blocks", "@odd_ways", "--", odd).stdout == spawn.run(odd).stdout
    assert why in reasons(tripline.db())[function]
    assert tripline.db().calls()[function] == calls


@MODES
def test_a_call_may_return_to_a_trap(tripline, mode):
    assert tripline("record", *mode, "--blocks", "complains", "--", build("trap_after_call.c")).stdout == "5\n"
    assert tripline.db().rows("SELECT calls, has_blocks FROM profile WHERE function = 'complains'") == [(5, 1)]


def test_a_trap_that_turns_hot_costs_the_blocks_but_not_the_calls(tripline):
    record(tripline, "launch-lazy", program(), "hot_trap", options=OWN).check()
    assert "hit too often" in reasons(tripline.db())["has_no_room"]


@ways("attach-lazy")
def test_counts_are_exact_with_threads_and_signal_handlers(tripline, way):
    check_lines(tripline.db(), record(tripline, way, program(), "crowd", options=OWN))
    calls, timed, lost, unfinished = tripline.db().rows(
        "SELECT calls, timed, lost, unfinished FROM timings WHERE function = 'branchy'")[0]
    assert (calls, unfinished) == (timed + lost, 0) and timed > 200_000


@ways(*ATTACHED, among=ATTACHED)
def test_calls_under_way_at_attach_are_not_counted(tripline, way):
    check_lines(tripline.db(), record(tripline, way, program(), "under_way", options=OWN))
    assert tripline.db().rows("SELECT calls, timed FROM timings WHERE function IN ('descends', 'spins') ORDER BY 1") == [
        (1, 1), (20, 20)]


@ways("launch-lazy")
def test_a_fault_handler_sees_the_original_address(tripline, way):
    record(tripline, way, program("-O2"), "fault", options=OWN).check()
    assert reasons(tripline.db())["stores"] == "the program handled a fault in it"
    assert tripline.db().value("SELECT why_untimed FROM timings WHERE function = 'stores'")


def test_a_coroutine_that_was_preempted_while_being_timed_resumes_after_the_detach(tripline):
    record(tripline, "attach-lazy", build("preempted.c"), "preempted", options=["--time", "leaf"])
    assert tripline.db().value("SELECT timed FROM timings WHERE function = 'leaf'") >= 40


def test_a_crash_keeps_its_counts(tripline):
    recording = tripline("record", "--no-sample", *OWN, "--", program(), "crash", status=128 + signal.SIGSEGV)
    db = tripline.db()
    outcome_of(db, recording.stdout).check()
    assert db.rows("SELECT count FROM branch_counts WHERE function = 'stores'") == [(1,), (1,)]
    assert db.rows("SELECT timed, unfinished FROM timings WHERE function = 'stores'") == [(1, 1)]


@ways("launch-lazy")
def test_copies_are_withdrawn_before_the_program_can_change_its_code(tripline, way):
    outcome = record(tripline, way, program(), "reprotect", options=OWN)
    assert [outcome.counted[name] for name in ("branchy", "loops_to_its_entry")] == [2, 1]
    assert {reasons(tripline.db())[name] for name in ("branchy", "loops_to_its_entry")} == {"the program may change its code"}


def test_a_mapping_that_cannot_replace_code_withdraws_nothing(tripline):
    check_lines(tripline.db(), record(tripline, "launch-lazy", program(), "wishes", options=OWN))


def test_a_program_that_forbids_the_clock_goes_on_untimed(tripline):
    record(tripline, "launch-lazy", program(), "no_clock", options=OWN).check()
    assert "forbade" in tripline.db().value("SELECT why_untimed FROM timings WHERE function = 'leaf'")


@pytest.mark.parametrize("way", ["launch-lazy", "attach-lazy"])
def test_go_preempts_a_copied_loop_and_moves_a_timed_stack(tripline, way):
    record(tripline, way, build("spinning.go"), options=["--blocks", "main.*", "--time", "main.*"]).check()
    db = tripline.db()
    assert db.rows("SELECT entries FROM loop_counts WHERE function IN ('main.spin', 'main.deep')") == [(3,)]
    assert db.rows("SELECT timed, lost FROM timings WHERE function = 'main.deep'") == [(2001, 0)]


@pytest.mark.parametrize("way", ["launch-lazy", pytest.param("attach-lazy", marks=pytest.mark.soak)])
@pytest.mark.parametrize("source, flags", [("language.cc", "-std=c++17 -fno-devirtualize -O2 -fPIE -pie -fcf-protection=none"),
                                           pytest.param("language.go", "", marks=pytest.mark.soak)], ids=["c++", "go"])
def test_exceptions_and_goroutines_work_with_every_function_copied(tripline, source, flags, way):
    record(tripline, way, build(source, flags=flags), options=DETAILS).check()
    copied, ran = tripline.db().rows("SELECT sum(has_blocks), count(*) FROM profile WHERE calls > 0")[0]
    assert copied > 0.85 * ran > 100
