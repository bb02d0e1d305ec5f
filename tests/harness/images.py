"""What image/ says about a file, and what binutils say."""

import re
import shutil
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

from . import cache
from .machine import TIMEOUT, needs
from .paths import BUILD

Function = namedtuple("Function", "address size name symbol flags why_untouchable aliases")
Padding = namedtuple("Padding", "start size offset may_not_run")
Place = namedtuple("Place", "owner gap_name has_arrival length target")
Instruction = namedtuple("Instruction", "address length text")


def run(tool, *arguments, **options):
    return subprocess.run([needs(tool), *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True,
                          timeout=TIMEOUT, **options).stdout


class Image:
    """The output of tests/tools/image_dump.c. `at` has a Place for each of `addresses`."""

    def __init__(self, path, addresses=(), root=None):
        self.functions, self.jumps, self.padding, self.syscalls, self.at = {}, {}, [], {}, {}
        output = run(BUILD / "tests/tools/image_dump", path, *([root] if root else []),
                     input="".join(f"{address:x}\n" for address in addresses))
        for line in output.splitlines():
            kind, first, *rest = line.split("\t")
            number = int(first, 16)
            if kind == "address":
                self.at[number] = Place(int(rest[0], 16), rest[1], rest[2] == "1", int(rest[3]), int(rest[4], 16))
            elif kind == "function":
                self.functions[number] = Function(number, int(rest[0]), *rest[1:3], rest[3].split(), rest[4], rest[5:])
            elif kind == "jump":
                self.jumps[number] = (int(rest[0], 16), rest[1] == "1")
            elif kind == "padding":
                self.padding.append(Padding(number, int(rest[0]), int(rest[1], 16), rest[2] == "1"))
            elif kind == "syscall":
                self.syscalls[number] = int(rest[0])
            else:
                self.uses_gs = number == 1

    def named(self, name):
        return [function for function in self.functions.values() if function.name == name]

    def one(self, name):
        (function,) = self.named(name)
        return function

    def is_patchable(self, address):
        return address in self.functions and not self.functions[address].why_untouchable

    def is_padding(self, address):
        return any(padding.start <= address < padding.start + padding.size for padding in self.padding)


def system_library(name):
    return Path(needs(Path(run("gcc", f"-print-file-name={name}").strip()).resolve()))


def symbols(path):
    """{name: address} of the defined symbols, local labels too."""
    rows = (line.split(maxsplit=2) for line in run("nm", "--defined-only", "--special-syms", path).splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def disassemble(path, *options):
    rows = re.findall(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", run("objdump", "-dw", *options, path), re.M)
    return [Instruction(int(address, 16), len(code.split()), text) for address, code, text in rows]


def listing(program):
    """objdump's, without the bytes, of a program that no test changes."""
    return cache.value(("listing", program), lambda: run("objdump", "-d", "--no-show-raw-insn", program))


def stripped(path, folder):
    """A copy without symbols, and without a way to its debug file."""
    copy = folder / f"{Path(path).name}.stripped"
    run("objcopy", "--strip-all", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", path, copy,
        stderr=subprocess.DEVNULL)
    return copy


def without_section_headers(path, folder):
    copy = Path(shutil.copy(path, folder / f"{Path(path).name}.bare"))
    with copy.open("r+b") as file:
        file.seek(0x28)  # e_shoff
        file.write(struct.pack("<Q", 0))
        file.seek(0x3C)  # e_shnum and e_shstrndx
        file.write(struct.pack("<HH", 0, 0))
    return copy
