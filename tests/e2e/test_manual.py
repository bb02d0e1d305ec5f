"""The manual's examples, taken from its Markdown and run, and its links, options and paths.

The tutorial runs on Redis, in one shell. Every other block that uses tripline runs in a folder of its own, which has
tests/programs/app.c as ./app and its sessions as tripline.db. test_sql_queries.py has the queries of sql.md.
"""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from functools import cache as remembered
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, ROOT, TRIPLINE, Spawner, Tripline, build, cache, needs, wait_until
from harness.events import needs_breakpoints, needs_event

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
INSTALLED = {ROOT / "README.md", ROOT / "COPYING", *DOCS.rglob("*")}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
USES_TRIPLINE = re.compile(r"^(sudo |mpirun .*)?tripline [-\w]+( |$)")
ATTACHES = re.compile(r"-p (1234|\$\(pidof app\))")
ARMED = re.compile(r"^tripline: (recording|watching)", re.MULTILINE)
# What needs the whole machine, a PMU, or a program other than ./app.
OUT_OF_REACH = re.compile(r"^sudo | -a\b|\bcycles\b|\busdt:")
OTHER_TOOLS = re.compile(r"\b(?:go(?= tool)|dot(?= -T)|gprof|genhtml|nm|lld)\b")
# Stand-ins: two ranks, one after the other, and a filter.
PRELUDE = """mpirun() { for rank in 0 1; do OMPI_COMM_WORLD_RANK=$rank "${@:3}" || return; done; }
flamegraph.pl() { grep ' [0-9]*$'; }
"""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@dataclass
class Step:
    command: str
    shown: list[str] = field(default_factory=list)


def steps_of(language, text):
    """A console block has commands after `$ `, and their output. Any other has only commands."""
    steps = []
    for line in text.replace("\\\n", "").splitlines():
        if language == "console" and not line.startswith("$ "):
            steps[-1].shown.append(line)
        else:
            steps.append(Step(re.sub(r"^\$ |  +# .*", "", line)))
    return steps


def prose_of(page):
    return FENCE.sub("", page.read_text())


def examples():
    for page in PAGES:
        text = page.read_text()
        for block in FENCE.finditer(text) if page.name != "tutorial.md" else ():
            where = f"{page.name}:{text.count(chr(10), 0, block.start()) + 1}"
            commands = [step.command for step in steps_of(*block.groups())]
            if block[1] == "sql" and page.name != "sql.md":
                yield pytest.param(page, [f"tripline sql <<'END'\n{block[2]}END"], id=where)
            elif block[1] in ("sh", "console") and any(map(USES_TRIPLINE.match, commands)):
                yield pytest.param(page, commands, id=where)


@remembered
def help_of(*command):
    return subprocess.run([TRIPLINE, *command, "--help"], capture_output=True, text=True, check=True).stdout


def command_names():
    return re.findall(r"^  (\w+)", help_of(), re.MULTILINE)


def environment(folder):
    """The examples find the program under test by its name, and the hook header as if it were installed."""
    (folder / "bin").mkdir()
    (folder / "bin" / "tripline").symlink_to(TRIPLINE)
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "CPATH": BUILD / "include", "COLUMNS": None}


def record_sessions(folder):
    for file in build("app.c"), PROGRAMS / "app.c":
        shutil.copy(file, folder)
    with Spawner(folder) as spawn:
        tripline = Tripline(TRIPLINE, spawn)
        tripline("record", "--label", "before", "-g", "--", "./app", 1000)
        shutil.copy(folder / "tripline.db", folder / "main.db")
        tripline("record", "--label", "after", "-g", "--off-cpu", "--blocks", "@app", "--time", "serve", "--probe",
                 "malloc(arg0)", "--", "./app", 20_000)


class Desk:
    """A folder in which an example finds what it names."""

    def __init__(self, spawn, page):
        self.spawn = spawn
        self.environment = environment(spawn.folder)
        shutil.copytree(cache.once("the manual's sessions", record_sessions), spawn.folder, dirs_exist_ok=True)
        for language, text in FENCE.findall(page.read_text()):
            if language == "c":
                (spawn.folder / re.match(r"/\* (\w+\.c)", text)[1]).write_text(text)

    def start(self, command):
        return self.spawn(needs("bash"), "-eo", "pipefail", "-c", PRELUDE + command, env=self.environment)

    def finish(self, process):
        assert process.finish() == 0, repr(process)
        return process

    def check_usage(self, command):
        """--help, as the last option, ends tripline once it has accepted the others."""
        options = command.removeprefix("sudo ").split(" -- ")[0]
        assert self.finish(self.start(f"{options} --help")).stdout.startswith("usage: ")

    def attach(self, command):
        """The target works and exits once tripline is armed, which ends a recording before its -d."""
        target = self.spawn("./app", "later")
        target.expect("ready")
        process = self.start(ATTACHES.sub(f"-p {target.pid}", command))
        wait_until(lambda: ARMED.search(process.stderr) or process.returncode is not None, command)
        self.finish(target)
        self.finish(process)

    def run(self, command):
        if OUT_OF_REACH.search(command):
            self.check_usage(command)
        elif ATTACHES.search(command):
            self.attach(command)
        else:
            assert not re.search(r"tripline .*-p ", command), "an example attaches to 1234 or to $(pidof app)"
            self.finish(self.start(command))


@pytest.mark.parametrize("page, commands", examples())
def test_an_example_runs(spawn, page, commands):
    text = "\n".join(commands)
    for tool in OTHER_TOOLS.findall(text):
        needs("ld.lld" if tool == "lld" else tool)
    if "-e page-faults" in text:
        needs_event()
    if "-e mem:" in text:
        needs_breakpoints()
    desk = Desk(spawn, page)
    for command in commands:
        desk.run(command)


# What differs from run to run: times, shares, rates, pids, addresses, a session's totals, and the calls of memcmp
# that Redis's timers add.
MEASURED = re.compile(r"""[~<±+-]*[\d.]+(\ (ns|µs|ms|s|msec|requests)\b|%) | \bprocess\ \d+ | \+0x\w+
                          | [\d,]+\ calls\ of\ .* | [\d.]+k?\ calls\ and\ .* | (?<=8,040),\d+""", re.VERBOSE)


def exact_words(line):
    return MEASURED.sub("", line).split()


def is_in_order(words, others):
    rest = iter(others)
    return all(word in rest for word in words)


def converse(shell, step):
    """Types a command, and gives its lines. One in the background is waited for as the page says."""
    shell.send(f"{step.command}\nprintf '\\nstatus %s\\n' $?")
    lines = []
    while not (line := shell.readline()).startswith("status "):
        lines += line.split("\r")
    assert line == "status 0", f"{step.command}\n{lines}"
    while re.fullmatch("tripline record .*&", step.command) and not ARMED.search("\n".join(lines)):
        lines.append(shell.readline())
    return lines


def test_the_tutorial_goes_as_it_is_written(spawn):
    needs("redis-benchmark")
    if " v=7.0." not in spawn.run(needs("redis-server"), "--version").stdout or \
            "bookworm" not in Path("/etc/os-release").read_text():
        pytest.skip("the tutorial's counts are those of Debian 12's Redis")
    shell = spawn(needs("bash"), env=environment(spawn.folder), stderr=subprocess.STDOUT)
    steps = [step for block in FENCE.findall((DOCS / "tutorial.md").read_text()) for step in steps_of(*block)]
    for step in steps:
        lines = converse(shell, step)
        if step.command.startswith("redis-server"):
            wait_until((spawn.folder / "redis.sock").exists, "Redis")
        missing = [shown for shown in step.shown
                   if not any(is_in_order(exact_words(shown), exact_words(line)) for line in lines)]
        assert missing == [], "\n".join([step.command, *lines])
    assert steps and shell.finish("wait\n") == 0


@each_page
def test_no_example_hides_in_a_block_without_a_language(page):
    plain = [text for language, text in FENCE.findall(page.read_text()) if not language]
    assert [line for text in plain for line in text.splitlines() if USES_TRIPLINE.match(line.removeprefix("$ "))] == []


def test_the_page_of_commands_has_each_usage_line():
    page = (DOCS / "commands.md").read_text().replace("\\|", "|")
    usages = [usage for name in command_names()
              for usage in re.findall(r"tripline (.*)", help_of(name).split("\n\n")[0])]
    assert usages and [usage for usage in usages if f"`{usage}`" not in page] == []


@each_page
def test_a_command_in_the_text_has_the_options_that_it_is_given(page):
    for name, rest in re.findall(rf"`(?:tripline )?({'|'.join(command_names())}) ([^`]*)`", prose_of(page)):
        options = re.findall(r"(?<![^ \[(])--?[a-zA-Z][-\w]*", rest.split("-- ")[0])
        known = ["--help", *re.findall(r"--?[a-zA-Z][-\w]*", help_of(name))]
        assert [option for option in options if option not in known] == [], f"{name} {rest}"


def anchors_of(page):
    """As GitHub makes them."""
    return {re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)}


def links_of(page):
    for link in re.findall(r"\]\((?!https://)([^)\s]*)\)", prose_of(page)):
        file, _, anchor = link.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


@each_page
def test_links_resolve_within_what_is_installed(page):
    assert [f"{file}#{anchor}" for file, anchor in links_of(page)
            if file not in INSTALLED or (anchor and anchor not in anchors_of(file))] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links_of(PAGES[0])} == set()


def test_the_paths_and_tests_that_are_cited_exist():
    text = "".join(map(prose_of, PAGES))
    folders = "|".join(re.escape(path.name) for path in ROOT.iterdir() if path.is_dir() and path.name != "build")
    paths = re.findall(rf"`((?:{folders})/[-\w./]*)`", text)
    assert paths and [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []
    defined = "".join(path.read_text() for path in (ROOT / "tests" / "e2e").glob("test_*.py"))
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in defined] == []
