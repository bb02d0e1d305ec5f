"""Entries that are awkward to patch. The program must not notice, and each count must be exact."""

from pathlib import Path

import pytest

from harness import build, code_snapshot
from harness.scenarios import each_counting, each_way
from harness.tallies import ATTACHED, LAUNCHED, record, record_once, unless_lazy, ways

SHAPES = ["shapes.S", "shapes_state.S"]
# Most of a short recording's time goes into reading libc's debug file, which a static program saves.
STATIC = "-static-pie"


def shapes():
    return build(["shapes.c", *SHAPES])


def caught_inside():
    return build(["caught_inside.c", *SHAPES], flags=f"-fexceptions {STATIC}")


def own_gs(how):
    return build("own_gs.c", flags=f"-DBY_{how} {STATIC}")


def moved_faults():
    return build(["moved_faults.c", "throwing.cc", *SHAPES], flags="-lstdc++")


@each_way
def test_functions_shorter_than_a_jump(tripline, way):
    record_once(tripline, way, shapes(), "all").check(
        "short", may_be_null=unless_lazy(way, "short_crowded", "only_ret_crowded"))


@each_way
def test_branches_tables_and_landing_pads_in_the_first_bytes(tripline, way):
    record_once(tripline, way, shapes(), "all").check(
        "branches", may_be_null=unless_lazy(way, "crowded_shared_tail"))


@each_way
def test_a_loop_to_the_entry_is_no_call_but_recursion_and_tail_jumps_are(tripline, way):
    record_once(tripline, way, shapes(), "all").check(
        "loops", may_be_null=["table_to_byte_0", *unless_lazy(way, "crowded_calling_loop")])


@each_way
def test_displaced_operands_branches_and_system_calls_work(tripline, way):
    record_once(tripline, way, shapes(), "all").check("displaced")


@each_way
def test_displaced_calls_keep_their_return_addresses(tripline, way):
    record_once(tripline, way, shapes(), "all").check("calls", may_be_null=["call_stack"])


@ways(*LAUNCHED, among=LAUNCHED)
def test_no_call_is_imitated_in_a_program_that_asks_for_a_shadow_stack(tripline, way):
    outcome = record(tripline, way, "env", "GLIBC_TUNABLES=glibc.cpu.hwcaps=SHSTK", shapes(), "all")
    begin_with_calls = ["call_first", "call_register", "call_rip", "call_stack"]
    outcome.check("calls", may_be_null=[*begin_with_calls, *unless_lazy(way, "crowded_call", "call_second")])
    assert all("shadow stack" in outcome.reasons[name] for name in begin_with_calls)


@each_way
def test_endbr64_stays_first(tripline, way):
    record_once(tripline, way, shapes(), "all").check("marker")


@each_way
def test_flags_registers_and_red_zone_survive(tripline, way):
    record_once(tripline, way, shapes(), "all").check("live")


@ways("launch-eager", "attach-lazy")
def test_flags_that_are_read_after_a_branch_or_a_call_survive(tripline, way):
    record(tripline, way, shapes(), "distant_flags").check()


@ways("attach-lazy", among=["launch-lazy", "attach-lazy"])
def test_a_hot_lasting_trap_is_given_up_with_a_lower_bound(tripline, way):
    expected = record(tripline, way, shapes(), "hot").check(may_be_null=["short_crowded"]).claimed
    [(calls, at_least)] = tripline.db().rows(
        "SELECT calls, calls_at_least FROM profile WHERE function = 'short_crowded'")
    assert calls is None and 0 < at_least < expected["short_crowded"]


def test_a_function_that_never_runs_gets_a_trap_and_no_patch(tripline, spawn):
    target = spawn(shapes(), "all")
    target.expect("ready")
    before = code_snapshot(target.pid)
    with tripline.attach(target, "--no-sample"):
        target.send()
        target.expect("done")
        during = code_snapshot(target.pid)
    [text] = [key for key in before if key[0] == str(shapes())]
    never_called, fallen_into = (b"\x48\x8d\x87" + n.to_bytes(4, "little") + b"\xc3" for n in (2000, 1000))
    assert during[text][before[text].index(never_called):].startswith(b"\xcc" + never_called[1:])
    assert during[text][before[text].index(fallen_into)] == 0xe9
    assert code_snapshot(target.pid) == before
    assert tripline.db().calls()["never_called"] == 0


@ways("launch-lazy", "attach-eager")
def test_a_fault_in_a_moved_instruction_is_seen_where_it_belongs(tripline, way):
    record(tripline, way, moved_faults(), "in_turn").check(
        may_be_null=unless_lazy(way, "faults_second", "faults_third", "faults_crowded"))


@ways(*LAUNCHED, among=LAUNCHED)
def test_threads_fault_in_a_function_that_others_are_running(tripline, way):
    record(tripline, way, moved_faults(), "together").check(may_be_null=["faults_third"])


@ways(*ATTACHED, among=ATTACHED)
@pytest.mark.parametrize("where", [
    "blocked", "blocked_crowded", "spinning", "in_loop", "in_crowded_loop", "in_deep_loop", "in_suspended_loop",
    "in_call", "in_handler", "in_handler_on_own_stack", "in_deep_handler"])
def test_code_that_is_in_the_first_bytes_at_attach_and_detach_goes_on(tripline, way, where):
    record(tripline, way, caught_inside(), where).check(
        may_be_null=unless_lazy(way, "crowded_calling_loop", "faults_third"))


@ways(*LAUNCHED, among=LAUNCHED)
def test_backtraces_from_signal_handlers_are_whole(tripline, way):
    if way.endswith("details"):
        pytest.xfail("a backtrace from a signal handler stops at a replica: see docs/blocks.md")
    record(tripline, way, caught_inside(), "backtraces").check()


@ways(*LAUNCHED, among=LAUNCHED)
def test_asynchronous_cancellation_runs_every_cleanup(tripline, way):
    record(tripline, way, caught_inside(), "cancellations").check()


@ways("launch-lazy", "attach-eager")
def test_threads_that_hit_one_trap_together_are_all_counted(tripline, way):
    record(tripline, way, caught_inside(), "racing").check()
    rounds = 2 if way.startswith("launch") else 1
    fresh = [calls for name, calls in tripline.db().calls().items() if name.startswith("fresh_")]
    assert fresh == [rounds * 8 * 500] * 100


@each_counting
def test_busy_threads_compute_the_same_through_many_attaches(tripline, spawn, counting):
    target = spawn(caught_inside(), "busy")
    target.expect("ready")
    before = code_snapshot(target.pid)
    for _ in range(3):
        tripline("record", "-p", target.pid, "-d", "20ms", "--include", "@caught_inside", *counting)
        assert code_snapshot(target.pid) == before
    assert target.finish() == 0, repr(target)
    assert tripline.db().value("SELECT sum(calls) FROM profile WHERE function = 'short_padded'") > 0


@ways("launch-eager", "attach-lazy")
def test_fixed_mappings_at_the_usual_addresses_meet_nothing_of_ours(tripline, way):
    record(tripline, way, build("own_memory.c"), "map_fixed").check()


@ways(*LAUNCHED, among=LAUNCHED)
@pytest.mark.parametrize("flags", [pytest.param("", marks=pytest.mark.soak), "-no-pie",
                                   pytest.param("-static", marks=pytest.mark.soak)])
@pytest.mark.parametrize("what", ["grow_heap", "grow_stack"])
def test_heap_and_stack_have_room_to_grow(tripline, way, flags, what):
    record(tripline, way, build("own_memory.c", flags=flags), what).check()


@ways("launch-lazy", "attach-eager")
@pytest.mark.parametrize("how", ["copy", "map_again", "remap_first", "remap_later", "remap_stale"])
def test_a_program_may_copy_and_remap_its_code(tripline, way, how):
    # The program puts back a copy that has the jump to a withdrawn replica.
    record(tripline, way, build("own_memory.c"), how).check(may_be_null=["mix"] if way.endswith("details") else [])


@ways("launch-lazy", "attach-eager")
def test_code_that_is_mapped_afresh_from_its_file_is_not_miscounted(tripline, way):
    record(tripline, way, build("own_memory.c"), "reload_text").check(may_be_null=["mix"])


@ways(*ATTACHED, among=ATTACHED)
def test_a_copy_of_an_excluded_function_runs_after_detach(tripline, way):
    record(tripline, way, build("own_memory.c"), "keep_copy", options=["--exclude", "mix_later"]).check()


@ways("launch-eager", "attach-lazy")
@pytest.mark.parametrize("how", ["WRAPPER", "SYSCALL", "INLINE_SYSCALL", "WRGSBASE"])
def test_a_program_may_take_gs_while_it_is_watched(tripline, way, how):
    if how == "WRGSBASE" and "fsgsbase" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no wrgsbase")
    record(tripline, way, own_gs(how), "late").check()


@ways(*ATTACHED, among=ATTACHED)
def test_a_program_keeps_the_gs_that_it_had_before(tripline, way):
    record(tripline, way, own_gs("SYSCALL"), "early").check()


@ways(*LAUNCHED, among=LAUNCHED)
def test_a_program_that_asks_for_gs_is_told_zero(tripline, way):
    record(tripline, way, own_gs("SYSCALL"), "only_asks").check()
