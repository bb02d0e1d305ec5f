"""`events`, and what `record` does with each kind of event."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import needs
from harness.events import (PAGES, WRITES, counters, hybrid, needs_breakpoints, needs_event, needs_user_mode_only,
                            watched_with_library, with_tracefs)

EACH_COUNTING = pytest.mark.parametrize("counting", ["--no-count", "--eager", "--label=lazy"])


@pytest.fixture
def watched(build):
    needs_event()
    return build("watched.c")


def listed(tripline, *arguments, **options):
    return {row["event"]: row for row in tripline.json("events", *arguments, **options)}


def sampled(tripline, event):
    """{function: events} of the latest session. With stacks, a burst can fill an ordinary user's small rings."""
    assert tripline.db().value("SELECT lost_samples FROM sessions WHERE is_latest") == 0
    return dict(tripline.db().rows("""SELECT function, self FROM function_events WHERE event = ? AND self > 0
                                      AND session_id = (SELECT id FROM sessions WHERE is_latest)""", event))


@pytest.mark.parametrize("user", ["tripline", "nobody"])
def test_what_is_listed_opens(request, user):
    needs_event()
    tripline = request.getfixturevalue(user)
    rows = {name: row for name, row in listed(tripline).items() if row["kind"] in ("software", "hardware")}
    assert rows["cpu-clock"]["use"] == rows["page-faults"]["use"] == "sample"
    tripline("stat", "-q", "-e", ",".join(rows), "--", "true")
    assert set(counters(tripline)) == set(rows)


def test_the_list_says_what_needs_root(tripline, nobody):
    needs_user_mode_only()
    assert "context-switches" not in listed(nobody)
    assert "for want of root: context-switches" in nobody("events", "switches").stderr
    row = listed(nobody, "--all", "context-sw*")["context-switches"]
    assert (row["use"], row["needs"]) == ("denied", "root")
    assert listed(tripline, "FAULTS")["page-faults"]["needs"] is None


def test_all_adds_what_libpfm_only_knows(tripline):
    assert listed(tripline, "knl::INST_RETIRED") == {}
    assert listed(tripline, "--all", "knl::INST_RETIRED")["knl::INST_RETIRED:ANY_P"]["use"] == "absent"
    assert "no event that opens here matches" in tripline("events", "no-such-thing").stderr
    tripline("events", "--format", "xml", status=2)


@pytest.mark.parametrize("command, status", [("record", 125), ("stat", 1)])
def test_a_missing_event_is_refused_with_some_that_work(tripline, command, status):
    needs_event()
    absent = [name for name, row in listed(tripline, "--all", "cache").items()
              if row["use"] == "absent" and row["kind"] == "cache"]
    for name in ("no-such-event", *absent[:1]):
        refused = tripline(command, "-e", name, "--", "touch", "ran", status=status)
        assert name in refused.stderr and "cpu-clock" in refused.stderr
    assert not os.listdir(tripline.folder)


@EACH_COUNTING
def test_each_write_of_a_launched_program_is_sampled(tripline, watched, counting):
    needs_breakpoints()
    tripline("record", counting, "-e", "mem:counter:w", "-c", 1, "--stacks", "none", "--", watched)
    assert tripline.db().rows("SELECT function, count(*), sum(period) FROM samples WHERE event = 'mem:counter:w'"
                              " GROUP BY 1") == [("write_counter", WRITES, WRITES)]
    assert sampled(tripline, "mem:counter:w") == {"write_counter": WRITES}
    assert counters(tripline)["mem:counter:w"] == WRITES


@pytest.mark.parametrize("user, counting", [("tripline", "--no-count"), ("nobody", "--label=lazy")])
def test_each_write_of_an_attached_process_is_sampled(request, watched, user, counting):
    needs_breakpoints()
    tripline = request.getfixturevalue(user)
    target = tripline.spawn(shutil.copy(watched, tripline.folder), "wait")
    target.expect("ready")
    with tripline.attach(target, counting, "-e", "mem:counter:w", "--stacks", "none"):
        assert target.ask() == "done"
    assert sampled(tripline, "mem:counter:w") == {"write_counter": WRITES}
    assert tripline.db().value("SELECT lost_samples FROM sessions") == 0


@pytest.mark.parametrize("counting", ["--no-count", "--label=lazy"])
def test_a_library_is_watched_from_before_its_constructors(tripline, counting):
    needs_breakpoints()
    tripline("record", counting, "--stacks=none", "-e", "{page-faults/period=1/,mem:library_private:w},mem:table+16/8:w",
             "--", watched_with_library())
    assert sampled(tripline, "mem:library_private:w") == {"prepare": 7, "library_work": 300}
    assert sampled(tripline, "page-faults/period=1/")["touch_pages"] == PAGES
    (file, line), = tripline.db().rows("SELECT DISTINCT file, line FROM samples WHERE event LIKE 'mem:table%'")
    assert "table[2] =" in Path(file).read_text().splitlines()[line - 1]


@pytest.mark.parametrize("counting", ["--no-count", "--label=lazy"])
def test_an_unknown_variable_stops_the_command_before_it_runs(tripline, watched, counting):
    needs_breakpoints()
    refused = tripline("record", counting, "-e", "mem:nowhere:w", "--", watched, "wait", status=125)
    assert "no global or static variable nowhere" in refused.stderr and not refused.stdout
    assert not (tripline.folder / "tripline.db").exists()


def test_totals_are_stored_and_leave_out_children_when_told_to(tripline, watched):
    needs_breakpoints()
    for option, workers in (("--no-children", 1), ("--label=all", 2)):
        tripline("record", "--no-count", option, "-e", "mem:six:w/period=2/,cpu-clock", "--", watched, "child")
        assert counters(tripline)["mem:six:w/period=2/"] == 6 * workers
    assert tripline.db().value("SELECT count(*) FROM counters WHERE running_ns < enabled_ns") == 0


def test_an_event_that_cannot_be_sampled_is_counted(tripline, watched):
    needs_event("msr/tsc/")
    assert listed(tripline, "msr/tsc/")["msr/tsc/"]["use"] == "count"
    tripline("record", "--no-count", "-e", "msr/tsc/,task-clock", "--", watched)
    totals = counters(tripline)
    assert 0.2 < totals["msr/tsc/"] / totals["task-clock"] < 10  # GHz
    assert "only its total" in tripline("report").stdout
    assert "cannot sample" in tripline("record", "-e", "msr/tsc,period=9/", "--", "true", status=125).stderr


def test_a_hybrid_event_is_sampled_on_each_kind_of_core(tripline, watched):
    environment, core, atom = hybrid(tripline.folder)
    script = f"taskset -c {core} {watched}; taskset -c {atom} {watched} threads"
    needs("taskset")
    tripline("record", "--no-count", "-c", 1, "--stacks=none", "-e", "{cpu_atom/touches/,touches},cpu-clock", "--",
             "sh", "-c", script, env=environment)
    assert sampled(tripline, "touches")["touch_pages"] == 3 * PAGES
    assert sampled(tripline, "cpu_atom/touches/")["touch_pages"] == 2 * PAGES
    assert tripline.db().value("SELECT count(*) FROM counters WHERE running_ns < enabled_ns") == 0


def test_tracepoints_are_listed_counted_and_sampled(tripline, spawn, watched):
    run = [*with_tracefs(spawn), tripline.path]
    name = "sched:sched_process_fork"
    assert [row["event"] for row in json.loads(spawn.run(*run, "events", "--format=json", name).stdout)] == [name]
    spawn.run(*run, "stat", "-e", "sched:sched_process_f[o]rk", "--", "sh", "-c", f"{watched} child; exit")
    assert counters(tripline) == {name: 2}
    spawn.run(*run, "record", "-e", name, "--", watched, "child")
    assert tripline.db().value("SELECT total FROM function_events WHERE function = 'main' AND event = ?", name) == 1


def test_tracepoints_say_why_they_are_not_to_be_had(nobody):
    if os.access("/sys/kernel/tracing/events", os.R_OK) and os.geteuid() != 0:
        pytest.skip("tracefs is open to this user")
    mounts = Path("/proc/self/mounts").read_text()
    refused = nobody("stat", "-e", "sched:sched_switch", "--", "true", status=1)
    assert ("need root" if "tracefs" in mounts else "not mounted") in refused.stderr


def test_hardware_events_are_sampled_in_a_group(tripline, build):
    needs_event("instructions")
    tripline("record", "--no-count", "-e", "{cycles:P,instructions}:u", "--", build("time_split.c"))
    totals = counters(tripline)
    assert sum(sampled(tripline, "instructions:u").values()) == pytest.approx(totals["instructions:u"], rel=0.2)
