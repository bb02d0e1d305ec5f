"""Namespaces of a test's own."""

import pytest

from .machine import needs
from .process import Process, Spawner
from .traced import children_of, status_of

CONTAINER = ("--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


def unshare(spawn, *options):
    """The start of a command line. Skips the test where that is not allowed."""
    prefix = [needs("unshare"), *options]
    if spawn.run(*prefix, "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")
    return prefix


class Inmate(Process):
    """`pid` is that of the nsenter that waits for it."""

    def locate(self):
        """Once it runs, this finds its `outer_pid` and `inner_pid`."""
        (self.outer_pid,) = children_of(self.pid)
        self.inner_pid = int(status_of(self.outer_pid)["NSpid"].split()[-1])
        return self


class Container(Spawner):
    """Its processes share a new pid namespace, and so can see no others."""

    def __init__(self, spawn):
        super().__init__(spawn.folder)
        holder = spawn(*unshare(spawn, *CONTAINER), "cat")
        assert holder.ask("ready") == "ready"
        self.entrance = [needs("nsenter"), "--mount", "--pid", "--wd", "--target", *children_of(holder.pid)]

    def __call__(self, *arguments, **options):
        return super().__call__(*self.entrance, *arguments, kind=Inmate, **options)
