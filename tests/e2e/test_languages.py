"""Programs of each language, built in each way, get exact counts under the names that their authors wrote."""

import itertools
from pathlib import Path

import pytest

from harness import build, needs
from harness.tallies import LAUNCHED, WAYS, record, unless_lazy, ways

LEVELS = ["-O0", "-O2", "-Os"]
LINKS = ["-fPIE -pie", "-fno-pie -no-pie", "-static", "-fPIE -static-pie", "-fPIE -pie -fuse-ld=lld"]
PLAIN, MARKED = "-fcf-protection=none", "-fcf-protection"


def needs_linker(link):
    if "lld" in link:
        needs("ld.lld")


def cross(names, choices, short):
    """Every combination of the choices: those in `short` in the suite, the others in make soak."""
    every = list(itertools.product(*choices))
    assert set(short) <= set(every)
    return pytest.mark.parametrize(names, [each if each in short else pytest.param(*each, marks=pytest.mark.soak)
                                           for each in every])


@cross("compiler, level, link, protection, way", [["gcc", "clang"], LEVELS, LINKS, [PLAIN, MARKED], WAYS], short=[
    ("gcc", "-O0", "-fno-pie -no-pie", PLAIN, "launch-eager"),
    ("gcc", "-O2", "-static", MARKED, "attach-eager"),
    ("gcc", "-Os", "-fPIE -static-pie", PLAIN, "launch-lazy"),
    ("gcc", "-Os", "-fPIE -pie -fuse-ld=lld", PLAIN, "launch-lazy"),
    ("clang", "-O0", "-fPIE -static-pie", MARKED, "attach-lazy"),
    ("clang", "-O2", "-fPIE -pie -fuse-ld=lld", MARKED, "launch-eager"),
    ("clang", "-Os", "-static", PLAIN, "launch-lazy"),
])
def test_c(tripline, compiler, level, link, protection, way):
    needs_linker(link)
    program = build(["kinds.c", "kinds_other.c", "kinds_by_hand.S"], compiler, f"{level} {link} {protection}")
    # At -Os, jump tables lead to the entries of two functions, and two short ones have no padding near.
    awkward = ["interpret", "by_switch", *unless_lazy(way, "nothing", "leaf")] if level == "-Os" else []
    record(tripline, way, program, "all").check(may_be_null=awkward)


@cross("compiler, level, link, protection, way", [["g++", "clang++"], LEVELS, LINKS, [PLAIN, MARKED], WAYS], short=[
    ("g++", "-O2", "-fPIE -pie", PLAIN, "launch-lazy"),
    ("clang++", "-Os", "-static", MARKED, "attach-eager"),
])
def test_cxx_with_exceptions_and_backtraces_through_displaced_calls(tripline, compiler, level, link, protection, way):
    needs_linker(link)
    program = build("language.cc", compiler, f"-std=c++17 -fno-devirtualize {level} {link} {protection}")
    unpadded = ["relay_to(long, long (*)(long))"] if level != "-O2" else []
    record(tripline, way, program).check(may_be_null=unless_lazy(way, *unpadded))


RUST_BUILDS = ["-Copt-level=0", "-Copt-level=3", "-Copt-level=s -Csymbol-mangling-version=v0",
               "-Copt-level=2 -Ctarget-feature=+crt-static"]


@cross("flags, way", [RUST_BUILDS, WAYS], short=[("-Copt-level=3", "launch-lazy"), ("-Copt-level=3", "attach-eager")])
def test_rust_with_panics_threads_and_backtraces(tripline, flags, way):
    record(tripline, way, build("language.rs", flags=flags)).check()


GO_BUILDS = ["", "-buildmode=pie", "-ldflags=-s", "-gcflags=-N", "-ldflags=-linkmode=external"]


@cross("flags, way", [GO_BUILDS, WAYS], short=[("", "launch-lazy"), ("", "attach-eager")])
def test_go_with_stack_growth_collections_and_signals(tripline, flags, way):
    # Go's padding holds no hop under --eager, and after a fault or an attach only one instruction may move.
    narrow = [*unless_lazy(way, "main.(*node).sum", "main.load"),
              *(["main.hugeFrame", "main.tiny"] if way == "attach-eager" else [])]
    record(tripline, way, build("language.go", flags=flags)).check(may_be_null=narrow)


@cross("flags, way", [[*LEVELS, "-O2 -no-pie -static-libgfortran"], WAYS], short=[("-O2", "launch-eager"), ("-O2", "attach-lazy")])
def test_fortran_with_openmp(tripline, flags, way):
    record(tripline, way, build("language.f90", flags=f"{flags} -fopenmp -fno-inline -fno-ipa-sra")).check()


def rust_tool(spawn, name):
    """The program itself, and not rustup's stand-in for it."""
    return needs(Path(spawn.run(needs("rustc"), "--print", "sysroot").stdout.strip()) / "bin" / name)


@ways(*LAUNCHED, among=LAUNCHED)
def test_ripgrep_with_threads_and_every_module_instrumented(tripline, spawn, way):
    (spawn.folder / "texts").mkdir()
    for n in range(20):
        (spawn.folder / "texts" / str(n)).write_text("".join(f"{i * n}\n" for i in range(5000)))
    script = f"{needs('rg')} --no-config -j3 -n '^1.?7+$' texts | sort; rg --no-config absent texts; echo $?"
    assert record(tripline, way, "/bin/sh", "-c", script).counted["pthread_create"] >= 3
    assert tripline.db().value("SELECT count(*) FROM profile WHERE module = 'rg' AND calls > 0") > 300


@ways(among=LAUNCHED)
def test_rustc_with_every_module_instrumented(tripline, spawn, way):
    (spawn.folder / "main.rs").write_text('fn main() { println!("{}", (1..10).map(|n| n * n).sum::<u32>()); }')
    record(tripline, way, rust_tool(spawn, "rustc"), "-O", "--emit=asm", "-o", "-", "main.rs")
    assert tripline.db().value("SELECT count(*) FROM profile WHERE module LIKE 'librustc_driver%' AND calls > 0") > 1000
