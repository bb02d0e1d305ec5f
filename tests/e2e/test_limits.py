"""Programs at and beyond the limits of docs/limits.md: unharmed, and counted exactly or with the reason why not."""

import os
import resource

import pytest

from harness import code_snapshot

TOO_MANY = "the process has more functions than counters; use --include"


def program_of(build, folder, functions, ballast=0):
    """main calls each function once. `ballast` is bytes of code that belongs to none."""
    source = folder / "many.s"
    source.write_text("".join([
        ".text\n.globl main\n.type main, @function\nmain: .cfi_startproc\n",
        *(f"call f{n}\n" for n in range(functions)), "xor %eax, %eax\nret\n.cfi_endproc\n.size main, . - main\n",
        *(f".type f{n}, @function\nf{n}: mov ${n}, %eax\nret\n.size f{n}, 6\n" for n in range(functions)),
        f".fill {ballast}, 1, 0xcc\n", '.section .note.GNU-stack, "", @progbits\n']))
    return build(source, flags="-g0 -pie")


def outcomes(tripline):
    return {(calls, why): count for calls, why, count in tripline.db().rows(
        "SELECT calls, why_uncounted, count(*) FROM profile WHERE module = 'many' AND function GLOB 'f[0-9]*' "
        "GROUP BY 1, 2")}


@pytest.mark.soak
@pytest.mark.parametrize("flags, functions, least", [([], 135_000, 130_000), (["--eager"], 400_000, 385_000)],
                         ids=["lazy", "eager"])
def test_functions_beyond_the_counters_are_null_with_the_reason(tripline, build, tmp_path, flags, functions, least):
    tripline("record", *flags, "--", program_of(build, tmp_path, functions), timeout=600)
    found = outcomes(tripline)
    assert found.keys() == {(1, None), (None, TOO_MANY)} and sum(found.values()) == functions
    assert found[1, None] > least
    assert TOO_MANY in " ".join(tripline("report").stdout.split())


@pytest.mark.soak
def test_a_program_with_much_code_gets_more_counters(tripline, build, tmp_path):
    tripline("record", "--", program_of(build, tmp_path, 135_000, ballast=32 << 20), timeout=600)
    assert outcomes(tripline) == {(1, None): 135_000}


@pytest.mark.parametrize("threads", [300, pytest.param(5000, marks=pytest.mark.soak)])
def test_every_one_of_many_threads_is_counted(tripline, build, spawn, threads):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < threads * (os.cpu_count() + 1):
        pytest.skip("`ulimit -Hn` is too low")
    target = spawn(build("crowd.c"), threads)
    target.expect("ready")
    with tripline.attach(target):
        assert target.ask() == "done"
    assert target.finish("\n") == 0
    assert tripline.db().rows("SELECT count(*), sum(calls) FROM thread_calls WHERE function = 'work'") == [
        (threads, threads)]


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))


def test_more_threads_than_descriptors_are_refused_by_perf_events_but_not_by_the_timer(tripline, build, spawn):
    target = spawn(build("crowd.c"), 300)
    target.expect("ready")
    code = code_snapshot(target.pid)
    refusal = tripline("record", "-p", target.pid, "-e", "page-faults", preexec_fn=few_descriptors, status=125)
    assert "ulimit -Hn" in refusal.stderr or "perf" in refusal.stderr
    with tripline.attach(target, preexec_fn=few_descriptors, env={"TRIPLINE_SAMPLER": "timer"}):
        assert target.ask() == "done"
    assert code_snapshot(target.pid) == code
    assert target.finish("\n") == 0
    assert tripline.db().calls()["work"] == 300
