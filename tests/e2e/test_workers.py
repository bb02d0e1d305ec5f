"""A server whose workers are there before the attach: `record -p` with several ids."""

import os
import signal
import socket

import pytest

from harness import code_snapshot, needs, wait_until
from harness.command import Recording

NGINX = """daemon off; worker_processes 2; pid {0}/pid; events {{}}
http {{ access_log off; client_body_temp_path {0}; proxy_temp_path {0}; fastcgi_temp_path {0}; uwsgi_temp_path {0};
        scgi_temp_path {0}; server {{ listen unix:{0}/socket; return 200; }} }}"""
FEW = ("--include", "serve", "--include", "lookup")


def waiting_apps(spawn, build, count):
    apps = [spawn(build("app.c"), "later") for _ in range(count)]
    for app in apps:
        app.expect("ready")
    return apps


def attach(tripline, *arguments, count):
    recording = tripline.start("record", *arguments, kind=Recording)
    recording.expect(f"tripline: recording {count} process", stderr=True)
    return recording


def children_of(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as listed:
        return [int(child) for child in listed.read().split()]


def test_each_process_has_a_session_and_the_latest_is_their_sum(tripline, spawn, build):
    tripline("record", *FEW, "--label", "all", "--", build("app.c"), 7)
    a, b, c = waiting_apps(spawn, build, 3)
    recording = attach(tripline, "-p", f"{a.pid},{b.pid}", c.pid, "-p", a.pid, *FEW, "--label", "all", count=3)
    a.finish()
    b.finish()
    recording.stop()
    assert "session 5 in tripline.db: the sum of those 3\n" in recording.stderr
    calls = dict(tripline.db().rows("SELECT s.id, calls FROM sessions s JOIN profile p ON p.session_id = s.id "
                                    "WHERE function = 'serve' AND label = 'all'"))
    assert (calls[1], sorted(calls[each] for each in (2, 3, 4)), calls[5]) == (7, [0, 1000, 1000], 2000)


def test_none_is_touched_if_one_id_is_wrong(tripline, spawn, build):
    (app,) = waiting_apps(spawn, build, 1)
    assert "there is no process 99999999" in tripline("record", "-p", app.pid, 99999999, status=125).stderr
    assert not (tripline.folder / "tripline.db").exists()
    assert "at most 64" in tripline("record", "-p", *[app.pid] * 65, status=125).stderr


def test_a_mistake_is_said_once_for_all(tripline, spawn, build):
    pids = [app.pid for app in waiting_apps(spawn, build, 2)]
    refused = tripline("record", "-p", *pids, "--include", "sevre", status=125)
    assert refused.stderr.count("did you mean serve?") == 1 and "recording" not in refused.stderr


def test_all_are_put_back_if_tripline_is_killed(tripline, spawn, build):
    apps = waiting_apps(spawn, build, 2)
    before = [code_snapshot(app.pid) for app in apps]
    attach(tripline, "-p", *(app.pid for app in apps), *FEW, count=2).signal(signal.SIGKILL)
    wait_until(lambda: [code_snapshot(app.pid) for app in apps] == before, "the code to be as it was")
    assert [app.finish() for app in apps] == [0, 0]


def test_children_that_are_left_out_are_told_of(tripline, spawn, build):
    shell = spawn("sh", "-c", '"$0" later; :', build("app.c"))
    shell.expect("ready")
    note = f"1 child that process {shell.pid} already had is left out; for all, use record -p {shell.pid} $(pgrep"
    assert note in tripline("record", "-p", shell.pid, "--no-count", "-d", "1ms").stderr
    assert note in tripline("report", env={"COLUMNS": "300"}).stdout
    assert note in tripline("stat", "-p", shell.pid, "-d", "1ms", env={"COLUMNS": "300"}).stdout
    for more in (["--no-children"], children_of(shell.pid)):
        assert "already had" not in tripline("record", "-p", shell.pid, *more, "--no-count", "-d", "1ms").stderr
    assert tripline.db().rows("SELECT label, parts, pid FROM sessions WHERE is_latest") == [("sum", 2, None)]


@pytest.mark.soak
def test_every_request_to_nginx_is_counted(nobody):
    folder = nobody.folder
    (folder / "conf").write_text(NGINX.format(folder))
    master = nobody.spawn(needs("nginx"), "-e", folder / "log", "-c", folder / "conf")
    wait_until(lambda: len(children_of(master.pid)) == 2 and os.path.exists(folder / "socket"), "the workers")
    with attach(nobody, "-p", master.pid, *children_of(master.pid), count=3):
        for _ in range(200):
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(folder / "socket"))
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert client.recv(12) == b"HTTP/1.1 200"
    assert nobody.db().calls(session=4)["ngx_http_process_request"] == 200
    master.signal(signal.SIGTERM)
    master.wait()
