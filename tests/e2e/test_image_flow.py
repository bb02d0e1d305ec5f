"""How control reaches the bytes of a file: against objdump, the compiler's own labels, and by running it."""

import bisect
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, needs
from harness.images import Image, disassemble, run, stripped, symbols, system_library

REACH = 160
KEEP_LABELS = "-Wa,-L -Wl,--discard-none"
DIRECT = re.compile(r"(?:[\w.]+ +)*?(j\w+|loop\w*|xbegin|call)(?:,p[nt])? +([0-9a-f]+) <")
LONE_PREFIX = re.compile(r"((rex[.\w]*|[c-gs]s|data16|addr32|lock|repn?z) ?)+$")


def objdump_target(text):
    found = DIRECT.match(text) or re.search(r"(\(%[re]ip\)).*# ([0-9a-f]+)", text)
    return int(found[2], 16) if found else 0


def check_against_objdump(path, *options):
    instructions = disassemble(path, *options)
    image = Image(path, [each.address for each in instructions])
    # objdump also decodes the data among the code, and joins an fwait to the instruction after it.
    compared = [each for each in instructions if image.at[each.address].owner and not LONE_PREFIX.match(each.text)
                and not re.search(r"\(bad\)|\.byte|^f(st[sc]w|stenv|clex|init|save)", each.text)]
    assert len(compared) > 0.75 * len(instructions)
    assert [each for each in compared if image.at[each.address][3:] != (each.length, objdump_target(each.text))] == []

    entries = sorted(image.functions)
    jumps = {each.address: image.at[each.address].target for each in compared
             if (found := DIRECT.match(each.text)) and found[1] != "call"}
    unlisted = set()
    for source, to in jumps.items():
        entry = entries[max(bisect.bisect_right(entries, to) - 1, 0)]
        if entry < to < entry + REACH or to == entry == image.at[source].owner:
            if source not in image.jumps and to in image.at:
                unlisted.add(to)
        elif to == entry:
            assert source not in image.jumps
    assert all(jumps[source] == to for source, (to, _) in image.jumps.items() if source in jumps)
    assert [hex(to) for to, place in Image(path, unlisted).at.items() if not place.has_arrival] == []
    assert len(unlisted) < len(image.jumps) / 50


@pytest.mark.soak
def test_lengths_and_jumps_agree_with_objdump_on_libc():
    check_against_objdump(system_library("libc.so.6"))


@pytest.mark.soak
@pytest.mark.parametrize("library", ["libstdc++.so.6", "libcrypto.so.3", "libm.so.6", "libmvec.so.1"])
def test_lengths_and_jumps_agree_with_objdump(library):
    check_against_objdump(system_library(library))


def without_labels(program, folder):
    run("objcopy", "--discard-locals", program, folder / "unlabelled")
    assert not any(name.startswith(".L") for name in symbols(folder / "unlabelled"))
    return folder / "unlabelled"


@pytest.mark.parametrize("source, compiler, flags", [
    *(("entries.c", compiler, flags) for compiler in ("gcc", "clang") for flags in ("-fpie -pie", "-fno-pie -no-pie")),
    ("entries.c", "gcc", "-O0"),
    ("entries.c", "gcc", "-Wl,-z,pack-relative-relocs"),
    ("entries.c", "gcc", "-fuse-ld=lld"),
    ("landing_pads.cc", "g++", ""),
    ("landing_pads.cc", "g++", "-O0"),
])
def test_every_label_in_a_compilers_table_is_an_arrival(build, tmp_path, source, compiler, flags):
    if "lld" in flags:
        needs("ld.lld")
    assembly, program = tmp_path / "program.s", tmp_path / "program"
    run(compiler, "-O2", "-w", *flags.split(), *(["-fno-addrsig"] if compiler == "clang" else []), "-S", "-o", assembly, PROGRAMS / source)
    others = [PROGRAMS / "entries_other.c"] if source == "entries.c" else []
    run("gcc" if others else "g++", *flags.split(), *KEEP_LABELS.split(), "-o", program, assembly, *others)
    tabled = re.findall(r"\.(?:long|quad|uleb128)\s+(\.L(?:\d+|BB\w+|tmp\d+))\b", assembly.read_text())
    addresses = symbols(program)
    labels = {addresses[label] for label in tabled}
    assert len(labels) >= (10 if others else 2)
    everything = [each.address for each in disassemble(program)]
    for copy in without_labels(program, tmp_path), stripped(program, tmp_path):
        image = Image(copy, everything)
        arrivals = {address for address, place in image.at.items() if place.has_arrival and place.owner}
        assert labels <= arrivals
        assert len(arrivals - labels) <= 8


class TestAssembly:
    @pytest.fixture
    def examined(self, build, tmp_path):
        program = build("entries_by_hand.S", flags=KEEP_LABELS)
        labels = symbols(program)
        return Image(without_labels(program, tmp_path), labels.values()), labels

    def test_fill_is_padding_only_if_nothing_runs_it(self, examined):
        image, at = examined
        assert image.is_padding(at[".Ldead"])
        assert image.is_padding(at[".Lin_the_fill"] - 1)
        for live in at[".Lfallen_into"], at[".Lin_the_fill"], at["untyped_table"] + 4, at["object_table"] + 4:
            assert not image.is_padding(live)

    def test_a_loop_to_the_entry_is_listed(self, examined):
        image, at = examined
        assert image.jumps[at[".Lspin"]] == (at["spins"], True)
        assert not image.at[at["spins"]].has_arrival

    @pytest.mark.parametrize("label", [".Lcalled_inside", ".Llate", ".Lcase", "switches_to_itself"])
    def test_an_arrival_that_is_no_plain_jump(self, examined, label):
        image, at = examined
        assert image.at[at[label]].has_arrival

    def test_system_calls_with_a_known_number(self, examined):
        image, at = examined
        assert image.syscalls == {at["aligned_inside_its_fde"]: 39}

    def test_use_of_gs_is_noticed(self, examined, build):
        assert not examined[0].uses_gs
        assert Image(build("entries_by_hand.S", flags="-DUSE_GS")).uses_gs


def test_go_returns_into_goexit_and_may_not_run_its_padding(build):
    program = build("entries.go", flags=["-buildmode=exe"])
    goexit = Image(program).one("runtime.goexit.abi0")
    image = Image(program, [goexit.address + 1])
    assert image.at[goexit.address + 1].has_arrival
    assert [each.may_not_run for each in image.padding if each.start == goexit.address + goexit.size] == [True]


def with_deadly_padding(path, copy):
    """Fills all the padding with hlt, which kills a program that runs it."""
    padding = Image(path).padding
    assert len(padding) > 500
    data = bytearray(Path(path).read_bytes())
    for each in padding:
        data[each.offset:each.offset + each.size] = b"\xf4" * each.size
    copy.write_bytes(data)
    shutil.copymode(path, copy)
    return copy


WORK = """
import json, math, re, threading
text = json.dumps({str(n): "%5.3f %s" % (math.sin(n), "x" * (n % 300)) for n in range(3000)})
thread = threading.Thread(target=lambda: print(len(re.findall(r"\\d+ x", text)), sorted(json.loads(text))[7]))
thread.start()
"""


@pytest.mark.parametrize("strip", [False, True])
def test_python_runs_without_its_padding_and_that_of_its_libraries(tmp_path, strip):
    python = Path(needs("/usr/bin/python3")).resolve()
    for library in "libc.so.6", "libm.so.6":
        original = system_library(library)
        with_deadly_padding(stripped(original, tmp_path) if strip else original, tmp_path / library)
    copy = with_deadly_padding(python, tmp_path / "python")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "PYTHONHOME": "/usr"}
    assert run(copy, "-c", WORK, env=environment) == run(python, "-c", WORK)


def test_go_runs_without_its_padding(build, tmp_path):
    copy = with_deadly_padding(build("entries.go", flags=["-buildmode=exe"]), tmp_path / "go")
    assert run(copy, stderr=subprocess.STDOUT) == "15\n"


@pytest.mark.soak
def test_node_runs_without_its_padding(tmp_path):
    node = Path(needs("node")).resolve()
    script = """let text = JSON.stringify([...Array(1e5).keys()].map(n => n.toLocaleString("de")));
                console.log(crypto.createHash("sha256").update(zlib.gzipSync(text)).digest("hex"))"""
    script = f"const crypto = require('crypto'); {script}"
    assert run(with_deadly_padding(node, tmp_path / "node"), "-e", f"{{{script}}}") == run(node, "-e", f"{{{script}}}")
