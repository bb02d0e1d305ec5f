"""A program on a pty of its own, and the screen that a terminal would show."""

import fcntl
import os
import pty
import select
import struct
import termios
import time

import pytest

from .machine import TIMEOUT, needs

ENTER_SCREEN, LEAVE_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"


def emulate(rows, columns):
    """pyte's screen and stream, with three sequences that curses uses and pyte lacks."""
    pyte = pytest.importorskip("pyte", reason="python3-pyte is not installed")

    class Screen(pyte.Screen):
        def back_tab(self, _count):
            self.cursor.x = max(self.cursor.x - 1, 0) // 8 * 8

        def scroll(self, count, edge, step):
            row, self.cursor.y = self.cursor.y, (self.margins or (0, self.lines - 1))[edge]
            for _ in range(count or 1):
                step()
            self.cursor.y = row

        def scroll_up(self, count):
            self.scroll(count, 1, self.index)

        def scroll_down(self, count):
            self.scroll(count, 0, self.reverse_index)

    class Stream(pyte.ByteStream):
        csi = {**pyte.ByteStream.csi, "Z": "back_tab", "S": "scroll_up", "T": "scroll_down"}
        events = pyte.ByteStream.events | set(csi.values())

    screen = Screen(columns, rows)
    return screen, Stream(screen)


class Terminal:
    """Output is read only while a method waits, so a test can let it back up."""

    def __init__(self, spawn, *command, size=(24, 100), env=None, **streams):
        self.screen, self.stream = emulate(*size)
        self.output = b""
        self.master, self.slave = pty.openpty()
        self.resize(*size)
        self.first_modes = self.modes()
        self.process = spawn(needs("setsid"), "--ctty", *command, start_new_session=False,
                             env={"TERM": "screen", "LC_ALL": "C", "COLUMNS": None, "LINES": None, **(env or {})},
                             **{"stdin": self.slave, "stdout": self.slave, "stderr": self.slave, **streams})

    def close(self):
        for fd in {self.master, self.slave} - {None}:
            os.close(fd)
        self.master = self.slave = None

    def modes(self):
        return termios.tcgetattr(self.slave)

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    @property
    def text(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return "\n".join("".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows)

    def read(self, timeout):
        while select.select([self.master], [], [], timeout)[0]:
            chunk = os.read(self.master, 65536)
            self.output += chunk
            self.stream.feed(chunk)
            timeout = 0

    def wait_until(self, condition, what="the condition"):
        deadline = time.monotonic() + TIMEOUT
        while not (value := condition()):
            if time.monotonic() > deadline:
                pytest.fail(f"waited for {what}, and the screen is:\n{self.text}")
            self.read(0.02)
        return value

    def expect(self, text):
        self.wait_until(lambda: text in self.text, repr(text))

    def wait(self):
        """The program's status."""
        self.wait_until(lambda: self.process.returncode is not None, "the program's end")
        self.read(0)
        return self.process.returncode

    def is_restored(self):
        return (self.modes() == self.first_modes and not self.screen.cursor.hidden and
                self.output.rfind(LEAVE_SCREEN) > self.output.rfind(ENTER_SCREEN))


@pytest.fixture
def terminal(spawn):
    """terminal(program, "argument") gives a Terminal, which is closed when the test ends."""
    made = []
    yield lambda *command, **options: made.append(Terminal(spawn, *command, **options)) or made[-1]
    for each in made:
        each.close()
