"""Whatever a binary says about its functions, each is counted once, and nothing else is touched."""

import os
import shutil

import pytest

from harness import build, needs, needs_root
from harness.images import run, stripped, symbols, without_section_headers
from harness.namespaces import unshare
from harness.scenarios import each_way
from harness.tallies import ATTACHED, outcome_of, record, record_once, ways

KINDS = ["kinds.c", "kinds_other.c", "kinds_by_hand.S"]
OF_LIBC = {"clone", "a64l", "wcsrchr"}
WITHOUT_FDE = {"sizeless", "untyped", "without_fde"}


def kinds(tripline, way):
    return record_once(tripline, way, build(KINDS), "all")


@each_way
def test_a_jump_into_a_cold_part_is_no_call(tripline, way):
    assert {"has_cold_part.cold", "has_frameless_cold_part.cold"} <= set(symbols(build(KINDS)))
    outcome = kinds(tripline, way).check("cold")
    assert [name for name in outcome.counted if "cold_part.cold" in name] == []


@each_way
def test_plts_the_child_half_of_clone_and_signal_returns_are_no_calls(tripline, way):
    outcome = kinds(tripline, way).check("false")
    assert [name for name, calls in outcome.counted.items() if calls and ("plt" in name or "restore_rt" in name)] == []


@each_way
def test_aliases_are_one_function(tripline, way):
    assert "__internal_allocate" not in kinds(tripline, way).check("names").counted


@ways("launch-lazy")
def test_static_functions_of_one_name_are_counted_apart(tripline, way):
    unit = record(tripline, way, build(KINDS), "all").claimed["twin"] // 3
    rows = tripline.db().rows("SELECT file, calls FROM profile WHERE function = 'twin'")
    assert {os.path.basename(file): calls for file, calls in rows} == {"kinds.c": unit, "kinds_other.c": 2 * unit}


@each_way
def test_code_without_a_size_is_counted_and_data_among_it_is_not_changed(tripline, way):
    kinds(tripline, way).check("by hand")


@ways("attach-lazy", "launch-eager")
def test_clones_are_counted_under_their_own_symbols(tripline, way):
    program = build("clones.c")
    claimed = record(tripline, way, program, "clones").claimed
    if missing := set(claimed) - set(symbols(program)):
        pytest.skip(f"this gcc does not make {missing}")
    counted = dict(tripline.db().rows("SELECT symbol, calls FROM profile WHERE module = 'clones'"))
    assert {symbol: counted[symbol] for symbol in claimed} == claimed


@each_way
def test_an_ifuncs_name_counts_the_function_that_runs(tripline, way):
    outcome = kinds(tripline, way).check("ifunc")
    assert outcome.counted["add [resolver]"] == (0 if way.startswith("attach") else 1)


@pytest.mark.parametrize("flags", ["", pytest.param("-static", marks=pytest.mark.soak)])
def test_memcpy_and_strlen_are_found_by_those_names(tripline, flags):
    for times in ("000", "777"):
        tripline("record", "--no-sample", "--include", "memcpy", "--include", "strlen", "--",
                 build(KINDS, flags=flags), "strings", times)
    idle, busy = (tripline.db().calls("kinds" if flags else "libc.so.6", session) for session in (1, 2))
    assert {name: busy[name] - idle[name] for name in ("memcpy", "strlen")} == {"memcpy": 777, "strlen": 777}


@each_way
def test_tail_calls_recursion_and_loops_that_a_compiler_makes(tripline, way):
    kinds(tripline, way).check("flow")


@ways("launch-lazy")
@pytest.mark.parametrize("flags", ["-fuse-ld=lld -Wl,-z,now", "-fno-plt -Wl,-z,noseparate-code",
                                   "-no-pie -Wl,-z,separate-code,-z,max-page-size=0x200000"])
def test_layouts_in_which_an_offset_is_no_address(tripline, way, flags):
    if "lld" in flags:
        needs("ld.lld")
    record(tripline, way, build(KINDS, flags=flags), "all").check()


def check_stripped(tripline, way, program, copy):
    outcome = record(tripline, way, copy, "all")
    addresses = {**symbols(program), "add": symbols(program)["add_plain"]}
    own = set(outcome.claimed) - WITHOUT_FDE - {"twin"} - (OF_LIBC if "a64l" not in addresses else {"wcsrchr"})
    counted = dict(tripline.db().rows("SELECT address, calls FROM profile WHERE module = ?", copy.name))
    assert {name: counted.get(addresses[name]) for name in own} == {name: outcome.claimed[name] for name in own}
    assert outcome.counted[f"{copy.name}+{addresses['fibonacci']:#x}"] == outcome.claimed["fibonacci"]
    assert [name for name, address in addresses.items() if "cold_part.cold" in name and address in counted] == []


@ways("launch-lazy", "attach-eager")
@pytest.mark.parametrize("flags", ["", pytest.param("-static", marks=pytest.mark.soak),
                                   pytest.param("-static-pie", marks=pytest.mark.soak)])
def test_a_stripped_program_is_counted_by_address(tripline, way, flags):
    program = build(KINDS, flags=flags)
    check_stripped(tripline, way, program, stripped(program, tripline.folder))


@ways("launch-eager")
def test_a_program_without_section_headers_is_counted_by_address(tripline, way):
    copy = without_section_headers(stripped(build(KINDS), tripline.folder), tripline.folder)
    check_stripped(tripline, way, build(KINDS), copy)


@ways("launch-lazy")
def test_a_stripped_program_keeps_its_dynamic_names(tripline, way):
    copy = stripped(build(KINDS, flags="-rdynamic"), tripline.folder)
    record(tripline, way, copy, "all").check("flow").check("cold").check("false").check("by hand")


def split(folder):
    """A stripped program in a folder with an awkward name, and its debug file beside it."""
    program = folder / "two words (deleted)" / "my program"
    program.parent.mkdir()
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", build(KINDS), debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", build(KINDS), program)
    return program, debug


@ways("attach-lazy")
def test_names_come_from_a_debug_link_and_paths_may_have_spaces(tripline, way):
    program, _ = split(tripline.folder)
    record(tripline, way, program, "all").check()
    assert tripline.db().value("SELECT path FROM modules WHERE module = 'my program'") == str(program)
    assert tripline.db().value("SELECT file FROM profile WHERE function = 'fibonacci'").endswith("kinds.c")


@ways("launch-eager")
def test_names_come_from_symbols_packed_into_the_program(tripline, way):
    program, debug = split(tripline.folder)
    run("xz", debug)
    run("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", program)
    record(tripline, way, program, "all").check()


def attach_and_check(tripline, way, target):
    with tripline.attach(target, *(["--eager"] if way.endswith("eager") else [])):
        target.send()
        target.expect("done")
    outcome = outcome_of(tripline.db(), target.stdout)
    assert target.finish() == 0, repr(target)
    return outcome


@ways("attach-lazy", among=ATTACHED)
def test_files_and_build_ids_are_those_of_the_targets_mount_namespace(tripline, spawn, way):
    needs_root("mounts")
    own_mounts = unshare(spawn, "--mount")
    whole = build(KINDS, flags="-Wl,--build-id=0xabcdef0123456789")
    for folder in ("inside/.build-id/ab", "outside"):
        (spawn.folder / folder).mkdir(parents=True)
    run("objcopy", "--only-keep-debug", whole, spawn.folder / "inside/.build-id/ab/cdef0123456789.debug")
    run("objcopy", "--strip-all", whole, spawn.folder / "inside/kinds")
    shutil.copy(build("clones.c"), spawn.folder / "outside/kinds")
    script = f"mount --bind inside outside && mount --bind inside {needs('/usr/lib/debug')} && exec outside/kinds all"
    target = spawn(*own_mounts, "sh", "-c", script)
    target.expect("ready")
    attach_and_check(tripline, way, target).check()


def start_and_change(spawn, change):
    """Runs a program and a library of its own, then deletes or replaces both files."""
    built = build(KINDS[1:], flags="-shared -fPIC -Wl,-soname,libkinds.so", name="libkinds.so")
    program, library = (shutil.copy(each, spawn.folder) for each in (build(KINDS[0], flags=["-fPIC", built]), built))
    target = spawn(program, "all", env={"LD_LIBRARY_PATH": spawn.folder})
    target.expect("ready")
    for path in (program, library):
        os.unlink(path)
        if change == "replaced":
            shutil.copy(build("clones.c"), path)
    return target


@ways("attach-lazy", among=ATTACHED)
@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_a_file_that_is_gone_is_counted_as_it_was_mapped(tripline, spawn, way, change):
    needs_root("only root may open /proc/PID/map_files")
    attach_and_check(tripline, way, start_and_change(spawn, change)).check(may_be_null=["untyped"])
    assert {"kinds", "libkinds.so"} <= {module for module, in tripline.db().rows("SELECT module FROM modules")}


@ways("attach-eager", among=ATTACHED)
def test_an_ordinary_user_never_takes_a_new_file_for_the_mapped_one(nobody, way):
    outcome = attach_and_check(nobody, way, start_and_change(nobody.spawn, "replaced"))
    outcome.check("flow").check("cold").check("false")
    assert "use_all" not in outcome.counted
    assert outcome.counted.get("sizeless") in (None, outcome.claimed["sizeless"])
