"""Runs tripline."""

import json
import signal

from .database import Database
from .machine import TIMEOUT
from .process import Process


class Recording(Process):
    """A `record -p` that is armed. Leaving a `with` block stops it."""

    def stop(self, number=signal.SIGINT, status=0, timeout=TIMEOUT):
        self.signal(number)
        self.wait(timeout)
        assert status is None or self.returncode == status, repr(self)
        return self

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure:
            self.stop()


class Tripline:
    def __init__(self, path, spawn):
        self.path = path
        self.spawn = spawn
        self.folder = spawn.folder

    def __call__(self, *arguments, **options):
        """Runs to the end and gives the Process. Fails unless it exits with `status=` (0; None for any)."""
        return self.spawn.run(self.path, *arguments, **options)

    def json(self, command, *arguments, **options):
        """What the command prints with --format json."""
        return json.loads(self(command, "--format", "json", *arguments, **options).stdout)

    def start(self, *arguments, **options):
        return self.spawn(self.path, *arguments, **options)

    def attach(self, target, *arguments, **options):
        """Starts `record -p` on a Process or a pid, and returns once everything is armed."""
        recording = self.start("record", "-p", getattr(target, "pid", target), *arguments, kind=Recording,
                               **options)
        recording.expect("tripline: recording", stderr=True)
        return recording

    def db(self, name="tripline.db"):
        return Database(self.folder / name)
