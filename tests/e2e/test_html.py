"""report --html in headless Chromium, against `report` and against sessions whose numbers are known."""

import itertools
import math
import random
import re

import pytest

from harness import PROGRAMS, ROOT, build, needs
from harness.browser import Browser, find_browser
from harness.scripted import MS, Script

HOSTILE = ("</script><script>window.ran=1</script>", "<img/src=x/onerror=window.ran=1>", "<!--<script>", "\"'`${ran=1}\\",
           "&lt;b&gt;", "__proto__", "{{data}}")
VIEWS = ("functions", "flame", "code", "threads", "session")
NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def browser():
    with Browser(find_browser() or pytest.skip("Chromium is not installed")) as started:
        yield started


@pytest.fixture
def page(browser, tripline):
    """page("--per", "f") writes the page of the test's session and opens it. It may load nothing, and throw nothing."""

    def check():
        assert not browser.problems
        assert len(browser.requests) == 1

    def open_page(*arguments, at=""):
        if opened:
            check()
        opened.append(tripline.folder / f"{next(NUMBERS)}.html")
        assert tripline("report", "--html", opened[-1], *arguments).stdout == ""
        return browser.open(opened[-1], at)

    opened = []
    yield open_page
    check()


def shop(**options):
    """Of 400 samples, the last 100 are the second thread's."""
    script = Script(**{"label": "shop", "stacks": True} | options).order("module", "/lib/libc.so.6")
    script.function("main", calls=1).function("parse", calls=3000, inlined=True).function("sign", calls=10)
    script.function("compare", calls=4_000_000).function("free", calls=2_000_000, module=2)
    script.function("spin", calls=77, why="a trap that turned hot").function("never").order("calls", 2, 4, 1_000_000)
    script.stack("main parse", 20).stack("main parse+peek compare", 80).stack("main sign", 200)
    return script.stack("main compare", 100, thread=2)


def id_of(tripline, function):
    return tripline.db().value("SELECT function_id FROM profile WHERE function = ?", function)


def names(browser):
    return browser.each("#joint td.name", "e.title")


def frames(browser):
    """(depth, name, count, share of the width)"""
    return sorted(map(tuple, browser.each(".frame", """[e.offsetTop / 20, ...["span", "small"].map(
        tag => e.querySelector(tag)?.textContent ?? ""), Math.round(100 * (e.offsetWidth + 1) / e.parentNode.offsetWidth)]""")))


def figures_in_terminal(tripline, *arguments):
    table = tripline("report", "-n", 0, *arguments, env={"COLUMNS": 300}).stdout.split("\n\n")[1]
    return {cells[-2]: cells[:-2] for line in table.splitlines()[1:] if (cells := re.split(r"\s{2,}", line.strip()))}


def figures_in_page(browser):
    return {name: [cell for cell in cells if cell]
            for name, *cells, _ in browser.each("#joint tbody tr", "[...e.cells].map(cell => cell.textContent)")}


def test_every_figure_of_the_table_reads_as_in_the_terminal(tripline, spawn, page):
    rng = random.Random(1)
    script = Script(stacks=True).order("event", "page-faults", False, False).function("unit", calls=16)
    for name in (f"f{number}" for number in range(80)):
        script.function(name, calls=int(10 ** rng.uniform(-0.5, 13)), inlined=rng.random() < 0.2,
                        why=rng.choice([None, None, None, "left out"]))
        script.stack(f"unit {name}", rng.choice([0, 1, 5, 32]), period=rng.choice([MS, 1125, rng.randint(1, 10**9)]))
        script.stack(name, rng.choice([0, 7]), event=2, period=rng.randint(1, 10**5))
    script.write(spawn)
    for options in ((), ("--per", "unit")):
        assert figures_in_page(page(*options)) == figures_in_terminal(tripline, *options)


def test_the_table_sorts_searches_and_divides(spawn, page):
    shop().write(spawn)
    browser = page()
    assert names(browser)[:3] == ["sign", "compare", "parse"] and "never" not in names(browser)
    assert names(browser.click("#joint th.calls button")) == ["compare", "free", "parse", "spin", "sign", "main"]
    assert names(browser.click("#joint th.self-call button"))[:3] == ["sign", "parse", "compare"]
    assert names(browser.click("#joint th.self-call button"))[:3] == ["compare", "parse", "sign"]
    assert names(browser.search("P*E")) == ["compare", "parse"]
    assert browser.each("#tally") == ["2 of 6 functions, with 200 ms (50.0%)"]
    assert names(browser.search("@libc")) == ["free"]
    browser.press("Escape").click("#joint td.name", "parse").click("#divide")
    assert figures_in_page(browser)["sign"][1:4] == ["66.7 µs", "66.7 µs", "0.00333"]
    assert browser.press("ArrowDown").each("#details h2") == ["sign"]


def test_a_name_that_lacks_room_keeps_its_most_telling_part(spawn, page):
    brief = {"encoding/json.(*decodeState).rescanLiteral": "…rescanLiteral",
             "v8::Handle<v8::String> v8::internal::StringTable::Lookup<v8::Key<char> >(v8::Key<char>*)": "…StringTable::Lookup",
             "<alloc::vec::Vec<T> as core::ops::Drop>::drop_all_the_elements": "…drop_all_the_elements",
             "a_rather_long_name_in_plain_c.constprop.0": "a_rather_long_name_in_plain…"}
    script = Script()
    for number, name in enumerate(brief):
        script.function(name, calls=1000 ** (1 + number), samples=10)
    script.write(spawn)
    assert sorted(page().each("#plot .label")) == sorted(brief.values())


def test_the_plot_tells_slow_from_often(tripline, spawn, page):
    shop().function("rare", calls=1).stack("main rare", 1).write(spawn)
    browser = page()
    dots = [f"#plot circle[data-id='{id_of(tripline, name)}']" for name in ("parse", "sign", "compare")]
    parse, sign, compare = (browser.each(dot, "[e.cx.baseVal.value, e.cy.baseVal.value]")[0] for dot in dots)
    assert len(browser.each("#plot circle[data-id]")) == 3
    assert (compare[0] - sign[0]) / (parse[0] - sign[0]) == pytest.approx(math.log(5e6 / 10) / math.log(3000 / 10), abs=0.01)
    assert (compare[1] - sign[1]) / (parse[1] - sign[1]) == pytest.approx(math.log(20e6 / 36) / math.log(3000), abs=0.01)
    assert sign[0] < compare[0] and sign[1] < compare[1]
    assert browser.each("#verdict")[0].startswith("Slow calls: 10 calls of 20.0 ms on average")
    assert browser.click(dots[2]).each("#verdict")[0].startswith("Called often: 5,000,000 calls of 36.0 ns")


def test_the_flame_graph_has_counts_and_zooms_inverts_and_splits(spawn, page):
    shop(off_cpu=True).wait("main sign", "read", 50 * MS).write(spawn)
    browser = page(at="#flame")
    whole = [(0, "all", "", 100), (1, "main", "Σ 1", 100), (2, "compare", "Σ 5,000,000", 25), (2, "parse", "Σ 3,000", 25),
             (2, "sign", "Σ 10", 50), (3, "peek", "", 20), (4, "compare", "Σ 5,000,000", 20)]
    assert frames(browser) == whole
    assert "200 ms ±14% (50.0%)" in browser.hover(".frame", "sign").each("#tooltip dd")
    assert frames(browser.click(".frame", "parse"))[2:] == [
        (2, "parse", "Σ 3,000", 100), (3, "peek", "", 80), (4, "compare", "Σ 5,000,000", 80)]
    assert browser.each("#details h2") == ["parse"]
    assert frames(browser.press("Escape")) == whole
    assert browser.search("compare").each("#matched") == ["45.0% under matches"]
    browser.press("Escape").click("button", "From the leaves").click("button", "Inlined frames")
    assert [(depth, name, width) for depth, name, _, width in frames(browser) if width > 5] == [
        (0, "all", 100), (1, "compare", 45), (1, "sign", 50), (2, "main", 25), (2, "main", 50), (2, "parse", 20), (3, "main", 20)]
    browser.click("button", "From the top").value("(e => (e.value = 1, e.dispatchEvent(new Event('change'))))(document.querySelector('select'))")
    assert [frame[1] for frame in frames(browser.settle())][1:] == ["main", "compare"]
    assert [frame[1] for frame in frames(browser.click("button", "blocked time"))][:3] == ["all", "main", "sign"]


def test_each_thread_has_its_timeline_and_its_own_counts(tripline, spawn, page):
    shop().write(spawn)
    browser = page(at=f"#threads/{id_of(tripline, 'compare')}")
    assert browser.each(".in-lane span") == ["4,000,000 calls", "20.0 ns/call ±22%", "1,000,000 calls", "100 ns/call ±20%"]
    browser.drag(".timeline", start=0.052, end=0.148)
    assert browser.each("#stretch h2")[0].endswith("for 100 ms from 50.0 ms: 100 samples")
    assert [(row["function"], row["self"]) for row in browser.rows("#stretch table")] == [("compare", "51.0 ms"), ("sign", "49.0 ms")]


def test_callers_without_edges_come_from_stacks(tripline, spawn, page):
    shop().write(spawn)
    browser = page(at=f"#functions/{id_of(tripline, 'compare')}")
    assert browser.rows("#callers") == [{"callers": "main", "total": "100 ms", "all calls": "1"},
                                        {"callers": "parse", "total": "80.0 ms", "all calls": "3,000*"}]
    assert [row["callees"] for row in browser.click("#callers button", "main").rows("#callees")] == ["sign", "parse", "compare"]
    browser.value("new Promise(done => (addEventListener('hashchange', done), history.back())).then(() => 0)")
    assert browser.settle().each("#details h2") == ["compare"]


def test_a_recorded_program_has_its_exact_edges_and_threads(tripline, build, page):
    tripline("record", "-q", "-g", "--", build("four_threads.c"))
    browser = page().search("work @four").click("#joint td.name", "work")
    assert [(row["callers"], row["calls"]) for row in browser.rows("#callers")] == [("run", "8,000,000")]
    assert browser.click("#to-threads").each(".in-lane span").count("2,000,000 calls") == 4


def test_source_and_instructions_have_annotates_figures_and_lead_to_each_other(tripline, spawn, page):
    source = tripline.folder / "app.c"
    source.write_text((PROGRAMS / "annotated.c").read_text().replace("own store", HOSTILE[0]))
    spawn.run(needs("gcc"), "-O2", "-g", "-c", "-DOTHER", "app.c")
    spawn.run("gcc", "-O2", "-g", "-o", "app", "app.c", "app.o")
    tripline("record", "-q", "-g", "--", "./app")
    browser = page(at=f"#code/{id_of(tripline, 'dispatch')}")
    truth = tripline.json("annotate", "dispatch")
    assert [text.split() for text in browser.each("#instructions code")] == [row["instruction"].split() for row in truth]
    assert browser.each("#lines .callee") == ["20× odd", "10× even", "11× strtol", "1× twin"]
    browser.click("#lines code", "total += strtol")
    assert browser.each("#instructions [aria-selected=true] .where", "parseInt(e.textContent.replace('›', ''), 16)") == [
        row["address"] for row in truth if "strtol" in row["source"]]
    target = browser.each("#instructions .jump code")[0].split()[1]
    assert browser.click("#instructions .jump").each("#instructions [aria-selected=true] .where") == [f"› {target}"]
    assert browser.click("#lines .callee", "20×").each("#code h2") == ["odd"]

    lengthy = page(at=f"#code/{id_of(tripline, 'lengthy')}")
    assert len(lengthy.each("#instructions .item")) < 100
    while lengthy.each("#instructions .fold"):
        lengthy.click("#instructions .fold button")
    assert lengthy.each("#instructions code").count("nop") == 200

    touch = f"#code/{id_of(tripline, 'touch')}"
    (tripline.folder / "moved").mkdir()
    source.rename(tripline.folder / "moved" / "app.c").write_text(
        (tripline.folder / "moved" / "app.c").read_text().replace("*page = 2", "*page = 4"))
    browser = page("--source", "moved", at=touch)
    assert "changed" in browser.each("#code .warning")[0]
    assert {"(changed)", f"pages[i * PAGE] = 1; /* {HOSTILE[0]} */"} <= set(browser.each("#lines code"))
    private = tripline("report", "--html", "-", "--source", "moved", "--no-code").stdout
    assert "i * PAGE" not in private and "%rax" not in private


def test_a_line_has_its_own_samples_and_those_of_its_callees(spawn, page):
    Script(stacks=True).stack("f:3", 30).stack("f:4", 10).stack("f:5 g:9", 7).write(spawn)
    rows = page(at="#code").click("button", "Source").each("#lines .item", "[...e.cells].map(cell => cell.textContent)")
    assert [row[:4] for row in rows if any(row[:3])] == [["75.0%", "30", "", "3"], ["25.0%", "10", "", "4"], ["", "", "7", "5"]]


def test_a_sum_shows_the_spread_across_its_parts(tripline, spawn, page):
    for name, size in (("a.db", 10), ("b.db", 30)):
        Script().function("f", calls=100 * size, samples=size).write(spawn, name)
    tripline("merge", "--sum", "a.db", "b.db")
    browser = page(at="#threads")
    assert [list(row.values()) for row in browser.rows("#spread")] == [
        ["self", "10.0 ms", "20.0 ms", "30.0 ms"], ["calls", "1,000", "2,000", "3,000"]]
    assert browser.each(".lane-name small[title]") == ["b.db:1", "a.db:1"]


def test_hostile_text_stays_text_in_every_view(spawn, page):
    script = Script(label=HOSTILE[0], command=HOSTILE[1], stacks=True).order("note", HOSTILE[0])
    script.order("module", f"/lib/{HOSTILE[2]}").order("thread", 21, 20, HOSTILE[1], HOSTILE[0])
    for name in (*HOSTILE, "\x1b[31m\udcff\u202e"):
        script.function(name, calls=5, module=2).stack(f"{HOSTILE[0]} {name}", 20, thread=3)
    script.function("left", calls=1, why=HOSTILE[1]).write(spawn)
    browser = page()
    assert set(names(browser)) == {*HOSTILE, "\\x1b[31m\\xff\\u202e", "left"}
    assert browser.value("document.title") == f"{HOSTILE[0]} · tripline" and browser.each("h1 code") == [HOSTILE[1]]
    assert browser.click("#to-flame").hover(".frame", "</script>").each("#tooltip b") == [HOSTILE[0]]
    assert f"{HOSTILE[1]} 21" in browser.click("#to-threads").each(".lane-name b")
    for view in VIEWS:
        assert browser.click(f"#to-{view}").each("img, #app script") == []
    assert HOSTILE[0] in browser.each("#summary dd")
    assert browser.value("[window.ran, document.scripts.length]") == [None, 4]


@pytest.mark.parametrize("script, words", [
    (lambda: Script(stacks=True), "No function was called or sampled"),
    (lambda: Script(sample=False).function("f", calls=3), "record without --no-sample"),
    (lambda: Script(count=False).function("f", samples=30), "record without --stacks none"),
    (lambda: Script(stat=True, count=False, sample=False).counter("cycles", 1234567), "1,234,567"),
], ids=["empty", "counts", "samples", "stat"])
def test_a_session_that_lacks_something_says_so(spawn, page, script, words):
    script().write(spawn, interrupted=True)
    browser = page()
    seen = " ".join(browser.click(f"#{tab}").value("document.body.innerText") for tab in browser.each("[role=tab]", "e.id"))
    assert words in seen and "interrupted" in browser.each("#warnings")[0]
    assert not re.search("NaN|undefined|Infinity|null|false", seen)


def test_the_colours_follow_the_system_until_the_reader_chooses(spawn, page):
    def is_dark():
        return int(re.search(r"\d+", browser.value("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    shop().write(spawn)
    browser = page()
    assert browser.prefer("dark") and is_dark()
    assert browser.prefer("light") and not is_dark()
    assert browser.click("#theme") and is_dark()


def test_the_page_carries_each_library_with_its_licence(tripline, spawn):
    shop().write(spawn)
    text = tripline("report", "--html", "-").stdout
    files = [path for path in (ROOT / "report/html/vendor").iterdir() if path.name != "README.md"]
    assert files and [path.name for path in files if path.read_text().split("//# source")[0].strip() not in text] == []


@pytest.mark.parametrize("arguments, status, words", [
    (["page.html", "--tree"], 2, "--html takes no option"), (["page.html", "--format", "csv"], 2, "--html takes no option"),
    (["page.html", "--advice"], 2, "--html takes no option"), (["page.html", "--source", "nowhere"], 2, "takes a folder"),
    ([""], 2, "needs a file's name"), (["page.html", "--per", "nothing"], 1, "nothing"), (["page.html", "-s", 9], 1, "9"),
    (["tripline.db"], None, "tripline.db"), (["no/page.html"], 1, "no/page.html"), (["/dev/full"], 1, "No space"),
])
def test_a_failure_is_named_and_leaves_the_files_as_they_were(tripline, spawn, arguments, status, words):
    shop().write(spawn)
    (tripline.folder / "page.html").write_text("earlier")
    before = {path.name: path.read_bytes() for path in tripline.folder.iterdir()}
    result = tripline("report", "--html", *arguments, status=status)
    assert result.returncode and words in result.stderr
    assert {path.name: path.read_bytes() for path in tripline.folder.iterdir()} == before


@pytest.mark.soak
def test_the_page_of_node_sorts_all_rows_and_draws_them_as_they_come_into_sight(tripline, page):
    tripline("record", "-q", "-g", "--", needs("node"), "-e", "for (let i = 0; i < 1e6; i++) JSON.parse(`[${i}]`)")
    browser = page()
    most = tripline.db().rows("SELECT function, calls FROM profile ORDER BY calls DESC LIMIT 1")[0]
    first = browser.click("#joint th.calls button").rows("#joint")[0]
    assert first["calls"].rstrip("*") == f"{most[1]:,}"
    assert len(names(browser)) == 100
    assert len(names(browser.hover("#joint + .note").settle())) > 100
    assert any("JsonParse" in frame[1] for frame in frames(browser.click("#to-flame")))


def test_exact_counts_and_durations(page, tripline):
    tripline("record", "--no-sample", "--blocks", "@statements", "--time", "may_escape", "--time", "loops", "--",
             build("statements.c", flags="-O0"))
    browser = page(at=f"#code/{id_of(tripline, 'main')}")
    lines = tripline.json("annotate", "--by", "line", "main")
    assert browser.each("#lines .count") == [{None: "", 0: "never"}.get(line["count"], str(line["count"])) for line in lines]
    for listing in "#lines", "#instructions":
        assert "loop: entered 1, trips 100, mean 100" in browser.each(f"{listing} .exact")
    browser = page(at=f"#durations/{id_of(tripline, 'may_escape')}")
    assert sorted(list(row.values())[:6] for row in browser.rows("#timings")) == [
        ["loops", "100", "100", "0", "0", "0"], ["may_escape", "100", "66", "0", "34", "0"]]
    assert sum(int(row["calls"] or 0) for row in browser.rows("#histogram")) == 66
    assert "34 never returned" in browser.each("#timing")[0]
