"""Real programs, with every module instrumented, do what they do without tripline."""

import http.client
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import code_snapshot, free_port, needs, wait_for_port
from harness.programs import gofmt
from harness.servers import Postgres
from harness.traced import MODES

PYTHON = "/usr/bin/python3"


def same_as_native(tripline, spawn, mode, *command, input="", timeout=120):
    """Returns the calls by function."""
    native = spawn.run(*command, status=None, input=input, timeout=timeout)
    recorded = tripline("record", "-q", *mode, "--", *command, status=None, input=input, timeout=timeout)
    assert (recorded.stdout, recorded.stderr, recorded.returncode) == (native.stdout, native.stderr, native.returncode)
    assert native.stdout
    return tripline.db().calls()


@MODES
def test_cpython_with_threads_subprocesses_and_c_modules(tripline, spawn, mode):
    script = """
import ctypes, decimal, json, multiprocessing, signal, sqlite3, subprocess, sys, zlib
from concurrent.futures import ThreadPoolExecutor
def job(n):
    return subprocess.check_output(["echo", str(zlib.adler32(json.dumps([n] * n).encode()))])
with ThreadPoolExecutor(3) as threads:
    print(list(threads.map(job, range(6))))
with multiprocessing.Pool(2) as pool:
    print(pool.map(abs, range(-3, 3)))
for _ in range(5):
    print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchall(), decimal.Decimal(2).sqrt())
print(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda n: n + 1)(1), signal.getsignal(signal.SIGTRAP))
sys.exit(3)
"""
    calls = same_as_native(tripline, spawn, mode, needs(PYTHON), "-c", script)
    assert calls["sqlite3_open_v2"] == 5
    assert calls["PyInit__sqlite3"] == 1


def cpython_suite(tripline, spawn, mode, names, timeout):
    if spawn.run(needs(PYTHON), "-c", "import test.test_json", status=None).returncode:
        pytest.skip("CPython's test suite is not installed")

    def outcomes(run):
        return run.returncode, sorted(re.findall(r"^(?:Ran \d+ tests?|OK.*|FAILED.*|(?:FAIL|ERROR): .*)", run.stdout, re.M))

    command = [PYTHON, "-m", "test", "-v", *names]
    native = spawn.run(*command, status=None, timeout=timeout)
    assert outcomes(tripline("record", *mode, "--", *command, status=None, timeout=timeout)) == outcomes(native)
    assert len(outcomes(native)[1]) >= 2 * len(names)


@MODES
@pytest.mark.soak
def test_a_little_of_cpythons_own_suite(tripline, spawn, mode):
    cpython_suite(tripline, spawn, mode, ["test_struct", "test_thread", "test_generators"], 120)


@MODES
@pytest.mark.soak
def test_much_of_cpythons_own_suite(tripline, spawn, mode):
    names = """array ast bz2 builtin bytes codecs collections ctypes datetime decimal dict exceptions faulthandler fork1
               functools gc generators hashlib itertools json list lzma math mmap os pickle posix pty queue re select
               set signal struct subprocess thread threading threadsignals unicode wait4 weakref xml_etree_c zlib""".split()
    cpython_suite(tripline, spawn, mode, [f"test_{name}" for name in names], 3000)


@MODES
@pytest.mark.soak
def test_node(tripline, spawn, mode):
    script = """
const {Worker} = require("worker_threads");
let sum = 0;
for (let i = 0; i < 3e6; i++) sum += String(i).length;
console.log(sum, require("crypto").createHash("sha256").update("x").digest("hex"));
console.log(require("child_process").execSync("echo child").toString());
new Worker("require('worker_threads').parentPort.postMessage(42)", {eval: true}).on("message", console.log);
"""
    assert same_as_native(tripline, spawn, mode, needs("node"), "-e", script)["uv_spawn"] == 1


@MODES
@pytest.mark.soak
def test_a_jvm(tripline, spawn, mode):
    (spawn.folder / "Main.java").write_text("""
public class Main {
    static int depth(int n) { return depth(n + 1) + 1; }
    public static void main(String[] arguments) throws Exception {
        long[] caught = new long[1];
        Thread thread = new Thread(() -> {
            for (int i = 0; i < 300000; i++)
                try { String text = i % 1000 == 0 ? null : "x" + i; caught[0] += text.length(); }
                catch (NullPointerException e) { caught[0]--; }
        });
        thread.start();
        try { depth(0); } catch (StackOverflowError e) { System.out.println("overflow"); }
        System.gc();
        thread.join();
        System.out.println(caught[0]);
    }
}""")
    spawn.run(needs("javac"), "Main.java")
    calls = same_as_native(tripline, spawn, mode, needs("java"), "-cp", ".", "Main")
    assert calls["JNI_CreateJavaVM"] == calls["JVM_GC"] == 1


@MODES
def test_a_go_program(tripline, spawn, mode):
    program, source = gofmt(spawn)
    calls = same_as_native(tripline, spawn, mode, program, input=source)
    assert calls["go/parser.(*parser).parseFuncDecl"] == 3000


@MODES
def test_a_bash_pipeline(tripline, spawn, mode):
    script = "seq 20000 | sort -r | sed s/1/x/ | uniq | head -3; echo ${PIPESTATUS[4]}; (exit 4) & wait $!"
    same_as_native(tripline, spawn, mode, needs("bash"), "-c", script)
    commands = {command.split()[0] for command, in tripline.db().rows("SELECT command FROM threads") if command}
    assert commands >= {"seq", "sort", "sed", "uniq", "head"}


@MODES
def test_make_with_gcc(tripline, spawn, mode):
    (spawn.folder / "a.c").write_text("int b(void);\nint main(void) { return b() - 42; }\n")
    (spawn.folder / "b.c").write_text("int b(void) { return 42; }\n")
    (spawn.folder / "Makefile").write_text("CC = gcc\nrun: a\n\t./a && cksum a\na: a.o b.o\n")
    environment = [needs("env"), "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "CFLAGS", "-u", "LDFLAGS"]
    same_as_native(tripline, spawn, mode, *environment, needs("make"), "-s", "-B", "-j2")
    assert tripline.db().calls(module="a")["b"] == 1


@MODES
def test_perl(tripline, spawn, mode):
    script = 'use POSIX; my %seen; $seen{$_ % 7}++ for 1..1e5; eval { die "x\\n" }; print $@, floor(2.5), `echo y`, $seen{3}'
    assert same_as_native(tripline, spawn, mode, needs("perl"), "-e", script)["perl_run"] == 1


@MODES
def test_zstd_with_two_threads(tripline, spawn, mode):
    (spawn.folder / "numbers").write_text("".join(f"{n * n}\n" for n in range(400_000)))
    script = f"{needs('zstd')} -T2 -B1M -c numbers | tee packed | cksum; zstd -d -c packed | cmp - numbers"
    assert same_as_native(tripline, spawn, mode, "/bin/sh", "-c", script)["pthread_create"] >= 2


@MODES
def test_git(tripline, spawn, mode):
    script = f"""set -e; rm -rf repo; {needs('git')} -c init.defaultBranch=main init -q repo; cd repo
        export GIT_AUTHOR_DATE=@0\\ +0000 GIT_COMMITTER_DATE=@0\\ +0000
        for n in 1 2; do seq ${{n}}00 > file; git add file; git -c user.name=a -c user.email=a@b commit -qm $n; done
        git gc -q; git log --stat"""
    assert same_as_native(tripline, spawn, mode, "/bin/sh", "-c", script)["deflateEnd"] > 0


@pytest.mark.parametrize("command", [["ls", "-l", "/usr"], ["sed", "s/a/b/", "/etc/passwd"], ["bash", "-c", "echo {1..99}"]],
                         ids=lambda command: command[0])
def test_lazy_and_eager_agree_on_every_function(tripline, command):
    for mode in [(), ("--eager",)]:
        tripline("record", "--no-sample", *mode, "--", *command)
    lazy, eager = (tripline.db().calls(session=session) for session in (1, 2))
    counted = [name for name in lazy if lazy[name] is not None and eager[name] is not None]
    assert sum(lazy[name] > 0 for name in counted) > 100
    assert {name: lazy[name] for name in counted} == {name: eager[name] for name in counted}


# Each keeps a thread busy, and answers every line with the same work.
SERVANTS = {
    "Servant.java": """
public class Servant {
    public static void main(String[] arguments) throws Exception {
        Thread busy = new Thread(() -> { for (;;) { new StringBuilder().append(1.5); java.util.concurrent.locks.LockSupport.parkNanos(100000); } });
        busy.setDaemon(true);
        busy.start();
        while (System.in.read() >= 0) {
            System.gc();
            System.out.println(java.math.BigInteger.TEN.pow(20000).hashCode());
        }
    }
}""",
    "servant.js": """
setInterval(() => require("fs").stat(".", () => {}), 1).unref();
require("readline").createInterface({input: process.stdin}).on("line", () =>
    console.log(require("child_process").execSync("echo child").length + JSON.stringify(Array(1e4).fill(1.5)).length));
""",
    "servant.py": """
import subprocess, sys, threading, time
threading.Thread(target=lambda: [time.sleep(0.001) for _ in iter(int, 1)], daemon=True).start()
for line in sys.stdin:
    import sqlite3
    print(sqlite3.connect(":memory:").execute("select 42").fetchall(), subprocess.call("true"), flush=True)
""",
    "servant.go": """package main
import ("bufio"; "fmt"; "os"; "os/exec"; "runtime"; "time")
func depth(n int) int { if n == 0 { return 0 }; return depth(n-1) + 1 }
func main() {
    go func() { for { go depth(1000); time.Sleep(100 * time.Microsecond) } }()
    for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
        runtime.GC()
        fmt.Println(depth(100000), exec.Command("true").Run())
    }
}""",
}


@MODES
@pytest.mark.parametrize("source, runner, once_a_line", [
    ("Servant.java", "java", "JVM_GC"), ("servant.js", "node", "uv_spawn"), ("servant.py", PYTHON, "sqlite3_open_v2"),
    ("servant.go", None, "runtime.GC")], ids=["jvm", "node", "cpython", "go"])
def test_a_running_runtime_is_attached_to_and_left(tripline, spawn, build, mode, source, runner, once_a_line):
    path = spawn.folder / source
    path.write_text(SERVANTS[source])
    target = spawn(needs(runner), path) if runner else spawn(build(path))
    answer = target.ask()
    before = code_snapshot(target.pid)
    with tripline.attach(target, *mode):
        assert [target.ask(), target.ask()] == [answer, answer]
    assert tripline.db().calls()[once_a_line] == 2
    assert code_snapshot(target.pid).items() >= before.items()
    assert (target.ask(), target.finish(), target.stderr) == (answer, 0, "")


def fetch(port, count):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    for _ in range(count):
        connection.request("GET", "/")
        response = connection.getresponse()
        assert (response.status, response.read()) == (200, b"hello")
    connection.close()


@MODES
def test_nginx_under_load(nobody, mode):
    port = free_port()
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (nobody.folder / "nginx.conf").write_text(f"""daemon off; worker_processes 2; pid pid; error_log stderr; events {{}}
        http {{ access_log off; {temporary} server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}""")
    recording = nobody.start("record", "-q", *mode, "--", needs("nginx"), "-e", "stderr", "-p", nobody.folder, "-c", "nginx.conf")
    wait_for_port(port)
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(fetch, [port] * 4, [500] * 4))
    recording.signal(signal.SIGQUIT)  # nginx's graceful stop, which tripline passes on
    assert (recording.wait(), recording.stderr) == (0, "")
    assert nobody("sql", "--format", "csv", "SELECT calls FROM profile WHERE function = 'ngx_http_process_request'") \
        .stdout.split() == ["calls", "2000"]


@MODES
def test_postgresql_under_load(nobody, mode):
    server, run = Postgres(nobody.spawn), nobody.spawn.run
    run(*server.client("pgbench"), "-i")
    before = code_snapshot(server.pid)
    with nobody.attach(server.pid, *mode):
        load = run(*server.client("pgbench"), "-n", "-c", 3, "-t", 200)
    assert "actually processed: 600/600" in load.stdout
    assert code_snapshot(server.pid) == before
    assert run(*server.client("psql"), "-Atc", "SELECT count(*) FROM pgbench_history").stdout == "600\n"
    assert nobody("sql", "--format", "csv", "SELECT calls FROM profile WHERE function = 'heap_insert'") \
        .stdout.split() == ["calls", "600"]
    server.stop()
