"""Control-flow graphs and call sites, against known answers, the compiler's own tables and objdump."""

import bisect
import random
import re
from collections import namedtuple

import pytest

from harness.images import disassemble, run, symbols, system_library
from harness.paths import BUILD

Function = namedtuple("Function", "symbol is_doubtful transfers blocks")
Block = namedtuple("Block", "start end is_landing_pad successors")


def graphs(path):
    functions = {}
    for line in run(BUILD / "tests/tools/blocks_dump", path).splitlines():
        kind, first, second, *rest = line.split("\t")
        if kind == "function":
            function = functions[int(first, 16)] = Function(rest[0], second == "1", {}, [])
        elif kind == "block":
            successors = frozenset(int(word, 16) for word in rest[1].split())
            function.blocks.append(Block(int(first, 16), int(second, 16), rest[0] == "1", successors))
        elif kind != "fall":
            function.transfers[int(first, 16)] = (kind, int(second, 16), rest[0])
    return functions


def properties(tripline, path, *arguments):
    rows = tripline.json("functions", path, "--properties", *arguments)
    return {row["function"]: row for row in rows}


def figures(rows, names, *columns):
    return {name: tuple(rows[name][column] for column in columns) for name in names}


def test_graphs_written_by_hand(tripline, build):
    rows = properties(tripline, build("control_flow.S", name="by_hand"))
    expected = {
        "main": (2, 1, 0, 1, 0),
        "spins": (3, 2, 1, 2, 0),
        "tangled": (6, 4, 1, 3, 1),
        "two_ways_back": (5, 3, 1, 3, 0),
        "jumps_back_once": (4, 3, 0, 1, 1),
        "padded": (6, 3, 0, 2, 0),
        "tail_jumps": (3, 2, 0, 2, 2),
        "checks": (7, 6, 0, 3, 2),
        "loops_through_cold": (5, 3, 1, 2, 1),
        "interprets": (11, 6, 1, 3, 1),
        "skips_lock": (4, 2, 0, 1, 0),
    }
    assert figures(rows, expected, "instructions", "blocks", "loops", "complexity", "callees") == expected
    assert {name for name, row in rows.items() if row["called_in_loop"]} == {"in_tangle", "in_cold", "in_case"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O0 -fno-pie -no-pie"])
def test_unoptimised_c_has_the_figures_of_its_source(tripline, build, compiler, flags):
    rows = properties(tripline, build("control_flow.c", compiler=compiler, flags=flags))
    expected = {
        "leaf": (0, 1, 0, 0, 4, 1),
        "before_loop": (0, 1, 0, 0, 4, 0),
        "in_condition": (0, 1, 0, 0, 4, 1),
        "choose": (0, 4, 0, 0, 6, 0),
        "nested": (3, 5, 3, 0, 10, 0),
        "dispatch": (0, 7, 0, 0, 23, 0),
        "give_up": (0, 1, 1, 0, 3, 0),
        "until_failure": (1, 3, 1, 0, 6, 0),
        "main": (0, 1, 4, 1, 9 if compiler == "gcc" else 8, 0),  # clang gives the last brace no code
    }
    assert figures(rows, expected, "loops", "complexity", "callees", "indirect_calls", "source_lines",
                   "called_in_loop") == expected


def switches_in_c(seed):
    """Switches of many kinds, several to a function, in loops and not."""
    chance = random.Random(seed)
    lines = ["int work(int);"]
    for number in range(16):
        kind = chance.choice(["int", "unsigned char", "short", "long"])
        lines.append(f"int f{number}({kind} *p) {{ int sum = 0;")
        for _ in range(chance.randint(1, 3)):
            first = chance.choice([0, 0, 1, 40])
            lines.append(f"{chance.choice(['', 'while (*++p)'])} switch (*p) {{")
            for case in sorted(chance.sample(range(first, first + 14), chance.randint(6, 12))):
                end = chance.choice(["break;", "break;", "return sum;", "", "__builtin_abort();"])
                lines.append(f"case {case}: sum += work(sum * {chance.randint(2, 999)}); {end}")
            lines.append(chance.choice(["}", "default: sum--; }", "default: __builtin_unreachable(); }"]))
        lines.append("return sum; }")
    return "\n".join(lines + ["int main(void) { return 0; }"])


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"), ("gcc", "-O0"), ("gcc", "-O2 -fno-pie"), ("clang", "-O2 -fno-addrsig"),
    ("clang", "-O1 -fno-pie -fno-addrsig")])
def test_switches_have_the_cases_of_the_compilers_tables(tmp_path, compiler, flags):
    source, assembly, program = tmp_path / "switches.c", tmp_path / "switches.s", tmp_path / "switches"
    source.write_text(switches_in_c(seed=5))
    run(compiler, *flags.split(), "-S", "-o", assembly, source)
    run("gcc", "-no-pie", "-Wa,-L", "-Wl,--discard-none,--defsym=work=main", "-o", program, assembly)
    labels = symbols(program)
    blocks = [block for function in graphs(program).values() for block in function.blocks]
    # A case that cannot happen has a label, and no instruction before the end of its function or part.
    text = assembly.read_text()
    empty = set(re.findall(r"^(\.L\w+):(?=.*\n(?:\s*(?:\.L\w+:|#|\.cfi_).*\n)*\s*\.(?:cfi_endproc|size))", text, re.M))
    tables = [frozenset(labels[name] for name in re.findall(r"(?:long|quad)\s+(\.L\w+)", table) if name not in empty)
              for table in re.findall(r"(?:\s+\.(?:long|quad)\s+\.L.*\n)+", text)]
    assert len(tables) > 20
    assert {block.successors for block in blocks if len(block.successors) > 2} == set(tables)


def expected_transfer(instruction, functions, owner, slots):
    """What objdump's text says, for the forms that it spells out."""
    if re.match(r"(repz )?ret", instruction.text):
        return "return", 0, ""
    match = re.match(r"(?:bnd |addr32 |data16 |rex\.W )*(call|j\w+)\s+(?:([0-9a-f]+)|\*.*\(%rip\)\s+# ([0-9a-f]+)) <(.*)>",
                     instruction.text)
    if not match:
        return None
    kind, address = "call" if match[1] == "call" else "jump", int(match[2] or "0", 16)
    if match[4].endswith("@plt") if address else int(match[3], 16) in slots:
        return kind, 0, match[4].split("@")[0]
    return (kind, address, "") if address in functions and (kind == "call" or address != owner) else None


@pytest.mark.parametrize("flags", [None, "", "-fno-plt", "-fcf-protection -Wl,-z,ibtplt,-z,now"])
def test_call_sites_and_instructions_are_objdumps(tripline, build, flags):
    path = system_library("liblzma.so.5") if flags is None else build("sqlite_work.c", flags=f"{flags} -lsqlite3")
    functions, code = graphs(path), disassemble(path)
    slots = {int(slot, 16) for slot in re.findall(r"^(\w+) R_X86_64_GLOB_DAT", run("objdump", "-R", path), re.M)}
    addresses = [instruction.address for instruction in code]

    def within(start, end):
        return code[bisect.bisect_left(addresses, start):bisect.bisect_left(addresses, end)]

    compared = 0
    for entry, function in functions.items():
        instructions = [each for block in function.blocks for each in within(block.start, block.end)]
        expected = {each.address: transfer for each in instructions
                    if (transfer := expected_transfer(each, functions, entry, slots))}
        assert {at: each for at, each in function.transfers.items() if each[1:] != (0, "") or at in expected} == expected
        assert {each.address for each in instructions if each.text.startswith("call")} <= set(function.transfers)
        compared += len(expected)
    assert compared > (1000 if flags is None else 10)

    rows = tripline.json("functions", path, "--where", "instructions")
    whole = [row for row in rows if all(0 <= block.start - row["address"] < row["size"]
                                        for block in functions[row["address"]].blocks)]
    assert len(whole) > len(functions) * 0.8
    assert [row["instructions"] for row in whole] == [len(within(row["address"], row["address"] + row["size"]))
                                                      for row in whole]
    assert not [function.symbol for function in functions.values() if function.is_doubtful]
