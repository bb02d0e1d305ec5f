"""Counts according to gcov."""

import json
import re
from collections import Counter, defaultdict

from .machine import needs
from .paths import PROGRAMS


def by_gcov(spawn, source, compiler):
    """{line: count}, and {line: the counts of its branches} for lines without a switch or an exception."""
    spawn.run(needs(compiler), "-O0", "--coverage", "-c", PROGRAMS / source, "-o", "covered.o")
    spawn.run(compiler, "--coverage", "covered.o", "-o", "covered")
    spawn.run("./covered")
    files = json.loads(spawn.run(needs("gcov"), "-b", "-j", "-t", "covered.o").stdout)["files"]
    text = (PROGRAMS / source).read_text().splitlines()
    lines, branches = Counter(), defaultdict(list)
    for line in next(file["lines"] for file in files if file["file"].endswith(source)):
        number = line["line_number"]
        lines[number] += line["count"]
        pairs = zip(line["branches"][::2], line["branches"][1::2])
        if not re.search(r"\b(switch|catch)\b", text[number - 1]):
            branches[number] += [sorted(way["count"] for way in pair) for pair in pairs if not pair[1]["throw"]]
    return lines, {line: sorted(pairs) for line, pairs in branches.items() if pairs}
