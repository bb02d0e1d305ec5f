"""Processes that a test talks to, line by line, and never waits for without a limit."""

import os
import select
import shlex
import signal
import subprocess
import threading
from contextlib import suppress

import pytest

from . import cache
from .machine import TIMEOUT


class Stream:
    """Drains a pipe in the background, so that its writer never blocks."""

    def __init__(self, pipe):
        self.data = bytearray()
        self.taken = 0
        self.ended = pipe is None
        self.changed = threading.Condition()
        if pipe:
            threading.Thread(target=self.drain, args=(pipe,), daemon=True).start()

    def drain(self, pipe):
        with pipe:
            while not self.ended:
                chunk = os.read(pipe.fileno(), 65536)
                with self.changed:
                    self.data += chunk
                    self.ended = not chunk
                    self.changed.notify_all()

    def line(self, timeout):
        """The next line without its newline; None at the end or after the timeout."""
        with self.changed:
            self.changed.wait_for(lambda: self.ended or self.data.find(b"\n", self.taken) >= 0, timeout)
            end = self.data.find(b"\n", self.taken)
            if end < 0:
                return None
            line, self.taken = self.data[self.taken:end], end + 1
            return line.decode(errors="surrogateescape")

    def wait_for_end(self, timeout):
        with self.changed:
            return self.changed.wait_for(lambda: self.ended, timeout)

    def text(self, start=0):
        return self.data[start:].decode(errors="surrogateescape")


def exits_within(pid, timeout):
    """Popen's own wait polls, and so comes up to 50 ms late. It is left to it where there are no pidfds."""
    with suppress(OSError), open(os.pidfd_open(pid), "rb", buffering=0) as pidfd:
        return bool(select.select([pidfd], [], [], timeout)[0])
    return True


class Process:
    """Runs in a session of its own. `options` are Popen's, but `env` adds to the environment (None removes)."""

    def __init__(self, arguments, env=None, **options):
        self.arguments = [str(argument) for argument in arguments]
        environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items()
                       if value is not None}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.popen = subprocess.Popen(self.arguments, env=environment,
                                      **{**pipes, "start_new_session": True, **options})
        self.pid = self.popen.pid
        self.out, self.err = Stream(self.popen.stdout), Stream(self.popen.stderr)

    @property
    def stdout(self):
        """All that it has written so far."""
        return self.out.text()

    @property
    def stderr(self):
        return self.err.text()

    @property
    def returncode(self):
        """None while it runs; -N after signal N."""
        return self.popen.poll()

    def __repr__(self):
        return (f"{shlex.join(self.arguments)} (pid {self.pid}, status {self.returncode})\n"
                f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}")

    def send(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def readline(self, timeout=TIMEOUT, stderr=False):
        line = (self.err if stderr else self.out).line(timeout)
        if line is None:
            pytest.fail(f"no further line from {self!r}")
        return line

    def expect(self, prefix, timeout=TIMEOUT, stderr=False):
        """Reads up to the first line that starts with `prefix`, and returns that line."""
        while not (line := self.readline(timeout, stderr)).startswith(prefix):
            pass
        return line

    def ask(self, line="", timeout=TIMEOUT):
        self.send(line)
        return self.readline(timeout)

    def signal(self, number):
        self.popen.send_signal(number)

    def close_stdin(self, last_input=b""):
        if self.popen.stdin and not self.popen.stdin.closed:
            with suppress(BrokenPipeError, ValueError), self.popen.stdin as pipe:
                pipe.write(last_input)

    def wait_for_exit(self, timeout=TIMEOUT):
        """Its status. What it started may go on writing to its streams."""
        if self.returncode is None and not exits_within(self.pid, timeout):
            pytest.fail(f"still running after {timeout} s: {self!r}")
        return self.popen.wait(timeout)

    def wait(self, timeout=TIMEOUT):
        """Its status, once it has exited and its output is in."""
        self.wait_for_exit(timeout)
        for stream in (self.out, self.err):
            stream.wait_for_end(2)  # a daemon that it left behind may hold the pipe for ever
        return self.popen.returncode

    def finish(self, input="", timeout=TIMEOUT):
        """Sends the last input, closes its standard input and waits."""
        data = input.encode() if isinstance(input, str) else input
        threading.Thread(target=self.close_stdin, args=(data,), daemon=True).start()
        return self.wait(timeout)

    def kill(self):
        """Kills it and its group. Once it is reaped its id may be another's, so then nothing is sent."""
        if self.popen.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.kill()

    def reap(self):
        self.wait_for_exit()
        self.close_stdin()


class Spawner:
    """Starts processes in one folder, as one user (a pwd entry, or None), and kills them on leaving."""

    def __init__(self, folder, user=None):
        self.folder = folder
        self.options, self.env = {"cwd": folder}, {}
        if user:
            self.options.update(user=user.pw_uid, group=user.pw_gid, extra_groups=[])
            self.env = {"TRIPLINE_CACHE": cache.of_tripline_run_by(user)}
        self.processes = []

    def __call__(self, *arguments, kind=Process, env=None, **options):
        self.processes.append(kind(arguments, env={**self.env, **(env or {})}, **{**self.options, **options}))
        return self.processes[-1]

    def run(self, *arguments, status=0, input="", timeout=TIMEOUT, **options):
        """Runs a command to its end, and checks its status unless `status` is None."""
        process = self(*arguments, **options)
        process.finish(input, timeout)
        if status is not None and process.returncode != status:
            pytest.fail(f"expected status {status} from {process!r}")
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # All are killed before any is waited for: a tracee cannot be reaped while its tracer hangs.
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.reap()
