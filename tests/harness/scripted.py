"""Sessions whose every number the test chose, made by tests/tools/write_session.c."""

from .paths import BUILD

WRITE_SESSION = BUILD / "tests" / "tools" / "write_session"
MS = 1_000_000


class Script:
    """Orders for write_session. It starts with one module, two threads and, if it samples, a time event."""

    def __init__(self, label=None, command="./app", count=True, sample=True, filter=None, clock=True):
        self.lines = []
        self.functions = 0
        self.order("begin", label, command, count, sample, None, filter)
        self.order("module", "/opt/app").order("thread", 11).order("thread", 12)
        if sample:
            self.order("event", "cpu-clock" if clock else "cycles", True, clock, 1000)

    def order(self, *fields):
        words = ("-" if field is None else str(int(field) if isinstance(field, bool) else field) for field in fields)
        self.lines.append("\t".join(words))
        return self

    def function(self, name, calls=0, samples=0, overhead=0, module=1, symbol=None, inlined=False, filtered=False,
                 why=None):
        """Functions are numbered from 1. A sample is a millisecond."""
        number = self.functions = self.functions + 1
        address = 0x1000 * number
        self.order("function", module, name, symbol or name, address, "app.c", number, inlined, filtered, why)
        self.order("calls", 1, number, calls)
        self.order("samples", number, 1, MS, False, address + 4, samples)
        return self.order("samples", number, 1, MS, True, address, overhead)

    def take(self):
        lines, self.lines = self.lines, []
        return "\n".join(lines)

    def write(self, spawn, name="tripline.db", interrupted=False, **options):
        orders = self.order("finish", interrupted).take() + "\n"
        return spawn.run(WRITE_SESSION, name, input=orders.encode(errors="surrogateescape"), **options)

    def start(self, spawn, name="tripline.db", **options):
        """Commits what there is so far, and leaves the session recording."""
        self.process = spawn(WRITE_SESSION, name, **options)
        return self.commit()

    def commit(self):
        assert self.process.ask(self.order("commit").take()).startswith("committed")
        return self

    def finish(self):
        assert self.process.finish(self.order("finish", False).take() + "\n") == 0, repr(self.process)
