"""Hot functions are called by shortcuts, which change no result and no count, whatever the program does to its code."""

import pytest

from harness import build, code_snapshot, wait_until
from harness.scenarios import OPTIONS, behaviour, native_behaviour
from harness.tallies import outcome_of
from harness.traced import controller_of, kill_all, read_memory, rounds

RELAY = bytes.fromhex("ff5424f8")


def hot():
    return build(["hot.c", "hot.S"])


class Places:
    """What hot.c prints first."""

    def __init__(self, target):
        self.pid, self.relayed, self.call, self.jump = (int(word, 0) for word in target.readline().split())
        target.expect("ready")

    def leads_to_stub(self, address):
        code = read_memory(self.pid, address, 5)
        return code[0] != 0xcc and abs(int.from_bytes(code[1:], "little", signed=True)) > 0x4000

    def wait_for_shortcuts(self, counting):
        wait_until(lambda: read_memory(self.pid, self.relayed + 5, 4) == RELAY, "the relay")
        if counting != "eager":
            wait_until(lambda: self.leads_to_stub(self.call) and self.leads_to_stub(self.jump), "the direct calls")


def record_hot(tripline, scenario, counting):
    native = native_behaviour(tripline.spawn, hot(), scenario, input="\n")
    recording = tripline.start("record", *OPTIONS[counting], "--", hot(), scenario)
    Places(recording).wait_for_shortcuts(counting)
    assert recording.finish("\n") == 0, repr(recording)
    assert behaviour(recording)[0][1:] == native[0][1:]
    return outcome_of(tripline.db(), recording.stdout)


@pytest.mark.parametrize("counting", OPTIONS)
def test_counts_stay_exact_with_threads_signals_and_a_child(tripline, counting):
    record_hot(tripline, "signalled", counting).check()


def test_a_hook_on_a_hot_function_is_not_passed_by(tripline):
    outcome = record_hot(tripline, "hooked", "lazy")
    assert outcome.counted["caller"] == outcome.claimed["caller"] and "replaced" in outcome.reasons["relayed"]


@pytest.mark.parametrize("counting", ["lazy", pytest.param("eager", marks=pytest.mark.soak)])
@pytest.mark.parametrize("scenario", ["reloaded", "discarded", "stale", "faulting"])
def test_hot_code_may_be_replaced_or_fault(tripline, scenario, counting):
    record_hot(tripline, scenario, counting).check(may_be_null=["relayed"])


@rounds(4, 300)
@pytest.mark.parametrize("counting", ["lazy", pytest.param("eager", marks=pytest.mark.soak)])
def test_shortcuts_are_taken_back_under_running_threads_even_by_repair(tripline, spawn, counting, count):
    target = spawn(hot(), "signalled")
    places = Places(target)
    before = code_snapshot(target.pid)
    for turn in range(count):
        recording = tripline.attach(target, "--include", "@hot", *OPTIONS[counting], "-o", f"{turn}.db")
        places.wait_for_shortcuts(counting)
        if turn % 2:
            kill_all(recording, controller_of(recording))
            tripline("repair", "-p", target.pid)
        else:
            recording.stop()
        assert code_snapshot(target.pid) == before
    assert target.finish("\n") == 0, repr(target)
