"""A binary that is cut short or corrupt, or has something odd in the place of its other files."""

import os
import random
import shutil
import struct
from collections import namedtuple
from pathlib import Path

import pytest

from harness import BUILD, needs, wait_until
from harness.images import Image, disassemble

Section = namedtuple("Section", "header offset size")
ADDRESS, OFFSET, SIZE = 16, 24, 32  # in a section's header
WHERE = ["--where", "loops > 0 or source_lines > 0"]
NAMES = BUILD / "tests" / "tools" / "names"
ODD_FILES = pytest.mark.parametrize(
    "make", [os.mkfifo, os.mkdir, lambda path: os.symlink("/dev/zero", path)], ids=["fifo", "folder", "device"])


def sections(content):
    (table,), (count, names) = struct.unpack_from("<Q", content, 0x28), struct.unpack_from("<HH", content, 0x3C)
    rows = [(table + 64 * i, *struct.unpack_from("<I20xQQ", content, table + 64 * i)) for i in range(count)]
    texts = bytes(content[rows[names][2]:])
    return {texts[name:texts.index(0, name)].decode(): Section(header, offset, size)
            for header, name, offset, size in rows if size and offset + size <= len(content)}


def scramble(content, chance, start, size, count):
    for _ in range(count):
        content[start + chance.randrange(size)] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
    return content


def damaged(whole, chance, kind):
    content = bytearray(whole)
    if kind == 0:
        return content[:chance.randrange(len(content))]
    table = struct.unpack_from("<Q", content, 0x28)[0]
    start, size = (0, 800) if kind == 1 else (table, len(content) - table) if kind == 2 else \
        chance.choice(list(sections(whole).values()))[1:]
    return scramble(content, chance, start, size, chance.choice([3, 30]))


def written(path, content):
    path.write_bytes(content)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("rounds", [20, pytest.param(1500, marks=pytest.mark.soak)])
def test_functions_gives_a_list_or_a_message(tripline, build, tmp_path, rounds):
    whole, chance, messages = build("lines.cc").read_bytes(), random.Random(rounds), ""
    for number in range(rounds):
        app = written(tmp_path / "app", damaged(whole, chance, number % 5))
        result = tripline("functions", app, *WHERE[:number % 2 * 2], status=None)
        assert result.returncode in (0, 1) and (result.stdout or result.stderr.startswith("tripline: ")), repr(result)
        messages += result.stderr
    assert "cut short" in messages


def test_a_file_that_is_cut_short_says_so(tripline, build, tmp_path):
    whole = build("lines.c").read_bytes()
    text = sections(whole)[".text"]
    for size in (len(whole) - 100, sections(whole)[".symtab"].offset, text.offset + 40, text.offset):
        assert "cut short" in tripline("functions", written(tmp_path / "app", whole[:size]), status=None).stderr


@pytest.mark.parametrize("name, field", [(".eh_frame", ADDRESS), (".text", ADDRESS), (".text", OFFSET)])
def test_a_section_that_lies_about_its_place_moves_no_function(tripline, spawn, build, tmp_path, name, field):
    def addresses(result):
        return {line.split(",")[0] for line in result.stdout.splitlines()}

    app = tmp_path / "app"
    spawn.run(needs("strip"), "-o", app, build("lines.c"))
    content, before = bytearray(app.read_bytes()), tripline("functions", app, "--format", "csv")
    at = sections(content)[name].header + field
    struct.pack_into("<Q", content, at, struct.unpack_from("<Q", content, at)[0] + 2)
    after = tripline("functions", written(app, content), "--format", "csv")
    assert addresses(after) == addresses(before) and "section table is damaged" in after.stderr


@ODD_FILES
def test_a_binary_or_debug_file_that_is_no_regular_file_is_not_opened(tripline, spawn, build, tmp_path, make):
    app, debug = tmp_path / "app", shutil.copy(build("lines.c"), tmp_path / "app.debug")
    spawn.run(needs("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", debug, app)
    debug.unlink()
    make(debug)
    assert "app+0x" in tripline("functions", app).stdout
    assert "name a program or library" in tripline("functions", debug, status=1).stderr


@ODD_FILES
def test_a_dwo_file_that_is_no_regular_file_is_not_opened(spawn, tmp_path, make):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }\n")
    spawn.run(needs("gcc"), "-g", "-gsplit-dwarf", "-shared", "-nostdlib", "a.c")
    (split,) = tmp_path.glob("*.dwo")
    split.unlink()
    make(split)
    assert f"main\t{tmp_path}/a.c\t1" in spawn.run(NAMES, "functions", "a.out").stdout


@ODD_FILES
def test_a_dwz_file_that_is_no_regular_file_is_not_opened(spawn, build, tmp_path, make):
    copies = [shutil.copy(build("lines.c"), tmp_path / name) for name in ("one", "two")]
    spawn.run(needs("dwz"), "-m", tmp_path / "shared.debug", *copies)
    (tmp_path / "shared.debug").unlink()
    make(tmp_path / "shared.debug")
    assert "\tmain\t" in spawn.run(NAMES, "functions", copies[0]).stdout


@pytest.mark.parametrize("flags", ["", "-fno-asynchronous-unwind-tables"])
def test_wrong_symbols_put_no_trap_inside_an_instruction(build, tmp_path, flags):
    program, chance = build("control_flow.c", flags=flags), random.Random(1)
    whole, starts = program.read_bytes(), {each.address for each in disassemble(program)}
    table = sections(whole)[".symtab"]
    for _ in range(15):
        content = bytearray(whole)
        for symbol in range(table.offset, table.offset + table.size, 24):
            if chance.random() < 0.4:
                content[symbol + chance.choice([8, 16])] = chance.randrange(256)  # of its address or its size
        image = Image(written(tmp_path / "app", content))
        patchable = set(filter(image.is_patchable, image.functions))
        assert patchable and patchable <= starts


SHRINKING = """
#include <stdio.h>
static inline int twice(int n) { return n * getchar(); }
__attribute__((noinline)) int late(int n) { return twice(n) + 1; }
int main(void) { puts("ready"); fflush(stdout); getchar(); return late(0) != 1; }
"""


def test_a_dwo_file_may_shrink_while_it_is_mapped(tripline, spawn, tmp_path):
    (tmp_path / "a.c").write_text(SHRINKING)
    spawn.run(needs("gcc"), "-O2", "-g", "-gsplit-dwarf", "a.c")
    (split,) = tmp_path.glob("*.dwo")
    recording = tripline.start("record", "--include", "@a.out", "--", "./a.out")
    recording.expect("ready")
    wait_until(lambda: str(split) in Path(f"/proc/{recording.pid}/maps").read_text(), "the .dwo file to be read")
    os.truncate(split, 0)
    assert recording.finish("\n") == 0, repr(recording)
    assert tripline.db().rows("SELECT calls FROM profile WHERE function = 'late'") == [(1,)]
