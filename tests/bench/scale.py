"""Memory, many threads and long sessions."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from measuring import DATABASE, ROOT, ROUNDS, TRIPLINE, compile_program, output, record, show, skip, start

sys.path.append(str(ROOT / "tests"))
from harness.browser import Browser, find_browser  # noqa: E402

NODE_WORK = """
const rows = Array.from({ length: 2000 }, (_, id) => ({ id, tags: [`a${id}`, `b${id}`] }));
for (const end = Date.now() + 1000 * process.argv[1]; Date.now() < end;)
    JSON.parse(JSON.stringify(rows)).sort((a, b) => b.id - a.id).map(row => row.tags.join().replace(/1/g, "2"));
"""
PAGE_VIEWS = ("flame", "code", "threads")


def peak_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


def memory_on_node(duration: int) -> float:
    """Both processes' greatest resident sizes, added up. They include the pages of the files that they read."""
    peaks: dict[int, float] = {}
    with start([*record(), "node", "-e", NODE_WORK, duration]) as front:
        while front.poll() is None:
            try:
                children = Path(f"/proc/{front.pid}/task/{front.pid}/children").read_text().split()
                for pid in [front.pid, *map(int, children[:1])]:
                    peaks[pid] = max(peaks.get(pid, 0), peak_mb(pid))
            except OSError:
                pass
            time.sleep(0.02)
    return sum(peaks.values())


def memory() -> None:
    if not shutil.which("node"):
        return skip("memory on node", "node is not installed")
    show("peak memory on node, while the cache may yet be filled", [memory_on_node(1)], "MB")
    short = memory_on_node(3)
    show("peak memory on node, 3 s", [short], "MB", "200")
    show("  over 30 s", [memory_on_node(30) / short], "x", "1")


def threads() -> None:
    program = compile_program("tight_loop.c")

    def extra_kib(count: int) -> float:
        native = int(output([program, count, 1000]).split()[1])
        return int(output([*record(), program, count, 1000]).split()[1]) - native

    alone = extra_kib(1)
    show("1,000 threads: the target's extra memory for each", [(extra_kib(1000) - alone) / 999], "KiB")
    calls = subprocess.check_output([TRIPLINE, "sql", "-i", DATABASE, "--format", "csv",
                                     "SELECT calls FROM profile WHERE function = 'step' AND module = 'tight_loop'"], text=True)
    assert calls.split()[-1] == "1001000", calls


def report_seconds(*view: str) -> list[float]:
    taken = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        subprocess.run([TRIPLINE, "report", "-i", DATABASE, *view], check=True, stdout=subprocess.DEVNULL)
        taken.append(time.perf_counter() - began)
    return taken


def report() -> None:
    """Page faults make the samples, as they come fastest."""
    program = compile_program("faulting_paths.c", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
    for millions in (1, 10):
        try:
            output([*record("-e", "page-faults", "-c", 1, "--stacks", "fp"), program, millions * 1_000_000])
        except RuntimeError as error:
            return skip("report", str(error))
        samples = subprocess.check_output([TRIPLINE, "sql", "-i", DATABASE, "--format", "csv",
                                           "SELECT sum(samples) FROM events"], text=True).split()[-1]
        show(f"report on {int(samples):,} samples", report_seconds(), "s", f"{0.5 * millions}")
        show("  --tree", report_seconds("--tree", "-e", "page-faults"), "s", f"{0.5 * millions}")


def page_seconds(program: str) -> list[float]:
    """In a new browser, to the painted table, and from there to each other view."""
    with Browser(program) as browser:
        times = [time.perf_counter()]
        browser.open("page.html")
        times.append(time.perf_counter())
        assert len(browser.each("#joint tbody tr")) >= 100
        for view in PAGE_VIEWS:
            browser.click(f"#to-{view}")
            times.append(time.perf_counter())
        assert not browser.problems, browser.problems
    return [end - began for began, end in zip(times, times[1:])]


def page() -> None:
    if not (shutil.which("node") and (program := find_browser())):
        return skip("report --html on node", "it needs node and Chromium")
    output([*record("-g"), "node", "-e", NODE_WORK, 10])
    show("report --html on 10 s of node, with -g", report_seconds("--html", "page.html"), "s")
    show("  the page's size", [Path("page.html").stat().st_size / 1e6], "MB")
    opening, *views = zip(*(page_seconds(program) for _ in range(ROUNDS)))
    show("  until Chromium has painted it", opening, "s", "2")
    for view, taken in zip(PAGE_VIEWS, views):
        show(f"  then to the view '{view}'", taken, "s")
