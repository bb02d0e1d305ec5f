"""What counting and sampling cost while a program runs."""

import shutil
import signal
import socket
import subprocess
import time
from functools import partial
from pathlib import Path

from measuring import (DATABASE, ROUNDS, WITH_PEERS, Command, alternate, attach, compare, compare_side_by_side, compile_program,
                       output, peers, ratios, record, seconds, show, skip, start)

CALLS = 200_000_000
SQLITE = ("sqlite_work.c", "-l:libsqlite3.a", "-lm")
CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=callgrind.out"]
PERF = ["perf", "record", "-q", "-N", "-F", 999, "--call-graph", "dwarf", "-o", "perf.data", "--"]
UFTRACE = ["uftrace", "record", "--no-libcall", "-d", "uftrace.data", "-P"]
PYTHON_WORK = """
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def count_words(lines):
    counts = {}
    for line in lines:
        for word in line.split():
            counts[word] = counts.get(word, 0) + 1
    return sorted(counts.items(), key=lambda item: -item[1])

for _ in range(6):
    fibonacci(26)
    count_words(f"w{i % 977} and w{i % 31} of {i}" for i in range(60000))
"""


def ns_per_call(command: Command) -> float:
    return float(next(line for line in output(command).splitlines() if line[:1].isdigit()).split()[0])


def per_call() -> None:
    program = compile_program("tight_loop.c")
    rebuilt = compile_program("tight_loop.c", "-pg", name="tight_loop_pg")
    for threads in (1, 2):
        variants: dict[str, Command] = {
            "native": [program, threads, CALLS],
            "tripline": [*record("--no-sample"), program, threads, CALLS],
            "tripline -g": [*record("--no-sample", "-g"), program, threads, CALLS],
            "tripline --eager": [*record("--no-sample", "--eager"), program, threads, CALLS],
            "gcc -pg": [rebuilt, threads, CALLS // 10],
            **peers({"uftrace": [*UFTRACE, "step", program, threads, CALLS // 200],
                     "callgrind": [*CALLGRIND, program, threads, CALLS // 100],
                     "bpftrace": ["bpftrace", "-q", "-e", f"uprobe:{program}:step {{ @n = count(); }}",
                                  "-c", f"{program} {threads} {CALLS // 2000}"]})}
        times = alternate({name: partial(ns_per_call, command) for name, command in variants.items()})
        added = {name: [value - base for value, base in zip(values, times["native"])] for name, values in times.items()}
        show(f"a call in a tight loop, {threads} thread(s): native", times["native"], "ns")
        for name in list(added)[1:]:
            show(f"  added by {name}", added[name], "ns")
        show("  tripline's share of what gcc -pg adds", ratios(added["tripline"], added["gcc -pg"]), "", "0.125")
        show("  -g on top of counting", [g - plain for g, plain in zip(added["tripline -g"], added["tripline"])], "ns", "3")


def sqlite() -> None:
    program = compile_program(*SQLITE)
    variants: dict[str, Command] = {" ".join(["tripline", *options]): [*record(*options), program]
                                    for options in ([], ["--eager"], ["-g"], ["--no-sample"])}
    compare("SQLite, a million rows", [program], {"tripline": variants["tripline"]}, "1.25")
    compare_side_by_side([program], variants)
    if WITH_PEERS:
        # uftrace writes 32 bytes for every call.
        compare("SQLite, 50,000 rows", [program, 50_000],
                {"gcc -pg (only the program's own code)": [compile_program(*SQLITE, "-pg", name="sqlite_pg"), 50_000],
                 **peers({"callgrind": [*CALLGRIND, program, 50_000], "uftrace": [*UFTRACE, ".", program, 50_000]})},
                rounds=1)


def blocks() -> None:
    program = compile_program(*SQLITE)
    command = [*record("--blocks", f"@{Path(program).name}"), program]
    compare("SQLite, a million rows", [program], {"tripline --blocks on all its code": command}, "2.5")
    compare_side_by_side([program], {"tripline --blocks": command})


def timing() -> None:
    program = compile_program("tight_loop.c")
    for threads in (1, 2):
        native: Command = [program, threads, CALLS // 10]
        times = alternate({"native": partial(ns_per_call, native),
                           "timed": partial(ns_per_call, [*record("--no-sample", "--time", "step"), *native])})
        show(f"--time adds to a call, {threads} thread(s)", [a - b for a, b in zip(times["timed"], times["native"])], "ns", "50")


def probes() -> None:
    """Few enough calls that no hit is dropped, which would be cheaper."""
    program = compile_program("tight_loop.c")
    for threads in (1, 2):
        native: Command = [program, threads, 1_000_000]
        variants = {"a recorded hit": ("step(arg0)", "50"), "a rejected hit": ("step(arg0) if arg0 == 1", "5"),
                    "a recorded return": ("step:return(retval)", "50")}
        times = alternate({"native": partial(ns_per_call, native),
                           **{name: partial(ns_per_call, [*record("--no-sample", "--probe", probe), *native])
                              for name, (probe, _) in variants.items()}})
        for name, (_, target) in variants.items():
            show(f"{name} adds to a call, {threads} thread(s)", [a - b for a, b in zip(times[name], times["native"])], "ns",
                 target)


def python() -> None:
    if not shutil.which("python3-dbg"):
        return skip("a debug CPython", "python3-dbg is not installed")
    command = ["python3-dbg", "-c", PYTHON_WORK]
    compare("a debug CPython", command, {"tripline": [*record(), *command]}, "1.35")
    compare_side_by_side(command, {"tripline": [*record(), *command]})


def sampling() -> None:
    program = compile_program(*SQLITE)
    if not peers({"perf": PERF}):
        return
    sizes: list[float] = []

    def ours() -> float:
        taken = seconds([*record("--no-count"), program])
        sizes.append(Path("perf.data").stat().st_size / DATABASE.stat().st_size)
        return taken

    times = alternate({"perf": partial(seconds, [*PERF, program]), "tripline": ours})
    show("SQLite, --no-count over perf record --call-graph dwarf", ratios(times["tripline"], times["perf"]), "x", "1")
    show("  perf's file over ours", sizes, "x", "20 or more")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def redis() -> None:
    if not shutil.which("redis-benchmark"):
        return skip("Redis", "redis-benchmark is not installed")
    port = free_port()
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-t", "set,get", "-n"]
    with start(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and any("Ready to accept" in line for line in server.stdout)

            def attached() -> float:
                with attach(server.pid) as recording:
                    began = time.perf_counter()
                    subprocess.run([str(word) for word in [*load, 100_000]], check=True, stdout=subprocess.DEVNULL)
                    taken = time.perf_counter() - began
                    recording.send_signal(signal.SIGINT)
                return taken

            times = alternate({"native": partial(seconds, [*load, 100_000]), "attached": attached}, ROUNDS)
        finally:
            server.kill()
    show("Redis: native", [200 / taken for taken in times["native"]], "k/s")
    show("  throughput while attached", [100 * ratio for ratio in ratios(times["native"], times["attached"])], "%",
         "90 or more")
