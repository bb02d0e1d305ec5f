"""Who may read a session file, and whose files tripline will write."""

import os
import pwd
import stat

import pytest

from harness import needs_root
from harness.scripted import Script

NOBODY = pwd.getpwnam("nobody")
WRITERS = [["record", "-q", "--no-count", "-e", "cpu-clock", "-o", "shared/run.db", "--", "true"], ["merge", "-o", "shared/run.db", "tripline.db"],
           ["stat", "-e", "task-clock", "-o", "shared/run.db", "--", "true"]]


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*.db*")}


def give_away(path):
    os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid, follow_symlinks=False)


@pytest.fixture
def shared(tripline, spawn):
    needs_root("to play two users")
    Script().function("secret", calls=1).write(spawn)
    folder = tripline.folder / "shared"
    folder.mkdir()
    folder.chmod(0o1777)
    return folder


def assert_refused(tripline, cause, commands=WRITERS[:1]):
    for words in commands:
        result = tripline(*words, status=None)
        assert result.returncode and cause in result.stderr and result.stderr.count("\n") == 1, repr(result)


@pytest.mark.parametrize("umask", [0, pytest.param(0o777, marks=pytest.mark.soak)], ids=oct)
def test_session_files_are_their_owners_alone_whatever_the_umask(nobody, umask):
    recorder = nobody.start("record", "-q", "--no-count", "-e", "cpu-clock", "--", "cat", umask=umask)
    assert recorder.ask("running") == "running"
    assert modes(nobody.folder) == dict.fromkeys(["tripline.db", "tripline.db-wal", "tripline.db-shm"], 0o600)
    assert recorder.finish() == 0
    nobody("merge", "--sum", "-o", "all.db", "tripline.db", umask=umask)
    assert modes(nobody.folder) == {"tripline.db": 0o600, "all.db": 0o600}


@pytest.mark.parametrize("target", ["../tripline.db", "new.db"])
def test_root_follows_no_planted_link(tripline, shared, target):
    before = (tripline.folder / "tripline.db").read_bytes()
    (shared / "run.db").symlink_to(target)
    give_away(shared / "run.db")
    assert_refused(tripline, "a link that another user", WRITERS)
    assert (tripline.folder / "tripline.db").read_bytes() == before and not list(tripline.folder.rglob("new.db"))
    os.chown(shared / "run.db", 0, 0, follow_symlinks=False)
    tripline("merge", "-o", "shared/run.db", "tripline.db")
    assert (shared / target).is_file()


def test_root_follows_no_planted_link_to_a_folder(tripline, shared):
    (shared / "out").symlink_to("..")
    give_away(shared / "out")
    assert_refused(tripline, "a link of the user nobody", [["merge", "-o", "shared/out/new.db", "tripline.db"]])
    assert not (tripline.folder / "new.db").exists()


@pytest.mark.parametrize("is_theirs", [False, True], ids=["shared-folder", "their-folder"])
def test_root_writes_into_no_planted_file(tripline, shared, is_theirs):
    (shared / "run.db").touch()
    give_away(shared / "run.db")
    if is_theirs:
        give_away(shared)
        shared.chmod(0o755)
    assert_refused(tripline, "belongs to")
    assert os.listdir(shared) == ["run.db"] and (shared / "run.db").stat().st_size == 0


def test_root_writes_through_no_hard_link_in_a_shared_folder(tripline, shared):
    (tripline.folder / "empty").touch()
    os.link(tripline.folder / "empty", shared / "run.db")
    assert_refused(tripline, "hard link")
    assert (tripline.folder / "empty").stat().st_size == 0


@pytest.mark.parametrize("suffix", ["-journal", "-wal", "-shm"])
def test_another_users_side_file_is_not_used(tripline, shared, suffix):
    side = shared / f"run.db{suffix}"
    side.touch()
    give_away(side)
    assert_refused(tripline, f"run.db{suffix} belongs to another user")
    assert os.listdir(shared) == [side.name] and side.stat().st_size == 0


def test_a_journal_that_is_planted_during_a_recording_gets_nothing(tripline, spawn, shared):
    script = Script().start(spawn, shared / "run.db", env={"PRETEND_NFS": 1})
    side = shared / "run.db-journal"
    side.touch()
    give_away(side)
    with open(side, "rb") as spy:
        assert script.process.finish("commit\n") == 1
        assert spy.read() == b"" and "belongs to another user" in script.process.stderr


def test_under_sudo_a_file_in_the_users_own_folder_is_the_users(nobody, tripline, shared):
    sudo = {"SUDO_UID": NOBODY.pw_uid, "SUDO_GID": NOBODY.pw_gid}
    record = ["record", "-q", "--no-count", "-e", "cpu-clock", "--", "cat"]
    tripline(*record, env=sudo, cwd=nobody.folder)
    recorder = tripline.start(*record, env=sudo, cwd=nobody.folder)
    assert recorder.ask("running") == "running"
    assert nobody("sql", "--format", "csv", "SELECT status FROM sessions").stdout.split() == ["status", "complete", "recording"]
    assert recorder.finish() == 0
    assert modes(nobody.folder) == {"tripline.db": 0o600}
    tripline(*WRITERS[0], env=sudo)
    assert (shared / "run.db").stat().st_uid == 0
