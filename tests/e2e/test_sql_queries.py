"""The queries of docs/sql.md, on recordings of a program whose answers are known."""

import re

import pytest

from harness import ROOT
from harness.programs import line_of

MANUAL = (ROOT / "docs" / "sql.md").read_text()
QUERIES = dict(re.findall(r"^### ([^\n]+)\n[^#]*?```sql\n(.*?)```", MANUAL, re.DOTALL | re.MULTILINE))


def column(rows, name):
    return [row[name] for row in rows]


def pairs(rows, key, value):
    return {row[key]: row[value] for row in rows}.items()


def test_each_query_gives_the_right_answer(tripline, build):
    for orders in (500, 1000):
        tripline("record", "-g", "--off-cpu", "--exclude", "audit", "--", build("shop.c", flags="-O0 -fno-builtin"), orders)
    unasked = set(QUERIES)

    def ask(title, file="tripline.db"):
        unasked.remove(title)
        rows = tripline.json("sql", "-i", file, QUERIES[title])
        assert rows == tripline.db(file).dicts(QUERIES[title])
        return rows

    dearest = ask("The dearest calls")[0]
    assert (dearest["function"], dearest["calls"]) == ("sign", 3)
    assert {"compare": 50, "parse": 1}.items() <= pairs(ask("Calls per request"), "function", "per_request")
    own_calls = sum(filter(None, tripline.db().calls("shop").values()))
    assert ("shop", own_calls) in pairs(ask("Time and calls by module"), "module", "calls_at_least")
    assert [row["function"] for row in ask("Functions that never ran") if row["file"]] == ["refund"]
    story = ["main", "till", "serve", "parse", "compare", "sign_receipts", "sign", "sign_log", "nap"]
    assert [name for name in column(ask("The order of first calls"), "function") if name in story] == story
    assert ("audit", 1) in pairs(ask("What was not counted, and why"), "such_as", "functions")
    assert [(row["name"], row["calls"], row["percent"]) for row in ask("How threads share the work")] == [
        ("busy", 2000, 66.7), ("calm", 1000, 33.3)]
    assert ask("The hottest source lines")[0]["line"] == line_of("shop.c", "the hot line")
    cpu_ns = tripline.db().value("SELECT sum(self_ns + overhead_ns) FROM profile WHERE session_id = 2")
    assert sum(column(ask("CPU time through the run"), "cpu_ms")) == pytest.approx(cpu_ns / 1e6)
    total_ns = tripline.db().value("SELECT total_ns FROM profile WHERE session_id = 2 AND function = 'sign'")
    callers = ask("Callers by time")
    assert column(callers, "caller") == ["sign_receipts", "sign_log"]
    assert sum(column(callers, "total_ms")) == pytest.approx(total_ns / 1e6)
    assert list(pairs(ask("Callers by count"), "caller", "calls"))[0] == ("parse", 9000)
    assert "nap" in column(ask("Blocked time under each function"), "function")
    assert ask("Counts that changed")[0] == {"function": "compare", "module": "shop", "before": 75_000, "after": 150_000}
    tripline("merge", "--sum", "-o", "sum.db", "tripline.db")
    uneven = ask("Imbalance across ranks", "sum.db")
    assert uneven and column(uneven, "excess_ms") == sorted(column(uneven, "excess_ms"), reverse=True)
    assert unasked == set() and len(QUERIES) == MANUAL.count("```sql")
