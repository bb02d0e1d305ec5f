"""What `record` makes of its command line, its surroundings and bad input."""

import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from harness import cache, needs, wait_until
from harness.scenarios import assert_left_alone, check_counts, each_counting, own_counts, status_field


@pytest.fixture
def program(build):
    return build("family.c")


@pytest.fixture
def target(program, spawn):
    process = spawn(program, "plain")
    process.expect("ready")
    return process


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


@pytest.fixture
def stored(tripline, program):
    """A session is there before the test, and must be all that is there after it."""

    def record():
        tripline("record", "--no-sample", "--include", "step_0*", "--", program, "plain")

    before = dump(cache.session(tripline.folder, "one short recording", record))
    yield
    assert [line for line in dump(tripline.db().path) if "sqlite_sequence" not in line] == [
        line for line in before if "sqlite_sequence" not in line]
    assert [path.name for path in tripline.folder.glob("tripline.db*")] == ["tripline.db"]


def assert_one_line(process, *words):
    assert re.fullmatch(r"tripline: [^\x00-\x1f]+\n", process.stderr), repr(process)
    assert all(word in process.stderr for word in words), process.stderr
    assert process.stdout == ""


@pytest.mark.parametrize("name, content, mode, status, word", [
    ("no-such-command", None, 0, 127, "not found"),
    ("./missing", None, 0, 127, "missing"),
    ("evil\033[2J\nname", None, 0, 127, "not found"),
    ("", None, 0, 127, "not found"),
    ("/tmp", None, 0, 126, "directory"),
    ("./file", b"#!/bin/sh\n", 0o644, 126, "chmod"),
    ("only-here", b"#!/bin/sh\n", 0o755, 127, "./only-here"),
    ("./file", b"#!/no/such/shell\n", 0o755, 127, "/no/such/shell"),
    ("./file", b"#!/bin/sh\r\n", 0o755, 126, "CR LF"),
    ("./file", b"#!./file\n", 0o755, 126, "./file"),
    ("./file", b"\x7fELF\2\1\1" + bytes(9) + b"\2\0\xb7\0" + bytes(44), 0o755, 125, "processor"),
    ("./file", b"\x7fELF\2\1\1" + bytes(9) + b"\2\0\x3e\0" + bytes(44), 0o755, 126, "./file"),
], ids=["unknown", "missing", "escapes", "empty", "folder", "not_executable", "not_on_path", "no_interpreter",
        "dos_script", "own_interpreter", "foreign", "truncated"])
def test_a_command_that_cannot_run(tripline, stored, name, content, mode, status, word):
    if content:
        (tripline.folder / name).write_bytes(content)
        (tripline.folder / name).chmod(mode)
    assert_one_line(tripline("record", "--no-sample", "--", name, status=status), word)


def test_a_command_without_its_loader(tripline, stored, build):
    program = build("family.c", flags="-Wl,--dynamic-linker=/no/such/loader")
    assert_one_line(tripline("record", "--no-sample", "--", program, status=127), "loader")


def test_bad_options_start_nothing(tripline, stored):
    for options, word in [
            (["-e", "no-such-event"], "no-such-event"), (["-e", ""], "event"), (["-d", "soon"], "soon"),
            (["-d", "0"], "-d"), (["-d", "-1"], "-d"), (["-F", "0"], "-F"), (["-c", "x"], "-c"),
            (["-F", "10", "-c", "10"], "-c"), (["--frobnicate"], "--frobnicate"), (["-p", "1x"], "1x"),
            (["--no-count", "--no-sample"], "nothing"), (["--no-count", "--eager"], "--eager"),
            (["--include", ""], "--include"), (["--filter", "0x20-0x10"], "0x20"),
            (["--no-sample", "--include", "no_such_function"], "no_such_function"),
            (["--no-sample", "--exclude", "no_such_function"], "no_such_function"),
            (["-e", "cpu-clock", "--filter", "no_such_function"], "no_such_function"),
            (["--no-sample", "-o", "no/such/folder.db"], "no/such"), (["--no-sample", "-o", "."], "."),
            (["--no-sample", "-o", ""], "-o"), (["--no-sample", "-o", "%z.db"], "%"),
            (["--no-sample", "-o", "%q{NO_SUCH_VARIABLE}.db"], "NO_SUCH_VARIABLE")]:
        assert_one_line(tripline("record", *options, "--", "echo", "ran", status=125), word)
    assert_one_line(tripline("record", status=125), "-p")
    assert_one_line(tripline("record", "-p", status=125), "-p")


def test_no_such_process(tripline, stored):
    assert_one_line(tripline("record", "-p", 2**22 + 1, status=125), "no process")


@pytest.mark.parametrize("options, word", [
    (["--no-sample", "--include", "no_such_function"], "no_such_function"),
    (["-e", "no-such-event"], "no-such-event"), (["--no-sample", "-o", "no/such/folder.db"], "no/such")])
def test_bad_input_leaves_a_running_process_alone(tripline, stored, target, options, word):
    assert_one_line(tripline("record", "-p", target.pid, *options, status=125), word)
    assert_left_alone(target.pid)
    assert target.finish() == 0


@pytest.mark.parametrize("kind", ["text", "other_database", "newer"])
def test_a_file_that_is_not_ours_is_left_as_it_is(tripline, program, kind):
    path = tripline.db().path
    if kind == "text":
        path.write_text("my notes\n" * 100)
    else:
        if kind == "newer":
            tripline("record", "--no-sample", "--", "true")
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 999" if kind == "newer" else "CREATE TABLE mine (x)")
    before = path.read_bytes()
    assert_one_line(tripline("record", "--no-sample", "--", program, "plain", status=125),
                    "newer" if kind == "newer" else "not a tripline")
    assert path.read_bytes() == before


def test_a_failure_leaves_no_new_file(tripline):
    tripline("record", "--no-sample", "--include", "no_such_function", "--", "true", status=125)
    assert list(tripline.folder.iterdir()) == []


def test_a_folder_that_cannot_be_written(nobody):
    assert_one_line(nobody("record", "--no-sample", "-o", "/tripline.db", "--", "echo", "ran", status=125),
                    "/tripline.db")


def test_a_script_is_recorded_as_its_interpreter(tripline):
    script = tripline.folder / "script"
    script.write_text('#!/bin/sh\necho "$0" "$1"; exit 3\n')
    script.chmod(0o755)
    recording = tripline("record", "--no-sample", "--", "./script", "a b", status=3)
    assert recording.stdout == "./script a b\n" and "interpreter, /bin/sh" in recording.stderr


@pytest.mark.parametrize("options", [["--no-sample"], ["--eager"], ["--no-count"]], ids=["lazy", "eager", "sampled"])
@pytest.mark.parametrize("setting", [
    "", "exec 5</dev/null 9>>log", "exec <&- >&- 2>&-", "trap '' INT QUIT HUP TERM PIPE CHLD XFSZ TSTP TRAP URG",
    "ulimit -Sn 256 -Sc 0 -Ss 4096 -Sl 128; umask 027", "set -- env --block-signal \"$@\"",
    "set -- env -i A=b nice -n 3 setarch -R \"$@\""],
    ids=["plain", "descriptors", "closed", "ignored", "limits", "blocked", "environment"])
def test_the_command_inherits_what_it_would_without_tripline(tripline, build, spawn, options, setting):
    def inherited(*prefix):
        spawn.run(needs("bash"), "-c", f'{setting}\nexec "$@"', "bash", *prefix, build("inherited.c"), "out", "", "-q")
        return [line for line in (tripline.folder / "out").read_text().splitlines() if "variable _=" not in line]

    assert inherited(tripline.path, "record", *options, "--") == inherited()


@each_counting
def test_the_streams_carry_only_the_commands_bytes(tripline, counting):
    data = bytes(range(256)) * 1000
    recording = tripline("record", "-q", *counting, "--", "sh", "-c", "cat; echo oops >&2", input=data)
    assert recording.out.data == data and recording.stderr == "oops\n"


def test_the_reader_sees_the_end_when_the_command_closes_its_output(tripline):
    recording = tripline.start("record", "--no-sample", "--", "sh", "-c", "exec >&-; read line")
    assert recording.out.wait_for_end(10)
    assert recording.finish("\n") == 0


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 1", 1), ("exit 255", 255), ("kill $$", 143),
                                            ("kill -TRAP $$", 133), ("kill -KILL $$", 137)])
def test_the_status_is_the_commands(tripline, script, status):
    tripline("record", "--no-sample", "--", "sh", "-c", script, status=status)
    assert tripline.db().rows("SELECT exit_code, status FROM sessions") == [(status, "complete")]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGALRM])
def test_a_signal_to_tripline_goes_to_the_command(tripline, program, number):
    recording = tripline.start("record", "--no-sample", "--", program, "plain")
    recording.send()
    recording.expect("done")
    recording.signal(number)
    assert recording.wait() == 128 + number
    check_counts(tripline.db(), own_counts(recording.stdout))


@pytest.mark.xfail(reason="tripline cannot tell such a signal from one for itself, and passes it on")
def test_a_signal_to_the_whole_group_reaches_the_command_once(tripline):
    script = "$| = 1; $SIG{TERM} = sub { $n++ }; print qq(ready\\n); 1 until defined <STDIN>; exit $n"
    recording = tripline.start("record", "--no-sample", "--", needs("perl"), "-e", script)
    recording.expect("ready")
    recording.signal(signal.SIGSTOP)  # so that the two, if there are two, do not merge
    wait_until(lambda: status_field(recording.pid, "State") == "T")
    os.killpg(recording.pid, signal.SIGTERM)
    recording.signal(signal.SIGCONT)
    wait_until(lambda: int(status_field(recording.pid, "ShdPnd"), 16) == 0)
    assert recording.finish("\n") == 1


@each_counting
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_an_attached_recording(tripline, target, counting, number):
    recording = tripline.attach(target, *counting)
    target.send()
    target.expect("done")
    recording.stop(number)
    assert_left_alone(target.pid)
    assert tripline.db().rows("SELECT exit_code, status FROM sessions") == [(None, "complete")]
    check_counts(tripline.db(), own_counts(target.stdout))
    assert target.finish() == 0


@pytest.mark.parametrize("duration", ["0.2", "200ms"])
def test_a_duration_ends_an_attached_recording(tripline, target, duration):
    recording = tripline("record", "--no-sample", "-q", "-p", target.pid, "-d", duration)
    assert re.fullmatch("tripline: recording[^\n]*\n", recording.stderr)
    assert tripline.db().value("SELECT duration_ns FROM sessions") >= 200e6
    assert_left_alone(target.pid)


@each_counting
def test_a_command_runs_on_unrecorded_after_the_duration(tripline, program, counting):
    recording = tripline.start("record", *counting, "-d", "100ms", "--", program, "_exit")
    recording.expect("ready")
    wait_until(lambda: tripline.db().rows("SELECT status FROM sessions") == [("complete",)])
    assert_left_alone(tripline.db().value("SELECT pid FROM sessions"))
    assert recording.finish() == 5
    assert not tripline.db().value("SELECT sum(calls) FROM profile WHERE symbol GLOB 'step_??'")


def test_sessions_add_up_and_keep_their_labels(tripline):
    labels = ["before", "it's \"after\"; DROP TABLE x"]
    for label in labels:
        tripline("record", "--no-sample", "--label", label, "--", "true", "a b")
    assert tripline.db().rows("SELECT label, command, is_latest FROM sessions ORDER BY id") == [
        (labels[0], "true 'a b'", 0), (labels[1], "true 'a b'", 1)]


def test_the_output_name_takes_pid_host_and_variables(tripline):
    recording = tripline("record", "--no-sample", "-o", "%p-%h-%q{RANK}.db", "--", "sh", "-c", "echo $$",
                         env={"RANK": 7})
    pid = int(recording.stdout)
    assert tripline.db(f"{pid}-{os.uname().nodename}-7.db").value("SELECT pid FROM sessions") == pid


def test_recordings_may_share_a_file(tripline, program):
    recordings = [tripline.start("record", "--no-sample", "--", program, "plain") for _ in range(3)]
    assert [recording.finish() for recording in recordings] == [0, 0, 0]
    assert tripline.db().rows("SELECT calls FROM profile WHERE symbol = 'step_00'") == [(2,)] * 3


@pytest.fixture
def small_disk(tripline, spawn):
    """The path of a tmpfs that only lives as long as the test."""
    (tripline.folder / "disk").mkdir()
    holder = spawn(needs("unshare"), "--mount", "sh", "-c", "mount -t tmpfs -o size=8m none disk && echo ready && cat")
    if holder.out.line(60) != "ready":
        pytest.skip("a tmpfs cannot be mounted here")
    return ["nsenter", "--mount", "--target", holder.pid, f"--wdns={tripline.folder}/disk"]


@each_counting
@pytest.mark.parametrize("start", ["launch", "attach"])
def test_a_full_disk_ends_the_recording_and_spares_the_rest(tripline, program, spawn, small_disk, counting, start):
    record = [*small_disk, tripline.path, "record", *counting]
    first = spawn.run(*record, "--", program, "fork")
    target = spawn(*(record + ["--"] if start == "launch" else []), program, "many_threads")
    target.expect("ready")
    recording = target if start == "launch" else spawn(*record, "-p", target.pid)
    if start == "attach":
        recording.expect("tripline: recording", stderr=True)
    pid = target.pid if start == "attach" else int(
        spawn.run(*small_disk, tripline.path, "sql", "--format", "csv", "SELECT pid FROM sessions WHERE is_latest")
        .stdout.split()[-1])
    spawn.run(*small_disk, "sh", "-c", "cat /dev/zero > filler", status=1)
    target.send()
    target.expect("done")
    wait_until(lambda: status_field(pid, "TracerPid") == "0", "the detach")
    assert_left_alone(pid)
    assert target.finish() == (125 if start == "launch" else 0)
    assert recording.wait() == 125 and "full" in recording.stderr
    assert sum(own_counts(target.stdout).values()) == 2000
    spawn.run(*small_disk, "sh", "-c", f"cp tripline.db* {tripline.folder}")
    assert tripline.db().value("PRAGMA integrity_check") == "ok"
    assert {name: calls for name, calls in tripline.db().calls(session=1).items()
            if re.fullmatch("step_..", name)} == own_counts(first.stdout)
    later = tripline("sql", "--format", "csv", "SELECT status FROM sessions WHERE id > 1").stdout
    assert later.split() in (["status"], ["status", "interrupted"])


def test_a_limit_on_file_size_is_a_full_disk(tripline, stored, spawn, target):
    recording = spawn.run("sh", "-c", 'ulimit -f 8; exec "$@"', "sh", tripline.path, "record", "--no-sample", "-p",
                          target.pid, status=125)
    assert "tripline.db" in recording.stderr
    assert_left_alone(target.pid)
    assert target.finish() == 0
    tripline("sessions")


def test_an_ordinary_user_records_and_reports(nobody, program):
    recording = nobody("record", "--", shutil.copy(program, nobody.folder), "many_threads")
    check_counts(nobody.db(), own_counts(recording.stdout))
    assert "step_00" in nobody("report", "-n", 1000).stdout
