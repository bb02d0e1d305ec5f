"""annotate, against objdump, addr2line, the view `samples`, and a program that knows where its page faults are."""

import csv
import io
import json
import os
import pty
import re
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing

import pytest

import harness
from harness import needs, programs, wait_until
from harness.paths import PROGRAMS
from harness.scripted import Script

SOURCE = (PROGRAMS / "annotated.c").read_text()
FAULTS = ("-e", "page-faults")


def line_of(mark):
    return programs.line_of("annotated.c", f"/* {mark} */")


def output(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, text=True, capture_output=True, timeout=120).stdout


def compile_in(folder, *flags):
    output(needs("gcc"), "-O2", "-g", "-c", "-DOTHER", "-o", "other.o", "src/annotated.c", cwd=folder)
    output("gcc", "-O2", "-g", "-o", "app", "src/annotated.c", "other.o", *flags, cwd=folder)


class Project:
    """A source tree, its program and a recording of it."""

    def __init__(self, tripline, *flags, options=("-g", *FAULTS, "-c", 1)):
        self.tripline, self.folder = tripline, tripline.folder
        self.source, self.app = self.folder / "src" / "annotated.c", self.folder / "app"
        self.source.parent.mkdir()
        self.source.write_text(SOURCE)
        compile_in(self.folder, *flags)
        # With their stacks, its faults overflow an ordinary user's rings unless tripline gets a CPU meanwhile.
        wait_until(lambda: self.is_recorded_whole(options), "a recording that loses no sample")

    def is_recorded_whole(self, options):
        for path in self.folder.glob("tripline.db*"):
            path.unlink()
        self.tripline("record", *options, "--", "./app")
        return self.tripline.db().value("SELECT lost_samples FROM sessions") == 0

    def run(self, *arguments, **options):
        return self.tripline("annotate", *arguments, **options)

    def rows(self, *arguments):
        return self.tripline.json("annotate", *arguments)


@pytest.fixture(scope="module")
def shared(tripline_path, tmp_path_factory):
    with harness.Spawner(tmp_path_factory.mktemp("annotate")) as spawner:
        yield Project(harness.Tripline(tripline_path, spawner))


@pytest.fixture
def project(shared):
    """The shared one, to be changed: its files are put back afterwards."""
    kept = shared.folder.with_suffix(".kept")
    shutil.copytree(shared.folder, kept)
    yield shared
    shutil.rmtree(shared.folder)
    kept.rename(shared.folder)


def objdump(binary, *options):
    """{address: (bytes, text)}"""
    listing = output(needs("objdump"), "-d", "-z", "-w", *options, binary)
    return {int(address, 16): (code.replace(" ", ""), text)
            for address, code, text in re.findall(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", listing, re.M)}


def by_line(rows, key="samples"):
    sums = {}
    for row in rows:
        if row[key]:
            sums[row["line"]] = sums.get(row["line"], 0) + row[key]
    return sums


def test_the_instructions_are_objdumps_with_the_cold_part_last(shared):
    for function, parts in (("touch", ["touch", "touch.cold"]), ("dispatch", ["dispatch"]), ("main", ["main"])):
        truth = [(address, code, text, part.endswith(".cold")) for part in parts
                 for address, (code, text) in objdump(shared.app, "-Mintel", f"--disassemble={part}").items()]
        rows = shared.rows("-M", "intel", function)
        assert [(row["address"], row["bytes"], row["is_cold"]) for row in rows] == [(a, b, c) for a, b, _, c in truth]
        for row, (_, _, text, _) in zip(rows, truth):
            assert "nop" in row["instruction"] or row["instruction"].split()[0] == text.split()[0]
            name = re.search(r"<(.*)>", text)
            # objdump calls a string after whatever symbol comes before it.
            if name and not name[1].startswith((function + "+", "_IO_stdin_used+")):
                assert row["target_name"] == name[1]


def test_the_lines_are_addr2lines(shared):
    rows = shared.rows("touch")
    for row in rows:
        places = output(needs("addr2line"), "-i", "-e", shared.app, hex(row["address"])).splitlines()
        lines = [int(re.search(r":(\d+)", place)[1]) for place in places]
        assert (row["line"], row["own_line"], row["inlined"]) == (lines[0], lines[-1], "poke" if lines[1:] else None)
        assert (row["source"], row["source_state"]) == (SOURCE.splitlines()[row["line"] - 1], "same")
    assert any(row["inlined"] for row in rows)


def test_each_line_has_the_faults_that_it_caused(shared):
    faults = {line_of("own store"): 100, line_of("inlined store"): 200, line_of("cold store"): 1}
    assert by_line(shared.rows(*FAULTS, "touch")) == faults
    lines = shared.rows(*FAULTS, "--by", "line", "touch")
    assert by_line(lines) == faults
    assert by_line(lines, "inlined_samples") == {line_of("inlined call"): 200}
    (call,) = [row for row in shared.rows(*FAULTS, "main") if row["target_name"] == "touch"]
    assert (call["line"], call["callee_samples"], call["samples"]) == (line_of("calls touch"), 301, 0)


def test_the_table_has_calls_and_cost_per_call_above_source_and_instructions(shared):
    text = shared.run(*FAULTS, "touch").stdout
    assert re.search(r"^Calls +1, counted exactly$", text, re.M)
    assert re.search(r"^Self +301 page-faults, 301 per call \(±11%, from 301 samples\)$", text, re.M)
    assert re.search(r"hottest lines\n66.4% +200 +annotated.c:\d+ +\*page = 2;", text)
    assert re.search(r"poke\(pages.*\n.*annotated.c:\d+ +\[poke\] \*page = 2;.*\n66.4% +200 +›? +0x\w+ +movb +\$2,", text)
    assert "the cold part" in text and "\033" not in text


def test_call_sites_have_their_exact_counts(shared):
    assert by_line(shared.rows("dispatch"), "calls") == {
        line_of("through a pointer"): 30, line_of("through the PLT"): 11, line_of("tail jump"): 1}
    text = shared.run("dispatch").stdout
    assert re.search(r" 30 .*callq +\*.*\n +20 +→ odd\n +10 +→ even\n", text)
    assert re.search(r" 11 .*callq +0x\w+ <strtol@plt>\n", text)


def test_cold_stretches_are_folded_and_keep_their_samples(shared):
    text = shared.run(*FAULTS, "lengthy").stdout
    assert text.count("    nop\n") == 12 and re.findall(r"… (\d+) instructions", text) == ["92", "97"]
    assert shared.run(*FAULTS, "--all", "lengthy").stdout.count("    nop\n") == 200
    assert re.search(r"100.0% +1 +… 198 instructions", shared.run(*FAULTS, "--percent-limit", 100, "lengthy").stdout)


def test_what_capstone_lacks_does_not_derail_the_listing(shared):
    rows = shared.rows("never")
    assert [row["bytes"] for row in rows] == ["0f01e8", "fc", "62f2754850c2", "fd", "06", "fc", "c3"]
    assert [row["instruction"] for row in rows[3:]] == ["std", ".byte 0x06", "cld", "retq"]


def test_namesakes_are_listed_with_what_tells_them_apart(shared):
    places = re.findall(r"twin \(annotated.c, (app\+0x\w+)\)", shared.run("twin", status=1).stderr)
    assert len(places) == 2
    assert [hex(shared.rows(place)[0]["address"]) for place in places] == [place[4:] for place in places]
    assert shared.rows("touch@app") == shared.rows("tou*h") == shared.rows(f"id:{shared.rows('touch')[0]['function_id']}")


def test_a_function_that_exists_only_inlined_leads_to_its_holder(shared):
    run = shared.run("poke")
    assert "exists only inlined" in run.stderr and run.stdout.startswith("Function  touch in app")


@pytest.mark.parametrize("arguments, status, message", [
    ((), 2, "name a function"), (("a", "b"), 2, "unexpected 'b'"), (("-M", "arm", "touch"), 2, "att or intel"),
    (("--source", "nowhere", "touch"), 2, "takes a folder"), (("--by", "x", "touch"), 2, "line or instruction"),
    (("touc",), 1, "no function 'touc'; it has touch"), (("id:7",), 1, "no function with the id 7"),
    (("-e", "cycles", "touch"), 1, "no one event called 'cycles'")])
def test_mistakes_are_named(shared, arguments, status, message):
    assert message in shared.run(*arguments, status=status).stderr


@pytest.mark.parametrize("fate, reason", [("gone", "is gone"), ("rebuilt", "is not the build that was recorded"),
                                          ("fifo", "not a regular file")])
def test_what_ran_outlives_the_binary(project, fate, reason):
    before = [project.rows(*FAULTS, function) for function in ("touch", "dispatch", "never")]
    project.app.rename(project.folder / "saved")
    if fate == "rebuilt":
        compile_in(project.folder, "-O0")
    if fate == "fifo":
        os.mkfifo(project.app)
    assert [project.rows(*FAULTS, function) for function in ("touch", "dispatch")] == before[:2]
    assert reason in project.run("never", status=1).stderr
    assert project.rows(*FAULTS, "--binary", "saved", "never") == before[2]


def test_an_edited_source_gives_only_the_lines_that_it_still_has(project):
    project.source.write_text("/* new */\n" * 5 + SOURCE.replace("= 1; /* own store */", "= 9;"))
    run = project.run("--format", "json", "touch")
    assert "has changed since the recording" in run.stderr
    for row in json.loads(run.stdout):
        was = None if row["line"] == line_of("own store") else SOURCE.splitlines()[row["line"] - 1]
        assert (row["source"], row["source_state"]) == (was, "changed")
    assert "(changed)" in project.run("touch").stdout
    assert "modified after the binary was built" in project.run("never").stdout


def test_a_source_that_was_only_touched_or_given_other_line_ends_is_the_same(project):
    project.source.write_bytes(SOURCE.replace("\n", "\r\n").encode())
    assert {row["source_state"] for row in project.rows("touch")} == {"same"}


def test_a_moved_source_tree_is_found(project, tmp_path):
    before = project.rows("touch")
    shutil.move(project.source.parent, tmp_path / "src")
    assert re.search(r"annotated.c is missing; --source", project.run("touch").stdout)
    assert re.search(r"hottest lines\n66.4% +200 +annotated.c:\d+ +\[poke\]\n", project.run(*FAULTS, "touch").stdout)
    assert {(row["source"], row["source_state"]) for row in project.rows("touch")} == {(None, "missing")}
    assert project.rows("--source", tmp_path, "touch") == before
    shutil.move(tmp_path / "src" / "annotated.c", project.folder)
    assert project.rows("touch") == before


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("/dev/zero", path)],
                         ids=["fifo", "folder", "device"])
def test_a_source_that_is_no_regular_file_is_not_opened(project, make):
    project.source.unlink()
    make(project.source)
    assert "cannot be read (not a regular file)" in project.run("touch").stdout


def test_a_source_edited_between_build_and_recording_is_doubted_and_stays_text(project):
    project.source.write_bytes(SOURCE.encode().replace(b"own store", b'\x1b[2J\xff",'))
    project.tripline("record", "--no-sample", "--", "./app")
    text = project.run("touch").stdout
    assert "modified after the binary was built" in text and r"\x1b[2J\xff" in text
    assert "the session has no samples" in text
    rows = list(csv.DictReader(io.StringIO(project.run("--format", "csv", "touch").stdout)))
    assert {(row["samples"], row["calls"], row["source_state"]) for row in rows} == {("", "", "doubtful")}
    assert any('\x1b[2J\ufffd",' in row["source"] for row in rows)


def test_stripped_code_without_a_build_id(tripline):
    project = Project(tripline, "-s", "-Wl,--build-id=none", options=(*FAULTS, "-c", 1, "--stacks", "none"))
    name = tripline.db().value("SELECT function FROM function_events WHERE module = 'app' AND samples = 301")
    rows = project.rows(*FAULTS, name)
    assert sorted(row["samples"] for row in rows if row["samples"]) == [1, 100, 200]
    assert {(row["line"], row["callee_samples"]) for row in rows} == {(None, None)}
    assert "no debug information" in project.run(name).stdout
    assert "no source lines" in project.run("--by", "line", name, status=1).stderr
    idle = tripline.db().rows("SELECT function FROM profile WHERE module = 'app' AND calls = 0")[-1][0]
    assert "no build id" in project.run(idle, status=1).stderr


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_told_otherwise(shared, no_color):
    master, terminal = pty.openpty()
    with open(master, "rb", buffering=0) as screen, open(terminal, "wb") as out:
        subprocess.run([shared.tripline.path, "annotate", *FAULTS, "lengthy"], cwd=shared.folder, stdout=out, timeout=30,
                       check=True, env={"TERM": "xterm", "NO_COLOR": no_color, "COLUMNS": "60"})
        text = screen.read(65536).decode()
    assert ("\033[31m" in text, "\033" in text) == (not no_color, not no_color)
    assert max(len(line) for line in re.sub(r"\033\[\d+m", "", text).splitlines()) <= 60


@pytest.mark.parametrize("module, reason", [("[kernel]", "the kernel's code"), ("[jit]", "generated at run time")])
def test_code_without_a_file_still_has_its_sampled_addresses(tripline, spawn, module, reason):
    Script().order("module", module).function("hot", samples=7, module=2, why="not patched").write(spawn)
    run = tripline("annotate", "--format", "json", "hot")
    assert reason in run.stderr
    assert [(row["address"], row["instruction"], row["samples"], row["self_ns"]) for row in json.loads(run.stdout)] == [
        (0x1004, None, 7, 7_000_000)]


def test_damaged_code_is_an_error(project):
    project.tripline.db().change("UPDATE excerpt SET packed = substr(packed, 1, length(packed) - 9)")
    assert "is damaged" in project.run("touch", status=1).stderr


@pytest.mark.soak
def test_any_wrong_byte_in_stored_code_is_survived(project):
    with closing(sqlite3.connect(project.folder / "tripline.db")) as db:
        key, packed = db.execute("""SELECT id, packed FROM excerpt JOIN function ON id = function_id
                                    WHERE name = 'touch'""").fetchone()
        plain = zlib.decompress(packed[4:])
        for at in range(0, len(plain), 17):
            wrong = plain[:at] + bytes([plain[at] ^ 0x55]) + plain[at + 1:]
            with db:
                db.execute("UPDATE excerpt SET packed = ? WHERE function_id = ?", (packed[:4] + zlib.compress(wrong), key))
            run = subprocess.run([project.tripline.path, "annotate", *FAULTS, "touch"], cwd=project.folder,
                                 capture_output=True, timeout=30)
            assert (run.returncode, b"is damaged" in run.stderr) in ((0, False), (1, True))


def test_a_binary_written_over_during_the_recording_never_lends_its_code(tripline):
    project = Project(tripline)
    before = project.rows("touch")
    output("gcc", "-O0", "-g", "-o", "next", "src/annotated.c", "other.o", cwd=project.folder)
    tripline("record", *FAULTS, "-c", 1, "--stacks", "none", "--", "sh", "-c", "./app && cat next > app")
    db = tripline.db()
    assert any("app" in note and re.search("written over in place|have no names", note)
               for (note,) in db.rows("SELECT text FROM note"))
    hot = db.value("""SELECT function_id FROM function_events WHERE module = 'app' AND event = 'page-faults'
                      AND session_id = 2 AND samples >= 301""")
    for (note,) in db.rows("SELECT note FROM notes WHERE note GLOB '*written over*' AND is_warning"):
        assert note in tripline("annotate", *FAULTS, "--format", "csv", f"id:{hot}").stderr
    rows = project.rows(*FAULTS, f"id:{hot}")
    assert [row["bytes"] for row in rows] in ([None] * len(rows), [row["bytes"] for row in before])


def test_a_name_may_lack_its_scope_unless_another_function_has_just_that_name(tripline, spawn):
    script = Script()
    for name in ("ns::Lexer::next(int)", "main.work", "network", "a::run()", "b::run()", "ns::stop()"):
        script.function(name, calls=1, samples=1)
    script.function("stop", calls=1, samples=1).write(spawn)
    for typed, meant in (("next", "ns::Lexer::next(int)"), ("Lexer::next@app", "ns::Lexer::next(int)"),
                         ("work", "main.work"), ("stop", "stop")):
        assert tripline.json("annotate", typed)[0]["function"] == meant
    assert "is ambiguous: a::run" in tripline("annotate", "run", status=1).stderr


def test_a_line_has_what_its_inlined_code_called(shared):
    rows = shared.rows(*FAULTS, "--by", "line", "main")
    assert by_line(rows, "inlined_callee_samples") == {line_of("calls by way of a copy"): 1}
    assert re.search(r"^ +1 +annotated.c:\d+ +relay\(", shared.run(*FAULTS, "--by", "line", "main").stdout, re.M)


def check_against_the_session(tripline, most):
    """The hottest functions of a real program, whose hot calls tripline has patched."""
    db = tripline.db()
    functions = db.rows("""SELECT function_id, samples, total_samples, path FROM profile JOIN modules USING (module_id)
                           WHERE samples > 0 ORDER BY samples DESC LIMIT ?""", most)
    assert functions
    for function_id, samples, total, path in functions:
        rows = tripline.json("annotate", f"id:{function_id}")
        assert {(row["address"], row["line"]): row["samples"] for row in rows if row["samples"]} == {
            (address, line): count for address, line, count in db.rows(
                """SELECT address, line, count(*) FROM samples JOIN events USING (event_id)
                   WHERE function_id = ? AND ns_per_event IS NOT NULL AND NOT is_overhead GROUP BY 1, 2""", function_id)}
        assert sum(row["samples"] + row["callee_samples"] for row in rows) == total
        if path.startswith("/"):
            hot = [row for row in rows if not row["is_cold"]]
            end = hot[-1]["address"] + len(hot[-1]["bytes"]) // 2
            truth = objdump(path, f"--start-address={hot[0]['address']}", f"--stop-address={end}")
            assert [(row["address"], row["bytes"]) for row in hot] == [(at, code) for at, (code, _) in truth.items()]


def test_sqlite_agrees_with_objdump_and_the_samples(tripline):
    tripline("record", "--", programs.sqlite_work(), 2000)
    check_against_the_session(tripline, 4)


@pytest.mark.soak
@pytest.mark.parametrize("command", [
    ("/usr/bin/python3", "-c", "import json\nfor i in range(100000): json.loads(json.dumps([i, str(i)]))"),
    ("node", "-e", "for (let i = 0; i < 1e6; i++) JSON.parse(JSON.stringify([i, `${i}`]))")], ids=["python", "node"])
def test_interpreters_agree_with_objdump_and_the_samples(tripline, command):
    tripline("record", "--", needs(command[0]), *command[1:])
    check_against_the_session(tripline, 40)
