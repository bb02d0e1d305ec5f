"""--probe, against what the programs themselves know, and SQL's own filters."""

import os
import random
import re
import signal
import struct
from pathlib import Path

import pytest

from harness import build, code_snapshot, wait_until
from harness.images import run, system_library
from harness.servers import Postgres, postgres_tool
from harness.traced import controller_of, kill_all, read_memory

PYTHON = "/usr/bin/python3"
ARGUMENTS = "arg0, arg1, arg2, arg3, arg4, arg5"


def program(flags=""):
    return build("probed.c", flags=flags)


def probing(*probes):
    """Only the probed functions and main are counted."""
    return ["--no-sample", "--include", "*main", *(word for probe in probes for word in ("--probe", probe))]


def hits(db, columns, probe="*"):
    return db.rows(f"SELECT {columns} FROM probe_hits WHERE probe GLOB ? ORDER BY hit_id", probe)


def assert_whole(db):
    assert db.rows("SELECT * FROM probes WHERE dropped OR why_incomplete IS NOT NULL") == []
    assert db.value("SELECT sum(hits) FROM probes") == db.value("SELECT count(*) FROM probe_hits")


def listed(tripline, *arguments):
    return tripline.json("functions", "--usdt", *arguments)


@pytest.mark.parametrize("mode", [(), pytest.param(("--eager",), marks=pytest.mark.soak)], ids=["lazy", "eager"])
def test_malloc_in_four_threads_gives_the_exact_sum_of_sizes(tripline, mode):
    recording = tripline("record", *mode, "--probe", "malloc(arg0)", "--", program(), "threads")
    db = tripline.db()
    assert db.rows("SELECT count(*), sum(arg0) FROM probe_hits WHERE tid <> pid GROUP BY thread_id ORDER BY 2") == [
        (5000, int(each)) for each in recording.stdout.split()]
    total = db.value("SELECT count(*) FROM probe_hits")
    assert total == db.calls()["malloc"] and f"; {total:,} probe hits\n" in recording.stderr
    assert db.value("SELECT min(time_ns >= 0 AND time_ns <= (SELECT duration_ns FROM sessions)) FROM probe_hits")
    assert db.rows("SELECT DISTINCT probe, function, coalesce(arg1, arg5, retval) FROM probe_hits") == [
        ("malloc(arg0)", "malloc", None)]
    assert db.rows("SELECT * FROM timings") == db.rows("SELECT * FROM block_counts") == []
    assert_whole(db)


EDGES = [0, 1, -1, 2, 127, 128, 255, 256, 4096, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2**32 + 1, -2**31, 2**63 - 1, -2**63]


def random_rows(chance, count):
    return [tuple(chance.choice(EDGES) for _ in range(6)) for _ in range(count)]


def as_input(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def random_condition(chance, tests):
    if tests == 1:
        terms = [f"arg{chance.randrange(6)}", chance.choice([f"arg{chance.randrange(6)}", str(chance.choice(EDGES))])]
        chance.shuffle(terms)
        return f" {chance.choice(['==', '!=', '<', '<=', '>', '>='])} ".join(terms)
    left = chance.randrange(1, tests)
    text = f"{random_condition(chance, left)} {chance.choice(['and', 'or'])} {random_condition(chance, tests - left)}"
    return chance.choice([text, f"({text})"])


def test_conditions_pick_what_the_same_filter_picks_in_sql(tripline):
    chance = random.Random(1)
    rows = random_rows(chance, 300)
    conditions = [random_condition(chance, 1 + i % 16) for i in range(31)]
    whole = f"take({ARGUMENTS})"
    recording = tripline("record", *probing(whole, *(f"{whole} if {each}" for each in conditions)), "--",
                         program(), "lines", input=as_input(rows))
    assert [int(each) for each in recording.stdout.split()] == [a ^ b ^ c ^ d ^ e ^ f for a, b, c, d, e, f in rows]
    db = tripline.db()
    assert hits(db, ARGUMENTS, whole) == rows
    for condition in conditions:
        assert hits(db, ARGUMENTS, f"{whole} if {condition}") == db.rows(
            f"SELECT {ARGUMENTS} FROM probe_hits WHERE probe = ? AND ({condition}) ORDER BY hit_id", whole), condition


def test_types_cut_values_and_decide_how_they_compare(tripline):
    def cut(value, code):
        return struct.unpack_from(code, struct.pack("q", value))[0]

    rows = [(each,) * 6 for each in EDGES]
    typed = "take(arg5:u32, arg0:i8, arg1:u8, arg2:i16, arg3:u16, arg4:i32)"
    picks = {"take(arg0) if arg1:u64 > 4096": lambda value: value % 2**64 > 4096,
             "take(arg0) if arg1 >= 0x8000000000000000": lambda value: value < 0,
             "take(arg0, arg1:i32) if arg1 == -1": lambda value: cut(value, "i") == -1,
             "take(arg0, arg1:i32) if arg1:u8 > 0x7f": lambda value: cut(value, "B") > 127}
    tripline("record", *probing(typed, *picks), "--", program(), "lines", input=as_input(rows))
    assert hits(tripline.db(), ARGUMENTS, typed) == [tuple(cut(each, code) for code in "bBhHiI") for each in EDGES]
    for probe, is_picked in picks.items():
        assert hits(tripline.db(), "arg0", probe) == [(each,) for each in EDGES if is_picked(each)], probe


def test_a_return_probe_fires_at_returns_only(tripline):
    tripline("record", *probing("leaves(arg0)", "leaves:return(retval:i32)", "jumps:return(retval)",
                                "note:return if retval > 9"), "--", program(), "exits")
    db = tripline.db()
    assert hits(db, "arg0, retval", "leaves*") == [
        (0, None), (None, 1), (1, None), (2, None), (None, -7), (3, None), (None, 10)]
    assert hits(db, "retval", "jumps*") == [(-1,)]
    assert hits(db, "retval", "note*") == [(None,)]
    assert db.rows("SELECT * FROM detail") == []


@pytest.mark.parametrize("counting", [(), ("--eager",), ("-g",)])
def test_a_return_probe_owns_up_to_calls_that_left_by_a_tail_jump(tripline, counting):
    run = tripline("record", *counting, *probing("jumps(arg0)", "jumps:return(retval)", "note:return"), "--", program(), "exits")
    assert "1 probe may have missed hits" in run.stderr
    [(probe, why)] = tripline.db().rows("SELECT probe, why_incomplete FROM probes WHERE why_incomplete IS NOT NULL")
    assert probe == "jumps:return(retval)" and "tail jump" in why and why in " ".join(tripline("report").stdout.split())


def test_a_signal_handler_may_hit_the_probe_that_it_interrupts(tripline):
    calls, alarms = map(int, tripline("record", *probing("note(arg0)"), "--", program(), "signals").stdout.split())
    values = [value for value, in hits(tripline.db(), "arg0")]
    assert [each for each in values if each >= 0] == list(range(calls + 1))
    assert [-each for each in values if each < 0] == list(range(1, alarms + 1))


def test_a_child_has_its_own_hits_and_keeps_them_when_it_is_killed(tripline):
    parent, child = map(int, tripline("record", *probing("note(arg0)"), "--", program(), "forks").stdout.split())
    assert sorted(hits(tripline.db(), "arg0, pid")) == [(1, parent), (2, parent), (3, child)]


def test_a_full_buffer_drops_hits_says_how_many_and_never_blocks(tripline, spawn):
    target = spawn(program(), "bursts")
    target.ask("0")
    with tripline.attach(target, *probing("note(arg0, arg1, arg2)")) as recording:
        target.ask("1")
        controller = controller_of(recording)
        os.kill(controller, signal.SIGSTOP)
        assert target.ask("600000") == "done"
        os.kill(controller, signal.SIGCONT)
    db = tripline.db()
    (kept, dropped), = db.rows("SELECT hits, dropped FROM probes")
    assert dropped > 0 and kept + dropped == db.calls()["note"] == 600_001
    assert db.rows("SELECT count(*), max(arg0) FROM hit") == [(kept, kept - 2)]
    assert f"{kept} probe hits and {dropped} more were dropped" in recording.stderr.replace(",", "")
    assert "dropped" in tripline("report", "--format", "csv").stderr


@pytest.mark.soak
def test_five_million_hits_are_all_stored(tripline, spawn):
    target = spawn(program(), "bursts")
    target.ask("0")
    with tripline.attach(target, *probing("note(arg0)")):
        for burst in range(1, 6):
            target.ask("1000000")
            wait_until(lambda: tripline.db().rows("SELECT hits FROM probes") == [(burst * 10**6,)], "the hits")
    assert tripline.db().value("SELECT sum(arg0) FROM probe_hits") == 5 * sum(range(10**6))


def test_go_has_its_own_argument_registers(tripline):
    tripline("record", *probing(f"main.take({ARGUMENTS})", "main.take:return(retval)"), "--", build("probed.go"))
    assert hits(tripline.db(), ARGUMENTS, "*arg0*") == [(a, -1, 2, 30, 400, 5000) for a in range(200, -1, -1)]
    assert hits(tripline.db(), "retval", "*retval*") == [(5431 * depth,) for depth in range(1, 202)]


@pytest.mark.parametrize("flags", ["", pytest.param("-O0 -no-pie", marks=pytest.mark.soak)])
def test_static_probes_read_every_kind_of_operand(tripline, flags):
    tripline("record", *probing(f"usdt:probed:registers({ARGUMENTS})", f"usdt:probed:memory({ARGUMENTS})",
                                "usdt:*:odd(arg3)", "usdt:probed:g*(arg0) if arg0 > 0"),
             "--", program(flags), "statics", input="0\n3\n")
    db = tripline.db()
    assert hits(db, ARGUMENTS, "*registers*") == [(-2, 0x81, -1, 2**32 - 5, -5, 0x1ffff)] * 2
    assert hits(db, ARGUMENTS, "*memory*") == [(-20, 10, 30, -40, -3, 255), (-20, -40, 30, -40, -3, 255)]
    assert hits(db, "arg3", "*odd*") == [(9,), (9,)]
    assert hits(db, "function, arg0", "*g[*]*") == [("marks", 3)]
    assert_whole(db)


def test_faults_harm_nothing_and_are_told(tripline):
    """Only the probe follows the pointer, which is NULL once, and what it points to is declared a u64."""
    pointer, large, plain = "usdt:*:pointer(arg0, arg1)", "usdt:*:pointer(arg1) if arg0 > 5", "usdt:*:pointer(arg1)"
    tripline("record", *probing(pointer, large, plain, "store"), "--", program(), "faults")
    db = tripline.db()
    assert [hits(db, "arg0, arg1", each) for each in (pointer, large, plain)] == [
        [(5, 7), (-1, 7)], [(None, 7)], [(None, 7)] * 3]
    why = dict(db.rows("SELECT probe, why_incomplete FROM probes"))
    assert "bad pointer" in why[pointer] and "bad pointer" in why[large] and why[plain] is None
    assert "ran twice" in why["store"] and db.calls()["store"] == 1


def test_rings_stay_out_of_a_core_dump(tripline, spawn):
    target = spawn(program(), "bursts")
    assert target.ask("1") == "done"
    with tripline.attach(target, *probing("note")):
        flags = re.findall(r"memfd:tripline.*?VmFlags:([^\n]*)", Path(f"/proc/{target.pid}/smaps").read_text(), re.S)
    assert flags and all("dd" in each.split() for each in flags)


def test_a_semaphore_is_raised_only_while_it_is_recorded(tripline, spawn):
    target = spawn(program(), "statics")
    assert target.ask("1") == "0"
    with tripline.attach(target, *probing("usdt:probed:guarded(arg0)", "usdt:probed:guarded")):
        assert target.ask("2") == "1"
    assert target.ask("3") == "0"
    assert hits(tripline.db(), "arg0", "*arg0*") == [(2,)]


def test_repair_lowers_a_semaphore_that_a_killed_tripline_left(tripline, spawn):
    target = spawn(program(), "statics")
    target.ask("1")
    recording = tripline.attach(target, "--eager", *probing("usdt:probed:guarded(arg0)"))
    kill_all(recording, controller_of(recording))
    assert target.ask("2") == "1"
    tripline("repair", "-p", target.pid)
    assert target.ask("3") == "0"


def test_a_static_probe_in_a_call_that_is_under_way_at_attach(tripline, spawn):
    target = spawn(program(), "serves")
    target.ask("1")
    with tripline.attach(target, *probing("usdt:probed:request(arg0)")):
        target.ask("2")
        target.ask("3")
    assert target.ask("4") == "done"
    assert hits(tripline.db(), "arg0") == [(2,), (3,)]


PYTHON_SCRIPT = """import gc, sys
gc.disable()
def three(): pass
def four(count):
    for _ in range(count): three()
    gc.collect(1)
for line in sys.stdin:
    four(int(line))
    print("done", flush=True)
"""


def test_cpythons_probes_with_their_semaphores(tripline, spawn):
    def semaphores():
        return {name: read_memory(target.pid, bias + at, 2) for name, at in places.items()}

    places = {each["probe"]: each["semaphore"] for each in listed(tripline, PYTHON)}
    if "usdt:python:function__entry" not in places:
        pytest.skip(f"{PYTHON} has no static probes")
    target = spawn(PYTHON, "-c", PYTHON_SCRIPT)
    target.ask("1")
    is_fixed = "EXEC" in run("readelf", "-h", PYTHON)
    bias = 0 if is_fixed else int(Path(f"/proc/{target.pid}/maps").read_text().split("-")[0], 16)
    before = semaphores(), code_snapshot(target.pid)
    # In 3.11, function__entry fires only while `line` is on too.
    with tripline.attach(target, *probing("usdt:python:function-entry(arg2) if arg2 < 5", "usdt:python:gc__start(arg0)",
                                          "usdt:python:line(arg2) if arg2 == 6")):
        target.ask("100")
        assert [name for name, value in sorted(semaphores().items()) if value != b"\0\0"] == [
            "usdt:python:function__entry", "usdt:python:gc__start", "usdt:python:line"]
    assert (semaphores(), code_snapshot(target.pid)) == before and target.ask("1") == "done"
    assert hits(tripline.db(), "arg0, arg2") == [(None, 4), *[(None, 3)] * 100, (None, 6), (1, None)]


def test_a_running_postgresql_counts_exactly_the_queries_sent(nobody):
    if not listed(nobody, postgres_tool("postgres")):
        pytest.skip("this PostgreSQL has no static probes")
    server = Postgres(nobody.spawn)
    client = nobody.spawn(*server.client("psql"), "-XAt")
    backend = int(client.ask("SELECT pg_backend_pid();"))
    options = probing("usdt:postgresql:query__start(arg0)", "usdt:postgresql:query__done")
    with nobody.attach(server.pid, *options, "-o", "new.db"):
        nobody.spawn.run(*server.client("psql"), "-X", input="SELECT 1;\n" * 70 + "SELECT 1 / 0;\n" * 3)
    with nobody.attach(backend, *options, "-o", "old.db"):
        assert [client.ask(f"SELECT {i};") for i in range(20)] == [str(i) for i in range(20)]
    for name, counts in (("new.db", [73, 70]), ("old.db", [20, 20])):
        assert nobody.db(name).rows("SELECT hits FROM probes ORDER BY probe_id") == [(each,) for each in counts]
        assert_whole(nobody.db(name))
    server.stop()


@pytest.mark.parametrize("find", [lambda: PYTHON, lambda: postgres_tool("postgres"),
                                  lambda: system_library("libstdc++.so.6")], ids=["python", "postgres", "libstdc++"])
def test_the_static_probes_are_those_that_readelf_lists(tripline, find):
    notes = re.findall(r"Provider: (.*)\n.*Name: (.*)\n.*Location: (\w+), .* Semaphore: (\w+)\n.*Arguments: ?(.*)",
                       run("readelf", "-n", find()))
    if not notes:
        pytest.skip(f"{find()} has no static probes")
    rows = listed(tripline, find())
    assert sorted((row["probe"], row["address"], row["semaphore"] or 0, row["operands"]) for row in rows) == sorted(
        (f"usdt:{provider}:{name}", int(at, 16), int(semaphore, 16), operands)
        for provider, name, at, semaphore, operands in notes)
    for row in rows:
        for operand, argument in zip(row["operands"].split(), row["arguments"].split(", ")):
            if size := re.fullmatch(r"(-?)(\d)@[^A-Za-z]*(%(?!xmm|[fg]s).*)?", operand):
                assert argument.endswith(f":{'i' if size[1] else 'u'}{8 * int(size[2])}"), row


def test_corrupt_notes_are_left_out(tripline):
    whole, chance = program().read_bytes(), random.Random(2)
    start, size = (int(each, 16) for each in re.search(r"\.note\.stapsdt +NOTE +\w+ (\w+) (\w+)",
                                                       run("readelf", "-SW", program())).groups())

    def names_after(changes):
        damaged = bytearray(whole)
        for at, value in changes.items():
            damaged[at:at + len(value)] = value
        (tripline.folder / "damaged").write_bytes(damaged)
        return [row["probe"] for row in listed(tripline, "./damaged")]

    names = names_after({})
    addresses = whole.index(b"probed\0guarded") - 24
    others = [name for name in names if name != "usdt:probed:guarded"]
    assert len(others) == 5 and names_after({addresses: bytes(8)}) == others
    assert names_after({addresses + 16: whole[addresses:addresses + 8]}) == others, "a semaphore in the code"
    assert names_after({start + 4: b"\xff" * 4}) == []
    for _ in range(10):
        assert len(names_after({start + chance.randrange(size): chance.randbytes(1) for _ in range(8)})) <= len(names)


@pytest.mark.parametrize("arguments, complaint", [
    (["note(arg0) if arg0 >"], "at character 21, expected one of arg0 to arg5, or a number; see 'tripline record --help'\n"
                               f"  note(arg0) if arg0 >\n{' ' * 22}^\n"),
    (["nose(arg0)"], "--probe 'nose' matches nothing"),
    (["usdt:probed:none"], "matches nothing in the program or its libraries; 'tripline functions --usdt'"),
    (["usdt:probed:guarded(arg1)"], "has fewer arguments"),
    (["usdt:probed:odd if arg0 > 0"], "cannot read it"),
    (["note", "--no-count"], "--probe builds on counting"),
    (["note", "--first-hit"], "--probe builds on counting"),
    (["note", *(f"--probe=note if arg0 > {i}" for i in range(32))], "at most 32"),
])
def test_a_bad_probe_is_refused_before_the_program_runs(tripline, arguments, complaint):
    recording = tripline("record", "--probe", *arguments, "--", program(), "forks", status=125)
    assert complaint in recording.stderr and recording.stdout == ""


def test_a_probe_that_may_have_missed_hits_says_so(tripline):
    recording = tripline("record", *probing("usdt:probed:*(arg1)", "mmap@libc:return", "note"), "--", program(), "statics",
                         input="0\n")
    reasons = dict(tripline.db().rows("SELECT probe, why_incomplete FROM probes"))
    assert reasons["usdt:probed:*(arg1)"].startswith("marks: ") and reasons["note"] is None
    assert "may have missed hits" in recording.stderr
    assert "may have missed hits in marks" in " ".join(tripline("report").stdout.split())


def test_the_report_and_the_sum(tripline):
    for probe in ("note(arg0)", "note(arg0)", "note"):
        tripline("record", *probing(probe, "take"), "--", program(), "bursts", input="5\n")
    assert "differ in --probe" in tripline("merge", "--sum", "-o", "sum.db", "tripline.db", status=1).stderr
    tripline("sessions", "--delete", 3)
    tripline("merge", "--sum", "tripline.db")
    rows = tripline.json("report", "--probes")
    assert [[row[key] for key in ("probe", "function", "hits", "value", "min", "mean", "max")] for row in rows] == [
        ["note(arg0)", "note", 10, "arg0", 0, 2, 4], ["take", None, 0, None, None, None, None]]
    assert "no hit in 'take'" in tripline("report", "--probes", "take", status=1).stderr
