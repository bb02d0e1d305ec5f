"""What the reading commands say of a mistyped name, and of one of something."""

import re

import pytest

from harness.scripted import MS, Graph, Script


@pytest.fixture
def sessions(spawn):
    Script(label="before").function("parse", calls=5).write(spawn)
    script = Script(label="after", stacks=True).order("event", "page-faults:u", False, False)
    script.order("module", "/lib/libsqlite3.so.0").function("parse", calls=5).stack("parse").write(spawn)


def suggestions(result):
    assert result.stderr.count("\n") == 1 and not result.stdout, repr(result)
    return re.findall(r"[Dd]id you mean (.*?)\?", result.stderr)


@pytest.mark.parametrize("arguments, status, meant", [
    ("report -e cpu-clok", 1, "cpu-clock"),
    ("report -e page-fault", 1, "page-faults"),
    ("report -e branches", 1, None),
    ("annotate -e cpuclock parse", 1, "cpu-clock"),
    ("report --sort cals", 2, "calls"),
    ("report --sort page-faults:u/cal", 2, "page-faults:u/call"),
    ("report --sort colour", 2, None),
    ("report --tree --sort totla", 2, "total"),
    ("report --tree --sort maen", 2, None),
    ("report --by thread,modlue", 2, "module"),
    ("report --by orr", 2, None),
    ("report --format jsno", 2, "json"),
    ("annotate --by lines parse", 2, "line"),
    ("annotate -M intl parse", 2, "intel"),
    ("export --format calgrind", 2, "callgrind"),
    ("export --format folded --by threads", 2, "thread"),
    ("export --format order -m libsqlite", 1, "libsqlite3"),
    ("diff 1 2 --fail-on call>5%", 2, "calls"),
    ("diff 1 2 --fail-on calls>many", 2, None),
    ("report -s befor", 1, "before"),
    ("report -s lastest", 1, "latest"),
    ("report -s 7", 1, None),
    ("report --advice -s afetr", 1, "after"),
    ("export --format dot -s afetr", 1, "after"),
    ("diff befor after", 1, "before"),
    ("diff 1 tripline.db:afetr", 1, "after"),
    ("sessions --delete befor", 1, "before"),
    ("merge -o all.db -s befor tripline.db", 1, "before"),
])
def test_a_mistyped_name_gets_a_suggestion(tripline, sessions, arguments, status, meant):
    assert suggestions(tripline(*arguments.split(), status=status)) == ([meant] if meant else [])


def test_so_does_a_view_or_a_column_in_sql(tripline, sessions):
    for query, meant in {
        "SELECT * FROM profil": ["profile"],
        "SELECT cals FROM profile": ["calls"],
        "SELECT 1;\nSELECT p.SELF_N FROM Profile p": ["self_ns"],
        "SELECT sesion_id FROM samples": ["session_id"],
        "SELECT 1 FROM profile JOIN modules USING (modul_id)": ["module_id"],
        "SELECT cals FROM sessions": [],
        "SELECT x.tid FROM threads": [],
        "SELECT * FROM invoices": [],
    }.items():
        assert suggestions(tripline("sql", query, status=1)) == meant, query


def test_a_session_that_is_named_twice_is_deleted_once(tripline, sessions):
    assert tripline("sessions", "--delete", 2, "--delete", "latest").stderr == "tripline: deleted session 2 from tripline.db\n"
    assert tripline("sql", "--format", "csv", "SELECT label FROM sessions").stdout.split() == ["label", "before"]


def test_one_of_something_is_singular(tripline, spawn):
    for calls in (0, 1):
        script = Graph(off_cpu=True).order("event", "page-faults", False, False).edge("main", "parse", calls)
        script.order("calls", 1, 1, 1 - calls).stack("main parse").stack("main parse", event=2, period=1)
        script.wait("main parse", "read", MS).order("progress", 10**9, 1, 1).write(spawn)
    said = ""
    for arguments in ("report -n 1 --per parse", "report --callers parse", "report -e page-faults", "report --off-cpu",
                      "report --graph -n 1", "annotate parse", "export --format dot", "diff 2 2 --per parse",
                      "diff 1 2 --include parse --min-calls 0 --fail-on calls>0"):
        result = tripline(*arguments.split(), status=None)
        said += result.stdout + result.stderr
    for phrase in ("(1 call): 1 call and", "1 more function", "(1 → 1 call)", "lost 1 sample,", "0 → 1 call (",
                   "1 of 1 function over", "1 page-faults event in all", "1 wait,"):
        assert phrase in said
    assert not re.findall(r"(?<![\d.,])1 (?:more )?(?:[a-z]+ )?(?:call|sample|function|wait|module|row)s\b", said)
