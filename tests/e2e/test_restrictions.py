"""Sandboxes, limits, privileges, other tracers and namespaces: no harm, and no wrong count."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import needs, needs_root, wait_until
from harness.namespaces import CONTAINER, unshare
from harness.programs import quick_gdb
from harness.scenarios import (assert_left_alone, behaviour, check_counts, check_scenario, each_counting, each_way,
                               own_counts, status_field)
from harness.traced import children_of

# A launched program restricts itself while it is recorded in any case.
each_way_and_moment = pytest.mark.parametrize("way, moment", [
    (f"{start}-{counting}", moment) for counting in ("lazy", "eager")
    for start, moment in (("launch", "_later"), ("attach", ""), ("attach", "_later"))])
STRICT_FILTERS = ["kill_on_memfd", "trap_on_getpid", "kill_on_sigreturn", "refuse_executable_memory",
                  "allow_only_io", "strict_mode"]


@pytest.fixture
def restricted(build):
    return build("restricted.c")


def owned_by(user, program, name=None):
    return Path(shutil.copy(program, user.folder / (name or Path(program).name)))


def assert_counted_or_told(tripline, recording):
    counted = tripline.db().value("SELECT count(calls) FROM profile WHERE symbol = 'step_00'")
    assert counted or "not counted" in recording.stderr, repr(recording)


@each_way_and_moment
@pytest.mark.parametrize("scenario", ["harmless_filter", "deny_write_execute", "close_descriptors", "forbid_dumps",
                                      "limit_file_size", "change_root"])
def test_counting_goes_on_under(tripline, restricted, way, scenario, moment):
    # Without privilege, a filter that is already there cannot be read, nor an undumpable process attached to.
    if scenario in ("harmless_filter", "forbid_dumps"):
        needs_root("to look into the process")
    check_scenario(tripline, way, restricted, scenario + moment)


@each_way_and_moment
def test_counting_goes_on_when_privileges_are_dropped(tripline, restricted, way, moment):
    needs_root("to have privileges to drop")
    check_scenario(tripline, way, restricted, "drop_privileges" + moment)


@each_way_and_moment
@pytest.mark.parametrize("scenario", [*STRICT_FILTERS, "limit_address_space", "limit_descriptors"])
def test_counting_gives_way_and_says_why_under(tripline, restricted, way, scenario, moment):
    assert_counted_or_told(tripline, check_scenario(tripline, way, restricted, scenario + moment, exact=False))


@pytest.mark.parametrize("way", ["attach-lazy", "attach-eager"])
@pytest.mark.parametrize("moment", ["", "_later"])
@pytest.mark.parametrize("scenario", ["harmless_filter", "kill_on_memfd", "strict_mode"])
def test_an_ordinary_user_trips_no_filter(nobody, restricted, way, scenario, moment):
    recording = check_scenario(nobody, way, owned_by(nobody, restricted), scenario + moment,
                               exact=scenario + moment == "harmless_filter_later")
    assert_counted_or_told(nobody, recording)


@pytest.mark.parametrize("way", ["launch-lazy", "launch-eager"])
def test_a_child_that_an_ordinary_user_cannot_look_into_is_unharmed(nobody, restricted, way):
    recording = check_scenario(nobody, way, owned_by(nobody, restricted), "forbid_dumps_later", exact=False)
    assert_counted_or_told(nobody, recording)


def test_a_file_size_limit_on_tripline_costs_the_counts_and_nothing_else(tripline, build, spawn):
    recording = spawn.run("sh", "-c", 'ulimit -f 1500; exec "$@"', "sh", tripline.path, "record", "--no-sample", "--",
                          build("family.c", flags="-static"), "fork")
    assert behaviour(recording) == (["ready", "done"], 0) and "ulimit -f" in recording.stderr
    check_counts(tripline.db(), own_counts(recording.stdout), exact=False)


def test_a_sandboxed_process_is_still_sampled(tripline, restricted, spawn):
    target = spawn(restricted, "allow_only_io")
    target.expect("ready")
    recording = tripline.attach(target).stop()
    assert "seccomp" in recording.stderr
    assert tripline.db().value("SELECT status FROM sessions") == "complete"
    assert target.finish() == 0


@each_counting
@pytest.mark.parametrize("limit", ["-v 200000", "-v 30000", "-n 3", "-f 0", "-s 128"])
def test_a_command_runs_within_its_limits(tripline, build, counting, limit):
    command = ["sh", "-c", f'ulimit {limit}; exec "$0" fork', build("family.c", flags="-static")]
    recording = check_scenario(tripline, "launch-eager" if "--eager" in counting else "launch-lazy", *command,
                               exact=limit not in ("-n 3", "-v 30000"))
    assert_counted_or_told(tripline, recording)


@each_way
@pytest.mark.parametrize("scenario", ["traceme", "seize"])
def test_a_program_may_trace_its_child(tripline, restricted, way, scenario):
    assert_counted_or_told(tripline, check_scenario(tripline, way, restricted, scenario, exact=False))


@pytest.fixture
def program_32(build, spawn):
    program = build("bare32.S", flags="-m32 -nostdlib -static")
    try:
        spawn.run(program, status=7)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    return program


@each_way
@pytest.mark.parametrize("scenario", ["exec_other", "spawn_other"])
def test_a_32_bit_program_may_be_started(tripline, restricted, program_32, way, scenario):
    (tripline.folder / "other").write_text(f"#!/bin/sh\nexec {program_32} </dev/null\n")
    (tripline.folder / "other").chmod(0o755)
    assert "32-bit" in check_scenario(tripline, way, restricted, scenario).stderr


@pytest.fixture
def setuid_id(nobody):
    """A copy of id(1) that runs as another unprivileged user."""
    needs_root("to make a set-user-id program")
    program = owned_by(nobody, needs("id"), "other")
    os.chown(program, 1, 1)
    program.chmod(0o4755)
    if "euid=1" not in nobody.spawn.run(program).stdout:
        pytest.skip("set-user-id bits have no effect here")
    return program


@each_way
@pytest.mark.parametrize("scenario", ["exec_other", "spawn_other"])
def test_a_setuid_program_gets_its_privileges(nobody, restricted, setuid_id, way, scenario):
    recording = check_scenario(nobody, way, owned_by(nobody, restricted), scenario, exact=False)
    assert "privileges" in recording.stderr


def test_a_setuid_program_under_the_timer_alone_is_said_to_lack_its_privileges(nobody, setuid_id):
    recording = nobody("record", "--no-count", "--", "sh", "-c", "./other", env={"TRIPLINE_SAMPLER": "timer"})
    assert "euid=1" not in recording.stdout and "other runs without its privileges" in recording.stderr


def test_a_setuid_command_is_refused_to_an_ordinary_user_only(tripline, nobody, setuid_id):
    assert_refused(nobody, nobody("record", "--", setuid_id, status=125), "privileges", "sudo")
    assert "euid=1" in tripline("record", "--no-sample", "--", setuid_id).stdout


@each_counting
def test_a_command_that_cannot_be_read_runs_all_the_same(nobody, build, counting):
    needs_root("to make a file that its user may only execute")
    program = owned_by(nobody, build("family.c"))
    program.chmod(0o711)
    recording = nobody("record", *counting, "--", program, "fork")
    assert behaviour(recording) == (["ready", "done"], 0)
    assert "not counted" in recording.stderr


@each_counting
def test_strace_works_under_tripline(tripline, build, counting):
    recording = tripline("record", *counting, "--", needs("strace"), "-f", "-e", "trace=exit_group",
                         build("family.c"), "fork")
    assert recording.stderr.count("exit_group(7)") == 2 and "SIGTRAP" not in recording.stderr
    check_counts(tripline.db(), own_counts(recording.stdout), exact=False)


def test_gdb_works_under_tripline(tripline, build):
    recording = tripline("record", "--no-sample", "--", *quick_gdb(), "-ex", "break step_03", "-ex", "run",
                         "-ex", "continue", "-ex", "continue", "--args", build("family.c"), "plain")
    assert recording.stdout.count("Breakpoint 1, step_03") == 2 and "SIGTRAP" not in recording.stdout
    check_counts(tripline.db(), own_counts(recording.stdout), exact=False)


@each_way
def test_leak_sanitizer_works_under_tripline(tripline, build, way):
    recording = check_scenario(tripline, way, build("family.c", flags="-fsanitize=address"), "plain",
                               exact=way.startswith("attach"))
    assert "LeakSanitizer has encountered" not in recording.stderr


@pytest.fixture
def container(spawn):
    return unshare(spawn, *CONTAINER)


def in_private_folder(program):
    """Runs the program from a path that exists only in the new namespace."""
    return ["sh", "-c", 'mkdir -p inside && mount -t tmpfs none inside && cp "$0" inside/hidden && '
                        'exec inside/hidden "$1"', program]


@pytest.mark.parametrize("way", ["launch-lazy", "launch-eager"])
@pytest.mark.parametrize("program, scenario", [("family.c", "fork"), ("signals.c", "changed_while_recording")])
def test_a_command_may_enter_new_namespaces(tripline, build, container, way, program, scenario):
    check_scenario(tripline, way, *container, *in_private_folder(build(program)), scenario)


@each_counting
def test_a_process_in_other_namespaces_is_attached_to(tripline, build, spawn, container, counting):
    target = spawn(*container, *in_private_folder(build("family.c")), "fork")
    target.expect("ready")
    (pid,) = children_of(target.pid)
    with tripline.attach(pid, *counting):
        target.send()
        target.expect("done")
    check_counts(tripline.db(), own_counts(target.stdout))
    assert target.finish() == 0


@each_counting
def test_a_library_that_only_the_targets_namespace_has_is_counted(tripline, build, spawn, container, counting):
    plugin = build("plugin.c", flags="-shared -fPIC -O2 -DNAME=first", name="first.so")
    target = spawn(*container, "sh", "-c", 'mkdir in && mount -t tmpfs none in && cd in && cp "$0" "$1" . && '
                   "exec ./family dlopen", build("family.c"), plugin)
    target.expect("ready")
    with tripline.attach(children_of(target.pid)[0], *counting):
        target.send()
        target.expect("done")
    check_counts(tripline.db(), own_counts(target.stdout))
    assert target.finish() == 0


def test_tripline_runs_as_the_first_process_of_a_container(tripline, build, spawn, container):
    recording = spawn.run(*container, tripline.path, "record", "--", build("family.c"), "fork")
    check_counts(tripline.db(), own_counts(recording.stdout))


def assert_refused(tripline, process, *words):
    assert re.fullmatch("tripline: [^\n]+\n", process.stderr), repr(process)
    assert all(word in process.stderr for word in words), process.stderr
    assert not (tripline.folder / "tripline.db").exists()


@each_counting
def test_a_traced_process_is_refused_and_its_recording_goes_on(tripline, build, spawn, counting):
    target = spawn(build("family.c"), "plain")
    target.expect("ready")
    with tripline.attach(target, "-o", "first.db", *counting):
        refusal = tripline("record", "-p", target.pid, status=125)
        assert_refused(tripline, refusal, "already traced", status_field(target.pid, "TracerPid"), "detach")
        target.send()
        target.expect("done")
    check_counts(tripline.db("first.db"), own_counts(target.stdout))


def test_another_users_process_is_refused(nobody, build, spawn):
    needs_root("to run two users' processes")
    target = spawn(build("family.c"), "plain")
    target.expect("ready")
    assert_refused(nobody, nobody("record", "-p", target.pid, status=125), "root", "sudo")
    assert_left_alone(target.pid)


def test_an_undumpable_process_is_refused(nobody, restricted):
    target = nobody.spawn(owned_by(nobody, restricted), "forbid_dumps")
    target.expect("ready")
    assert_refused(nobody, nobody("record", "-p", target.pid, status=125), "dumpable", "sudo")


def test_a_zombie_is_refused(tripline, spawn):
    zombie = spawn("true")
    wait_until(lambda: status_field(zombie.pid, "State") == "Z")
    assert_refused(tripline, tripline("record", "-p", zombie.pid, status=125), "zombie")


def test_a_kernel_thread_is_refused(tripline, spawn, own_mounts):
    """One is acted by a process of ours, with the kernel's flag for that in a copy of its stat file."""
    target = spawn("cat")
    head, fields = Path(f"/proc/{target.pid}/stat").read_text().rsplit(") ", 1)
    fields = fields.split()
    fields[6] = str(int(fields[6]) | 0x200000)
    (tripline.folder / "stat").write_text(f"{head}) {' '.join(fields)}\n")
    refusal = own_mounts(f"mount --bind stat /proc/{target.pid}/stat", tripline.path, "record", "-p", target.pid)
    assert refusal.returncode == 125
    assert_refused(tripline, refusal, "kernel thread")


def test_a_32_bit_program_is_refused(tripline, spawn, program_32):
    assert_refused(tripline, tripline("record", "--", program_32, status=125), "32-bit")
    target = spawn(program_32)
    target.expect("hello")
    assert_refused(tripline, tripline("record", "-p", target.pid, status=125), "32-bit")
    assert target.finish() == 7


@each_way
@pytest.mark.parametrize("scenario", ["fork", "posix_spawn"])
def test_an_ordinary_user_gets_exact_counts(nobody, build, way, scenario):
    check_scenario(nobody, way, owned_by(nobody, build("family.c")), scenario)
