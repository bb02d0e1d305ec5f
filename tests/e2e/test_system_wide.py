"""record -a, in a pid namespace of the test's own. The machine's other processes have no id, name or mapping there."""

import os
import shutil
import signal
from contextlib import contextmanager

import pytest

from harness import Tripline, faults as scene, wait_until
from harness.faults import FAULTS, PAGES, faults, library, swapped
from harness.namespaces import Container, unshare
from harness.permissions import needs_permission
from harness.traced import status_of

# These also keep the nameless samples of the others out of the file.
OURS = tuple(f"--filter=@{name}" for name in ("faults", "libone", "bounded", "boxed", "fleeting", "asleep", "busy"))


@pytest.fixture
def tripline(tripline_path, spawn):
    needs_permission("-a")
    with Container(spawn) as container:
        yield Tripline(tripline_path, container)


@contextmanager
def start(tripline, *options):
    recording = tripline.start("record", "-a", *options)
    recording.expect("tripline: recording the whole system", stderr=True)
    yield
    os.kill(recording.locate().outer_pid, signal.SIGINT)
    assert recording.wait() == 0, repr(recording)


def ready(tripline, *command):
    target = tripline.spawn(*command, "answer")
    target.expect("started")
    return target.locate()


def test_processes_old_new_and_gone_are_told_apart(tripline):
    old = ready(tripline, scene.program())
    with start(tripline, *FAULTS, *OURS):
        old.ask("in 3")
        new = ready(tripline, scene.dynamic())
        assert old.finish() == 0 and new.finish(f"out 2\nload {library('one')} 5\n") == 0
    db = tripline.db()
    assert faults(db, f"pid = {old.inner_pid}") == {"touch_inside": 6 * PAGES}
    assert faults(db, f"pid = {new.inner_pid}") == {"touch_outside": 4 * PAGES, "one_touch": 5 * PAGES}
    assert db.rows("SELECT name, command FROM threads WHERE pid = ?", old.inner_pid) == [
        ("faults", f"{scene.program()} answer")]
    assert db.rows("SELECT system_wide, counting, status FROM sessions") == [(1, "none", "complete")]
    assert db.rows("SELECT calls, why_uncounted FROM profile WHERE function = 'one_touch'") == [
        (None, "-a counts no calls")]


def test_what_has_no_sample_gets_no_row(tripline):
    asleep = ready(tripline, shutil.copy(scene.program(), tripline.folder / "asleep"))
    wait_until(lambda: status_of(asleep.outer_pid)["State"][0] == "S", "its sleep")
    busy = ready(tripline, shutil.copy(scene.program(), tripline.folder / "busy"))
    with start(tripline, *FAULTS, *OURS):
        busy.ask("in 1")
    db = tripline.db()
    assert db.rows("SELECT * FROM modules WHERE module = 'asleep'") == []
    assert db.rows("SELECT * FROM threads WHERE pid = ?", asleep.inner_pid) == []
    assert db.rows("SELECT function FROM profile WHERE module = 'busy' AND function LIKE 'touch%'") == [
        ("touch_inside",)]


def test_a_command_bounds_the_recording_and_has_stacks_into_the_kernel(tripline):
    program = shutil.copy(scene.program(), tripline.folder / "bounded")
    run = tripline("record", "-a", *OURS, "--filter=@[kernel]", "--", "sh", "-c",
                   f"echo $$; {program}; exit 7", status=7, input="in 2000\n")
    db = tripline.db()
    assert db.rows("SELECT pid, exit_code FROM sessions") == [(int(run.stdout.split()[0]), 7)]
    ours = "pid IN (SELECT pid FROM threads WHERE name = 'bounded')"
    samples, in_kernel, under_main = db.rows(
        f"""SELECT count(*), sum(module = '[kernel]'), sum(stack_id IN (SELECT stack_id FROM stack_frames
            WHERE function = 'main' AND module = 'bounded')) FROM samples WHERE {ours}""")[0]
    assert samples > 10 and in_kernel > samples / 4 and under_main > samples / 2
    assert db.rows("SELECT DISTINCT command FROM threads WHERE pid = 0") in ([], [("[outside]",)])
    assert "pid namespace" in " ".join(note for note, in db.rows("SELECT note FROM notes"))
    assert "bounded" in tripline("report", "-n", 0).stdout


def test_a_duration_ends_it_on_time(tripline):
    tripline("record", "-a", "-d", "50ms", *FAULTS, "--filter", "0x1-0x2")
    assert tripline.db().rows("SELECT duration_ns, status FROM sessions") == [(50_000_000, "complete")]


def test_filters_hold_in_every_process(tripline):
    old = ready(tripline, scene.program())
    with start(tripline, *FAULTS, "--filter", "touch_inside@faults", "--filter-data", "wanted@faults"):
        old.ask("in 3")
        old.ask("out 3")
        new = ready(tripline, scene.program())
        assert new.finish("out 2\nin 2\n") == 0
    for target, rounds in ((old, 3), (new, 2)):
        assert faults(tripline.db(), f"pid = {target.inner_pid}") == {"touch_inside": rounds * PAGES}


def test_a_process_in_other_namespaces_has_its_own_files(tripline):
    inner = unshare(tripline.spawn, "--mount", "--pid", "--fork", "--kill-child")
    # Outside, that path holds a program with the two functions exchanged.
    (tripline.folder / "inner").mkdir()
    path = shutil.copy(swapped(), tripline.folder / "inner/boxed")
    box = ready(tripline, *inner, "sh", "-c",
                f'mount -t tmpfs none inner && cp {scene.program()} {path} && exec {path} "$0"')
    with start(tripline, *FAULTS, *OURS):
        box.ask("fork in 3")
        wait_until(lambda: faults(tripline.db(), "module = 'boxed'"), "a commit")
    assert faults(tripline.db(), "module = 'boxed'") == {"touch_inside": 6 * PAGES}


def test_a_program_that_is_deleted_before_it_is_read_keeps_its_samples(tripline):
    path = shutil.copy(scene.program(), tripline.folder / "fleeting")
    target = ready(tripline, path)
    os.unlink(path)
    with start(tripline, *FAULTS, *OURS):
        assert target.finish("in 2\n") == 0
    assert tripline.db().value("SELECT count(*) FROM samples WHERE pid = ? AND module = 'fleeting'",
                               target.inner_pid) >= 4 * PAGES


def test_an_ordinary_user_is_told_what_it_takes_as_doctor_says(nobody):
    if "(-a) can be used" in nobody("doctor", status=None).stdout:
        pytest.skip("an ordinary user may sample every process here")
    [line] = nobody("record", "-a", "--", "touch", "ran", status=125).stderr.splitlines()
    assert "-a " in line and ("sudo" in line or "do not open" in line)
    assert not (nobody.folder / "ran").exists() and not (nobody.folder / "tripline.db").exists()


@pytest.mark.parametrize("options, words", [
    (("-p", 1), "not both"), (("--eager",), "only samples"), (("--no-sample",), "nothing to record"),
    (("--no-children",), "every process"), (("--off-cpu",), "waits that began before"),
    (("-e", "mem:wanted:w"), "takes an address"), ((*FAULTS, "--filter-data", "wanted"), "wanted@MODULE"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_does_not_go_with_it_is_refused(tripline, options, words):
    assert words in tripline("record", "-a", "-d", "10ms", *options, status=125).stderr
