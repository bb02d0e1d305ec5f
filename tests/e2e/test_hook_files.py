"""Which files --hook takes, and what it says of the others, before the target is touched."""

import os
import random
import shutil
import struct

import pytest

from harness import BUILD, PROGRAMS, build, needs
from harness.hooks import FREESTANDING, PLAIN, build_hook

DUMP = BUILD / "tests" / "tools" / "hook_dump"


def hook_with(folder, body, outside="", flags="", usual=FREESTANDING):
    (folder / "hook.c").write_text(f"""#include <tripline_hook.h>\n{outside}
        void tripline_entry(struct tripline_point *point, const struct tripline_registers *registers) {{ {body} }}""")
    return build_hook(folder / "hook.c", flags, usual=usual)


def verdicts(spawn, *options):
    return spawn.run(DUMP, *options).stdout.split("\n")[:-1]


def refusal(tripline, *options):
    result = tripline("record", *options, "--", "touch", "ran", status=125)
    assert result.stderr.count("\n") == 1 and not (tripline.folder / "ran").exists()
    return result.stderr


@pytest.mark.parametrize("level", ["-O3", *(pytest.param(level, marks=pytest.mark.soak) for level in ("-O0", "-O1", "-O2", "-Os"))])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("language", ["-xc -std=c99", "-xc++ -std=c++11"])
def test_the_header_is_clean_exports_the_routines_and_needs_nothing(spawn, compiler, language, level):
    spawn.run(needs(compiler), *f"{language} {level} {PLAIN} -nostdlib -fno-stack-protector -fvisibility=hidden".split(),
              *"-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -o hook.so".split(), PROGRAMS / "hooks" / "counts.c")
    assert verdicts(spawn, "f=hook.so") == ["general f"]


@pytest.mark.parametrize("body, outside, flags, said", [
    ("puts(point->file);", "int puts(const char *);", "", "it needs puts, but a hook has no C library"),
    ("point->state = !environ;", "extern char **environ;", "", "it needs environ"),
    ("", "", "-fstack-protector-all", "-fno-stack-protector"),
    ("__builtin_memcpy(point, point->file, point->line);", "", "", "it needs memcpy, but a hook has no C library, nor anything "
     "else from outside: compilers call it by themselves"),
    ("point->state = (((__int128)point->state << 64) + 1) / point->line;", "", "", "-lgcc"),
    ("n++;", "__thread int n;", "", "thread-local"),
    ("f();", 'static void *pick(void) { return 0; } static void f(void) __attribute__((ifunc("pick")));', "", "IFUNC"),
    ("", "int n; __attribute__((constructor)) static void early(void) { n++; }", "", "constructor"),
    ("", "int n; __attribute__((destructor)) static void late(void) { n++; }", "", "destructor"),
    ("", "void early(void) {}", "-Wl,-init,early", "constructor"),
    ("", "", "-Dtripline_entry=other", "exports none of tripline_entry"),
    ("", "char big[9 << 20];", "", "more than 8 MiB"),
    ("", "", "-c", "not a shared object"),
], ids=lambda value: value[:12])
def test_what_cannot_run_without_a_loader_is_refused(tripline, body, outside, flags, said):
    usual = PLAIN if "structor" in said else FREESTANDING
    assert said in refusal(tripline, "--hook", f"main={hook_with(tripline.folder, body, outside, flags, usual)}")


def test_a_wrong_option_is_refused(tripline):
    hook = build_hook("counts.c")
    foreign = bytearray(hook.read_bytes())
    foreign[18] = 183  # AArch64
    (tripline.folder / "foreign.so").write_bytes(foreign)
    (tripline.folder / "empty.so").touch()
    os.mkfifo(tripline.folder / "fifo.so")
    for text, said in {"main": "is not PAT=FILE.so", "main=": "is not PAT=FILE.so", f"={hook}": "is not PAT=FILE.so",
                       f"main@={hook}": "no module after its @", "main=absent.so": "absent.so: No such file", "main=.": ".: ",
                       f"main={__file__}": "not an ELF file", "main=empty.so": "empty", "main=foreign.so": "not built for x86-64",
                       "main=fifo.so": "not a regular file", "main=/dev/zero": "not a regular file",
                       f"main={shutil.which('true')}": "not a shared object"}.items():
        assert said in refusal(tripline, "--hook", text)
    for other in "--no-count", "--first-hit":
        assert "does not go with" in refusal(tripline, other, "--hook", f"main={hook}")
    assert "twice" in refusal(tripline, *[f"--hook=main={hook}"] * 2)
    assert "8 times at most" in refusal(tripline, *(f"--hook=f{n}={hook}" for n in range(9)))


def test_a_pattern_that_matches_nothing_is_refused(tripline):
    result = tripline("record", "--no-sample", "--hook", f"no_such={build_hook('counts.c')}", "--", build("four_threads.c"), status=125)
    assert "--hook 'no_such' matches nothing" in result.stderr and not result.stdout


def test_a_name_and_a_path_may_hold_an_equals_sign(spawn):
    for name in "a=b.so", "c.so":
        shutil.copy(build_hook("counts.c"), spawn.folder / name)
    assert verdicts(spawn, "operator===c.so", "f=a=b.so", "T::operator==a=b.so") == [
        "general operator==", "general f", "general T::operator="]


def test_any_instruction_beyond_the_general_registers_is_noticed(spawn):
    general = "andn %eax, %eax, %eax; rorx $1, %eax, %eax; crc32 %eax, %eax; popcnt %eax, %eax; rdtscp; mfence; cmpxchg16b (%rax)"
    others = ["pxor %xmm0, %xmm0", "cvttsd2si %xmm0, %eax", "pshufb %xmm0, %xmm0", "vzeroupper", "vpshufb %ymm0, %ymm0, %ymm0",
              "vpxord %zmm16, %zmm16, %zmm16", "kmovw %eax, %k1", "fld1", "emms", "ldmxcsr (%rax)", "xrstors (%rax)", ".byte 6"]
    for number, code in enumerate([general, *others]):
        spawn.run(needs("as"), "-o", "hook.o", input=f".globl tripline_entry\ntripline_entry: {code}; ret\n")
        spawn.run("ld", "-shared", "-o", f"{number}.so", "hook.o")
    assert verdicts(spawn, *(f"f={number}.so" for number in range(1 + len(others)))) == ["general f"] + ["vectors f"] * len(others)


def test_a_file_that_is_cut_short_anywhere_is_refused(spawn):
    whole = build_hook("counts.c", "-g0 -Wl,-z,noseparate-code,-z,norelro").read_bytes()
    lengths = [*range(0, len(whole), 61), len(whole) - 1]
    for length in lengths:
        (spawn.folder / f"{length}.so").write_bytes(whole[:length])
    assert [line.split()[0] for line in verdicts(spawn, *(f"f={length}.so" for length in lengths))] == ["refused"] * len(lengths)


def test_sections_that_repeat_the_same_code_are_not_all_read(spawn):
    """Reading each would be 65,000 times 4 MiB of instructions."""
    spawn.run(needs("as"), "-o", "hook.o", input=".globl tripline_entry\ntripline_entry: .fill 4 << 20, 1, 0x90; ret\n")
    spawn.run("ld", "-shared", "-o", "hook.so", "hook.o")
    content = bytearray((spawn.folder / "hook.so").read_bytes())
    text = next(content[at:at + 64] for at in range(struct.unpack_from("<Q", content, 40)[0], len(content), 64) if content[at + 8] & 4)
    struct.pack_into("<Q", content, 40, len(content))
    struct.pack_into("<H", content, 60, 65000)
    (spawn.folder / "repeated.so").write_bytes(content + text * 65000)
    assert verdicts(spawn, "f=hook.so", "f=repeated.so") == ["general f", "vectors f"]


@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.soak)])
def test_a_damaged_file_never_crashes_the_reader(spawn, count):
    whole, dice = build_hook("counts.c", "-g0 -Wl,-z,noseparate-code,-z,norelro").read_bytes(), random.Random(1)
    for number in range(count):
        damaged = bytearray(whole[:dice.randrange(len(whole))] if number % 10 == 0 else whole)
        for _ in range(dice.randrange(8) if damaged else 0):
            damaged[dice.randrange(len(damaged))] = dice.choice([0, 0xff, dice.randrange(256)])
        (spawn.folder / f"{number}.so").write_bytes(damaged)
    said = verdicts(spawn, *(f"f={number}.so" for number in range(count)))
    assert len(said) == count and {line.split()[0] for line in said} == {"refused", "general", "vectors"}
