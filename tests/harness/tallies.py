"""Checks programs that count their functions by name, as tests/programs/tally.h does.

They speak the protocol of scenarios.py, but may make calls before "ready", and their names may hold spaces. A line
"part NAME" opens a part of the output, so that one recording can serve several tests.
"""

import difflib
from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest

from . import cache
from .scenarios import ALL_OPTIONS, COUNTING, behaviour, native_behaviour, run_attached

WAYS = [f"{start}-{kind}" for start in ("launch", "attach") for kind in COUNTING]
LAUNCHED, ATTACHED = WAYS[:2], WAYS[2:]


def ways(*short, among=WAYS):
    """A test's `way` parameter: `short` in the suite, the others in make soak."""
    start = among[-1].split("-")[0]
    return pytest.mark.parametrize("way", [way if way in short else pytest.param(way, marks=pytest.mark.soak)
                                           for way in [*among, f"{start}-edges", f"{start}-details"]])


def unless_lazy(way, *functions):
    """Only a lasting trap can count these, and --eager leaves none."""
    return functions if way.endswith("eager") else ()


@dataclass
class Outcome:
    claimed: Counter
    parts: dict
    counted: dict
    reasons: dict

    def check(self, part=None, may_be_null=()):
        """Each count is the program's own. Those named may instead be NULL with a reason."""
        names = self.parts[part] if part else self.claimed
        assert names
        wrong = [f"{name}: {self.counted.get(name, 'not listed')}, not {self.claimed[name]} ({self.reasons.get(name)})"
                 for name in names if self.counted.get(name) != self.claimed[name]
                 and not (name in may_be_null and self.reasons.get(name))]
        assert not wrong, "\n".join(wrong)
        return self


def read_claims(output):
    claimed, parts, part = Counter(), defaultdict(set), None
    for kind, _, rest in (line.partition(" ") for line in output.splitlines()):
        if kind == "part":
            part = rest
        elif kind == "calls":
            name, _, calls = rest.rpartition(" ")
            claimed[name] += int(calls)
            parts[part].add(name)
    return claimed, dict(parts)


def outcome_of(database, output, module=None):
    assert database.value("SELECT status FROM sessions WHERE is_latest") == "complete"
    reasons = database.rows("""SELECT function, why_uncounted FROM profile
                               WHERE calls IS NULL AND session_id = (SELECT id FROM sessions WHERE is_latest)""")
    return Outcome(*read_claims(output), database.calls(module), dict(reasons))


def record(tripline, way, *command, options=(), module=None, sample=False):
    """Fails unless the program does what it does without tripline."""
    native_lines, _ = native_behaviour(tripline.spawn, *command)
    start, counting = way.split("-")
    options = [*(option for option in ALL_OPTIONS[counting] if not sample or option != "--no-sample"), *options]
    if start == "launch":
        target = recording = tripline("record", *options, "--", *command, status=None)
        recorded = target.stdout
    else:
        target, recorded, recording = run_attached(tripline, command, options)
        recorded = recorded.partition("ready\n")[2]
    lines, status = behaviour(target)
    differences = "\n".join(list(difflib.unified_diff(native_lines, lines, n=1, lineterm=""))[:40])
    assert not differences and status == 0, f"status {status}\n{differences}\n{target.stderr}\n{recording.stderr}"
    return outcome_of(tripline.db(), recorded, module)


def record_once(tripline, way, *command, **options):
    """The same, shared by all tests that ask."""
    return cache.value((way, command, options), lambda: record(tripline, way, *command, **options))
