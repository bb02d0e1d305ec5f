"""What /proc says about a process that tripline is, or was, attached to."""

import os
import signal
from pathlib import Path

import pytest

from .machine import wait_until
from .scenarios import DETAILS

MODES = pytest.mark.parametrize("mode", [(), ("--eager",)], ids=["lazy", "eager"])
MODES_AND_DETAILS = pytest.mark.parametrize("mode", [
    pytest.param((), id="lazy"), pytest.param(("--eager",), id="eager"),
    pytest.param(DETAILS, id="details", marks=pytest.mark.soak),
    pytest.param(("--eager", *DETAILS), id="eager-details", marks=pytest.mark.soak)])


def rounds(short, long):
    """A test's `count` parameter: `short` in the suite, `long` in make soak."""
    return pytest.mark.parametrize("count", [short, pytest.param(long, marks=pytest.mark.soak)])


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines() if ":\t" in line)


def of_each_thread(pid, name):
    """The text of this file of /proc for every thread, but for those that end meanwhile."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            yield (task / name).read_text()
        except (FileNotFoundError, ProcessLookupError):
            continue


def is_stopped(pid):
    return {stat.rpartition(")")[2].split()[0] for stat in of_each_thread(pid, "stat")} == {"T"}


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def read_memory(pid, address, size):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def controller_of(recording):
    """The pid of a recording's controller, or None if it has none yet."""
    for child in children_of(recording.pid):
        if status_of(child)["Name"] == "tripline-ctl":
            return child
    return None


def wait_until_untraced(pid):
    wait_until(lambda: status_of(pid)["TracerPid"] == "0", f"the tracer of {pid} to leave")


def has_exited(pid):
    try:
        return status_of(pid)["State"][0] in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True


def kill_all(recording, controller):
    """The front process is stopped first, so that it cannot clean up in between."""
    recording.signal(signal.SIGSTOP)
    os.kill(controller, signal.SIGKILL)
    recording.signal(signal.SIGKILL)
    recording.wait_for_exit()
    wait_until(lambda: has_exited(controller), "the controller's death")


def footprint(pid):
    """Its descriptors, and the mappings that could be tripline's: executable, shared, or in low memory."""
    mappings = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    return (sorted(os.listdir(f"/proc/{pid}/fd")),
            [fields[:2] for fields in mappings if "x" in fields[1] or "s" in fields[1] or len(fields[0]) < 20])
