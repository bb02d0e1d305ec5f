"""What is kept between runs changes no result, and is not trusted blindly."""

import os

import pytest

from harness import needs_root

SOURCES = "SELECT address, file, line, also_inlined FROM profile WHERE module = 'libc.so.6' AND address ORDER BY 1"


def sources(tripline, folder):
    tripline.db().path.unlink(missing_ok=True)
    tripline("record", "--", "true", env={"TRIPLINE_CACHE": folder})
    return tripline.db().rows(SOURCES)


@pytest.fixture
def expected(tripline):
    rows = sources(tripline, "")
    if not any(file for _, file, _, _ in rows):
        pytest.skip("libc has no debug file here")
    return rows


def test_a_filled_or_damaged_cache_gives_the_same_rows(tripline, tmp_path, expected):
    folder = tmp_path / "cache"
    assert sources(tripline, folder) == expected
    written = {path: path.stat().st_ino for path in folder.iterdir()}
    assert {path.suffix for path in written} >= {".functions", ".dwarf", ".flow"}
    assert folder.stat().st_mode & 0o077 == 0 and all(path.stat().st_mode & 0o077 == 0 for path in written)
    assert sources(tripline, folder) == expected
    assert {path: path.stat().st_ino for path in folder.iterdir()} == written
    for path in written:
        os.truncate(path, path.stat().st_size // 2)
    assert sources(tripline, folder) == expected
    for path in folder.glob("*.functions"):
        path.write_bytes(path.read_bytes().replace(b".c\0", b".x\0"))
    assert sources(tripline, folder) == expected


def test_plans_are_the_same_from_a_kept_flow_and_from_a_damaged_one(tripline, tmp_path):
    def plans(folder):
        return tripline("functions", "libc.so.6", "--format", "csv", env={"TRIPLINE_CACHE": folder}).stdout

    folder, expected = tmp_path / "cache", plans("")
    assert plans(folder) == expected
    [kept] = folder.glob("*.flow")
    whole, inode = kept.read_bytes(), kept.stat().st_ino
    assert plans(folder) == expected and kept.stat().st_ino == inode
    kept.write_bytes(whole[:len(whole) // 2] + b"\xff" * (len(whole) - len(whole) // 2))
    assert plans(folder) == expected


def test_a_folder_that_others_can_write_is_not_used(tripline, tmp_path, expected):
    folder = tmp_path / "cache"
    folder.mkdir()
    folder.chmod(0o777)
    assert sources(tripline, folder) == expected and list(folder.iterdir()) == []


def test_root_puts_nothing_in_another_users_home(tripline, nobody):
    needs_root("to run as a second user")
    before = set(nobody.folder.iterdir())
    tripline("record", "--", "true", env={"TRIPLINE_CACHE": None, "XDG_CACHE_HOME": None, "HOME": nobody.folder})
    assert set(nobody.folder.iterdir()) == before
