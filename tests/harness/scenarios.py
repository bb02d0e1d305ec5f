"""Runs the programs built on tests/programs/scenario.h with and without tripline, and compares."""

from collections import Counter
from pathlib import Path

import pytest

from . import cache
from .machine import TIMEOUT, code_snapshot

UNSUPPORTED = 77
COUNTING = {"lazy": ["--no-sample"], "eager": ["--no-sample", "--eager"]}

each_counting = pytest.mark.parametrize("counting", COUNTING.values(), ids=COUNTING)
OPTIONS = {**COUNTING, "edges": ["--no-sample", "-g"]}
DETAILS = ["--blocks", "*", "--time", "*"]
ALL_OPTIONS = {**OPTIONS, "details": ["--no-sample", *DETAILS]}
SOAK_WAYS = [pytest.param(f"{start}-{kind}", marks=pytest.mark.soak)
             for start in ("launch", "attach") for kind in ("edges", "details")]
each_way = pytest.mark.parametrize(
    "way", [f"{start}-{kind}" for start in ("launch", "attach") for kind in COUNTING] + SOAK_WAYS)


def own_counts(output):
    counts = Counter()
    for line in output.splitlines():
        if line.startswith("calls "):
            counts[line.split()[1]] += int(line.split()[2])
    return counts


def behaviour(process):
    """What must be the same in every run. A death by a signal counts as a shell reports it."""
    lines = [line for line in process.stdout.splitlines() if not line.startswith("calls ")]
    return lines, process.returncode if process.returncode >= 0 else 128 - process.returncode


def native_behaviour(spawn, *command, input=""):
    """Of a command that succeeds, and does the same in whichever test it runs."""
    return cache.value(("native", command, input), lambda: behaviour(spawn.run(*command, input=input)))


def check_counts(database, expected, exact=True):
    """Each count is the program's own. Unless `exact`, it may instead be NULL with a reason, or absent."""
    assert expected
    rows = database.rows("""SELECT symbol, calls, calls_at_least, why_uncounted FROM profile
                            WHERE session_id = (SELECT id FROM sessions WHERE is_latest)""")
    rows = [row for row in rows if row[0] in expected or (row[0] or "").startswith("step_") and len(row[0]) == 7]
    if exact:
        assert {why for _, calls, _, why in rows if calls is None} == set()
        assert {name: calls for name, calls, _, _ in rows if calls} == dict(+expected)
    for name, calls, at_least, why in rows:
        assert calls == expected[name] or (calls is None and why and (at_least or 0) <= expected[name]), name


def status_field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


def live_thread(pid):
    def is_live(tid):
        try:
            return status_field(tid, "State") != "Z"
        except OSError:
            return False

    return next(filter(is_live, [pid, *sorted(int(task.name) for task in Path(f"/proc/{pid}/task").iterdir())]))


def changed_code(tid):
    """The files whose code in the process is not what is on disk."""
    offsets = {int(line.split("-")[0], 16): int(line.split()[2], 16)
               for line in Path(f"/proc/{tid}/maps").read_text().splitlines()}
    return [path for (path, start), code in code_snapshot(tid).items()
            if not code.startswith(Path(path).read_bytes()[offsets[start]:][:len(code)])]


def assert_left_alone(pid):
    tid = live_thread(pid)
    assert status_field(tid, "TracerPid") == "0"
    try:
        assert changed_code(tid) == []
    except PermissionError:  # it is not dumpable, and the tests do not run as root
        pass


def reaches(process, checkpoint):
    """False if its output ends first."""
    while (line := process.out.line(TIMEOUT)) != checkpoint:
        if line is None:
            assert process.out.ended, repr(process)
            return False
    return True


def run_attached(tripline, command, options):
    """Gives the finished target, what it printed while recorded, and the recording."""
    target = tripline.spawn(*command)
    target.expect("ready")
    recording = tripline.attach(target, *options)
    target.send()
    if reaches(target, "done"):
        recording.stop()
        assert_left_alone(target.pid)
    else:
        assert recording.wait() == 0, repr(recording)
    recorded = target.stdout
    target.finish()
    return target, recorded, recording


def check_scenario(tripline, way, *command, exact=True, options=()):
    """Gives the tripline that ran. With `exact` None, the counts are left to the caller."""
    native = tripline.spawn.run(*command, status=None)
    if native.returncode == UNSUPPORTED:
        pytest.skip("this machine does not allow what the scenario does")
    assert "failed:" not in native.stdout
    start, counting = way.split("-")
    options = [*ALL_OPTIONS[counting], *options]
    if start == "launch":
        target = recording = tripline("record", *options, "--", *command, status=None)
        recorded = target.stdout
    else:
        target, recorded, recording = run_attached(tripline, command, options)
    assert behaviour(target) == behaviour(native), recording.stderr
    assert tripline.db().value("SELECT status FROM sessions WHERE is_latest") == "complete"
    if exact is not None:
        check_counts(tripline.db(), own_counts(recorded), exact)
    return recording
