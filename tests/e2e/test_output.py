"""An output file appears whole or not at all. export stands for every command that writes one."""

import os
import resource
import signal
import stat

import pytest

from harness import cache, needs
from harness.scripted import MS, Script

NAMES = [f"function_{number:04}_{'x' * 200}" for number in range(500)]  # more than a pipe holds
WHOLE = "".join(f"{name} {MS}\n" for name in NAMES)
FOLDED = ["export", "--format", "folded"]
FDATASYNC, RENAME = 75, 264  # renameat


def script():
    made = Script()
    for name in NAMES:
        made.function(name, samples=1)
    return made


@pytest.fixture
def out(spawn, tmp_path):
    """A file of an earlier export, alone in its folder."""
    cache.session(tmp_path, "long names", lambda: script().write(spawn))
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "out").write_text("earlier\n")
    return tmp_path / "folder" / "out"


def is_untouched(out):
    return list(out.parent.iterdir()) == [out] and out.read_text() == "earlier\n"


def test_a_file_is_replaced_and_keeps_its_mode(tripline, out):
    out.chmod(0o640)
    tripline(*FOLDED, "-o", out)
    assert out.read_text() == WHOLE and stat.S_IMODE(out.stat().st_mode) == 0o640
    assert list(out.parent.iterdir()) == [out]


def test_a_new_file_obeys_the_umask_and_the_placeholders(tripline, out):
    tripline(*FOLDED, "-o", "%p.%q{RUN}", env={"RUN": "a"}, umask=0o027)
    assert stat.S_IMODE((tripline.folder / "4242.a").stat().st_mode) == 0o640


def test_a_failure_leaves_the_earlier_file(tripline, spawn, build, out):
    tripline("export", "--format", "gmon", "-m", "absent", "-o", out, status=1)
    assert is_untouched(out)
    limited = tripline(*FOLDED, "-o", out, status=1,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000)))
    assert limited.stderr == f"tripline: cannot write {out}: File too large\n" and is_untouched(out)
    for number in (FDATASYNC, RENAME):
        failed = spawn.run(build("without_syscall.c"), number, "fail", tripline.path, *FOLDED, "-o", out, status=1)
        assert f"cannot write {out}" in failed.stderr and is_untouched(out)


def test_death_leaves_the_earlier_file(tripline, spawn, build, out):
    try:
        os.close(os.open(out.parent, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no nameless files")
    spawn.run(build("without_syscall.c"), FDATASYNC, "kill", tripline.path, *FOLDED, "-o", out, status=-signal.SIGSYS,
              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
    assert is_untouched(out)


def test_a_full_disk_leaves_the_earlier_file(tripline, spawn, out):
    steps = ('mount -t tmpfs -o size=16k none folder && echo mounted && echo earlier > folder/out || exit; '
             '"$@" -o folder/out; echo $?; ls -A folder; cat folder/out')
    result = spawn.run(needs("unshare"), "--mount", "sh", "-c", steps, "sh", tripline.path, *FOLDED, status=None)
    if not result.stdout.startswith("mounted"):
        pytest.skip("a tmpfs cannot be mounted here")
    assert result.stdout.split() == ["mounted", "1", "out", "earlier"] and "No space left" in result.stderr


@pytest.mark.parametrize("name, words", [("absent/out", "No such file"), ("folder", "Is a directory"),
                                         ("folder/out/x", "Not a directory"), ("loop", "Too many levels")])
def test_a_place_that_cannot_be_written_is_named(tripline, out, name, words):
    (tripline.folder / "loop").symlink_to("loop")
    assert f"cannot write {name}: {words}" in tripline(*FOLDED, "-o", name, status=1).stderr
    assert is_untouched(out)


def test_a_read_only_file_stays(nobody):
    nobody("record", "--", "true")
    nobody.spawn.run("sh", "-c", "echo earlier > out && chmod a-w out")
    assert "Permission denied" in nobody("export", "--format", "dot", "-o", "out", status=1).stderr
    assert (nobody.folder / "out").read_text() == "earlier\n"


@pytest.mark.parametrize("target", ["out", "new"])
def test_links_are_followed_and_stay_links(tripline, out, target):
    (out.parent / "inner").symlink_to(target)
    (tripline.folder / "link").symlink_to(out.parent / "inner")
    tripline(*FOLDED, "-o", "link")
    assert (out.parent / target).read_text() == WHOLE
    assert (tripline.folder / "link").is_symlink() and (out.parent / "inner").is_symlink()


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_is_written_as_it_is(tripline, out, name):
    (tripline.folder / "-").symlink_to("tripline.db")
    assert tripline(*FOLDED, "-o", name).stdout == WHOLE
    with out.open("a") as appended:
        tripline(*FOLDED, "-o", name, stdout=appended)
    assert out.read_text() == "earlier\n" + WHOLE
    with open("/dev/full", "w") as full:
        assert "No space left" in tripline(*FOLDED, "-o", name, stdout=full, status=1).stderr


def test_a_named_pipe_stays_one(tripline, spawn, out):
    os.mkfifo(tripline.folder / "pipe")
    reader = spawn("cat", "pipe")
    tripline(*FOLDED, "-o", "pipe")
    assert reader.wait() == 0 and reader.stdout == WHOLE and (tripline.folder / "pipe").is_fifo()


def test_a_reader_that_leaves_is_no_error(tripline, spawn, out):
    result = spawn.run("sh", "-c", 'trap "" PIPE; ("$@"; echo $? >&2) | head -1', "sh", tripline.path, *FOLDED)
    assert result.stdout == f"{NAMES[0]} {MS}\n" and result.stderr.endswith("\n0\n")


def test_sessions_are_never_overwritten(tripline, spawn, out):
    database = tripline.folder / "tripline.db"
    before = database.read_bytes()
    (tripline.folder / "soft").symlink_to(database)
    os.link(database, tripline.folder / "hard")
    (tripline.folder / "other.db").write_bytes(before)
    for name in ("tripline.db", "folder/../tripline.db", "soft", "hard"):
        assert f"{name} holds the sessions" in tripline(*FOLDED, "-o", name, status=1).stderr
    with database.open("a") as appended:
        assert "standard output holds the sessions" in tripline(*FOLDED, stdout=appended, status=1).stderr
    assert "is a database" in tripline(*FOLDED, "-i", "other.db", "-o", database, status=1).stderr
    assert database.read_bytes() == before


def test_the_log_of_a_running_recording_is_never_overwritten(tripline, spawn):
    recording = script().start(spawn)
    if not (tripline.folder / "tripline.db-wal").exists():
        pytest.skip("SQLite keeps no log on this file system")
    assert "holds the sessions" in tripline(*FOLDED, "-o", "tripline.db-wal", status=1).stderr
    result = tripline(*FOLDED)
    assert result.stdout == WHOLE and "still recording" in result.stderr
    recording.finish()


def test_the_page_and_an_export_fill_in_their_names_alike(tripline, spawn):
    script().write(spawn, "named.db")
    pid = tripline.db("named.db").value("SELECT pid FROM sessions")
    tripline("report", "-i", "named.db", "--html", "%q{JOB}.%p.html", env={"JOB": "job"})
    tripline(*FOLDED, "-i", "named.db", "-o", "%q{JOB}.%p.txt", env={"JOB": "job"})
    assert sorted(path.name for path in tripline.folder.glob("job.*")) == [f"job.{pid}.html", f"job.{pid}.txt"]
