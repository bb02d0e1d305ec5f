"""What the measurements share.

The variants of a measurement run in turn, several times over, so that they share the machine's moods. Each figure
is a median, with the least and the greatest of the rounds after it.
"""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRIPLINE = Path(os.environ.get("TRIPLINE") or ROOT / os.environ.get("BUILD", "build") / "tripline")
ROUNDS = int(os.environ.get("ROUNDS", 5))
WITH_PEERS = os.environ.get("PEERS", "1") != "0"
DATABASE = Path("bench.db")

Command = Sequence[object]


def compile_program(source: str, *flags: str, name: str = "") -> Path:
    program = Path(name or Path(source).stem).resolve()
    subprocess.run(["gcc", "-O2", "-g", "-pthread", "-o", program, ROOT / "tests/programs" / source, *flags], check=True)
    return program


def record(*options: object) -> list[object]:
    return [TRIPLINE, "record", "-q", "-o", DATABASE, *options, "--"]


def start(command: Command, **options: object) -> "subprocess.Popen[str]":
    DATABASE.unlink(missing_ok=True)
    return subprocess.Popen([str(word) for word in command], text=True, **options)  # type: ignore[call-overload]


def output(command: Command) -> str:
    process = start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    out, err = process.communicate()
    if process.returncode:
        raise RuntimeError(f"{command[0]} failed: {err.strip()[-300:]}")
    return out


def seconds(command: Command) -> float:
    DATABASE.unlink(missing_ok=True)
    began = time.perf_counter()
    output(command)
    return time.perf_counter() - began


def attach(pid: int, *options: object) -> "subprocess.Popen[str]":
    """Returns once everything is armed."""
    recording = start([*record(*options)[:-1], "-p", pid], stderr=subprocess.PIPE)
    assert recording.stderr
    line = recording.stderr.readline()
    if not line.startswith("tripline: recording"):
        raise RuntimeError(line)
    return recording


def peers(commands: dict[str, Command]) -> dict[str, Command]:
    """Those that are installed and work here. The others are named."""
    working = {}
    for name, command in commands.items() if WITH_PEERS else ():
        if shutil.which(str(command[0])):
            working[name] = command
        else:
            skip(f"  {name}", f"{command[0]} is not installed")
    return working


def alternate(variants: dict[str, Callable[[], float]], rounds: int = ROUNDS) -> dict[str, list[float]]:
    """A variant that fails is left out, and named."""
    values: dict[str, list[float]] = {name: [] for name in variants}
    for _ in range(rounds):
        for name in list(values):
            try:
                values[name].append(variants[name]())
            except RuntimeError as error:
                skip(f"  {name}", str(error).splitlines()[-1])
                del values[name]
    return values


def ratios(values: list[float], bases: list[float]) -> list[float]:
    return [value / base for value, base in zip(values, bases)]


def show(what: str, values: Sequence[float], unit: str, target: str = "") -> None:
    spread = f"({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else ""
    print(f"{what:56}{statistics.median(values):9.2f} {unit:3} {spread:24}{target and 'target: ' + target}".rstrip(),
          flush=True)


def skip(what: str, why: str) -> None:
    print(f"{what:56}  skipped: {why}", flush=True)


def compare(what: str, native: Command, variants: dict[str, Command], target: str = "", rounds: int = ROUNDS) -> None:
    """Whole runs, from start to stored session, as ratios to the native one. The target is the first variant's."""
    times = alternate({name: lambda command=command: seconds(command)  # type: ignore[misc]
                       for name, command in {"native": native, **variants}.items()}, rounds)
    base = times.pop("native")
    show(f"{what}: native", base, "s")
    for index, (name, values) in enumerate(times.items()):
        show(f"  {name}", ratios(values, base), "x", "" if index else target)


def cpu_seconds_side_by_side(commands: list[Command]) -> list[float]:
    """They take turns on one CPU every few milliseconds, so a busy host slows them alike. Each has a folder of its own."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        processes = [start(["taskset", "-c", min(os.sched_getaffinity(0)), *command], stdout=subprocess.DEVNULL,
                           cwd=tempfile.mkdtemp(dir=folder)) for command in commands]
        ends = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in ends):
        raise RuntimeError("a command failed")
    return [usage.ru_utime + usage.ru_stime for _, _, usage in ends]


def compare_side_by_side(native: Command, variants: dict[str, Command]) -> None:
    """CPU time, with that of tripline's own processes."""
    base, *others = zip(*(cpu_seconds_side_by_side([native, *variants.values()]) for _ in range(ROUNDS)))
    for name, values in zip(variants, others):
        show(f"  {name}, CPU time side by side", ratios(list(values), list(base)), "x")
