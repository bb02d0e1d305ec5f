"""A file of each format that tripline has had. `make`, beside this, says what is in them."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

FORMATS = Path(__file__).parent
VERSIONS = sorted(int(path.name.split(".")[0]) for path in FORMATS.glob("*.db.gz"))

# Each reading command, with every view and format, for the first three sessions of tripline.db.
READINGS = [words.split() for words in (
    "report", "report --tree", "report --inverted", "report --callers digest", "report --by line", "report --by thread",
    "report --off-cpu", "report --graph", "report --coverage", "report --durations serve", "report --loops",
    "report --hooks", "report --probes", "report --advice", "report --html -", "annotate digest", "sessions",
    *(f"export --format {name}" for name in "pprof callgrind gmon folded lcov dot order".split()))]


def unpack(folder, version=VERSIONS[-1]):
    path = folder / "tripline.db"
    path.write_bytes(gzip.decompress((FORMATS / f"{version}.db.gz").read_bytes()))
    return path


def edit(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA synchronous = OFF;" + script)
