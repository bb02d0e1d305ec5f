"""make bench: what tripline costs, as ratios to the same work without it.

The variants of a measurement run in turn, several times over, so that they share the machine's moods. Each
figure is a median, with the least and the greatest of the rounds after it.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRIPLINE = Path(os.environ.get("TRIPLINE", ROOT / "build/tripline"))
ROUNDS = int(os.environ.get("ROUNDS", 7))
FUNCTIONS_IN_NEW_FUNCTIONS = 1024


def compile_program(folder: Path, source: str, *flags: str) -> Path:
    program = folder / Path(source).stem
    subprocess.run(["gcc", "-O2", "-g", "-pthread", "-o", program, ROOT / "tests/programs" / source, *flags], check=True)
    return program


def record(folder: Path, *options: str) -> list:
    return [TRIPLINE, "record", "-q", "-o", folder / "bench.db", *options, "--"]


def seconds(folder: Path, command: list) -> float:
    (folder / "bench.db").unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def show(what: str, values: list, unit: str) -> None:
    print(f"{what:58} {statistics.median(values):7.2f}{unit:3} ({min(values):.2f} to {max(values):.2f})", flush=True)


def sqlite(folder: Path) -> None:
    program = compile_program(folder, "sqlite_work.c", "-l:libsqlite3.a", "-lm")
    variants = {"counted and sampled": (), "--eager": ("--eager",), "--no-sample": ("--no-sample",),
                "--no-count": ("--no-count",)}
    native, ratios = [], {name: [] for name in variants}
    for _ in range(ROUNDS):
        native.append(seconds(folder, [program]))
        for name, options in variants.items():
            ratios[name].append(seconds(folder, record(folder, *options) + [program]) / native[-1])
    show("SQLite, a million rows: native", native, " s")
    for name, values in ratios.items():
        show(f"  {name}, from start to stored session", values, "x")


def run_through_functions(command: list) -> float:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdout.readline()
        start = time.perf_counter()
        process.stdin.write(b"\n\n")
        process.stdout.readline()
        return time.perf_counter() - start


def first_hit(folder: Path) -> None:
    command = [compile_program(folder, "new_functions.c"), "1", "0"]
    costs = [(run_through_functions(record(folder) + command) - run_through_functions(command))
             / FUNCTIONS_IN_NEW_FUNCTIONS * 1e6 for _ in range(ROUNDS)]
    show("a first hit, as the target feels it", costs, " us")


def start_up(folder: Path) -> None:
    show("record -- /bin/true", [seconds(folder, record(folder) + ["/bin/true"]) * 1e3 for _ in range(ROUNDS)], " ms")


def main() -> None:
    measurements = {each.__name__: each for each in (sqlite, first_hit, start_up)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or measurements:
            measurements[name](Path(folder))


if __name__ == "__main__":
    main()
