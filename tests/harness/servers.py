"""Real servers, on loopback."""

import os
import signal
import socket
from pathlib import Path

from . import cache
from .machine import free_port, needs, wait_for_port, wait_until

# Open MPI on one machine, with no network but loopback.
MPI_ENVIRONMENT = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_osc": "sm",
                   "OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_ess_singleton_isolated": "1",
                   "OMPI_MCA_plm": "isolated", "OMPI_MCA_rmaps_base_oversubscribe": "1",
                   "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


class Redis:
    def __init__(self, spawn):
        self.spawn = spawn
        self.port = free_port()
        self.process = spawn(needs("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", "")
        self.pid = self.process.pid
        wait_for_port(self.port)

    def ask(self, command):
        """The first line of the answer."""
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as connection:
            connection.sendall(command.encode() + b"\r\n")
            return connection.makefile().readline().strip()

    def benchmark(self, *options):
        return self.spawn(needs("redis-benchmark"), "-h", "127.0.0.1", "-p", self.port, "-q", *options)


def postgres_tool(name):
    return Path(needs("initdb")).resolve().with_name(name)


class Postgres:
    """`spawn` is an ordinary user's, as it does not run as root."""

    def __init__(self, spawn):
        self.spawn = spawn
        self.port = free_port()
        spawn.run("cp", "-r", cache.once("initdb", self.initialise) / "data", "data")
        self.process = spawn(postgres_tool("postgres"), "-D", "data", "-p", self.port, "-h", "127.0.0.1", "-k", "", "-F")
        self.pid = self.process.pid
        wait_until(lambda: spawn.run(*self.client("pg_isready"), status=None).returncode == 0, "PostgreSQL")

    def initialise(self, folder):
        (folder / "data").mkdir()
        os.chown(folder / "data", self.spawn.folder.stat().st_uid, -1)
        self.spawn.run(postgres_tool("initdb"), "--no-sync", "-A", "trust", "-U", "test", folder / "data", env={"LC_ALL": "C"})

    def client(self, name):
        """The start of its command line."""
        return ["env", "PGDATABASE=postgres", postgres_tool(name), "-h", "127.0.0.1", "-p", self.port, "-U", "test"]

    def stop(self):
        self.process.signal(signal.SIGINT)
        assert self.process.wait() == 0
