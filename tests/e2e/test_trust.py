"""Root records a process of `nobody`, who has planted files, or whose memory holds garbage."""

import fcntl
import json
import os
import pwd
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import needs, needs_root, wait_until
from harness.hooks import build_hook
from harness.scenarios import status_field

NOBODY = pwd.getpwnam("nobody").pw_uid
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


@pytest.fixture
def program(nobody, build):
    needs_root("it acts as two users")
    return shutil.copy(build("stacks.cc"), nobody.folder / "app")


@pytest.fixture
def own_tmp(nobody, spawn, program):
    """A process of nobody's that waits in generated code, with a /tmp of its own; its perf map; a line for that."""
    needs("setpriv")
    if spawn.run(needs("unshare"), "--mount", "true", status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")
    target = spawn("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh", *AS_NOBODY,
                   "./app", "generated_with_frame", cwd=nobody.folder)
    target.expect("ready")
    wait_until(lambda: status_field(target.pid, "State") == "S")
    line = re.search("generated 0x(.*)", target.stdout)[1] + " a planted\n"
    return target, Path(f"/proc/{target.pid}/root/tmp/perf-{target.pid}.map"), line


def write(path, text, owner=NOBODY, mode=0o600):
    path.write_text(text)
    os.chown(path, owner, -1)
    path.chmod(mode)
    return path


def test_only_a_perf_map_that_the_target_could_have_written_is_read(tripline, own_tmp):
    target, path, line = own_tmp
    other = write(path.with_name("other"), line)
    for plant, why in [
            (lambda: write(path, line), None),
            (lambda: write(path, line, 0, 0o644), None),
            (lambda: write(path, line, 0), "may not read it"),
            (lambda: write(path, line, NOBODY - 1, 0o644), "another user"),
            (lambda: path.symlink_to("other"), "symbolic link"),
            (lambda: os.link(other, path), "hard link"),
            (lambda: os.mkfifo(path), "not a regular file"),
            (lambda: os.truncate(write(path, line), 1 << 40), "larger than 256 MiB")]:
        plant()
        shown = tripline("stack", "-p", target.pid)
        assert ("planted" in shown.stdout) == (why is None), why
        assert why in shown.stderr and path.name in shown.stderr if why else not shown.stderr
        path.unlink()


def test_a_lease_on_a_perf_map_is_not_waited_for(tripline, own_tmp):
    target, path, line = own_tmp
    with open(write(path, line)) as held:
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        assert "cannot be opened" in tripline("stack", "-p", target.pid).stderr


def test_a_session_says_why_a_perf_map_was_not_read(tripline, own_tmp):
    target, path, _ = own_tmp
    os.mkfifo(path)
    tripline("record", "-p", target.pid, "--no-count", "--off-cpu", "-d", "50ms")
    assert f"{path.name}: it is not a regular file" in " ".join(tripline("report").stdout.split())


@pytest.mark.parametrize("plant", [
    lambda path, other: path.symlink_to(other), lambda path, other: os.link(other, path),
    lambda path, other: os.mkfifo(path)], ids=["symbolic-link", "hard-link", "fifo"])
def test_a_file_in_the_place_of_a_mapped_one_is_not_read(nobody, tripline, program, build, plant):
    target = nobody.spawn(program, "read")
    target.expect("ready")
    program.unlink()
    plant(program, shutil.copy(needs("true"), nobody.folder / "other"))
    frames = json.loads(tripline("stack", "-p", target.pid, "--format", "json").stdout)
    assert {"outer", "main"} <= {frame["function"] for frame in frames}


def test_an_ordinary_user_still_reads_a_library_on_an_overlay(nobody, spawn, program):
    """There stat() does not name a file as its mapping does."""
    if spawn.run(needs("unshare"), "--mount", "true", status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")
    libc = re.search(r"/\S*/libc\.so\S*", Path("/proc/self/maps").read_text())[0]
    script = f"""mkdir a b both && mount -t tmpfs none a && mount -t tmpfs none b && cp {libc} b &&
                 mount -t overlay none -o lowerdir=a:b both || exit 77
                 LD_LIBRARY_PATH=$PWD/both exec {" ".join(AS_NOBODY)} ./tripline record -- true"""
    run = spawn.run("unshare", "--mount", "sh", "-c", script, cwd=nobody.folder, status=None)
    if run.returncode == 77:
        pytest.skip("overlays cannot be mounted here")
    assert nobody.db().rows("SELECT calls FROM profile JOIN modules USING (module_id) "
                            "WHERE function = 'exit' AND path LIKE '%/both/%'") == [(1,)], run


def test_no_program_is_run_but_the_command(tripline, spawn):
    imported = set(re.findall(r" U (\w+)", spawn.run(needs("nm"), "-D", tripline.path).stdout))
    assert {name for name in imported if re.match("f?exec|posix_spawn|system$|popen|wordexp", name)} == {"execv", "execvp"}
    write(tripline.folder / "planted", "#!/bin/sh\necho ran\n", os.geteuid(), 0o755)
    assert not tripline("record", "--", "planted", env={"PATH": "/usr/bin:/bin"}, status=127).stdout


WAYS = {"counts": [], "edges": ["-g"], "blocks": ["--blocks", "work"], "time": ["--time", "work"],
        "probes": ["--probe", "work(arg0)"], "hooks": ["--hook"]}
MASKS = {"any": 2**64 - 1, "small": 0xf_0000_00ff}


@pytest.mark.parametrize("way, mask, seed", [
    pytest.param(way, mask, seed, marks=[pytest.mark.soak] * (seed > 0 or mask == "small"))
    for way in WAYS for mask in MASKS for seed in range(4)])
def test_garbage_in_the_shared_memory_ends_in_a_session_that_can_be_read(tripline, build, way, mask, seed):
    options = WAYS[way] + ([f"work={build_hook('counts.c')}"] if way == "hooks" else [])
    run = tripline("record", "--no-sample", "--include", "work", *options, "--", build("scribbler.c"), seed,
                   MASKS[mask], status=7)
    assert run.stdout == "done\n" and tripline.db().rows("SELECT status FROM sessions") == [("complete",)]
    report = tripline("report").stdout
    if mask == "any":
        assert tripline.db().rows("SELECT calls, why_uncounted FROM profile WHERE function = 'work'") == [
            (None, "the program wrote over its counter")]
        assert not tripline.db().rows("SELECT * FROM durations") + tripline.db().rows("SELECT * FROM line_counts")
        assert "were dropped" not in report + run.stderr and "no call was seen" not in run.stderr
