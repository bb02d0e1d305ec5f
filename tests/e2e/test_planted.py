"""Run as root, tripline reads and writes nothing on another user's word that this user could not."""

import os
import shutil

import pytest

from harness import needs, needs_root
from harness.scripted import Script

SECRET = "the secret line"
PROGRAM = "__attribute__((noinline)) int work(int n) { return n * 3; }\nint main(int n) { return work(n) != 3; }\n"
EXPORT = ["export", "--format", "folded", "-o"]


@pytest.fixture(autouse=True)
def two_users():
    needs_root("to run as a second user")


@pytest.fixture
def vault(nobody):
    """A folder of root's that all may enter, with a file that only root may read."""
    folder = nobody.folder / "vault"
    folder.mkdir(mode=0o755)
    (folder / "secret").write_text(f"{SECRET}\n" * 3)
    (folder / "secret").chmod(0o600)
    return folder


def give(nobody, path):
    owner = nobody.folder.stat()
    os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
    return path


def plant(nobody, link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)
    return give(nobody, link)


def compiled(spawn, folder, claimed=None):
    """A program of root's, whose debug information may claim another file as its source."""
    (folder / "app.c").write_text((f'#line 1 "{claimed}"\n' if claimed else "") + PROGRAM)
    spawn.run(needs("gcc"), "-O1", "-g", "-o", folder / "app", folder / "app.c")
    return folder / "app"


def record(tripline, app):
    tripline("record", "--no-sample", "--include", "@app", "--", app)


@pytest.mark.parametrize("hidden_by", ["its mode", "its folder"])
def test_a_users_binary_cannot_name_a_file_of_roots_as_its_source(tripline, spawn, nobody, vault, hidden_by):
    if hidden_by == "its folder":
        (vault / "secret").chmod(0o644)
        vault.chmod(0o700)
    record(tripline, give(nobody, compiled(spawn, nobody.folder, vault / "secret")))
    listing = tripline("annotate", "work").stdout
    assert SECRET not in listing and "without the right to read it" in listing
    assert SECRET in tripline("annotate", "work", "--source", vault).stdout


def test_a_source_is_shown_until_a_user_links_it_to_a_file_of_roots(tripline, spawn, nobody, vault):
    app = compiled(spawn, nobody.folder)
    (nobody.folder / "app.c").chmod(0o600)
    record(tripline, app)
    assert "return n * 3" in tripline("annotate", "work").stdout
    plant(nobody, nobody.folder / "app.c", vault / "secret")
    record(tripline, app)
    for options in ([], ["--source", nobody.folder]):
        listing = tripline("annotate", "work", *options).stdout
        assert SECRET not in listing and "without the right to read it" in listing


def test_a_users_own_private_source_is_shown(tripline, spawn, nobody):
    app = give(nobody, compiled(spawn, nobody.folder))
    give(nobody, nobody.folder / "app.c").chmod(0o600)
    record(tripline, app)
    assert "return n * 3" in tripline("annotate", "work").stdout


def test_a_users_database_cannot_name_a_file_of_roots(tripline, spawn, nobody, vault):
    record(tripline, compiled(spawn, nobody.folder, vault / "secret"))
    assert SECRET in tripline("annotate", "work").stdout
    give(nobody, tripline.db().path)
    assert SECRET not in tripline("annotate", "work").stdout


def test_a_users_debug_file_says_nothing_about_a_binary_of_roots(tripline, spawn, nobody):
    app, debug = compiled(spawn, nobody.folder), nobody.folder / "app.debug"
    spawn.run(needs("objcopy"), "--only-keep-debug", app, debug)
    spawn.run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app)
    assert "work" in tripline("functions", app).stdout
    give(nobody, debug)
    refused = tripline("functions", app)
    assert "work" not in refused.stdout and "app.debug is not used" in refused.stderr
    give(nobody, app)
    assert "work" in tripline("functions", app).stdout


@pytest.fixture
def session(spawn):
    script = Script()
    script.function("work", samples=1)
    script.write(spawn)


@pytest.mark.parametrize("target, name", [("secret", "link"), ("new", "link"), (".", "link/secret")])
def test_an_output_does_not_follow_a_users_link_into_a_folder_of_roots(tripline, session, nobody, vault, target, name):
    plant(nobody, nobody.folder / "link", vault / target)
    assert "a link of the user nobody" in tripline(*EXPORT, nobody.folder / name, status=1).stderr
    assert os.listdir(vault) == ["secret"] and SECRET in (vault / "secret").read_text()


def test_an_output_follows_a_users_link_into_their_own_folder(tripline, session, nobody):
    tripline(*EXPORT, plant(nobody, nobody.folder / "link", "out"))
    assert (nobody.folder / "out").read_text().startswith("work ")


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.write_text("")], ids=["fifo", "file"])
def test_an_output_is_not_handed_to_who_took_its_name_in_a_shared_folder(tripline, session, nobody, vault, make):
    vault.chmod(0o1777)
    make(vault / "out")
    assert "belongs to the user nobody" in tripline(*EXPORT, give(nobody, vault / "out"), status=1).stderr


def test_an_ordinary_user_follows_no_strangers_link_in_a_shared_folder(tripline, session, nobody, vault):
    give(nobody, shutil.copy(tripline.db().path, nobody.folder))
    vault.chmod(0o1777)
    (vault / "out").symlink_to(nobody.folder / "precious")
    os.chown(vault / "out", 12345, 12345, follow_symlinks=False)
    assert "a link of the user 12345" in nobody(*EXPORT, vault / "out", status=1).stderr
    assert not (nobody.folder / "precious").exists()


def test_the_cache_is_not_made_behind_a_users_link(tripline, nobody, vault):
    plant(nobody, nobody.folder / ".cache", vault)
    tripline("functions", "libc.so.6", "--include", "qsort",
             env={"TRIPLINE_CACHE": None, "XDG_CACHE_HOME": None, "HOME": nobody.folder})
    assert os.listdir(vault) == ["secret"]
