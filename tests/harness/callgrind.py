"""Call counts according to callgrind."""

import re
from collections import Counter
from pathlib import Path

from .machine import needs


def callgrind_calls(spawn, program, *arguments):
    """{(callee's ELF address, caller's ELF address or None): calls} for callees in the program itself.

    The caller's address is that of the instruction, and None if it is in another module.
    """
    output = spawn.folder / "callgrind.out"
    spawn.run(needs("valgrind"), "--tool=callgrind", "--dump-instr=yes", "--dump-line=no", "--compress-pos=no",
              "--compress-strings=no", "--skip-plt=yes", f"--callgrind-out-file={output}", program, *arguments)
    calls = Counter()
    module = callee_module = None
    lines = iter(output.read_text().splitlines())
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


def is_same_file(name, program):
    return Path(name).resolve() == Path(program).resolve()
