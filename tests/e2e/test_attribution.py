"""Every sample gets the name that its address had at the time, and every loss is told."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import faults as scene, needs, needs_root, wait_until
from harness.faults import FAULTS, PAGES, faults, library, swapped
from harness.permissions import needs_permission
from harness.traced import is_stopped


@pytest.fixture
def program():
    needs_permission("perf events")
    return scene.program()


def record(tripline, program, *lines, options=FAULTS):
    return tripline("record", "--no-count", *options, "--", program, input="\n".join(lines) + "\n")


def test_a_child_has_its_parent_s_mappings_and_an_exec_new_ones(tripline, program):
    record(tripline, program, "in 1", "fork out 2", f"exec {swapped()}", "in 3", "fork out 4")
    db = tripline.db()
    assert faults(db, "module = 'faults'") == {"touch_inside": 2 * PAGES, "touch_outside": 4 * PAGES}
    assert faults(db, "module = 'swapped'") == {"touch_inside": 6 * PAGES, "touch_outside": 8 * PAGES}
    assert db.value("SELECT count(DISTINCT pid) FROM samples WHERE function = 'touch_outside'") == 2


def test_an_address_means_another_function_after_dlclose_whichever_cpu_tells_of_it(tripline, program):
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    lines = [line for name, mapper, runner, rounds in (("one", last, first, 2), ("two", first, last, 3),
                                                       ("one", last, first, 5))
             for line in (f"cpu {mapper}", f"load {library(name)} 0", f"cpu {runner}",
                          f"load {library(name)} {rounds}", "close", "close")]
    run = record(tripline, scene.dynamic(), *lines)
    assert len({line for line in run.stdout.split() if "-" not in line}) == 1
    assert faults(tripline.db()) == {"one_touch": 7 * PAGES, "two_touch": 3 * PAGES}


def test_samples_that_find_the_ring_full_are_counted_as_lost(tripline, spawn, program):
    target = spawn(program)
    target.ask("in 1")
    recording = tripline.attach(target, "--no-count", "-e", "page-faults", "-c", 1)
    recording.signal(signal.SIGSTOP)
    wait_until(lambda: is_stopped(recording.pid), "the stop")
    target.ask("cpu %d" % min(os.sched_getaffinity(0)))
    target.ask("in 100")
    recording.signal(signal.SIGCONT)
    wait_until(lambda: faults(tripline.db()), "a commit")
    target.ask("in 1")  # an older kernel tells of a loss only with the next record
    recording.stop()
    kept, lost = faults(tripline.db())["touch_inside"], tripline.db().value("SELECT lost_samples FROM sessions")
    assert kept < 2 * 101 * PAGES <= kept + lost
    assert f"({lost} lost)" in recording.stderr and "samples lost" in tripline("report").stdout


def test_the_plt_and_the_vdso_have_names_and_callers(tripline, spawn, program):
    program = scene.dynamic()
    listing = spawn.run(needs("objdump"), "-d", program).stdout
    entry = re.search(r"^0*(\w+) <clock_gettime@plt>:", listing, re.MULTILINE)[1]
    record(tripline, program, "clock 25", options=("-e", f"mem:0x{entry}:x", "-c", 1))
    assert tripline.db().rows("SELECT module, function, count(*), max(stack_truncated) FROM samples"
                              " WHERE event LIKE 'mem:%' GROUP BY 1, 2") == [("faults", "[plt]", 25, 0)]
    recording = tripline.start("record", "--no-count", "-o", "vdso.db", "--", program)
    recording.ask("where")
    db = tripline.db("vdso.db")
    wait_until(lambda: recording.ask("clock 100000") and db.rows(
        "SELECT 1 FROM samples WHERE module = '[vdso]' AND NOT stack_truncated"), "a sample in the vdso")
    assert recording.finish() == 0
    assert db.rows("SELECT 1 FROM samples WHERE module IN ('[unknown]', '[anon]')") == []


def test_node_s_generated_code_is_named_by_its_perf_map(tripline, program):
    script = """function spinning(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
                while (process.cpuUsage().user < 400e3) spinning(1e6);
                console.log(process.pid);"""
    run = tripline("record", "--no-count", "--stacks", "none", "--filter", "*spinning*@[jit]", "--filter", "@[anon]",
                   "--", needs("node"), "--perf-basic-prof", "-e", script)
    Path(f"/tmp/perf-{int(run.stdout)}.map").unlink()
    by_module = dict(tripline.db().rows("SELECT module, count(*) FROM samples GROUP BY 1"))
    assert by_module["[jit]"] > 20 + 5 * by_module.get("[anon]", 0)


def test_kernel_samples_are_kept_when_kallsyms_hides_the_addresses(tripline, spawn, program):
    needs_root("to sample the kernel without the right to see its addresses")
    needs_permission("kernel samples")
    blind = (needs("setpriv"), "--bounding-set=-syslog", "--inh-caps=-syslog")
    lines = spawn.run(*blind, "head", "-n", 200, "/proc/kallsyms", status=None).stdout.splitlines()
    if not lines or int(lines[-1].split()[0], 16):
        pytest.skip("the addresses cannot be hidden here without a sysctl")
    spawn.run(*blind, tripline.path, "record", "--no-count", "-F", 5000, "--", program, input="in 500\n")
    assert tripline.db().rows("SELECT DISTINCT function FROM samples WHERE module = '[kernel]'") == [("[unknown]",)]
    assert "kptr_restrict" in tripline("report").stdout
