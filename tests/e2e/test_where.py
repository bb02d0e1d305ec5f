"""Selecting by --where and from files, in `functions` and in `record`."""

import os
import shutil

import pytest

from harness import code_snapshot
from harness.images import run

COLUMNS = ("function, module, file, namespace, class, size, instructions, blocks, loops, complexity, callees, "
           "indirect_calls, source_lines, called_in_loop")
ENDLESS = "(with recursive n(x) as (select {} union all select x + 1 from n) select count(*) from n)"

# app -> libmiddle -> libdeep. The plugin calls libdeep too. libother has a `deep_work` of its own.
SOURCES = {
    "deep": """
        void deep_leaf(void) {} void deep_work(void) { deep_leaf(); } void deep_spare(void) {}
        void deep_alias(void) __attribute__((weak, alias("deep_work")));""",
    "other": "void other_leaf(void) {} void deep_work(void) { other_leaf(); }",
    "middle": "void deep_work(void); void middle_work(void) { deep_work(); } void middle_idle(void) {}",
    "plugin": """
        void deep_spare(void); static void plugin_inner(void) { deep_spare(); }
        void plugin_main(void) { plugin_inner(); } void plugin_idle(void) {}""",
    "app": r"""
        #include <dlfcn.h>
        #include <stdio.h>
        void middle_work(void), middle_idle(void);
        void ping(int n);
        void pong(int n) { if (n) ping(n - 1); }
        void ping(int n) { pong(n); if (!n) middle_work(); }
        void solve(void) { for (int i = 0; i < 3; i++) ping(1); }
        void idle(void) { middle_idle(); }
        void by_pointer(void (*f)(void)) { f(); }
        int main(int argc, char **argv) {
            puts("ready");
            fflush(stdout);
            getchar();
            solve(); idle(); by_pointer(idle);
        #ifdef OPENS
            ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plugin_main"))();
        #endif
            puts("done");
            fflush(stdout);
            getchar();
        }""",
}
ON_PATH = {"main", "solve", "ping", "pong"}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("where")
    (folder / "lib").mkdir()

    def make(output, source, *flags):
        run("gcc", "-xc", "-", "-O0", "-g", "-fPIC", "-o", folder / output, f"-L{folder}/lib",
            f"-Wl,-rpath-link,{folder}/lib", *flags, input=SOURCES[source])

    make("lib/libdeep.so", "deep", "-shared")
    make("lib/libother.so", "other", "-shared")
    make("lib/libmiddle.so", "middle", "-shared", "-ldeep")
    make("lib/libplugin.so", "plugin", "-shared", "-ldeep")
    make("app", "app", "-lmiddle", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib")
    make("opener", "app", "-DOPENS", "-lmiddle", "-Wl,--disable-new-dtags,-rpath,${ORIGIN}/lib")
    make("runpath", "app", "-lmiddle", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib")
    return folder


@pytest.fixture(scope="module")
def flow(build):
    return build("control_flow.c", flags="-O0")


def rows(tripline, *arguments, **options):
    return tripline.json("functions", *arguments, **options)


def picked(tripline, program, condition, **options):
    return {row["function"] for row in rows(tripline, program, "--where", condition, **options)}


def counted(tripline):
    db = tripline.db()
    assert not db.rows("SELECT function FROM profile WHERE calls IS NULL AND why_uncounted IS NULL")
    return {name: calls for name, calls in db.calls().items() if calls is not None}


@pytest.mark.parametrize("condition, expected", [
    ("reaches('deep_leaf')", ON_PATH),
    ("reaches('deep_alias')", ON_PATH),
    ("reaches('@libdeep')", ON_PATH),
    ("reaches('middle_idle')", {"main", "idle"}),
    ("reaches('solve')", {"main", "solve"}),
    ("reaches('write') and module = 'app' and not matches('_*')", {"main"}),
    ("reached_from('solve')", {"solve", "ping", "pong"}),
    ("reached_from('by_pointer')", {"by_pointer"}),
    ("depth_from('main') = 1", {"solve", "idle", "by_pointer"}),
    ("depth_from('main') > 2", {"pong"}),
    ("called_in_loop and not matches('_*')", {"ping"}),
    ("exists (select 1 from (values ('middle_idle'), ('pong')) where reaches(column1))", ON_PATH | {"idle"}),
    ("REACHES ( \"deep_leaf\" ) and not function glob 'p*'", {"main", "solve"}),
    ("WHERE function regexp '^p[io]ng$'; -- both", {"ping", "pong"}),
    ("function in ('reaches(', '#', '--', 'idle')", {"idle"}),
])
def test_conditions(tripline, tree, condition, expected):
    assert picked(tripline, tree / "app", condition) == expected


def test_every_option_must_agree(tripline, tree):
    listed = rows(tripline, tree / "app", "--where", "reaches('deep_leaf') or 0", "--where", "loops = 0", "--exclude",
                  "pong", "--include", "p*", "--include", "solve")
    assert [row["function"] for row in listed] == ["ping"]


def test_the_preview_shows_what_the_condition_asks_and_what_cannot_be_seen(tripline, tree):
    result = tripline("functions", tree / "app", "--where", "depth_from('main') = 1 and loops")
    assert result.stdout.split("\n")[0].split()[3:6] == ["size", "loops", "depth_from('main')"]
    assert result.stdout.split("\n")[1].split()[4:6] == ["1", "1"]
    assert "cannot see indirect calls" in result.stderr
    assert not tripline("functions", tree / "app", "--where", "size > 1").stderr
    assert "reaches('typo') matches no function" in tripline("functions", tree / "app", "--where", "not reaches('typo')").stderr


def test_libraries_are_found_and_bound_as_the_loader_does(tripline, tree):
    # A RUNPATH does not serve the libraries below, so libdeep is missing: only its name is known.
    result = tripline("functions", tree / "runpath", "--where", "reaches('deep_leaf')", status=1)
    assert "libdeep.so cannot be found" in result.stderr
    assert picked(tripline, tree / "runpath", "reaches('deep_w*')") == ON_PATH
    assert picked(tripline, tree / "runpath", "reaches('deep_work@libdeep')") == ON_PATH
    assert picked(tripline, tree / "runpath", "reaches('deep_leaf')", env={"LD_LIBRARY_PATH": tree / "lib"}) == ON_PATH
    preload = {"LD_PRELOAD": tree / "lib/libother.so"}
    assert picked(tripline, tree / "app", "reaches('other_leaf')", env=preload) == ON_PATH
    tripline("functions", tree / "app", "--where", "reaches('deep_leaf')", env=preload, status=1)


def test_a_symbol_is_bound_by_its_version(tripline, tmp_path):
    (tmp_path / "versions").write_text("OLD { global: work; }; NEW { global: work; } OLD;")
    run("gcc", "-xc", "-", "-shared", "-fPIC", "-o", tmp_path / "libv.so", f"-Wl,--version-script={tmp_path}/versions",
        input="""void old_work(void) {} void new_work(void) {}
                 __asm__(".symver old_work, work@OLD; .symver new_work, work@@NEW");""")
    run("gcc", "-xc", "-", "-xnone", tmp_path / "libv.so", "-o", tmp_path / "app",
        input="""void work(void); __asm__(".symver work, work@OLD"); int main(void) { work(); }""")
    assert picked(tripline, tmp_path / "app", "reaches('old_work') and not reaches('new_work')") == {"main"}


def test_a_call_through_a_register_that_was_given_the_address_is_seen(tripline, tmp_path):
    run("gcc", "-xassembler", "-", "-o", tmp_path / "app", input="""
        .text; .globl main
        .type leaf, @function; leaf: nop; ret; .size leaf, . - leaf
        .type main, @function; main: push %rbx; lea leaf(%rip), %rbx; call *%rbx; pop %rbx; ret; .size main, . - main
        .section .note.GNU-stack, "", @progbits\n""")
    assert "main" in picked(tripline, tmp_path / "app", "reaches('leaf')")


def test_rusts_calls_through_the_got_are_seen(tripline, tmp_path):
    run("rustc", "-", "-O", "-o", tmp_path / "hello", input="""
        #[no_mangle] #[inline(never)] pub fn once() { println!("a"); }
        #[no_mangle] #[inline(never)] pub fn often(n: usize) { for _ in 0..n { println!("b"); } }
        fn main() { once(); often(std::env::args().count()); }""")
    assert {"once", "often"} <= picked(tripline, tmp_path / "hello", "reaches('std::io::stdio::_print')")
    listed = rows(tripline, tmp_path / "hello", "--where", "matches('core::ptr::drop_in_place') and class || namespace <> ''")
    assert {(row["namespace"], row["class"]) for row in listed} == {("core::ptr", "")}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_namespaces_and_classes(tripline, build, debug):
    listed = rows(tripline, build("scopes.cc", flags=f"-O0 {debug}"), "--properties")

    def scope(part):
        (found,) = {(row["namespace"], row["class"]) for row in listed if part in row["function"]}
        return found

    # Without debug information, only the capital letter speaks for or against a class.
    assert scope("opened") == (("Shop", "") if debug == "-g" else ("", "Shop"))
    assert scope("shelf::count") == scope("shelf::operator<") == ("Shop::stock", "shelf")
    assert scope("Label::print") == ("Shop::stock", "shelf::Label")
    assert scope("::open<") == ("Shop::stock", "box")
    assert scope("tidy") == ("Shop::stock", "")
    assert scope("hidden") == ("(anonymous namespace)", "")
    assert scope("Till::ring") == ("", "Till")
    assert scope("::size() const") == ("std", "vector")
    assert scope("main") == ("", "")
    (main,) = (row for row in listed if row["function"] == "main")
    assert (main["file"] or "").endswith("scopes.cc") == (debug == "-g") == (main["source_lines"] is not None)


IN_LIBRARIES = {"solve": 1, "ping": 6, "pong": 6, "middle_work": 3, "deep_work": 3, "deep_leaf": 3}


@pytest.mark.parametrize("launcher, condition, more", [
    ([], "reaches('deep_leaf')", {"main": 1}),
    (["env"], "reached_from('solve')", {}),
    (["sh", "-c", '"$0"; true'], "reaches('deep_leaf')", {"main": 1}),
], ids=["direct", "exec", "shell"])
def test_record_selects_across_libraries_that_are_not_loaded_yet(tripline, tree, launcher, condition, more):
    tripline("record", "--no-sample", "--where", condition, "--", *launcher, tree / "app", input="")
    assert counted(tripline) == {**IN_LIBRARIES, **more}
    assert tripline.db().value("SELECT why_uncounted FROM profile WHERE function = 'idle'") == "not selected"


def test_attach_and_its_preview_agree(tripline, spawn, tree):
    target = spawn(tree / "app")
    target.expect("ready")
    listed = rows(tripline, "-p", target.pid, "--where", "reached_from('solve')")
    assert {row["function"] for row in listed} == set(IN_LIBRARIES)
    with tripline.attach(target, "--where", "reached_from('solve')"):
        assert target.ask() == "done"
    assert counted(tripline) == IN_LIBRARIES
    assert "reached_from" in tripline("report").stdout


def test_a_plugin_is_selected_when_it_is_opened_and_what_comes_too_late_is_told(tripline, tree):
    result = tripline("record", "--no-sample", "--where", "reached_from('plugin_main')", "--", tree / "opener",
                      tree / "lib/libplugin.so", input="")
    assert counted(tripline) == {"plugin_main": 1, "plugin_inner": 1}
    assert "picks more of libdeep.so" in result.stderr and "matches no" not in result.stderr


def test_attach_waits_for_a_module_that_the_condition_names(tripline, spawn, tree):
    target = spawn(tree / "opener", tree / "lib/libplugin.so")
    target.expect("ready")
    with tripline.attach(target, "--where", "module = 'libplugin.so' and reaches('deep_spare')"):
        assert target.ask() == "done"
    assert counted(tripline) == {"plugin_main": 1, "plugin_inner": 1}


@pytest.mark.parametrize("condition, message", [
    ("sizee > 1", "no such column: sizee"),
    ("size >", "incomplete input"),
    ("calls('f')", "no such function: calls"),
    (" # nothing", "empty"),
    ("1) or (1", "syntax error"),
    ("1 limit 0", "syntax error"),
    ("1; attach 'made.db' as made", "syntax error"),
    ("1; vacuum into 'made.db'", "syntax error"),
    ("load_extension('libm.so.6')", "not authorized"),
    ("writefile('made.db', 'x')", "no such function"),
    ("(select count(*) from pragma_database_list)", "not authorized"),
    ("size > $LIMIT", "no parameters"),
    ("0 and reaches('')", "a pattern is empty"),
    ("reaches('a', 'b')", "takes one pattern"),
    ("reaches('0x1-0x2')", "needs its @MODULE"),
    ("function regexp '('", "regular expression"),
    ("function regexp '((a{200}){200}){200}'", "is too large"),
    ("1 /* and more", "lacks its closing"),
])
def test_a_wrong_condition_is_refused_before_anything_runs(tripline, condition, message):
    result = tripline("record", "--where", condition, "--", "touch", "ran", status=125)
    assert message in result.stderr and COLUMNS in result.stderr
    assert not os.listdir(tripline.folder)
    assert message in tripline("functions", "true", "--where", condition, status=2).stderr


def test_an_enormous_condition_is_refused(tripline, flow):
    computed = ("exists (with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000) "
                "select 1 from n where reaches('f' || i))")
    for condition, message, status in [
        ("1" + " " * 2**20, "longer than 1 MiB", 2),
        ("1 in (" + ", ".join(f"reaches('f{n}')" for n in range(1025)) + ")", "1024 different patterns", 2),
        (computed, "1024 different patterns", 1),
        (f"function regexp '{'(' * 50000}'", "is too large", 2),
        (f"function regexp '[]{{]{'+' * 40}'", "is too large", 2),
    ]:
        (tripline.folder / "condition").write_text(condition)
        assert message in tripline("functions", flow, "--where", "@condition", status=status).stderr


def test_a_condition_that_never_ends_is_stopped(tripline, flow):
    result = tripline("functions", flow, "--where", f"function = 'leaf' and {ENDLESS.format('blocks')}", status=1)
    assert "at leaf in control_flow" in result.stderr and "does not seem to end" in result.stderr


@pytest.mark.parametrize("condition, message", [
    ("size > 1e9", "matches nothing"),
    ("reaches('typo')", "reaches('typo') matches no function"),
    ("function glob '*dle_idle' and json(function)", "at middle_idle in libmiddle.so: malformed JSON"),
])
def test_no_match_and_a_failure_leave_the_target_alone(tripline, spawn, tree, condition, message):
    result = tripline("record", "--where", condition, "--", tree / "app", input="", status=125)
    assert message in result.stderr and result.stderr.count("--where") == 1 and not result.stdout
    target = spawn(tree / "app")
    target.expect("ready")
    before = code_snapshot(target.pid), open(f"/proc/{target.pid}/maps").read()
    assert message in tripline("record", "--where", condition, "-p", target.pid, status=125).stderr
    assert message in tripline("functions", "--where", condition, "-p", target.pid, status=1).stderr
    assert (code_snapshot(target.pid), open(f"/proc/{target.pid}/maps").read()) == before


def test_no_match_and_a_failure_that_come_later_are_told(tripline, tree):
    command = ["--no-sample", "--", tree / "opener", tree / "lib/libplugin.so"]
    result = tripline("record", "-q", "--where", "size > 1e9", *command, input="")
    assert "matches nothing" in result.stderr and "done" in result.stdout
    result = tripline("record", "--where", "module <> 'libplugin.so' or json(function)", *command, input="", status=125)
    assert "malformed JSON" in result.stderr and "done" in result.stdout
    assert counted(tripline).keys() >= {"solve"} and "plugin_main" not in counted(tripline)


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"),
                                               ("latin-1", "\r")])
def test_selections_are_read_from_files(tripline, flow, encoding, newline):
    def write(name, text):
        (tripline.folder / name).write_bytes(text.replace("\n", newline).encode(encoding))
        return f"@{name}"

    patterns = write("patterns", "leaf\n# it's déjà vu\n\n  *_loop \t# two\nchoose@control_flow")
    assert {row["function"] for row in rows(tripline, flow, "--include", patterns)} == {"leaf", "before_loop", "choose"}
    assert {row["function"] for row in rows(tripline, flow, "--include", "*e*f", "--include", "main", "--exclude",
                                            patterns)} == {"main"}
    condition = write("condition", "# it's déjà vu\n\nloops > 0 -- it's hot\n/* and\n */ and callees > 1;\n")
    assert picked(tripline, flow, condition) == {"nested"}


def test_record_reads_files_too(tripline, flow):
    (tripline.folder / "patterns").write_text("leaf\n*_loop\n")
    (tripline.folder / "condition").write_text("called_in_loop\n")
    tripline("record", "--include", "@patterns", "--filter", "@patterns", "--where", "@condition", "--", flow)
    assert counted(tripline).keys() == {"leaf"}


def test_an_at_sign_means_a_module_unless_it_names_a_list(tripline, flow):
    shutil.copy(flow, tripline.folder / "app")
    everything = rows(tripline, "app")
    for pattern in ["@app", "@./app", "@*/app"]:
        assert rows(tripline, "app", "--include", pattern) == everything
    (tripline.folder / "control_flow").write_text("#!/bin/sh\nexec .libs/control_flow\n")
    assert len(rows(tripline, flow, "--include", "@control_flow")) == len(everything)
    assert len(rows(tripline, flow, "--include", "@/dev/stdin", input="main\n")) == 1
    (tripline.folder / "empty").write_text("# nothing\n")
    (tripline.folder / "wrong").write_text("main\n\n0x2-0x1\n")
    assert rows(tripline, "app", "--exclude", "@empty") == everything
    for option, value, message in [
        ("--include", "@lists/hot", "cannot read lists/hot"), ("--include", "@hot.txt", "cannot read hot.txt"),
        ("--include", "@empty", "has no pattern"), ("--exclude", "@wrong", "wrong, line 3"),
        ("--where", "@absent", "cannot read absent"), ("--where", "@app", "not text"),
        ("--where", "@empty", "empty: the condition is empty"),
    ]:
        assert message in tripline("functions", "app", option, value, status=2).stderr


def test_a_long_list_picks_what_its_patterns_do_one_by_one(tripline, build):
    program = build("scopes.cc", flags="-O0 -g")
    forms = ["Shop::opened", "Shop::stock::shelf::count()", "_ZN4Till4ringEv", "hidden", "Shop::stock::box::open",
             "Shop::stock::box<int>::open", "Shop::stock::shelf::operator<", "std::vector::size@scopes", "main"]
    (tripline.folder / "list").write_text("\n".join(["_start"] * 200 + forms))
    singly = {row["function"] for form in ["_start", *forms] for row in rows(tripline, program, "--include", form)}
    assert len(singly) == 9
    assert {row["function"] for row in rows(tripline, program, "--include", "@list")} == singly
