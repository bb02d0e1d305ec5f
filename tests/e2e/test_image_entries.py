"""Which addresses are functions, and what they are called."""

import ctypes
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import needs
from harness.images import (Image, disassemble, run, stripped, symbols, system_library,
                            without_section_headers)

SOURCES = ["entries.c", "entries_other.c"]
LAYOUTS = [
    ("gcc", ""),
    ("gcc", "-O0 -no-pie -fno-pie"),
    ("gcc", "-Os -fcf-protection -Wl,-z,now,-z,ibtplt"),
    ("gcc", "-static"),
    ("gcc", "-static-pie"),
    ("gcc", "-fno-plt -Wl,-z,noseparate-code"),
    ("gcc", "-fuse-ld=lld"),
    ("clang", "-fuse-ld=lld"),
    ("clang", "-Os"),
]


def function_symbols(path):
    """[(address, name)] by readelf."""
    rows = re.findall(r"^ *\d+: (\w+) +\w+ I?FUNC +\w+ +\w+ +\d+ (\S+)", run("readelf", "-sW", path), re.M)
    return [(int(address, 16), name) for address, name in rows]


def build_layout(build, compiler, flags):
    if "lld" in flags:
        needs("ld.lld")
    return build(SOURCES, compiler=compiler, flags=flags)


@pytest.mark.parametrize("compiler, flags", LAYOUTS)
def test_functions_are_the_function_symbols_without_cold_parts(build, compiler, flags):
    program = build_layout(build, compiler, flags)
    image = Image(program)
    assert {address for address in image.functions if image.is_patchable(address)} == {
        address for address, name in function_symbols(program) if ".cold" not in name and name != "__restore_rt"}
    assert len(image.named("twin")) == 2
    assert set(image.one("allocate").aliases) == {"allocate", "allocate_too", "__internal_allocate"}


@pytest.mark.parametrize("compiler, flags", LAYOUTS)
def test_stripping_loses_no_function_with_an_fde_and_invents_none(build, tmp_path, compiler, flags):
    program = build_layout(build, compiler, flags)
    whole, bare = Image(program), stripped(program, tmp_path)
    cold = {address for address, name in function_symbols(program) if ".cold" in name}
    wanted = {each.address for each in whole.functions.values() if "unwind" in each.flags and "_dl_runtime" not in each.name}
    # In a static program, only a section header says where .eh_frame is.
    for copy in [bare] if flags == "-static" else [bare, without_section_headers(bare, tmp_path)]:
        found = set(Image(copy).functions)
        assert wanted <= found
        assert found - set(whole.functions) <= cold
        assert len(found & cold) <= len(cold) // 20
    main = whole.one("main").address
    assert Image(bare).functions[main].name == f"{bare.name}+{main:#x}"
    assert {whole.one(name).address for name in ("_start", "_init", "frame_dummy")} <= set(Image(bare).functions)


@pytest.mark.parametrize("flags", ["", "-fno-asynchronous-unwind-tables -g0"])
def test_a_cold_part_belongs_to_the_function_that_jumps_there(build, tmp_path, flags):
    program = build(SOURCES, flags=flags)
    jumps = {each.address: int(found[1], 16) for each in disassemble(program)
             if (found := re.match(r"j\w+ +(\w+) <\w+\.cold>", each.text))}
    assert len(set(jumps.values())) >= 3
    for copy in [program] if flags else [program, stripped(program, tmp_path)]:
        image = Image(copy, [*jumps, *jumps.values()])
        assert all(image.at[to].owner == image.at[source].owner != 0 for source, to in jumps.items())


def test_a_plt_is_named_and_is_no_function(build):
    program = build(SOURCES)
    slots = [each.address for each in disassemble(program, "-j", ".plt", "-j", ".plt.got")]
    assert {(place.owner, place.gap_name) for place in Image(program, slots).at.values()} == {(0, "[plt]")}


@pytest.mark.parametrize("compiler, flags", [("gcc", ""), ("gcc", "-O0 -no-pie -fno-pie"), ("clang", "-fuse-ld=lld")])
def test_an_ifunc_names_what_it_may_pick_and_not_its_resolver(build, compiler, flags):
    image = Image(build_layout(build, compiler, flags))
    assert {each.symbol for each in image.named("add")} == {"add_plain", "add_fancy"}
    assert all("add" in each.aliases for each in image.named("add"))
    resolver = image.one("add [resolver]")
    assert "resolver" in resolver.flags and "add" not in [resolver.symbol, *resolver.aliases]


@pytest.mark.parametrize("name", ["strlen", "memcpy", "memcmp", "strchr", "malloc", "realpath"])
def test_a_name_in_libc_means_the_function_that_calls_reach(name):
    libc = system_library("libc.so.6")
    base = next(int(line.split("-")[0], 16) for line in Path("/proc/self/maps").read_text().splitlines()
                if line.endswith(str(libc)))
    reached = ctypes.cast(getattr(ctypes.CDLL(str(libc)), name), ctypes.c_void_p).value
    assert Image(libc).one(name).address == reached - base


def test_stripped_libc_agrees_with_its_debug_symbols(tmp_path):
    libc = system_library("libc.so.6")
    build_id = re.search(r"Build ID: (\w\w)(\w+)", run("readelf", "-n", libc))
    named = function_symbols(needs(f"/usr/lib/debug/.build-id/{build_id[1]}/{build_id[2]}.debug"))
    cold = {address for address, name in named if ".cold" in name}
    signal_return = {address for address, name in named if name == "__restore_rt"}
    functions = {address for address, _ in named} - cold - signal_return
    whole, bare = Image(libc), Image(stripped(libc, tmp_path))
    assert {address for address in whole.functions if whole.is_patchable(address)} == functions
    assert functions <= set(bare.functions) <= functions | cold
    assert len(cold & set(bare.functions)) <= len(cold) // 20
    assert len(bare.named("strlen")) > 1 and all(not each.symbol for each in bare.named("strlen"))


def test_dynamic_symbols_are_found_without_section_headers(tmp_path):
    library = stripped(system_library("libstdc++.so.6"), tmp_path)
    names = [{(each.address, each.symbol) for each in Image(copy).functions.values()}
             for copy in (library, without_section_headers(library, tmp_path))]
    assert names[0] == names[1] and len(names[0]) > 1000


class TestAssembly:
    @pytest.fixture(scope="class")
    def program(self, build):
        return build("entries_by_hand.S")

    @pytest.mark.parametrize("name", ["sizeless", "untyped", "falls_through", "outer", "inner"])
    def test_code_is_a_function_without_a_size_a_type_or_an_fde(self, program, name):
        assert Image(program).is_patchable(symbols(program)[name])

    @pytest.mark.parametrize("name", ["untyped_table", "object_table", "mistyped_table", "mistyped_text",
                                      "inside_an_instruction", "has_breakpoint", "read_as_data", "hashed"])
    def test_what_may_be_data_or_is_watched_is_left_alone(self, program, name):
        assert not Image(program).is_patchable(symbols(program)[name])

    def test_a_missing_size_is_found_by_following_the_code(self, build):
        program = build("entries_by_hand.S", flags="-Wa,-L -Wl,--discard-none")
        function = Image(program).one("sizeless")
        assert function.address + function.size == symbols(program)[".Lsizeless_end"]

    def test_an_fde_that_opens_before_the_alignment_gives_the_aligned_entry(self, program, tmp_path):
        assert symbols(program)["aligned_inside_its_fde"] in Image(stripped(program, tmp_path)).functions


class TestDebugFiles:
    @pytest.fixture
    def split(self, build, tmp_path):
        """split(flags) gives a stripped program, linked to a debug file that lies in no place yet."""

        def make(flags):
            folder = tmp_path / "with space"
            folder.mkdir()
            program, debug = folder / "program", tmp_path / "program.debug"
            run("objcopy", "--only-keep-debug", build(SOURCES, flags=flags), debug)
            run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", build(SOURCES, flags=flags), program)
            assert not Image(program).named("main")
            return program, debug

        return make

    @staticmethod
    def move(file, to):
        to.parent.mkdir(parents=True, exist_ok=True)
        file.rename(to)

    def test_found_by_build_id_under_the_targets_root(self, split, tmp_path):
        program, debug = split("-Wl,--build-id=0xabcdef0123456789")
        self.move(debug, tmp_path / "root/usr/lib/debug/.build-id/ab/cdef0123456789.debug")
        assert Image(program, root=tmp_path / "root").named("main")

    @pytest.mark.parametrize("place", ["{folder}", "{folder}/.debug", "{root}{folder}", "{root}/usr/lib/debug{folder}"])
    def test_found_by_debuglink(self, split, tmp_path, place):
        program, debug = split("-Wl,--build-id=none")
        self.move(debug, Path(place.format(folder=program.parent, root=tmp_path / "root")) / debug.name)
        assert Image(program, root=tmp_path / "root").named("main")

    @pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
    def test_that_of_another_build_is_refused(self, split, build, flags):
        program, debug = split(flags)
        run("objcopy", "--only-keep-debug", build(SOURCES, flags=f"-O0 {flags}"), program.parent / debug.name)
        assert not Image(program).named("main")

    def test_a_fifo_in_its_place_does_not_block(self, split):
        program, debug = split("")
        os.mkfifo(program.parent / debug.name)
        assert not Image(program).named("main")

    def test_symbols_packed_into_the_program(self, split):
        program, debug = split("")
        run("xz", debug)
        run("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", program)
        assert Image(program).named("main")


class TestGo:
    @pytest.mark.parametrize("mode", ["exe", pytest.param("pie", marks=pytest.mark.soak)])
    def test_a_stripped_program_has_the_same_functions(self, build, tmp_path, mode):
        program = build("entries.go", flags=[f"-buildmode={mode}"])
        whole = {(each.address, each.size) for each in Image(program).functions.values() if "go" in each.flags}
        rows = (line.split(maxsplit=3) for line in run("go", "tool", "nm", "-size", program).splitlines())
        listed = {(int(row[0], 16), int(row[1])) for row in rows if row[2] in "Tt" and row[1] != "0"}
        assert whole <= listed and len(whole) > 0.98 * len(listed)
        bare = stripped(program, tmp_path)
        for copy in bare, without_section_headers(bare, tmp_path):
            image = Image(copy)
            assert {(each.address, each.size) for each in image.functions.values() if "go" in each.flags} == whole
            assert image.one("main.choose").address == symbols(program)["main.choose"]

    def test_a_table_that_does_not_say_where_the_text_starts(self, build, tmp_path):
        program = build("entries.go", flags=["-buildmode=exe"])
        bare = stripped(program, tmp_path)
        data = bytearray(bare.read_bytes())
        table = int(re.search(r"\.gopclntab +\w+ +\w+ (\w+)", run("readelf", "-SW", bare))[1], 16)
        struct.pack_into("<Q", data, table + 24, 0)
        bare.write_bytes(data)
        assert Image(bare).one("main.choose").address == symbols(program)["main.choose"]


@pytest.mark.soak
def test_v8_builtins_are_left_alone():
    functions = Image(os.path.realpath(needs("node"))).functions.values()
    builtins = [each for each in functions if each.symbol.startswith("Builtins_")]
    if not builtins:
        pytest.skip("this node has no symbols for V8's builtins")
    assert all("V8" in each.why_untouchable for each in builtins)
    assert sum(bool(each.why_untouchable) for each in functions) < len(builtins) + 10


@pytest.mark.parametrize("change, complaint", [
    (lambda data: b"#!/bin/sh\n", "not an ELF"),
    (lambda data: b"", "not an ELF"),
    (lambda data: data[:40], "cut short"),
    (lambda data: data[:100], "program headers"),
    (lambda data: data[:4] + b"\1" + data[5:], "32-bit"),
    (lambda data: data[:18] + struct.pack("<H", 183) + data[20:], "another processor"),
])
def test_a_file_that_cannot_be_read_gets_one_line(build, tmp_path, capfd, change, complaint):
    (tmp_path / "odd").write_bytes(change(build(SOURCES).read_bytes()))
    with pytest.raises(subprocess.CalledProcessError) as failure:
        Image(tmp_path / "odd")
    (line,) = capfd.readouterr().err.splitlines()
    assert failure.value.returncode == 1 and complaint in line and "odd" in line
