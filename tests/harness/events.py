"""What the tests of events share."""

import functools
import json
import os
import subprocess
from pathlib import Path

import pytest

from .machine import needs, needs_root
from .paths import TRIPLINE
from .programs import build

# What tests/programs/watched.c does each time that it works.
WRITES, PAGES = 10_000, 500
BYTES = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
SOFTWARE, PAGE_FAULTS, MINOR_FAULTS = 1, 2, 5


@functools.cache
def listing():
    return subprocess.run([TRIPLINE, "events"], capture_output=True, text=True, check=True)


def needs_event(name="page-faults"):
    if name not in (line.split()[0] for line in listing().stdout.splitlines()):
        pytest.skip(f"{name} does not open on this machine")


def needs_breakpoints():
    if "breakpoints work" not in listing().stderr:
        pytest.skip("hardware breakpoints do not open on this machine")


def needs_user_mode_only():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")


def with_tracefs(spawn):
    """The start of a command line that runs the rest with tracefs, in a mount namespace of its own."""
    needs_root("to mount tracefs")
    prefix = [needs("unshare"), "-m", "sh", "-c",
              '{ [ -d /sys/kernel/tracing/events ] || mount -t tracefs nodev /sys/kernel/tracing; } && exec "$@"', "sh"]
    if spawn.run(*prefix, "test", "-d", "/sys/kernel/tracing/events/sched", status=None).returncode:
        pytest.skip("tracefs cannot be mounted here")
    return prefix


def watched_with_library():
    library = build("watched.c", flags="-DLIBRARY -shared -fPIC", name="libwatched.so")
    return build("watched.c", flags=["-DWITH_LIBRARY", library])


def counters(tripline):
    """{event: value} of the latest session."""
    return dict(tripline.db().rows(
        "SELECT event, value FROM counters WHERE session_id = (SELECT id FROM sessions WHERE is_latest)"))


def printed(text):
    """{event: row} of what --format json printed."""
    return {row["event"]: row for row in json.loads(text)}


def sysfs(folder, files):
    """Writes a made-up /sys, and gives the environment that has tripline read it."""
    for name, text in files.items():
        path = folder / "sys" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return {"TRIPLINE_SYSFS": folder / "sys"}


def hybrid(folder):
    """Two kinds of core that both have the event `touches`, which is really page faults; and a CPU of each kind."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    others = ",".join(str(cpu) for cpu in range(os.cpu_count()) if cpu != cpus[0])
    files = {}
    for pmu, served, config in (("cpu_core", cpus[0], PAGE_FAULTS), ("cpu_atom", others, MINOR_FAULTS)):
        for name, text in (("type", SOFTWARE), ("cpus", served), ("format/event", "config:0-7"),
                           ("events/touches", f"event={config}")):
            files[f"bus/event_source/devices/{pmu}/{name}"] = text
    return sysfs(folder, files), cpus[0], cpus[1]
