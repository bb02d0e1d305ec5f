"""Fixtures and hooks. What needs no fixture is imported from `harness`: Database, needs, free_port and so on."""

import collections
import os
import pwd
import re
import shutil
import signal
import tempfile
import zlib
from pathlib import Path

import pytest

import harness
from harness import cache, cmocka, namespaces, sanitizers

THINNED = {f"test_{name}.py" for name in ("processes", "signals", "restrictions", "patching", "entries", "real_programs",
                                          "death", "cycles", "record_input", "record", "languages")}


@pytest.fixture(scope="session")
def tripline_path():
    """The program under test: $TRIPLINE, or the one in the build folder."""
    if not os.access(harness.TRIPLINE, os.X_OK):
        pytest.fail(f"{harness.TRIPLINE} is not built: run make", pytrace=False)
    return harness.TRIPLINE


@pytest.fixture(scope="session")
def build():
    """build("calls.c", compiler="clang", flags="-O0 -static") gives the path of the program."""
    return harness.build


@pytest.fixture
def spawn(tmp_path):
    """spawn(program, "argument") starts a Process in the test's folder. It is killed when the test ends."""
    with harness.Spawner(tmp_path) as spawner:
        yield spawner


@pytest.fixture
def tripline(tripline_path, spawn):
    """tripline("report", "-n", 3) runs it in the test's folder; see also its attach() and db()."""
    return harness.Tripline(tripline_path, spawn)


@pytest.fixture
def nobody(tripline_path):
    """The same as `tripline` for an ordinary user, who also has nobody.spawn(...) and nobody.folder."""
    # pytest's own folders, and perhaps the checkout, are closed to other users.
    with tempfile.TemporaryDirectory(prefix="tripline-nobody-") as name:
        folder = Path(name)
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        folder.chmod(0o755)
        if user:
            os.chown(folder, user.pw_uid, user.pw_gid)
        with harness.Spawner(folder, user) as spawner:
            yield harness.Tripline(Path(shutil.copy(tripline_path, folder / "tripline")), spawner)


@pytest.fixture
def own_mounts(spawn):
    """Runs a command after a script, with mounts that nobody else sees."""
    harness.needs_root("to mount")
    prefix = namespaces.unshare(spawn, "--mount")

    def run(script, *command, **options):
        process = spawn.run(*prefix, "sh", "-c", f'{script} || exit 77; exec "$@"', "sh", *command,
                            status=None, **options)
        return pytest.skip(process.stderr) if process.returncode == 77 else process

    return run


@pytest.fixture
def no_leak_check(monkeypatch):
    """For a test that traces tripline or denies it ptrace, which LeakSanitizer needs."""
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")


def pytest_addoption(parser):
    parser.addoption("--one-in", type=int, default=1, metavar="N",
                     help="run the unit tests, the fuzzers' cases, and a fixed one in N of each other file's tests")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A sanitizer's report fails the test during which it was written."""
    report = (yield).get_result()
    if sanitizers.ARE_ON and (complaints := sanitizers.take_reports()):
        report.outcome, report.longrepr = "failed", f"{complaints}\n{report.longrepr or ''}"


def pytest_collect_file(file_path, parent):
    if file_path.parent.name == "unit" and file_path.name.endswith("_test.c"):
        return cmocka.Suite.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config, items):
    leave_twins_to_the_soak(items)
    yield
    seen = collections.Counter()
    kept = []
    for item in items:
        is_quick = item.path.suffix == ".c" or item.path.name == "test_fuzz_cases.py"
        if is_quick or seen[item.path] % config.option.one_in == 0:
            kept.append(item)
        seen[item.path] += 1
    items[:] = kept


def leave_twins_to_the_soak(items):
    """Most scenarios run lazily and with --eager, launched and attached. The suite has time for a fixed eighth
    of the eager ones, and for a quarter of the launched ones that are also attached. make soak runs the others."""
    for item in items:
        variant = set(re.split("[][-]", item.name))
        has_twin = "eager" in variant or ({"launch", "lazy"} <= variant and "attach-lazy" in ways_of(item))
        share = 8 if "eager" in variant else 4
        if has_twin and item.path.name in THINNED and zlib.crc32(item.name.encode()) % share:
            item.add_marker(pytest.mark.soak)


def ways_of(item):
    return [way for mark in item.iter_markers("parametrize") if mark.args[0] == "way" for way in mark.args[1]]


def is_worker(config):
    return hasattr(config, "workerinput")


def pytest_configure(config):
    # A shell's background jobs and nohup ignore these, which the programs under test would inherit.
    for number, usual in ((signal.SIGINT, signal.default_int_handler), (signal.SIGQUIT, signal.SIG_DFL),
                          (signal.SIGHUP, signal.SIG_DFL)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, usual)
    if not is_worker(config):
        cache.create()
    if sanitizers.ARE_ON:
        sanitizers.begin()


def pytest_unconfigure(config):
    if is_worker(config):
        return
    cache.remove()
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or config.option.collectonly or config.option.help:
        return

    def tests(*outcomes):
        return {report.nodeid for outcome in outcomes for report in reporter.stats.get(outcome, [])}

    failed = tests("failed", "error")
    passed = tests("passed", "xpassed") - failed
    skipped = tests("skipped", "xfailed") - failed
    reporter.write_line(f"{len(passed)} passed, {len(failed)} failed, {len(skipped)} skipped")
