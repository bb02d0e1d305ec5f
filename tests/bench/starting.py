"""What it costs to start, to attach, to meet a function or a process, and to leave."""

import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

from measuring import ROOT, ROUNDS, Command, attach, compare, compile_program, record, seconds, show, skip, start

FUNCTIONS_IN_NEW_FUNCTIONS = 1024
# Prints the end and the length of every gap of more than a millisecond, in ns.
NODE_CLOCK = """
const { writeSync } = require("fs");
writeSync(1, "0 0\\n");
for (let last = process.hrtime.bigint();;) {
    let now = process.hrtime.bigint();
    if (now - last > 1000000n) {
        writeSync(1, `${now} ${now - last}\\n`);
        now = process.hrtime.bigint();
    }
    last = now;
}
"""


def run_through_functions(command: Command) -> float:
    with start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdout.readline()
        time.sleep(0.5)  # until tripline has read the libraries, and leaves the CPUs alone
        began = time.perf_counter()
        print("\n", file=process.stdin, flush=True)
        process.stdout.readline()
        return time.perf_counter() - began


def first_hit() -> None:
    command = [compile_program("new_functions.c"), 1, 0]

    def costs_us(*prefix: object) -> list[float]:
        return [(run_through_functions([*prefix, *record(), *command]) - run_through_functions([*prefix, *command]))
                / FUNCTIONS_IN_NEW_FUNCTIONS * 1e6 for _ in range(ROUNDS)]

    show("a first hit, as the target feels it", costs_us(), "us", "50")
    show("  with everything on one CPU", costs_us("taskset", "-c", min(os.sched_getaffinity(0))), "us")


def start_up() -> None:
    def times_ms(*prefix: object) -> list[float]:
        return [seconds([*prefix, *record(), "/bin/true"]) * 1e3 for _ in range(3 * ROUNDS)]

    show("record -- /bin/true", times_ms(), "ms", "100")
    show("  without the cache", times_ms("env", "TRIPLINE_CACHE="), "ms")


def attach_to_node() -> tuple[float, float, float]:
    """In ms: the longest pause at attach, the time until armed, and the longest pause at detach."""
    with start(["node", "-e", NODE_CLOCK], stdout=subprocess.PIPE) as node:
        assert node.stdout
        lines = [node.stdout.readline()]
        reader = threading.Thread(target=lines.extend, args=(node.stdout,))
        reader.start()
        try:
            began = time.monotonic_ns()
            with attach(node.pid) as recording:
                armed = time.monotonic_ns()
                time.sleep(1.5)
                leaving = time.monotonic_ns()
                recording.send_signal(signal.SIGINT)
            time.sleep(0.1)
        finally:
            node.kill()
            reader.join()
    gaps = [tuple(map(int, line.split())) for line in lines]
    return (max([length for end, length in gaps if began < end < leaving], default=0) / 1e6, (armed - began) / 1e6,
            max([length for end, length in gaps if end >= leaving], default=0) / 1e6)


def node() -> None:
    if not shutil.which("node"):
        return skip("attach to node", "node is not installed")
    pause, armed, last_pause = zip(*(attach_to_node() for _ in range(ROUNDS)))
    show("attach to node: longest pause", pause, "ms", "50")
    show("  until armed", armed, "ms", "1000")
    show("  longest pause at detach", last_pause, "ms", "50")


def build() -> None:
    """Each file takes a gcc, a cc1 and an as."""
    sources = [path for room in ("base", "store", "report") for path in sorted((ROOT / room).rglob("*.c"))]
    Path("Makefile").write_text(f"all: {' '.join(f'{n}.o' for n in range(66))}\n" + "".join(
        f"{n}.o: ; gcc -O2 -D_GNU_SOURCE -I{ROOT} -c {source} -o $@\n" for n, source in enumerate(sources[:66])))
    command = ["env", "-u", "MAKEFLAGS", "make", "-s", "-B"]
    compare("a build of 200 processes", command, {"tripline": [*record(), *command]}, "3", rounds=min(ROUNDS, 3))
