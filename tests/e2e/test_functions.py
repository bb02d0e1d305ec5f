"""The `functions` command, and how many entries of real binaries need no lasting trap."""

import csv
import io
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import code_snapshot, needs
from harness.images import run, stripped, symbols, system_library
from harness.traced import MODES

PRELUDE = """
        .section .note.GNU-stack, "", @progbits
        .text
        .macro function name
        .globl \\name
        .type \\name, @function
\\name:
        .endm
"""

# No padding: `packed` is one byte, so only a trap fits.
PACKED = PRELUDE + """
        function packed
        ret
        function roomy
        mov $1, %eax
        ret
        function breaks
        int3
        ret
"""

# The short jump has no padding in reach, and the second loop keeps the first from being moved.
LOOPING = PRELUDE + """
        function main
        mov $3, %edi
        .rept 100
        xor %esi, %esi
        .endr
        jmp looping
        function looping
        mov $1, %eax
1:      inc %eax
        dec %edi
        jg looping
        test %esi, %esi
        jnz 1b
        .rept 100
        inc %eax
        .endr
        ret
"""


def rows(tripline, *arguments, **options):
    return tripline.json("functions", *arguments, **options)


def names(tripline, *arguments):
    return {row["function"] for row in rows(tripline, *arguments)}


@pytest.fixture
def packed(build, tmp_path):
    (tmp_path / "packed.S").write_text(PACKED)
    return build(tmp_path / "packed.S", flags="-shared -nostdlib", name="packed.so")


def test_each_function_is_listed_at_its_symbols_address(tripline, build):
    program = build("four_threads.c")
    listed = {row["function"]: row for row in rows(tripline, program)}
    for name in ["main", "work", "never_called", "run"]:
        assert (listed[name]["module"], listed[name]["address"]) == ("four_threads", symbols(program)[name])
        assert listed[name]["method"] in ("jump", "padding", "hop") and listed[name]["why_uncounted"] is None


def test_a_stripped_function_goes_by_its_address(tripline, build, tmp_path):
    program = build("four_threads.c")
    assert f"four_threads.stripped+{symbols(program)['work']:#x}" in names(tripline, stripped(program, tmp_path))


def test_the_table_gives_reasons_and_a_summary(tripline, packed):
    table = tripline("functions", packed).stdout
    assert re.search(r" packed .* trap +it is shorter than a jump, with no padding in reach\n", table)
    assert re.search(r" roomy .* jump\b", table)
    assert re.search(r" breaks .* none +it starts with a breakpoint of its own\n", table)
    assert table.endswith("Counted without a lasting trap: 1 of 3 functions (33.33%).\n")


def test_eager_refuses_what_only_a_trap_could_count(tripline, packed):
    (row,) = rows(tripline, packed, "--eager", "--include", "packed")
    assert row["method"] is None and "--eager" in row["why_uncounted"]


def test_csv_says_what_json_says(tripline, packed):
    found = list(csv.DictReader(io.StringIO(tripline("functions", packed, "--format", "csv").stdout)))
    assert found == [{key: "" if value is None else str(value) for key, value in row.items()}
                     for row in rows(tripline, packed)]


def test_patterns_select(tripline, packed):
    assert names(tripline, packed, "--include", "*r*") == {"roomy", "breaks"}
    assert names(tripline, packed, "--include", "*r*", "--exclude", "b*") == {"roomy"}
    assert names(tripline, packed, "--include", "roomy@packed.so", "--include", "packed") == {"roomy", "packed"}
    assert "leaves no function" in tripline("functions", packed, "--exclude", "*").stderr


def test_a_bare_name_is_looked_for_as_a_program_and_as_a_library(tripline, packed, tmp_path):
    assert {row["module"] for row in rows(tripline, "sleep")} == {Path(shutil.which("sleep")).resolve().name}
    assert names(tripline, "libc.so.6", "--include", "malloc") == {"malloc"}
    assert len(rows(tripline, "packed.so", env={**os.environ, "LD_LIBRARY_PATH": str(packed.parent)})) == 3


def test_a_process_is_listed_with_its_libraries_and_is_not_touched(tripline, spawn, tmp_path):
    program = shutil.copy(needs(shutil.which("cat")), tmp_path / "cat")
    target = spawn(program)
    assert target.ask("ready") == "ready"
    os.unlink(program)
    before = code_snapshot(target.pid)
    listed = rows(tripline, "-p", target.pid)
    assert {"cat", system_library("libc.so.6").name} <= {row["module"] for row in listed}
    assert names(tripline, "-p", target.pid, "--include", "fopen@libc") == {"fopen"}
    assert code_snapshot(target.pid) == before and target.ask("still") == "still"


def test_the_dry_run_tells_what_an_eager_recording_does(tripline, spawn):
    target = spawn("cat")
    assert target.ask("ready") == "ready"
    planned = {(row["module"], row["address"]): row["method"] for row in rows(tripline, "-p", target.pid, "--eager")}
    tripline.attach(target, "--eager", "--no-sample").stop()
    used = tripline.db().rows("SELECT module, address, method FROM profile WHERE calls IS NOT NULL")
    assert len(used) > 1000
    assert {(module, address): method for module, address, method in used} == {
        key: method for key, method in planned.items() if method}


@pytest.mark.parametrize("arguments, status, complaint", [
    ([], 2, "give either"),
    (["sleep", "-p", "2147483647"], 2, "give either"),
    (["sleep", "main"], 2, "patterns after --include"),
    (["-p", "x"], 2, "process id"),
    (["sleep", "--format", "xml"], 2, "table, csv or json"),
    (["-p", "2147483647"], 1, "no process"),
    (["no-such-program"], 1, "no file"),
    (["libnosuch.so.1"], 1, "no file"),
    (["/"], 1, "a directory"),
    (["/dev/null"], 1, "not a file"),
    (["./script"], 1, "name its interpreter (#!/bin/sh)"),
    (["./text"], 1, "not an ELF"),
    (["sleep", "--include", "no_such_function"], 1, "matches nothing"),
])
def test_bad_input_gets_one_line(tripline, arguments, status, complaint):
    (tripline.folder / "script").write_text("#!/bin/sh\n")
    (tripline.folder / "text").write_text("words\n")
    result = tripline("functions", *arguments, status=status)
    assert complaint in result.stderr and result.stderr.count("\n") == 1 and result.stdout == ""


def node():
    """Some distributions keep all of it in a library."""
    library = re.search(r"libnode\S* => (\S+)", run("ldd", needs("node")))
    return library[1] if library else needs("node")


@MODES
@pytest.mark.parametrize("binary, share", [("libc.so.6", 0.999), ("libstdc++.so.6", 0.999), ("libcrypto.so.3", 0.999),
                                           ("node", 0.999), ("/usr/bin/python3.11", 0.99)])
def test_nearly_every_entry_is_counted_without_a_lasting_trap(tripline, binary, share, mode):
    path = node() if binary == "node" else system_library(binary) if ".so" in binary else needs(binary)
    listed = csv.DictReader(io.StringIO(tripline("functions", path, "--format", "csv", *mode).stdout))
    methods = [row["method"] for row in listed if row["has_unwind"] == "1"]
    assert len(methods) > 3000
    assert sum(method not in ("", "trap") for method in methods) >= share * len(methods)


@MODES
@pytest.mark.parametrize("attached", [False, True], ids=["launched", "attached"])
def test_a_go_call_counts_once_though_it_begins_again(tripline, build, spawn, mode, attached):
    program = build("growing_stacks.go")
    if attached:
        target = spawn(program)
        target.expect("ready")
        with tripline.attach(target, "--no-sample", *mode):
            made = target.ask("go")
    else:
        made = tripline("record", "--no-sample", *mode, "--", program, input="go\n").stdout.splitlines()[1]
    expected = list(map(int, made.split()))
    if attached and mode:
        expected[2] = None  # a goroutine may be parked three bytes in, and a hop would need Go's padding
    calls = tripline.db().calls()
    assert [calls[f"main.{size}Frame"] for size in ("small", "medium", "large")] == expected


def test_a_trap_on_a_jump_back_to_the_entry_is_no_call(tripline, build, tmp_path):
    (tmp_path / "looping.S").write_text(LOOPING)
    program = build(tmp_path / "looping.S")
    (row,) = rows(tripline, program, "--include", "looping")
    assert (row["method"], row["changed_bytes"], row["redirected_jumps"]) == ("trap", 5, 1)
    tripline("record", "--no-sample", "--", program, status=102)
    assert tripline.db().calls()["looping"] == 1
