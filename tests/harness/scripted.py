"""Sessions whose every number the test chose, made by tests/tools/write_session.c."""

from .paths import BUILD

WRITE_SESSION = BUILD / "tests" / "tools" / "write_session"
MS = 1_000_000
KINDS = {"call": (0, False), "tail": (1, False), "afar": (1, True), "either": (2, False)}


class Script:
    """Orders for write_session. It starts with one module, two threads and, if it samples, a time event."""

    def __init__(self, label=None, command="./app", count=True, sample=True, filter=None, clock=True, stacks=False,
                 off_cpu=False, data_filter=None, system_wide=False, stat=False, edges=False, first_hit=False,
                 attached=False):
        self.lines = []
        self.functions = 0
        self.numbers = {}
        self.frames = {}
        self.order("begin", label, command, count, sample, None, filter, stacks, off_cpu, data_filter, system_wide, stat,
                   edges, first_hit, attached)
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
        self.numbers[name] = number
        address = 0x1000 * number
        self.order("function", module, name, symbol or name, address, "app.c", number, inlined, filtered, why)
        self.order("calls", 1, number, calls)
        self.order("samples", number, 1, MS, False, address + 4, samples)
        return self.order("samples", number, 1, MS, True, address, overhead)

    def frame(self, spelt):
        """`f` is a place in f, `f:3` its line 3, and `f+g` code of g that was inlined into f. f is made if need be."""
        if spelt not in self.frames:
            names, _, line = spelt.partition(":")
            holder, *inlined = names.split("+")
            if holder not in self.numbers:
                self.function(holder)
            self.frames[spelt] = len(self.frames) + 1
            scopes = [field for name in reversed(inlined) for field in (name, "inline.h", line or 1)]
            number = self.numbers[holder]
            self.order("frame", number, 0x1000 * number + self.frames[spelt], *scopes, None, "app.c", line or 1)
        return self.frames[spelt]

    def leaf_first(self, stack):
        return [self.frame(spelt) for spelt in stack.split()][::-1]

    def stack(self, stack, samples=1, thread=1, event=1, period=MS, overhead=False, truncated=False):
        """Samples in a stack, which is spelt from the outermost frame in, as in "main parse:3 lex+peek"."""
        return self.order("stack", thread, event, period, overhead, samples, truncated, *self.leaf_first(stack))

    def wait(self, stack, reason, ns, so_far=None, thread=1):
        """`so_far` makes it a later piece of a long wait."""
        frames = self.leaf_first(stack)
        innermost = [spelt for spelt in stack.split() if not spelt.startswith("sys_")][-1]
        function = self.numbers[innermost.partition(":")[0].split("+")[0]]
        return self.order("wait", thread, function, reason, ns, so_far or ns, *frames)

    def counter(self, event, value, unit=None, running=1.0, runs=1, deviation=0):
        """`running` is the share of a second for which it counted."""
        raw = int((value or 0) * running)
        return self.order("counter", event, unit, value, raw, 1000 * MS, int(running * 1000 * MS), runs, deviation)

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


class Graph(Script):
    """A call site is spelt `f:3`. Functions are made as they are named, and get the calls of their edges."""

    def __init__(self, **options):
        super().__init__(**{"edges": True, "stacks": True} | options)

    def number(self, name):
        if name not in self.numbers:
            self.function(name)
        return self.numbers[name]

    def site(self, spelt):
        name, _, place = spelt.partition(":")
        return self.number(name), 0x1000 * self.number(name) + 32 * int(place or 1)

    def frame(self, spelt):
        if spelt not in self.frames:
            function, call = self.site(spelt)
            self.frames[spelt] = len(self.frames) + 1
            self.order("frame", function, call + 5, None, "app.c", 1)
        return self.frames[spelt]

    def edge(self, site, callee, calls, kind="call"):
        self.order("edge", *self.site(site), self.number(callee), *KINDS[kind], calls)
        return self.order("calls", 1, self.numbers[callee], calls)
