"""How event totals are shown, on sessions whose numbers are known. Each lasts a second."""

import csv
import io
import re

import pytest

from harness.scripted import MS, Script


def stat(**counters):
    script = Script(count=False, sample=False, stat=True)
    for event, value in counters.items():
        script.counter(event, value, unit="ns" if "clock" in event else None)
    return script


def shown(tripline):
    lines = tripline("report").stdout.split("\n\n")[1].splitlines()[1:]
    return [re.split(r"\s{2,}", line.strip()) for line in lines]


def data(tripline):
    return {each["event"]: each for each in tripline.json("report")}


def test_values_have_units_rates_and_derived_figures(tripline, spawn):
    script = stat(**{"task-clock": 1500 * MS, "cycles": 4.5e9, "instructions": 9e9, "branches": 1000,
                     "branch-misses": 25, "page-faults": 0})
    script.counter("power/energy-pkg/", 12.5, unit="J").write(spawn)
    assert shown(tripline) == [
        ["1.50 s", "task-clock", "1.50 CPUs used"], ["4,500,000,000", "cycles", "4.50G", "3.00 GHz"],
        ["9,000,000,000", "instructions", "9.00G", "2.00 instructions per cycle"], ["1,000", "branches", "1.00k"],
        ["25", "branch-misses", "25", "2.5% of branches"], ["0", "page-faults", "0"],
        ["12.5 J", "power/energy-pkg/", "12.5 W"]]
    rows = data(tripline)
    assert {each["derived"]: each["derived_value"] for each in rows.values()} == {
        "cpus_used": 1.5, "ghz": 3, "ipc": 2, "branch_miss_rate": 0.025, "watts": 12.5, None: None}
    assert list(csv.DictReader(io.StringIO(tripline("report", "--format", "csv").stdout))) == [
        {key: "" if value is None else str(value) for key, value in each.items()} for each in rows.values()]


def test_scaled_and_uncounted_events_are_marked(tripline, spawn):
    stat(cycles=1).counter("cycles", 800, running=0.25).counter("instructions", None, running=0).write(spawn)
    assert shown(tripline) == [["800", "cycles", "25.0%", "800"], ["not counted", "instructions"]]
    assert tripline.db().rows("SELECT event, value, raw_value, enabled_ns, running_ns FROM counters") == [
        ("cycles", 800, 200, 1000 * MS, 250 * MS), ("instructions", None, None, 1000 * MS, 0)]
    assert [(each["value"], each["scaled"], each["derived"]) for each in data(tripline).values()] == [
        (800, 1, None), (None, 0, None)]


def test_repeated_runs_show_their_spread_and_take_rates_from_the_mean_run(tripline, spawn):
    script = stat().counter("duration_time", 200 * MS, unit="ns", runs=5, deviation=2 * MS)
    script.counter("cs", 2.4, runs=5, deviation=0.6).write(spawn)
    assert shown(tripline) == [["200 ms", "±1.0%", "duration_time"], ["2.40", "±25.0%", "cs", "12"]]


@pytest.mark.parametrize("cycles, instructions, ipc", [
    ("cpu-cycles:upp", "instructions:u", 2), ("cpu_core/cycles/u", "cpu_core/instructions/u", 2),
    ("cycles", "skl::INST_RETIRED:ANY_P", 2), ("cycles", "instructions:u", None),
    ("cpu_atom/cycles/", "cpu_core/instructions/", None)])
def test_only_like_events_are_divided(tripline, spawn, cycles, instructions, ipc):
    stat(**{cycles: 100, instructions: 200}).write(spawn)
    assert data(tripline)[instructions]["derived_value"] == ipc
