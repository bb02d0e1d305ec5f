"""Stored sessions stay readable: docs/format.md has the promise."""

import csv
import gzip
import hashlib
import io
import json
import os
import re

import pytest

from formats import FORMATS, READINGS, VERSIONS, unpack
from harness import ROOT
from harness.scripted import Script

EACH_VERSION = pytest.mark.parametrize("version", VERSIONS)


def expectation(version):
    return json.loads(gzip.decompress((FORMATS / f"{version}.json.gz").read_bytes()))


def assert_holds_old_sessions(read, version, but=()):
    """`read` gives the rows of a list of queries. Later sessions, and the columns `but`, are left out."""
    views, queries, expected = expectation(version), [], []
    for view, stored in views.items():
        places = [place for place, name in enumerate(stored["columns"]) if name not in but]
        names = ", ".join(stored["columns"][place] for place in places)
        key = "id" if view == "sessions" else "session_id"
        queries.append(f"SELECT '{view}', {names} FROM {view} WHERE {key} <= {len(views['sessions']['rows'])}")
        expected += [[view, *(row[place] for place in places)] for row in stored["rows"]]
    assert in_order(read(queries)) == in_order(expected) != []


def stock_client(db):
    return lambda queries: [row for query in queries for row in db.rows(query)]


def in_order(rows):
    return sorted(([float(value) if isinstance(value, int) and abs(value) < 2**53 else value for value in row]
                   for row in rows), key=repr)


def schema(db):
    return db.rows("SELECT type, name, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_stat*' ORDER BY 1, 2")


def test_every_format_has_a_fixture_and_its_migration_is_as_released(tripline, spawn):
    Script().write(spawn, "new.db")
    newest = tripline.db("new.db").value("PRAGMA user_version")
    assert VERSIONS == list(range(1, newest + 1)), "add the fixture with tests/formats/make"
    manual = (ROOT / "docs" / "format.md").read_text()
    for version in VERSIONS:
        migration = (ROOT / "store" / "migrations" / f"{version}.sql").read_bytes()
        assert hashlib.sha256(migration).hexdigest() == (FORMATS / f"{version}.sha256").read_text().strip(), \
            "a released migration is never edited: add the next"
        assert re.search(rf"^\| {version} \| `[0-9a-f]{{40}}` \|", manual, re.MULTILINE)
    unpack(tripline.folder)
    assert schema(tripline.db()) == schema(tripline.db("new.db")), "a change to the views needs a migration too"


@EACH_VERSION
def test_a_fixture_fills_every_table_and_holds_nothing_of_its_maker(tripline, version):
    content = unpack(tripline.folder, version).read_bytes()
    db = tripline.db()
    assert db.value("PRAGMA user_version") == version
    tables = [name for name, in db.rows("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]
    assert [name for name in tables if not db.value(f"SELECT count(*) FROM {name}")] == []
    assert db.rows("SELECT DISTINCT host FROM sessions") == [("example",)]
    assert db.rows("SELECT DISTINCT path FROM modules WHERE path GLOB '/*'") == [("/srv/example/app",)]
    assert db.rows("SELECT DISTINCT module FROM profile JOIN excerpt USING (function_id)") == [("app",)]
    assert not re.search(rb"/(home|root|tmp|usr|work)/", content)


@EACH_VERSION
def test_every_view_of_an_old_file_has_its_rows(tripline, version):
    unpack(tripline.folder, version)

    def read(queries):
        return [row.values() for row in json.loads(tripline("sql", "--format", "json", ";".join(queries)).stdout)]

    assert_holds_old_sessions(read, version)


@EACH_VERSION
def test_the_packed_samples_and_code_of_an_old_file_agree_with_its_views(tripline, version):
    unpack(tripline.folder, version)
    view = expectation(version)["samples"]
    samples = [dict(zip(view["columns"], row)) for row in view["rows"]]
    samples = [each for each in samples if (each["session_id"], each["event"], each["is_overhead"]) == (3, "cpu-clock", 0)]
    folded = [line.rsplit(" ", 1) for line in tripline("export", "-s", 3, "--format", "folded", "--no-inline").stdout.splitlines()]
    in_digest = [each for each in samples if each["function"] == "digest"]
    assert sum(int(ns) for stack, ns in folded if stack.startswith("_start;run;serve;") and stack.endswith(";digest")) == sum(
        each["period"] for each in in_digest) > 0
    listing = list(csv.DictReader(io.StringIO(tripline("annotate", "-s", 3, "--format", "csv", "digest").stdout)))
    assert sum(int(row["samples"] or 0) for row in listing) == len(in_digest)
    assert any(row["instruction"].startswith("imul") for row in listing)


@EACH_VERSION
def test_every_command_reads_a_read_only_copy_and_leaves_it_unchanged(nobody, version):
    folder = nobody.folder / "archive"
    folder.mkdir()
    path = unpack(folder, version)
    before = path.read_bytes()
    path.chmod(0o444)
    folder.chmod(0o555)
    for words in [*(words + ["-s", 1] for words in READINGS), *(["report", "-s", id] for id in range(2, 8)),
                  ["diff", "before", "after"], ["sql", "SELECT * FROM spread"]]:
        result = nobody(*words, "-i", path)
        assert result.stdout and "damaged" not in result.stderr + result.stdout[:1000]
    nobody("merge", "-o", "copy.db", path)
    assert_holds_old_sessions(stock_client(nobody.db("copy.db")), version)
    assert path.read_bytes() == before and os.listdir(folder) == ["tripline.db"]
    folder.chmod(0o755)


@EACH_VERSION
def test_recording_and_merging_into_an_old_file_keep_its_sessions(tripline, spawn, build, version):
    unpack(tripline.folder, version)
    tripline("record", "--no-sample", "--", build("freestanding.c", flags="-static -nostdlib"))
    assert tripline.db().calls()["serve"] == 24
    Script().function("f", calls=2).write(spawn, "other.db")
    tripline("merge", "other.db")
    assert tripline.db().calls() == {"f": 2}
    tripline("merge", "--sum", "-s", "after", "tripline.db")
    assert tripline.db().calls()["serve"] == 48
    assert tripline.db().value("PRAGMA user_version") == VERSIONS[-1]
    assert_holds_old_sessions(stock_client(tripline.db()), version, but=["is_latest"])
