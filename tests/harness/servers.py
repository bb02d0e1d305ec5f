"""Real servers, on loopback."""

import socket

from .machine import free_port, needs, wait_for_port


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
