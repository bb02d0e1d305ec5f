"""--filter and --filter-data, in the kernel and in the reader. Page faults are exact, so a single loss shows."""

import re
import shutil

import pytest

from harness import faults as scene, needs, wait_until
from harness.faults import FAULTS, PAGES, library, swapped
from harness.namespaces import CONTAINER, unshare
from harness.permissions import allows, needs_permission

READER = {"TRIPLINE_FILTER": "reader"}
both_ways = pytest.mark.parametrize("counting", [(), ("--no-count",)], ids=["counting", "no-count"])


@pytest.fixture
def program():
    needs_permission("perf events")
    return scene.program()


@pytest.fixture
def has_bpf():
    return allows("BPF")


@pytest.fixture
def bpf():
    needs_permission("BPF")


def record(tripline, program, options, *lines, env=None):
    """Attaches, and gives the program's answers and how many samples the kernel dropped."""
    target = tripline.spawn(program, "answer")
    target.readline()
    recording = tripline.attach(target, *options, env=env)
    answers = [target.ask(line) for line in lines]
    assert target.finish() == 0 and recording.wait() == 0
    assert tripline.db().value("SELECT lost_samples FROM sessions WHERE is_latest") == 0
    return answers, dropped_by_kernel(recording)


def dropped_by_kernel(recording):
    found = re.search(r"the kernel filtered out (\d+) more", recording.stderr)
    return int(found[1]) if found else 0


def faults(tripline):
    return scene.faults(tripline.db())


def data_faults(tripline, start):
    start = int(start.split("-")[0], 16)
    return tripline.db().value("SELECT count(*) FROM samples WHERE data_address BETWEEN ? AND ?", start,
                               start + PAGES * 4096 - 1)


def all_faults(tripline):
    return tripline.db().value("SELECT count(*) FROM samples WHERE event = 'page-faults'")


def test_samples_have_the_data_address_if_their_event_does(tripline, program):
    [where], _ = record(tripline, program, FAULTS, "in 3")
    start, end = (int(bound, 16) for bound in where.split("-"))
    db = tripline.db()
    assert db.rows("SELECT data_address, count(*) FROM samples WHERE data_address >= ? AND data_address < ?"
                   " GROUP BY 1", start, end) == [(page, 3) for page in range(start, end, 4096)]
    assert db.value("SELECT count(data_address) FROM samples WHERE event <> 'page-faults'") == 0
    assert db.value("SELECT filtered_in_kernel FROM sessions") is None


@both_ways
def test_the_kernel_drops_what_is_outside_and_nothing_inside(tripline, program, bpf, counting):
    _, dropped = record(tripline, program, (*FAULTS, *counting, "--filter", "touch_inside"), "in 50", "out 70")
    assert faults(tripline) == {"touch_inside": 2 * 50 * PAGES}
    assert dropped >= 2 * 70 * PAGES
    db = tripline.db()
    assert db.value("SELECT filtered_in_kernel FROM sessions") == 1
    assert db.rows("SELECT DISTINCT function FROM samples") == [("touch_inside",)]
    assert db.rows("SELECT function FROM profile WHERE self_ns IS NOT NULL") == [("touch_inside",)]
    assert db.value("SELECT value FROM counters WHERE event = 'page-faults'") >= 2 * 120 * PAGES


def test_an_ordinary_user_gets_the_same_rows_from_the_reader(tripline, nobody, program):
    if "ptrace timer" in nobody("record", "--no-count", "-o", "probe.db", "--", "true").stderr:
        pytest.skip("perf events are refused to an ordinary user here")
    rows = []
    for user in (tripline, nobody):
        options = (*FAULTS, "--no-count", "--filter", "touch_inside", "--filter-data", "wanted")
        _, dropped = record(user, shutil.copy(program, user.folder), options, "out 5", "in 20", "fork in 5")
        rows.append(user.db().rows("SELECT function, address, data_address FROM samples"
                                   " WHERE event = 'page-faults' ORDER BY time_ns"))
    assert len(rows[0]) == 25 * PAGES and rows[0] == rows[1]
    assert dropped == 0 and nobody.db().value("SELECT filtered_in_kernel FROM sessions") == 0
    assert "not in the kernel" in nobody("report").stdout


def test_the_kernel_can_be_left_out(tripline, program):
    _, dropped = record(tripline, program, (*FAULTS, "--filter", "touch_inside"), "in 5", "out 5", env=READER)
    assert faults(tripline) == {"touch_inside": 10 * PAGES}
    assert dropped == 0 and tripline.db().value("SELECT filtered_in_kernel FROM sessions") == 0


def test_a_launched_command_comes_to_be_filtered_in_the_kernel(tripline, program, bpf):
    recording = tripline.start("record", *FAULTS, "--filter", "touch_inside", "--", program)
    recording.ask("in 10")
    wait_until(lambda: faults(tripline) == {"touch_inside": 2 * 10 * PAGES}, "a commit of all the first samples")
    assert recording.finish("out 100\nin 10\n") == 0
    assert faults(tripline) == {"touch_inside": 2 * 20 * PAGES}
    assert dropped_by_kernel(recording) >= 2 * 100 * PAGES


@both_ways
@pytest.mark.parametrize("option, pattern", [("--filter", "touch_inside"), ("--filter-data", "wanted")])
def test_an_exec_that_puts_the_picked_where_the_dropped_was_loses_nothing(tripline, program, has_bpf,
                                                                          counting, option, pattern):
    lines = ("in 10", "out 10", f"exec {swapped()}", "in 10", "out 10")
    _, dropped = record(tripline, program, (*FAULTS, *counting, option, pattern), *lines)
    assert sum(faults(tripline).values()) == 4 * 10 * PAGES
    assert dropped >= 2 * 10 * PAGES * has_bpf
    before, after = (dict(line.split()[::-2] for line in tripline.spawn.run(needs("nm"), "--defined-only", each)
                          .stdout.splitlines()) for each in (program, swapped()))
    assert (after["touch_inside"], after["wanted"]) == (before["touch_outside"], before["other"])


@both_ways
@pytest.mark.parametrize("option, pattern", [("--filter", "two_touch@libtwo"), ("--filter-data", "two_ar*@libtwo")])
def test_a_library_in_the_place_of_an_unloaded_one_loses_and_gains_nothing(tripline, spawn, program,
                                                                           counting, option, pattern):
    one, two = library("one"), library("two")
    target = spawn(scene.dynamic())
    place = target.ask(f"load {one} 1")
    recording = tripline.attach(target, *FAULTS, *counting, option, pattern)
    places = [target.ask(line) for line in (f"load {one} 9", "close", "close", f"load {two} 20", "close",
                                            f"load {one} 30")]
    assert target.finish() == 0 and recording.wait() == 0
    assert places[3] == places[5] and (places[3] == place or "--no-count" not in counting)
    assert data_faults(tripline, places[3]) == 20 * PAGES
    assert tripline.db().rows("SELECT DISTINCT function FROM samples WHERE event = 'page-faults'") == [
        ("two_touch",)]


def test_memory_in_the_place_of_an_unloaded_variable_is_not_that_variable(tripline, program):
    lines = (f"load {library('one')} 4", "close", "reuse 7")
    record(tripline, scene.dynamic(), (*FAULTS, "--no-count", "--filter-data", "one_array@libone"), *lines)
    assert all_faults(tripline) == 4 * PAGES


def test_the_kernel_drops_in_a_needed_library_but_not_in_a_loaded_one(tripline, build, bpf):
    needed = library("needed")
    program = build("faults.c", flags=["-Wl,--no-as-needed", needed])
    target = tripline.spawn(program)
    target.ask(f"load {library('one')} 0")
    with tripline.attach(target, *FAULTS, "--no-count", "--filter", "touch_inside") as recording:
        target.ask(f"load {needed} 100")
        target.ask(f"load {library('one')} 2")
    assert 100 * PAGES <= dropped_by_kernel(recording) < 102 * PAGES


def test_code_mapped_over_a_needed_library_gets_a_note(tripline, build, bpf):
    needed = library("needed")
    program = build("faults.c", flags=["-Wl,--no-as-needed", needed])
    record(tripline, program, (*FAULTS, "--no-count", "--filter", "touch_inside"), f"cover {library('one')}")
    assert "may have dropped samples" in " ".join(tripline("report").stdout.split())


@pytest.mark.parametrize("patterns, arrays", [(["wanted"], 1), (["want*@faults"], 1), (["wanted", "other"], 2),
                                              (["{range}"], 1), (["{range}@faults"], 1)], ids=str)
def test_a_data_filter_keeps_its_variables_whole(tripline, spawn, program, has_bpf, patterns, arrays):
    where = spawn.run(program, input="where\n").stdout.strip()
    options = [word for pattern in patterns for word in ("--filter-data", pattern.format(range=where))]
    _, dropped = record(tripline, program, (*FAULTS, "--no-count", *options), "in 10", "heap 5", "fork out 3")
    assert data_faults(tripline, where) == 13 * PAGES and all_faults(tripline) == arrays * 13 * PAGES
    assert dropped >= (2 - arrays) * 10 * PAGES * has_bpf
    db = tripline.db()
    assert db.rows("SELECT self, self_at_least FROM function_events WHERE function = 'touch_inside'"
                   " AND event = 'page-faults'") == [(None, arrays * 10 * PAGES)]
    assert db.value("SELECT self_ns FROM profile WHERE function = 'touch_outside'") is not None


def test_a_data_filter_may_be_a_module_that_a_command_loads_later(tripline, program):
    run = tripline("record", *FAULTS, "--filter-data", "@libone", "--", scene.dynamic(),
                   input=f"in 5\nload {library('one')} 6\n")
    assert data_faults(tripline, run.stdout.split()[-1]) == 6 * PAGES
    assert all_faults(tripline) < 7 * PAGES


def test_a_breakpoint_is_filtered_by_who_writes(tripline, program, has_bpf):
    options = ("-e", "mem:wanted/1:w", "-c", 1, "--stacks", "none", "--filter", "touch_inside")
    _, dropped = record(tripline, program, options, "in 100", "out 50")
    assert tripline.db().rows("SELECT function, count(*) FROM samples WHERE event LIKE 'mem:%' GROUP BY 1") == [
        ("touch_inside", 100)]
    assert dropped >= 50 * has_bpf


def test_dropped_clock_samples_do_not_count_as_missing(tripline, build, spawn, bpf):
    target = spawn(build("time_split.c", flags="-static"), 100, "wait")
    target.readline()
    recording = tripline.attach(target, "--filter", "light")
    assert target.finish("\n") == 0 and recording.wait() == 0
    light_ns = tripline.db().value("SELECT self_ns FROM profile WHERE function = 'light'")
    assert 0.6 < light_ns / int(target.stdout.split()[-1]) < 1.7
    assert "samples cover" not in tripline("report").stdout


def test_the_kernel_filters_inside_a_pid_namespace(tripline, spawn, program, bpf):
    recording = spawn(*unshare(spawn, *CONTAINER), tripline.path, "record", *FAULTS, "--no-count", "--filter",
                      "touch_inside", "--", program)
    recording.ask("in 10")
    wait_until(lambda: faults(tripline) == {"touch_inside": 2 * 10 * PAGES}, "a commit of all the first samples")
    assert recording.finish(f"out 100\nexec {swapped()}\nin 10\n") == 0
    assert faults(tripline) == {"touch_inside": 2 * 20 * PAGES}
    assert dropped_by_kernel(recording) >= 2 * 100 * PAGES


@pytest.mark.parametrize("options, words", [
    (("--filter-data", "wanted"), "needs an event with data addresses"),
    (("--filter-data", "wanted", "--no-sample"), "--no-sample"),
    ((*FAULTS, "--filter-data", "wantde"), "'wantde' matches nothing"),
    ((*FAULTS, "--filter-data", "touch_inside"), "matches nothing"),
    ((*FAULTS, "--filter-data", "per_thread"), "thread-local"),
    ((*FAULTS, "--filter-data", "0x10-0x20@faults"), "matches nothing"),
    ((*FAULTS, "--filter-data", "0x20-0x10"), "is empty"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_data_filter_that_can_keep_nothing_is_refused(tripline, spawn, program, options, words):
    target = spawn(program)
    target.ask("where")
    assert words in tripline("record", *options, "-p", target.pid, status=125).stderr


def test_a_mistyped_variable_is_refused_before_the_command_runs(tripline, build):
    needs_permission("perf events")
    run = tripline("record", *FAULTS, "--filter-data", "nowhere", "--", build("time_split.c"), 1, status=125)
    assert run.stdout == "" and "'nowhere' matches nothing" in run.stderr
