"""Shows each cmocka test as a pytest item. Names come from the source; its program runs once."""

import re
import subprocess

import pytest

from . import cache
from .paths import BUILD, ROOT

LISTED = re.compile(r"\bcmocka_unit_test\w*\(\s*(\w+)")
REPORTED = re.compile(r"^\[ RUN +\] (\w+)\n(.*?)^\[ +(OK|FAILED|SKIPPED) +\] \1$", re.M | re.S)


def run_once(program):
    def run():
        result = subprocess.run([program], cwd=ROOT, timeout=300, text=True, errors="replace",
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return result.returncode, result.stdout

    if not program.exists():
        pytest.fail(f"{program} is not built: run make unit-tests", pytrace=False)
    return cache.value(program, run)


class Suite(pytest.File):
    def collect(self):
        self.names = list(dict.fromkeys(LISTED.findall(self.path.read_text())))
        if not self.names:
            raise self.CollectError(f"{self.path} lists no cmocka_unit_test")
        return [Test.from_parent(self, name=name) for name in self.names]


class Test(pytest.Item):
    def runtest(self):
        status, output = run_once(BUILD / "tests" / "unit" / self.path.stem)
        results = {name: (outcome, text) for name, text, outcome in REPORTED.findall(output)}
        outcome, text = results.get(self.name, ("FAILED", f"no result; status {status}\n{output[-4000:]}"))
        if outcome == "FAILED":
            pytest.fail(text, pytrace=False)
        # A failure that no item shows (a teardown, a sanitizer at exit) is charged to the last one.
        shown = any(results.get(name, ("FAILED",))[0] == "FAILED" for name in self.parent.names)
        if status != 0 and not shown and self.name == self.parent.names[-1]:
            pytest.fail(f"the program's status is {status}\n{output[-4000:]}", pytrace=False)
        if outcome == "SKIPPED":
            pytest.skip(f"{self.name}: {text.strip() or 'no reason given'}")

    def reportinfo(self):
        return self.path, 0, self.name
