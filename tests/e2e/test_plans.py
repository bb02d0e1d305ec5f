"""Every plan of a real binary, against objdump's reading of the original code, of the stubs and of the edits."""

import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import needs
from harness.images import Instruction, run, system_library
from harness.paths import BUILD

STUBS, EDITS = 0x4000_0000, 0x5000_0000
NARROW, UNATTENDED = 1, 4
LINE = re.compile(r" *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)")
DIRECT = re.compile(r"(?:[\w.]+ +)*?(j\w+|loop\w*|xbegin|call)(?:,p[nt])? +(?:0x)?([0-9a-f]+)(?: <.*)?$")
RELATIVE = re.compile(r"(.*?)-?0x[0-9a-f]+\(%rip\)(.*?) *# (?:0x)?([0-9a-f]+)")
ENDS_FLOW = re.compile(r"(?:[\w.]+ )?(jmp|ret|ud[012]|hlt|call)\b")
FILL = re.compile(r"((data16|cs|ds) )*(nop|int3|xchg %ax,%ax)")


def listing(*arguments):
    """Line by line, because node has ten million."""
    with subprocess.Popen([needs("objdump"), "-wz", *map(str, arguments)], stdout=subprocess.PIPE, text=True) as tool:
        for line in tool.stdout:
            if found := LINE.match(line):
                address, code = int(found[1], 16), found[2].split()
                if code[0] == "9b" and code[1:]:  # objdump joins fwait to the next instruction
                    yield Instruction(address, 1, "fwait")
                    address, code = address + 1, code[1:]
                yield Instruction(address, len(code), found[3])
    assert tool.returncode == 0


def raw_listing(code, start, folder):
    (folder / "raw").write_bytes(code)
    return {each.address: each
            for each in listing("-D", "-b", "binary", "-m", "i386:x86-64", f"--adjust-vma={start}", folder / "raw")}


def meaning(instruction):
    """(text, absolute target or None): what must not depend on where the instruction is."""
    text = " ".join(instruction.text.split())
    if found := DIRECT.match(text):
        return found[1], int(found[2], 16)
    if found := RELATIVE.match(text):
        return f"{found[1]}(%rip){found[2]}", int(found[3], 16)
    return text, None


class Plans:
    def __init__(self, path, limits, folder):
        output = run(BUILD / "tests/tools/plan_dump", path, limits, f"{STUBS:x}", folder / "stubs")
        self.path, self.folder = path, folder
        self.plans = [SimpleNamespace(**json.loads(line)) for line in output.splitlines()]
        self.owners = {}  # of each byte that changes
        for plan in self.plans:
            plan.copies = {original: plan.stub + offset for offset, kind, original in reversed(plan.marks) if kind == "moved"}
            for edit in plan.edits:
                if edit[1] == "site" and edit[0] != plan.at:  # an int3 on a jump
                    edit[1] = "redirect"
            for start, phase, code in plan.edits:
                for address in range(start, start + len(code) // 2):
                    assert address not in self.owners, f"two edits change {address:#x}"
                    self.owners[address] = plan, phase, start
        self.read_module()
        self.read_stubs()
        self.read_edits()

    def read_module(self):
        wanted = {address for plan in self.plans for address in range(plan.at, plan.at + plan.copied + 1)}
        wanted.update(self.owners)
        entries = {plan.entry for plan in self.plans}
        self.original, self.branches, self.covered = {}, [], {}
        before = None  # the last instruction that is no fill
        for each in listing("-d", self.path):
            if each.address in wanted or each.address + each.length - 1 in wanted:
                self.original[each.address] = each
            if (found := DIRECT.match(each.text)) and ((to := int(found[2], 16)) in self.owners or to in entries):
                self.branches.append((each.address, found[1], to))
            if "nop" not in each.text and not each.text.startswith(("int3", "xchg   %ax,%ax")):
                before = each
            for address in range(each.address, each.address + each.length):
                if address in self.owners:
                    self.covered[address] = each, before
        # Data among the code puts objdump out of step, until it is told where to start.
        self.lost = [plan for plan in self.plans if plan.at not in self.original]
        for plan in self.lost:
            self.original.update((each.address, each) for each in listing(
                "-d", f"--start-address={plan.at}", f"--stop-address={plan.at + plan.copied + 15}", self.path))

    def read_stubs(self):
        code = bytearray((self.folder / "stubs").read_bytes())
        self.literals = {}  # return addresses and targets, which are no instructions
        for plan in self.plans:
            ends = [end for (_, kind, _), (end, _, _) in zip(plan.marks, [*plan.marks[1:], (plan.size, None, None)])
                    if kind == "pushed" and not (plan.switch_at and end in (plan.switch_at, plan.switch_at + 10))]
            for end in [*ends, *([ends[0] - 8] if plan.switch_at else [])]:
                at = plan.stub + end - 8 - STUBS
                self.literals[STUBS + at] = int.from_bytes(code[at:at + 8], "little")
                code[at:at + 8] = b"\x90" * 8
        self.stubs = raw_listing(code, STUBS, self.folder)

    def read_edits(self):
        """self.edited has the meaning of each edit where it is put."""
        edits = [(start, bytes.fromhex(code)) for plan in self.plans for start, _, code in plan.edits]
        read = raw_listing(b"".join(code.ljust(8, b"\x90") for _, code in edits), EDITS, self.folder)
        self.edited = {}
        for index, (start, code) in enumerate(edits):
            each = read[EDITS + 8 * index]
            assert each.length == len(code)
            text, target = meaning(each)
            self.edited[start] = text, target and target - each.address + start

    def stub_code(self, start, end):
        found = []
        while start < end:
            found.append(self.stubs[start])
            start += found[-1].length
        assert start == end
        return found

    def destination(self, plan, target):
        """The copy, for a jump that would otherwise land on changed bytes or pass the counter again."""
        if plan.counts and target == plan.entry:
            target = plan.at
        return plan.copies.get(target, target)

    def check_copy(self, plan, original, copy, following):
        text, target = meaning(original)
        got = [meaning(each) for each in copy]
        if re.match(r"(\w+ )?call\b", text):
            (push, literal), jump = got[0], meaning(self.stubs[following])
            assert (push, self.literals[literal]) == ("push (%rip)", original.address + original.length)
            assert jump == (text.replace("call", "jmp"), target)
        elif not DIRECT.match(original.text):
            assert got == [(text, target)]
        elif re.match("j[er]cxz|loop", text):
            assert got == [(text, copy[2].address), ("jmp", following), ("jmp", self.destination(plan, target))]
        else:
            assert got == [(text, self.destination(plan, target))] or not plan.counts and got == [(text, target)]

    def check_way_to_relay(self, plan):
        """Gives the marks without it."""
        if not plan.switch_at:
            return plan.marks
        start, end = plan.switch_at - 11, plan.switch_at + 10
        call = self.original[next(address for offset, _, address in plan.marks if offset == start)]
        push, drop, switch, drop_again = self.stub_code(plan.stub + start, plan.stub + end)
        assert meaning(push)[0] == "push (%rip)" and ("call", self.literals[meaning(push)[1]]) == meaning(call)
        assert meaning(drop) == meaning(drop_again) == ("lea 0x8(%rsp),%rsp", None)
        relay = (drop_again.address + int(switch.text.split("$")[1], 16)) % 2**64
        assert switch.text.startswith("push") and relay == call.address + 1 and relay not in self.owners
        return [mark for mark in plan.marks if not start <= mark[0] < end]

    def check_stub(self, plan):
        resumes, falls_through, counters = plan.at, True, 0
        marks = self.check_way_to_relay(plan)
        for (start, kind, address), (end, _, _) in zip(marks, [*marks[1:], (plan.size, None, None)]):
            if plan.switch_at and end == plan.switch_at + 10:
                end -= 21
            code = self.stub_code(plan.stub + start, plan.stub + end)
            if kind in ("moved", "trapped"):
                original = self.original[address]
                assert address == resumes or (kind == "trapped" and not falls_through)
                self.check_copy(plan, original, code, plan.stub + end)
                resumes, falls_through = address + original.length, not ENDS_FLOW.match(original.text)
            elif kind == "leaving":
                assert [meaning(each) for each in code] == [("jmp", resumes)]
                falls_through = False
            elif kind != "pushed":
                counters += [meaning(each)[0] for each in code].count("incq %gs:0x1000")
        assert not falls_through and counters == plan.counts

    def check_edits(self, plan):
        for start, phase, _ in plan.edits:
            text, target = self.edited[start]
            if target in self.owners:
                assert self.owners[target] == (plan, "island", target)
                target = self.edited[target][1]
            if phase == "site":
                assert start == plan.at and (text, target) in [("jmp", plan.stub), ("int3", None)]
            elif phase == "redirect" and text != "int3":
                was, went_to = meaning(self.original[start])
                assert (text, target) == (was, self.destination(plan, went_to))

    def check_padding(self):
        """What an edit covers, beyond the instructions that it replaces, is fill that nothing falls into."""
        lost = {plan.at for plan in self.lost}
        for address, (plan, phase, start) in self.owners.items():
            replaced = plan.moved if phase == "site" else self.original[start].length if phase == "redirect" else 0
            if address >= start + replaced and address in self.covered and plan.at not in lost:
                each, before = self.covered[address]
                assert FILL.match(meaning(each)[0]) and ENDS_FLOW.match(before.text), (hex(address), each, before)

    def check_branches(self):
        """Returns the branches that would land on changed bytes, or would be counted though they are loops."""
        entries = {plan.entry: plan for plan in self.plans if plan.counts}
        strays = []
        for source, kind, target in self.branches:
            plan, phase, start = self.owners.get(target) or (entries.get(target), "site", target)
            if not plan or (kind != "call" and (source in plan.copies or self.owners.get(source) == (plan, "redirect", source))):
                continue
            is_loop = kind != "call" and phase == "site" and plan.counts and plan.entry <= source < plan.end
            if target != start or phase == "island" or (is_loop and not self.is_retry(plan, source)):
                strays.append((source, kind, target))
        return [f"{source:#x}: {kind} {target:#x}" for source, kind, target in strays if not self.is_text(source)]

    def is_text(self, address):
        """OpenSSL keeps its credits among its code, and objdump reads many letters as jumps."""
        dump = run("objdump", "-s", f"--start-address={address - 16}", f"--stop-address={address + 16}", self.path)
        code = b"".join(map(bytes.fromhex, re.findall(r"^ +[0-9a-f]+ ([0-9a-f ]{35,36}) ", dump, re.M)))
        return any(found.start() <= 16 < found.end() for found in re.finditer(rb"[ -~]{16,}", code))

    def is_retry(self, plan, source):
        """Whether the jump ends the block that a Go stack check leads to, ahead of the counter."""
        text, block = meaning(self.original[max(plan.copies)])
        return plan.counts_last and text == "jbe" and block <= source


def check_plans(path, folder, limits=0):
    plans = Plans(Path(path).resolve(), limits, folder)
    assert len(plans.plans) > 100 and len(plans.lost) <= len(plans.plans) / 100
    for plan in plans.plans:
        try:
            plans.check_stub(plan)
            plans.check_edits(plan)
        except (AssertionError, KeyError) as error:
            pytest.fail(f"the plan for {plan.at:#x}: {error!r}\n{plan}")
    plans.check_padding()
    assert plans.check_branches() == []


def test_plans_agree_with_objdump_on_libc(tmp_path):
    check_plans(system_library("libc.so.6"), tmp_path)


def test_plans_agree_with_objdump_on_the_loader(tmp_path):
    check_plans(needs("/lib64/ld-linux-x86-64.so.2"), tmp_path)


@pytest.mark.parametrize("limits", [0, pytest.param(NARROW, marks=pytest.mark.soak),
                                    pytest.param(NARROW | UNATTENDED, marks=pytest.mark.soak)])
def test_plans_agree_with_objdump_on_go(build, tmp_path, limits):
    check_plans(build("entries.go", flags=["-buildmode=exe"]), tmp_path, limits)


@pytest.mark.soak
@pytest.mark.parametrize("limits", [0, NARROW])
@pytest.mark.parametrize("library", ["libc.so.6", "libstdc++.so.6", "libcrypto.so.3", "libm.so.6", "libsqlite3.so.0"])
def test_plans_agree_with_objdump_on_a_library(tmp_path, library, limits):
    check_plans(system_library(library), tmp_path, limits)


@pytest.mark.soak
@pytest.mark.parametrize("program", ["/usr/bin/python3", "python3-dbg", "redis-server", "node"])
def test_plans_agree_with_objdump_on_a_program(tmp_path, program):
    check_plans(needs(program), tmp_path)


@pytest.mark.soak
@pytest.mark.parametrize("source, flags", [("names.rs", "-O"), (["entries.c", "entries_other.c"], "-Os -w -static")])
def test_plans_agree_with_objdump_on_a_built_program(build, tmp_path, source, flags):
    check_plans(build(source, flags=flags), tmp_path)


@pytest.mark.soak
def test_many_more_random_functions_run_the_same_when_patched(monkeypatch):
    monkeypatch.setenv("TRIPLINE_TEST_SEEDS", "300000")
    subprocess.run([BUILD / "tests/unit/patch_test"], check=True, timeout=1800)
