"""The programs that tests trace, and their compiling."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from . import cache
from .machine import needs
from .paths import PROGRAMS

# The usual compiler for a suffix, and the flags that come before the caller's.
LANGUAGES = {
    ".c": ("gcc", ["-O2", "-g", "-pthread"]),
    ".cc": ("g++", ["-O2", "-g", "-pthread"]),
    ".cpp": ("g++", ["-O2", "-g", "-pthread"]),
    ".S": ("gcc", ["-g"]),
    ".s": ("gcc", ["-g"]),
    ".f90": ("gfortran", ["-O2", "-g"]),
    ".rs": ("rustc", ["--edition=2021", "-g"]),
    ".go": ("go", []),
}
PERF_EVENT_OPEN = 298
FOR_THE_LINKER = re.compile(r"-(static|pie$|no-pie$|rdynamic$|s$|l|Wl,|fuse-ld=)|/")


def build(source, compiler=None, flags=(), name=None):
    """Compiles a file of tests/programs (or an absolute path, or a list of either), once per run.

    `flags` is a string or a list. It comes last, so it may name libraries and override the default -O2 -g.
    The result is called `name`, or after the first source. Other tests share it: copy it before changing it.
    """
    sources = [PROGRAMS / each for each in (source if isinstance(source, (list, tuple)) else [source])]
    usual_compiler, usual_flags = LANGUAGES[sources[0].suffix]
    compiler = needs(compiler or usual_compiler)
    flags = shlex.split(flags) if isinstance(flags, str) else [str(flag) for flag in flags]
    name = name or sources[0].stem
    if sources[0].suffix == ".go":
        command = [compiler, "build", "-o", name, *flags, *sources]
    elif sources[0].suffix in (".c", ".cc") and not {"-c", "-shared"} & set(flags):
        # Programs that differ only in how they are linked share their objects.
        compiling = [*usual_flags, *(flag for flag in flags if not FOR_THE_LINKER.match(flag))]
        objects = [made_by([compiler, "-c", "-o", "unit.o", source, *compiling], [source]) / "unit.o" for source in sources]
        command = [compiler, *usual_flags, "-o", name, *objects, *flags]
    else:
        command = [compiler, *usual_flags, "-o", name, *sources, *flags]
    return made_by(command, sources) / name


def made_by(command, sources):
    """The folder in which the command ran."""
    command = [str(word) for word in command]
    return cache.once((command, [each.read_bytes() for each in sources]), lambda folder: compile_in(folder, command))


def compile_in(folder, command):
    environment = dict(os.environ, RUSTC_BOOTSTRAP="1")  # lets an old rustc have features that came later
    if "HOME" not in environment:
        environment.setdefault("GOCACHE", str(Path(tempfile.gettempdir()) / f"go-build-{os.geteuid()}"))
    result = subprocess.run(command, cwd=folder, env=environment, umask=0o022, timeout=300, text=True,
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        pytest.fail(f"{shlex.join(command)}\n{result.stdout}", pytrace=False)


def sqlite_work():
    """With SQLite linked into it."""
    return build("sqlite_work.c", flags=[needs("/usr/lib/x86_64-linux-gnu/libsqlite3.a"), "-lm"])


def gofmt(spawn):
    """A real Go program, and an input of 3,000 functions for it."""
    root = spawn.run(needs("go"), "env", "GOROOT").stdout.strip()
    return needs(f"{root}/bin/gofmt"), "package main\n" + "".join(
        f"func f{n}( a,b int)int{{return a+b*{n}}}\n" for n in range(3000))


def without_perf():
    """The start of a command line for which perf_event_open() fails, as it does in most containers."""
    return [build("without_syscall.c"), PERF_EVENT_OPEN, "fail"]


def quick_gdb():
    """The start of its command line. It looks for no separate debug files, which take it seconds to read."""
    return [needs("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set debug-file-directory /nonexistent"]


def line_of(source, text):
    """The number of the only line that holds the text."""
    (number,) = [n for n, line in enumerate((PROGRAMS / source).read_text().splitlines(), 1) if text in line]
    return number
