"""Questions to the machine that the tests run on."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

TIMEOUT = 60  # seconds; only a failing test waits this long


def needs(tool):
    """The path of a program (or of a file, if `tool` is absolute). Skips the test if it is not there."""
    tool = str(tool)
    if os.path.isabs(tool) and os.path.exists(tool):
        return tool
    postgres = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    folders = [*os.get_exec_path(), "/usr/sbin", "/sbin", *postgres]
    return shutil.which(tool, path=os.pathsep.join(folders)) or pytest.skip(f"{tool} is not installed")


def needs_root(why):
    if os.geteuid() != 0:
        pytest.skip(f"needs root: {why}")


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Polls, less and less often, until condition() is true, and returns its value."""
    start = time.monotonic()
    while not (value := condition()):
        if time.monotonic() > start + timeout:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(min(0.002 + (time.monotonic() - start) / 20, 0.05))
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port):
    """Waits until the server that the test started on this loopback port accepts."""

    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(accepts, f"port {port}")


def code_snapshot(pid):
    """{(path, start): bytes} of the executable mappings that files back. tripline's own memfd is no file."""
    code = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, _, _, _, *path = line.split(maxsplit=5)
            if "x" in permissions and path and path[0].startswith("/") and not path[0].startswith("/memfd:"):
                start, end = (int(number, 16) for number in span.split("-"))
                code[path[0], start] = os.pread(memory.fileno(), end - start, start)
    return code
