"""What the real readers of the exported formats make of a file."""

import json
import re
from collections import Counter, namedtuple

from .machine import needs

Figures = namedtuple("Figures", "own inclusive edges text")
ENGLISH = {"LC_ALL": "C.UTF-8"}


def quietly(spawn, tool, *arguments):
    """A reader that complains has not understood."""
    result = spawn.run(needs(tool), *arguments, env=ENGLISH | {"PPROF_TMPDIR": spawn.folder, "HOME": spawn.folder})
    assert result.stderr == ""
    return result.stdout


def pprof(spawn, path, sample_type, *options):
    unit = ["-unit=ns"] if sample_type in ("cpu", "off_cpu") else []
    text = quietly(spawn, "go", "tool", "pprof", "-tree", f"-sample_index={sample_type}", "-nodefraction=0",
                   "-edgefraction=0", "-nodecount=1000000", *unit, *options, path)
    own, inclusive, edges, name = {}, {}, {}, None
    for line in text.split("\n"):
        if line.startswith("-----"):
            name = None
        elif node := re.fullmatch(r" *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +\| (.*)", line):
            name = node[3].removesuffix(" (inline)")
            own[name], inclusive[name] = int(node[1]), int(node[2])
        elif name and (edge := re.fullmatch(r" *(\d+)(?:ns)? +\S+% \|   (.*)", line)):
            edges[name, edge[2].removesuffix(" (inline)")] = int(edge[1])
    return Figures(own, inclusive, edges, text)


def callgrind(spawn, path, event):
    """A figure that the file leaves out is None. The edges have counts."""

    def rows(*options):
        text = quietly(spawn, "callgrind_annotate", "--auto=no", "--show-percs=no", f"--show={event}",
                       "--sort=Calls" if event == "Calls" else f"--sort={event}", "--threshold=100", *options, path)
        pattern = r"^ *([\d,]+|\.) +(?:([*>]) +)?[^:\n]*:(.*?)(?: \(([\d,]+)x\))?(?: \[(?:/[^]]*|\[\w+\]|\?\?\?|)\])?$"
        return text, [(None if figure == "." else int(figure.replace(",", "")), mark, name, count) for
                      figure, mark, name, count in re.findall(pattern, text.split("file:function\n")[1], re.MULTILINE)]

    text, tree = rows("--tree=calling")
    own, edges = {}, {}
    for figure, mark, name, count in tree:
        if mark == "*":
            caller, own[name] = name, figure
        else:
            edges[caller, name] = int(count.replace(",", ""))
    return Figures(own, {name: figure for figure, _, name, _ in rows("--inclusive=yes")[1]}, edges, text)


def gprof(spawn, program, path, *options):
    """{name: self}, {name: calls, with the recursive ones} and {(caller, callee): calls}."""
    flat = quietly(spawn, "gprof", "-b", "-p", *options, program, path)
    own = Counter()
    for figure, name in re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) .* (\S+)$", flat, re.MULTILINE):
        own[name] += float(figure)
    calls, edges = Counter(), Counter()
    for entry in quietly(spawn, "gprof", "-b", "-q", *options, program, path).split("\f")[0].split("-" * 47):
        above, primary, *_ = re.split(r"^(\[\d+\].*)$", entry, flags=re.MULTILINE) + [""]
        if primary and "as a whole" not in primary:
            name = re.search(r"(\S+)(?: <cycle \d+>)? [(\[]\d+[)\]]$", primary)[1]
            for count, caller in re.findall(r" (\d+)(?:/\d+)? +(\S+)(?: <cycle \d+>)? [(\[]\d+[)\]]$", above, re.MULTILINE):
                edges[caller, name] += int(count)
                calls[name] += int(count)
    return own, calls, edges


def graphviz(spawn, path):
    """{tooltip: attributes} and {(caller, callee): [attributes]}. dot only parses it, as a layout may take minutes."""
    graph = json.loads(quietly(spawn, "dot", "-Tdot_json", "-Kosage", "-Gsplines=none", path))
    nodes, edges = graph.get("objects", []), {}
    for edge in graph.get("edges", []):
        edges.setdefault((nodes[edge["tail"]]["tooltip"], nodes[edge["head"]]["tooltip"]), []).append(edge)
    return {node["tooltip"]: node for node in nodes}, edges


def folded(text):
    lines = [line.rpartition(" ") for line in text.split("\n")[:-1]]
    stacks = {tuple(stack.split(";")): int(amount) for stack, _, amount in lines}
    assert len(stacks) == len(lines)
    return stacks
