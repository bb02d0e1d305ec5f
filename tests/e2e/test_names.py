"""Demangling against c++filt and llvm-cxxfilt, and patterns on real binaries."""

import re
import shutil

import pytest

from harness import BUILD, needs

NAMES = BUILD / "tests" / "tools" / "names"


@pytest.fixture
def lines(spawn):
    return lambda *command, of=(): spawn.run(*command, input="".join(f"{each}\n" for each in of)).stdout.splitlines()


def symbols(lines, path, prefix, *flags):
    listed = lines(needs("nm"), "--defined-only", "--format=just-symbols", *flags, path)
    return sorted({symbol.split("@")[0] for symbol in listed if re.match(prefix, symbol)})


def library(lines, name):
    return lines(needs("g++"), f"-print-file-name={name}")[0]


def test_cxx_names_are_those_of_cxxfilt(lines):
    mangled = symbols(lines, library(lines, "libstdc++.so.6"), "_Z", "-D")
    assert len(mangled) > 3000
    assert lines(NAMES, "demangle", of=mangled) == lines(needs("c++filt"), "--no-verbose", of=mangled)


def test_rust_v0_names_are_those_of_llvm_cxxfilt(lines, build):
    mangled = symbols(lines, build("names.rs", flags="-C symbol-mangling-version=v0"), r"_R[^.]*$")
    names = lines(NAMES, "demangle", of=mangled)
    assert {"names::größe", "names::関数", "<names::Grid<u8, 2>>::first"} <= set(names)
    assert names == lines(needs("llvm-cxxfilt"), of=mangled)
    assert lines(NAMES, "typed", of=mangled) == []


def test_legacy_rust_names_are_those_of_cxxfilt(lines, build):
    mangled = symbols(lines, build("names.rs"), r"_ZN.*17h\w{16}E$")
    if not mangled:
        pytest.skip("this rustc no longer writes the legacy mangling")
    # c++filt shows the hash, and gives up on a part with an escape beyond ASCII.
    plain = [symbol for symbol in mangled if not re.search(r"\$u([89a-f].|\w{3,})\$", symbol)]
    theirs = [re.sub(r"::h\w{16}$", "", name) for name in lines(needs("c++filt"), of=plain)]
    assert lines(NAMES, "demangle", of=plain) == theirs
    assert {"names::größe", "names::関数"} <= set(lines(NAMES, "demangle", of=mangled))


def test_a_symbol_that_stands_for_gigabytes_stays_mangled(spawn):
    if "__gcclibcxx_demangle_callback" not in spawn.run(needs("nm"), NAMES).stdout.replace("w __gcc", ""):
        pytest.skip("built without libsupc++.a, whose demangler can be stopped")
    symbol = "_Z1f1AI1BS0_E" + "".join(f"S_IS{digit}_S{digit}_E" for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXY")
    short, whole = spawn.run(NAMES, "demangle", input=f"{symbol[:23]}\n{symbol}\n").stdout.splitlines()
    assert short == "f(A<B, B>, A<A<B, B>, A<B, B> >)" and whole == symbol


def test_every_name_of_libstdcxx_matches_as_it_is_shown(lines):
    mangled = symbols(lines, library(lines, "libstdc++.so.6"), "_Z", "-D")
    assert mangled and lines(NAMES, "typed", of=mangled) == []


def test_a_pattern_finds_a_function_by_any_alias(lines):
    libc = library(lines, "libc.so.6")
    assert lines(NAMES, "match", libc, "__libc_malloc@libc") == ["malloc"]
    assert lines(NAMES, "match", libc, "malloc@libm") == []
    assert len(lines(NAMES, "match", libc, "strlen")) > 1  # the IFUNC's choices


def test_an_unnamed_function_matches_by_module_and_address(lines, build, tmp_path):
    program = shutil.copy(build("lines.c"), tmp_path / "c++app")
    address = next(int(line.split()[0], 16) for line in lines("nm", program) if line.endswith(" never_inlined"))
    name = f"c++app+{address:#x}"
    assert lines(NAMES, "match", program, name) == ["never_inlined"]
    lines("strip", program)
    assert lines(NAMES, "match", program, name) == [name]
    assert name in lines(NAMES, "match", program, "c++app+0x*")
    assert name in lines(NAMES, "match", program, "*")
    assert lines(NAMES, "match", program, "c*p*") == []


def test_a_pattern_may_have_64_kib_and_no_more(spawn, build):
    assert spawn.run(NAMES, "match", build("lines.c"), "mai" + "*" * 65533).stdout == "main\n"
    assert "longer than 65536" in spawn.run(NAMES, "match", build("lines.c"), "a" * 65537, status=1).stderr
