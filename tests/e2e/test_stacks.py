"""Sampled stacks, against what a program's text says and against perf."""

import os
import math
import re
import shutil
from collections import Counter

import pytest

from harness import needs
from harness.permissions import needs_permission
from harness.programs import line_of, sqlite_work
from harness.stacks import both_samplers, names, samples_of, stacks_of
from harness.traced import MODES

START = ("main", "_start")
PLAIN = ("leaf", "middle", "inner_copy", "outer_copy", "plain")
PYTHON_WORK = """
import json, re, time
rows = [{"id": i, "tags": [str(j) for j in range(20)]} for i in range(2000)]
while time.process_time() < 1.5:
    json.loads(json.dumps(rows))
    sorted(rows, key=lambda row: -row["id"])
    [re.sub("1", "2", str(row)) for row in rows]
"""


def record(tripline, program, scenario, *options, env=None):
    tripline("record", *options, "--", program, scenario, env=env)
    return samples_of(tripline.db())


def own_stacks(samples, function="leaf"):
    """The different stacks of a function's samples, without the libraries' frames."""
    found = [sample for sample in samples if sample.function == function]
    assert len(found) > 10
    return {(names(sample.frames, "nested"), sample.truncated) for sample in found}


@both_samplers
@pytest.mark.parametrize("scenario, expected", [
    ("plain", (*PLAIN, *START)),
    ("recursion", ("leaf", *["recurse"] * 20, "recursion", *START)),
    ("odd_frame", ("leaf", "realigned", "odd_frame", *START)),
    ("callback", ("leaf", "compare", "callback", *START)),
    ("signalled", ("leaf", "handler", "signalled", *START)),
    ("threaded", ("leaf", "middle", "in_thread")),
])
def test_a_stack_is_whole_without_frame_pointers(tripline, build, scenario, expected, env):
    samples = record(tripline, build("nested.c", flags="-fno-ipa-cp"), scenario, env=env)
    assert own_stacks(samples) == {(expected, 0)}
    if scenario == "signalled":
        assert all("[signal handler called]" in names(each.frames) for each in samples if each.function == "leaf")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0"), ("gcc", "-static"), ("gcc", "-fno-asynchronous-unwind-tables -Wa,--gdwarf-5"),
    ("gcc", "-gdwarf-4 -fcf-protection"), ("clang", ""), ("clang", "-fuse-ld=lld -Os")])
def test_frames_have_their_lines_and_inlined_ones_are_marked(tripline, build, compiler, flags):
    samples = record(tripline, build("nested.c", compiler, flags), "plain")
    lines = [line_of("nested.c", f"/* {name}'s call") for name in PLAIN[1:]]
    stacks = {tuple((frame.function, frame.line, frame.inlined) for frame in sample.frames[1:5])
              for sample in samples if sample.function == "leaf" and not sample.truncated}
    assert stacks == {tuple(zip(PLAIN[1:], lines, (0, 1, 1, 0)))}


def test_total_time_counts_a_recursive_function_once(tripline, build):
    record(tripline, build("nested.c", flags="-fno-ipa-cp"), "recursion")
    (leaf, _), (_, main), (_, recurse) = tripline.db().rows(
        "SELECT self_ns, total_ns FROM profile WHERE function IN ('leaf', 'main', 'recurse') ORDER BY function")
    assert 0 < leaf <= recurse <= main < 1.2 * leaf


@pytest.mark.parametrize("depth, method, truncated", [(1500, "dwarf", 0), (5000, "dwarf", 1), (5000, "fp", 1)])
def test_a_deep_stack_is_whole_or_marked(tripline, build, depth, method, truncated):
    program = build("nested.c", flags="-fno-ipa-cp -fno-omit-frame-pointer")
    samples = record(tripline, program, "long_recursion", "--stacks", method, env={"DEPTH": depth})
    assert {(frames.count("recurse") == depth, cut) for frames, cut in own_stacks(samples)} == {(not truncated, truncated)}


@both_samplers
def test_a_stack_that_is_cut_short_is_marked_and_reported(tripline, build, env):
    assert own_stacks(record(tripline, build("nested.c"), "too_deep", env=env)) == {(("leaf", "too_deep"), 1)}
    assert re.search(r"\d% .*(cut short|truncated)", tripline("report").stdout)


@MODES
@both_samplers
def test_no_frame_of_a_stub_shows(tripline, build, mode, env):
    samples = record(tripline, build("nested.c"), "tiny", "-F", 5000, *mode, env=env)
    assert own_stacks(samples, "pushes") == {(("pushes", "calls_first", "tiny", *START), 0)}
    assert own_stacks(samples, "reads_flags") == {(("reads_flags", "tiny", *START), 0)}
    assert {frame.module for sample in samples for frame in sample.frames} <= {
        "nested", "libc.so.6", "ld-linux-x86-64.so.2", "[vdso]", "[kernel]"}
    assert tripline.db().value("SELECT overhead_ns FROM profile WHERE function = 'reads_flags'") > 0


def test_the_kernels_work_on_a_first_hit_is_overhead(tripline):
    needs_permission("kernel samples")
    tripline("record", "-F", 10000, "--", "/usr/bin/python3", "-c", "pass")
    samples = samples_of(tripline.db())
    assert [sample for sample in samples if "exc_int3" in names(sample.frames)] == []
    assert tripline.db().value("SELECT sum(overhead_ns) FROM profile WHERE calls = 1") > 0


@pytest.mark.parametrize("flags", ["", "-fuse-ld=lld"])
def test_stacks_pass_through_the_plt_and_the_vdso(tripline, build, flags):
    needs("ld.lld")
    samples = record(tripline, build("nested.c", flags=flags), "plt_and_vdso", "-F", 5000)
    inside = [sample for sample in samples if sample.module == "[vdso]" or sample.function == "[plt]"]
    assert len(inside) > 10
    assert all(names(sample.frames, "nested")[-2:] == START and not sample.truncated for sample in inside)


def test_kernel_frames_lie_on_top_of_their_caller(tripline, build):
    needs_permission("kernel samples")
    samples = record(tripline, build("nested.c"), "in_kernel")
    inside = [sample.frames for sample in samples if sample.module == "[kernel]" and "getppid" in names(sample.frames)]
    assert len(inside) > 10
    for frames in inside:
        user = frames[len(names(frames, "[kernel]")):]
        assert names(user)[:3] == ("getppid", "in_kernel", "main") and frames[0].address < 0
    self_ns, total_ns = tripline.db().rows("SELECT self_ns, total_ns FROM profile WHERE function = 'getppid'")[0]
    assert total_ns > self_ns


@pytest.mark.parametrize("method", ["dwarf", "fp"])
def test_every_page_fault_has_its_stack(tripline, build, method):
    needs_permission("perf events")
    program = build("nested.c", flags="-fno-omit-frame-pointer")
    tripline("record", "-e", "page-faults", "-c", 1, "--stacks", method, "--", program, "faults")
    stacks = Counter(names(sample.frames)[:3] for sample in samples_of(tripline.db(), "page-faults"))
    assert stacks["touch", "faults", "main"] == 64


def test_frame_pointers_skip_no_caller_of_a_leaf_and_have_no_limit_in_bytes(tripline, build):
    needs_permission("perf events")
    program = build("nested.c", flags="-fno-omit-frame-pointer -momit-leaf-frame-pointer")
    samples = record(tripline, program, "too_deep", "--stacks", "fp")
    assert {stack for stack, _ in own_stacks(samples)} == {("leaf", "too_deep", "main")}


def test_without_stacks_total_time_is_unknown(tripline, build):
    assert {len(sample.frames) for sample in record(tripline, build("nested.c"), "plain", "--stacks", "none")} == {0}
    assert tripline.db().rows("SELECT self_ns > 0, total_ns FROM profile WHERE function = 'leaf'") == [(1, None)]
    assert "dwarf, fp or none" in tripline("record", "--stacks", "lbr", "--", "true", status=125).stderr


def test_an_ordinary_user_gets_whole_stacks(nobody, build):
    program = shutil.copy(build("nested.c"), nobody.folder)
    assert own_stacks(record(nobody, program, "plain")) == {((*PLAIN, *START), 0)}


def test_a_goroutines_stack_is_whole(tripline, build):
    tripline("record", "-F", 5000, "--", build("growing_stacks.go"), input="\n" * 10)
    inside = [sample for sample in samples_of(tripline.db()) if sample.function == "main.smallFrame"]
    assert inside
    assert {(sample.frames[-1].function.removesuffix(".abi0"), sample.truncated) for sample in inside} == {
        ("runtime.goexit", 0)}


@pytest.fixture(params=["sqlite", "python"])
def real_program(request):
    if request.param == "python":
        return [needs("/usr/bin/python3"), "-c", PYTHON_WORK]
    return [sqlite_work(), 300000]


def test_nearly_all_stacks_of_a_real_program_reach_its_first_frame(tripline, real_program):
    tripline("record", "--", *real_program)
    samples = samples_of(tripline.db())
    whole = [sample for sample in samples if names(sample.frames)[-1:] == ("_start",) and not sample.truncated]
    assert len(samples) > 200 and len(whole) >= 0.99 * len(samples)


def test_the_hottest_functions_have_the_shares_that_perf_finds(tripline, spawn, real_program):
    """Both sample the same run. Debian's Python is stripped, so perf's addresses are put into our functions."""
    needs_permission("perf events")
    perf = needs("perf")
    if spawn.run(perf, "--version", status=None).returncode:
        pytest.skip("perf does not run on this kernel")
    spawn.run(perf, "record", "-q", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-F", 2003, "--", tripline.path, "record",
              "--no-count", "-e", "cpu-clock:u", "-F", 1999, "--", *real_program)
    db = tripline.db()
    pid = db.value("SELECT pid FROM sessions")
    script = spawn.run(perf, "script", "-i", "perf.data", "--pid", pid, "--show-mmap-events",
                       "-F", "ip,sym,dso").stdout
    mappings = re.findall(rf"MMAP2 {pid}/.*\[(0x\w+)\(.*\) @ (\w+) .*/(.*\.so.*)$", script, re.M)
    biases = {module: int(start, 16) - int(offset, 16) for start, offset, module in mappings}
    theirs = Counter()
    for ip, symbol, module in re.findall(r"^ *([0-9a-f]+) (.*) \(.*?([^/]*)\)$", script, re.M):
        theirs[module, symbol if symbol != "[unknown]" else int(ip, 16) - biases.get(module, 0)] += 1
    ours = db.rows("""SELECT module, function, symbol, address, samples,
                             lead(address) OVER (PARTITION BY module ORDER BY address)
                      FROM profile WHERE module NOT LIKE 'libc.%' AND address IS NOT NULL ORDER BY samples DESC LIMIT 10""")
    our_total, their_total = db.value("SELECT count(*) FROM samples"), sum(theirs.values())
    assert len(ours) == 10 and their_total > 400
    for module, function, symbol, start, samples, end in ours:
        seen = sum(count for (where, what), count in theirs.items() if where == module and (
            what == symbol or (isinstance(what, int) and not symbol and start <= what < end)))
        share = (samples + seen) / (our_total + their_total)
        error = math.sqrt(share * (1 - share) * (1 / our_total + 1 / their_total))
        print(f"{function}: {samples / our_total:.1%}, perf {seen / their_total:.1%}, standard error {error:.1%}")
        assert samples / our_total == pytest.approx(seen / their_total, abs=5 * error), function


def test_a_stack_goes_on_through_cpythons_trampolines(tripline, build):
    os.remove(tripline("record", "--no-count", "--", build("python_like.c", flags="-O2")).stdout.strip())
    through = {names(stack) for stack in stacks_of(tripline.db()).values() if names(stack)[0] == "spin"}
    assert {stack[:5] for stack in through} == {("spin", "py::inner", "evaluate", "py::outer", "main")}
