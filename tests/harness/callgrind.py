"""Counts according to callgrind."""

import functools
import re
from collections import Counter
from pathlib import Path

from . import cache
from .machine import needs


def callgrind_lines(spawn, program, *arguments, skip_plt="yes"):
    output = spawn.folder / "callgrind.out"
    spawn.run(needs("valgrind"), "--tool=callgrind", "--dump-instr=yes", "--dump-line=no", "--compress-pos=no",
              "--compress-strings=no", f"--skip-plt={skip_plt}", f"--callgrind-out-file={output}", program, *arguments)
    return iter(output.read_text().splitlines())


def callgrind_instructions(spawn, program, *arguments):
    """{ELF address: how often it ran} for the program's own instructions."""
    counts, is_own = Counter(), False
    lines = callgrind_lines(spawn, program, *arguments, skip_plt="no")
    for line in lines:
        if line.startswith("ob="):
            is_own = is_same_file(line[3:], program)
        elif line.startswith("calls="):
            next(lines)
        elif is_own and line.startswith("0x"):
            counts[int(line.split()[0], 16)] += int(line.split()[1])
    return counts


def callgrind_calls(spawn, program, *arguments):
    """{(callee's ELF address, caller's ELF address or None): calls} for callees in the program itself.

    The caller's address is that of the instruction, and None if it is in another module.
    """
    return cache.value(("callgrind", program, arguments), lambda: read_calls(callgrind_lines(spawn, program, *arguments), program))


def read_calls(lines, program):
    calls = Counter()
    module = callee_module = None
    for line in lines:
        if line.startswith("ob="):
            module = line[3:]
        elif line.startswith("cob="):
            callee_module = line[4:]
        elif match := re.match(r"calls=(\d+) (0x[0-9a-f]+)", line):
            site = int(next(lines).split()[0], 16)
            if is_same_file(callee_module or module, program):
                calls[int(match[2], 16), site if is_same_file(module, program) else None] += int(match[1])
            callee_module = None
    return calls


@functools.cache
def is_same_file(name, program):
    return Path(name).resolve() == Path(program).resolve()
