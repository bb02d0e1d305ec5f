"""What `doctor` says agrees with what `record` then does."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import needs
from harness.scenarios import check_counts, own_counts

PTRACE, PERF_EVENT_OPEN, MEMFD_CREATE, PWRITE, BPF = 101, 298, 319, 18, 321


def findings(process):
    """{subject: (verdict, the rest with its fix)}"""
    found = re.findall(r"^(ok|no|limited|BROKEN) +(\w+(?: \w+)?)  +(.*(?:\n +.*)*)", process.stdout, re.MULTILINE)
    for verdict, subject, text in found:
        assert ("fix: " in text) == (verdict != "ok"), subject
    return {subject: (verdict, text) for verdict, subject, text in found}


@pytest.mark.parametrize("user", ["tripline", "nobody"])
def test_the_verdicts_are_what_a_recording_meets(request, user):
    tripline = request.getfixturevalue(user)
    before = set(tripline.folder.iterdir())
    works = {subject for subject, (verdict, _) in findings(tripline("doctor")).items() if verdict == "ok"}
    assert set(tripline.folder.iterdir()) == before
    assert works >= {"launch", "patching", "counters"}

    def records(*options):
        return tripline("record", *options, status=None).returncode == 0

    assert ("cycles" in works) == records("--no-count", "-e", "cycles", "--", "true")
    assert ("sampling" in works) == records("--no-count", "-e", "page-faults", "--", "true")
    assert ("kernel time" in works) == records("--no-count", "-e", "cpu-clock:k", "--", "true")
    assert ("libc names" in works) == records("--no-sample", "--include", "_int_malloc", "--", "true")
    assert ("attach" in works) == records("--no-sample", "-d", "1ms", "-p", tripline.spawn("cat").pid)


@pytest.mark.parametrize("user", ["tripline", "nobody"])
def test_what_needs_privilege_is_as_perf_finds_it(request, user):
    tripline = request.getfixturevalue(user)
    found = findings(tripline("doctor"))
    if found["sampling"][0] != "ok":
        pytest.skip("perf events are refused here")
    has_package = Path("/sys/bus/event_source/devices/power/events/energy-pkg").exists()
    for subject, options in [("whole system", ["-a", "-e", "cpu-clock"]), ("msr", ["-e", "msr/tsc/"]),
                             ("power", ["-a", "-e", "power/energy-pkg/" if has_package else "power/energy-psys/"])]:
        perf = tripline.spawn.run(needs("perf"), "stat", *options, "true", status=None)
        assert (found[subject][0] == "ok") == (perf.returncode == 0 and "<not" not in perf.stderr), subject
    if user == "nobody":
        assert found["BPF"][0] == "no" and "sudo" in found["BPF"][1]


def test_tracepoints_need_their_file_system(tripline, own_mounts):
    hidden = findings(own_mounts("mount -t tmpfs none /sys/kernel/tracing", tripline.path, "doctor"))
    if hidden["kernel time"][0] != "ok":
        pytest.skip("the kernel's events are refused here")
    assert hidden["tracepoints"][0] == "no" and "mount -t tracefs" in hidden["tracepoints"][1]
    mounted = own_mounts("mount -t tmpfs none /sys/kernel/tracing && mount -t tracefs none /sys/kernel/tracing",
                         tripline.path, "doctor")
    assert findings(mounted)["tracepoints"][0] == "ok"


@pytest.mark.parametrize("scope, fix", [(1, "ptrace_scope=0"), (2, "sudo"), (3, "boot")])
def test_yama_is_named_with_its_fix(nobody, build, own_mounts, no_leak_check, scope, fix):
    """Yama is acted: a file in its setting's place, and a filter that refuses ptrace as it would."""
    script = ("mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama && "
              f"echo {scope} > /proc/sys/kernel/yama/ptrace_scope")
    owner = nobody.folder.stat()
    command = [needs("setpriv"), f"--reuid={owner.st_uid}", f"--regid={owner.st_gid}", "--clear-groups",
               shutil.copy(build("without_syscall.c"), nobody.folder), PTRACE, "fail", nobody.path]
    doctor = own_mounts(script, *command, "doctor", cwd=nobody.folder)
    record = own_mounts(script, *command, "record", "--no-sample", "-p", nobody.spawn("cat").pid, cwd=nobody.folder)
    assert record.returncode == 125 and record.stderr.count("\n") == 1
    for text in findings(doctor)["attach"][1], record.stderr:
        assert f"ptrace_scope is {scope}" in text and fix in text


@pytest.fixture
def without(tripline, build, spawn):
    def run(number, manner, *arguments, **options):
        return spawn.run(build("without_syscall.c"), number, manner, tripline.path, *arguments, **options)

    return run


@pytest.mark.parametrize("manner", ["fail", "kill"])
@pytest.mark.parametrize("number, subject, fix", [(PTRACE, "launch", "--cap-add SYS_PTRACE"),
                                                  (MEMFD_CREATE, "counters", "memfd_create"),
                                                  (PWRITE, "patching", "proc_mem")])
def test_what_rules_out_counting_is_broken(tripline, without, no_leak_check, number, subject, fix, manner):
    verdict, text = findings(without(number, manner, "doctor", status=1))[subject]
    assert verdict == "BROKEN" and fix in text
    assert list(tripline.folder.iterdir()) == []


def test_record_names_the_fix_when_ptrace_is_refused(tripline, without, no_leak_check):
    recording = without(PTRACE, "fail", "record", "--no-sample", "--", "echo", "ran", status=125)
    assert recording.stdout == "" and re.fullmatch("tripline: .*--cap-add SYS_PTRACE.*\n", recording.stderr)
    if "still samples" in without(PTRACE, "fail", "doctor", status=1).stdout:
        assert without(PTRACE, "fail", "record", "--no-count", "--", "echo", "ran").stdout == "ran\n"


@pytest.mark.parametrize("manner, environment", [("fail", {}), ("kill", {"TRIPLINE_SAMPLER": "timer"})])
def test_recording_works_without_perf_events(tripline, build, without, manner, environment):
    found = findings(without(PERF_EVENT_OPEN, manner, "doctor"))
    verdict, text = found["sampling"]
    assert verdict == "limited" and "timer" in text and "--cap-add PERFMON" in text
    assert "cycles" not in found
    recording = without(PERF_EVENT_OPEN, manner, "record", "--", build("family.c"), "fork", env=environment)
    check_counts(tripline.db(), own_counts(recording.stdout))


def test_a_filter_against_bpf_rules_out_nothing_else(tripline, without):
    usual, filtered = findings(tripline("doctor")), findings(without(BPF, "kill", "doctor"))
    if "BPF" not in usual:
        pytest.skip("perf events are refused here")
    assert "killed" in filtered["BPF"][1]
    assert {subject for subject in usual if usual[subject][0] != filtered[subject][0]} <= {"BPF"}


def test_an_ignored_sigchld_changes_nothing(tripline):
    ignoring = tripline("doctor", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert findings(ignoring)["launch"][0] == "ok"


def test_another_tracer_is_named_as_the_cause(tripline, spawn, no_leak_check):
    doctor = spawn.run(needs("strace"), "-f", "-o", "/dev/null", tripline.path, "doctor", status=1)
    assert re.search("strace|seccomp|yama", findings(doctor)["launch"][1])


def test_wrong_usage(tripline):
    assert "extra" in tripline("doctor", "extra", status=2).stderr
    assert "--fix" in tripline("doctor", "--fix", status=2).stderr
