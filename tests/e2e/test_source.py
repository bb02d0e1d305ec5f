"""Files, lines and inlining, against the source text, addr2line and gdb."""

import os
import random
import re
import shutil
from collections import namedtuple

import pytest

from harness import BUILD, PROGRAMS, needs

NAMES = BUILD / "tests" / "tools" / "names"
Function = namedtuple("Function", "address place inlined")
VARIANTS = [("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("gcc", "-gz"), ("gcc", "-flto"),
            ("gcc", "-gsplit-dwarf"), ("gcc", "-gsplit-dwarf -gdwarf-4"), ("clang", "-gdwarf-4"),
            ("clang", "-gdwarf-5"), ("clang", "-ffunction-sections -Wl,--gc-sections,--export-dynamic")]


def functions(spawn, program):
    rows = (line.split("\t") for line in spawn.run(NAMES, "functions", program).stdout.splitlines())
    return {re.sub(r"\.(constprop|isra).*| \[clone.*", "", name):
            Function(int(address, 16), (file, int(line)), inlined == "1")
            for address, name, file, line, inlined in rows}


def place_of(file, text):
    lines = (PROGRAMS / file).read_text().splitlines()
    return str(PROGRAMS / file), next(number for number, line in enumerate(lines, 1) if text in line)


def assert_describes_lines_c(found):
    for name in ("never_inlined", "inlined_and_kept", "only_cloned", "main"):
        assert found[name].place == place_of("lines.c", f"int {name}(")
    assert found["in_header"].place == place_of("lines.h", "int in_header(")
    assert [name for name in found if found[name].inlined] == ["inlined_and_kept"]


@pytest.mark.parametrize("compiler, flags", VARIANTS)
def test_functions_are_where_the_source_has_them(spawn, build, compiler, flags):
    assert_describes_lines_c(functions(spawn, build("lines.c", compiler, f"{flags} -rdynamic")))


def test_a_relative_file_name_gets_its_folder(spawn, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "a.c").write_text("\nint main(void) { return 0; }\n")
    for compiler in ("gcc", "clang"):
        for version in ("-gdwarf-4", "-gdwarf-5"):
            spawn.run(needs(compiler), version, "src/a.c")
            assert functions(spawn, tmp_path / "a.out")["main"].place == (str(tmp_path / "src" / "a.c"), 2)


@pytest.mark.parametrize("relative", [[], ["--relative"]])
def test_what_dwz_moved_to_a_shared_file_is_found(spawn, build, tmp_path, relative):
    copies = [shutil.copy(build("lines.c"), tmp_path / name) for name in ("one", "two")]
    spawn.run(needs("dwz"), *relative, "-m", tmp_path / "shared.debug", *copies)
    assert (tmp_path / "shared.debug").exists()
    assert_describes_lines_c(functions(spawn, copies[0]))


def test_the_shared_file_of_another_build_is_not_believed(spawn, build, tmp_path):
    for source in ("lines.c", "lines.cc"):
        copies = [shutil.copy(build(source), tmp_path / f"{source}.{number}") for number in (1, 2)]
        spawn.run(needs("dwz"), "-m", tmp_path / "shared.debug", *copies)
    assert {function.place for function in functions(spawn, tmp_path / "lines.c.1").values()} == {("", 0)}


def test_damaged_debug_sections_leave_the_functions_listed(spawn, build, tmp_path):
    program = build("lines.cc")
    headers = spawn.run(needs("readelf"), "-SW", program).stdout
    sections = [(int(at, 16), int(size, 16)) for at, size in re.findall(r"\.debug_\w+ +\w+ +\w+ (\w+) (\w+)", headers)]
    starts = [f"{function.address:x}\t" for function in functions(spawn, program).values()]
    chance = random.Random(1)
    for _ in range(40):
        content = bytearray(program.read_bytes())
        at, size = chance.choice(sections)
        for _ in range(20):
            content[at + chance.randrange(size)] = chance.randrange(256)
        (tmp_path / program.name).write_bytes(content)
        listing = spawn.run(NAMES, "functions", tmp_path / program.name).stdout
        assert starts and all(start in listing for start in starts)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_inlining_in_another_unit_counts(spawn, build, compiler):
    other = build("lines.cc", compiler, "-c -DINLINING", name="other.o")
    found = functions(spawn, build("lines.cc", compiler, [other]))
    doubled, tripled = found["shop::Cart::doubled() const"], found["shop::Cart::tripled() const"]
    assert doubled.inlined and doubled.place == place_of("lines.cc", "int doubled()")
    assert not tripled.inlined and tripled.place == place_of("lines.cc", "Cart::tripled()")
    (closure,) = (function for name, function in found.items() if re.match(r"main::.*operator\(\)", name))
    assert closure.place == place_of("lines.cc", "auto lambda")


@pytest.mark.parametrize("compiler, flags", [("g++", "-gdwarf-4"), ("g++", "-O0"), ("clang++", "-gdwarf-4")])
def test_every_instruction_has_addr2line_s_line(spawn, build, compiler, flags):
    program = build("lines.cc", compiler, flags)
    listing = spawn.run(needs("objdump"), "-dj", ".text", "--no-show-raw-insn", program).stdout
    addresses = "".join(f"{each}\n" for each in re.findall(r"^ +(\w+):\t(?!.*(?:nop|xchg))", listing, re.M))

    def places(*command):
        lines = spawn.run(*command, program, input=addresses).stdout.splitlines()
        return [None if re.search(r":[?0]", line) else os.path.normpath(line.split(" (")[0]) for line in lines]

    ours = places(NAMES, "lines")
    assert len(set(ours)) > 20
    assert ours == places(needs("llvm-addr2line"), "-e")


def test_libc_functions_are_where_gdb_has_them(spawn):
    libc = os.path.realpath(spawn.run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    found = functions(spawn, libc)
    if not found["qsort"].place[0]:
        pytest.skip("libc6-dbg is not installed")
    names = ["qsort", "getenv", "bsearch", "strtok", "setlocale"]
    script = [word for name in names for word in (
        "-ex", f"python s = gdb.lookup_global_symbol('{name}') or gdb.lookup_global_symbol('__GI_{name}'); "
               "print(s.symtab.filename, s.line)")]
    answers = spawn.run(needs("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off", *script, libc)
    theirs = [(os.path.basename(file), int(line)) for file, line in map(str.split, answers.stdout.splitlines())]
    assert [(os.path.basename(found[name].place[0]), found[name].place[1]) for name in names] == theirs


def test_without_debug_information_every_place_is_unknown(spawn, build):
    assert functions(spawn, build("lines.c", flags="-g0"))["main"][1:] == (("", 0), False)
