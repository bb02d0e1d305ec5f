"""`stat`, against programs that know their counts and against `perf stat`."""

import os
import shutil
import signal
import statistics

import pytest

from harness import Recording, needs, needs_root
from harness.events import (BYTES, PAGE_FAULTS, PAGES, SOFTWARE, WRITES, counters, hybrid,
                            needs_breakpoints, needs_event, needs_user_mode_only, printed, sysfs,
                            watched_with_library)
from harness.programs import without_perf

NO_PID = 2**22 + 1
ALL_BYTES = ",".join(f"mem:{name}:w" for name in BYTES)


@pytest.fixture
def watched(build):
    needs_event()
    return build("watched.c")


def attach(tripline, *arguments):
    counting = tripline.start("stat", *arguments, kind=Recording)
    counting.expect("tripline: recording", stderr=True)
    return counting


def test_the_command_keeps_its_streams_and_its_status(tripline):
    counted = tripline("stat", "--label", "first", "--", "sh", "-c", "cat; exit 3", input="text", status=3)
    assert counted.stdout == "text" and "user_time" in counted.stderr
    assert tripline.db().rows("SELECT label, exit_code, status FROM sessions") == [("first", 3, "complete")]
    assert tripline("stat", "-q", "--", "sh", "-c", "kill -TERM $$", status=143).stderr == ""
    tripline("stat", "--", "./absent", status=127)


@pytest.mark.parametrize("events", ["page-faults", "mem:environ:w"])
def test_every_run_starts_as_it_would_alone(tripline, spawn, events):
    needs_breakpoints()
    look = ["sh", "-c", "grep -E '^(Sig[BI]|Tracer)' /proc/self/status; ulimit -n; ls /proc/self/fd"]
    odd = [needs("env"), "--ignore-signal=TRAP", "--block-signal=USR1", needs("prlimit"), "--nofile=100:"]
    counted = spawn.run(*odd, tripline.path, "stat", "-r", 2, "-e", events, "--", *look)
    assert counted.stdout == 2 * spawn.run(*odd, *look).stdout


def test_the_totals_agree_with_perf(tripline, spawn, build):
    needs_breakpoints()
    program = build("watched.c", flags="-no-pie")
    address = next(line.split()[0] for line in spawn.run(needs("nm"), program).stdout.splitlines()
                   if line.endswith(" counter"))
    events = ["page-faults:u", f"mem:0x{address}/8:w:u"]
    theirs = spawn.run(needs("perf"), "stat", "-x;", "-e", events[0], "-e", events[1], "--", program, "threads")
    faults, writes = (int(line.split(";")[0]) for line in theirs.stderr.splitlines())
    tripline("stat", "-e", ",".join(events), "--", program, "threads")
    assert counters(tripline) == {events[0]: pytest.approx(faults, abs=10), events[1]: writes}
    assert writes == 2 * WRITES


@pytest.mark.parametrize("flags", ["", "-no-pie", "-static", "-static-pie"])
def test_variables_and_functions_are_watched_by_name(tripline, build, flags):
    needs_breakpoints()
    expected = {"mem:one:w": 1, "mem:one": 21, "mem:in_function:w": 20, "mem:touch_pages:x": 1}
    tripline("stat", "-e", ",".join(expected), "--", build("watched.c", flags=flags))
    assert counters(tripline) == expected


def test_a_librarys_variable_is_found_where_it_really_is(tripline):
    needs_breakpoints()
    # The program has a copy of shared_total, which the library uses too.
    expected = {"mem:shared_total:w": 301, "mem:shared_total@libwatched:w": 301, "mem:library_private:w": 307}
    tripline("stat", "-e", ",".join(expected), "--", watched_with_library())
    assert counters(tripline) == expected


@pytest.mark.parametrize("who, option, workers", [("threads", "--no-children", 2), ("child", "--no-children", 1),
                                                  ("child", "-q", 2), ("exec", "-q", 1)])
def test_threads_and_children_are_followed(tripline, build, who, option, workers):
    needs_breakpoints()
    tripline("stat", option, "-e", "mem:six:w", "--", build("watched.c", flags="-no-pie"), who)
    assert counters(tripline) == {"mem:six:w": 6 * workers}


@pytest.mark.parametrize("event, words", [
    ("mem:table", "has 32 bytes"), ("mem:table+32/8", "only 32 bytes"), ("mem:per_thread", "thread-local"),
    ("mem:counter@libc", "no global or static variable counter in libc"), (ALL_BYTES, "--passes")])
def test_what_cannot_be_watched_is_refused(tripline, watched, event, words):
    needs_breakpoints()
    refused = tripline("stat", "-e", event, "--", watched, "wait", status=1)
    assert words in refused.stderr and not refused.stdout
    assert not os.listdir(tripline.folder)


def test_a_command_that_lacks_a_library_is_not_found(tripline, build):
    needs_breakpoints()
    library = build("watched.c", flags="-DLIBRARY -shared -fPIC -Wl,-soname,libgone.so", name="libgone.so")
    tripline("stat", "-e", "mem:one", "--", build("watched.c", flags=["-DWITH_LIBRARY", library]), status=127)


def test_passes_count_more_than_fits_at_once(tripline, watched):
    needs_breakpoints()
    assert tripline("stat", "--passes", "-e", ALL_BYTES, "--", watched, "wait").stdout == "ready\n" * 2
    counted = tripline("stat", "--passes", "-r", 2, "--format=json", "-e", ALL_BYTES, "--", watched)
    rows = printed(counted.stderr)
    assert {name: rows[f"mem:{name}:w"]["value"] for name in BYTES} == BYTES
    assert {(row["runs"], row["scaled"]) for row in rows.values()} == {(2, 0)}
    assert "split the group" in tripline("stat", "--passes", "-e", f"{{{ALL_BYTES}}}", "true", status=1).stderr


def test_repeats_give_the_mean_and_the_spread(tripline, watched):
    script = f"echo >> lines; {watched} wait < lines; exit $(wc -l < lines)"
    row = printed(tripline("stat", "-r", 3, "--format=json", "-e", "faults", "--", "sh", "-c", script,
                           status=1).stderr)["faults"]
    assert row["runs"] == 3 and 2 * PAGES < row["value"] < 3 * PAGES + 500
    assert row["deviation"] == pytest.approx(statistics.stdev([PAGES, 2 * PAGES, 3 * PAGES]), rel=0.1)


def test_a_signal_ends_the_repeats_even_if_the_command_takes_it_calmly(tripline):
    needs_event()
    counting = tripline.start("stat", "-r", 1000, "--", "sh", "-c", "trap 'exit 0' TERM; echo ready; read line")
    counting.expect("ready")
    counting.signal(signal.SIGTERM)
    assert counting.wait() == 0 and "after 1 of 1000 runs" in counting.stderr


@pytest.mark.parametrize("user", ["tripline", "nobody"])
def test_a_running_process_is_counted_until_told_to_stop(request, watched, user):
    needs_breakpoints()
    tripline = request.getfixturevalue(user)
    target = tripline.spawn(shutil.copy(watched, tripline.folder), "wait")
    target.expect("ready")
    assert target.ask() == "done"
    with attach(tripline, "-p", target.pid, "--format=json", "-e", "{mem:six:w,page-faults}") as counting:
        assert target.ask() == target.ask() == "done"
    rows = printed(counting.stdout)
    assert (rows["mem:six:w"]["value"], rows["page-faults"]["value"]) == (12, pytest.approx(2 * PAGES, abs=5))
    tripline("stat", "-p", target.pid, "-d", "10ms", "-e", "mem:six:w")
    assert counters(tripline) == {"mem:six:w": 0}
    counting = attach(tripline, "-p", target.pid, "-e", "mem:six:w")
    assert target.finish("\n") == counting.wait() == 0
    assert counters(tripline) == {"mem:six:w": 6}


def test_a_command_runs_on_after_the_duration(tripline):
    counting = tripline.start("stat", "-d", "10ms", "--", "sh", "-c", "read line; exit 4")
    counting.expect("Session", stderr=True)
    assert tripline.db().rows("SELECT status, exit_code FROM sessions") == [("complete", None)]
    assert counting.finish("\n") == 4


def test_an_ordinary_user_gets_what_the_kernel_allows_and_is_told(nobody):
    needs_user_mode_only()
    counted = nobody("stat", "--", "sh", "-c", "sleep 0.01; sleep 0.01")
    assert "user mode only, for want of root: page-faults" in counted.stderr
    totals = counters(nobody)
    assert totals["context-switches"] >= 2 and totals["task-clock"] > 0 and "cpu-migrations" not in totals
    for refused in (("-e", "migrations"), ("-e", "faults:k"), ("-a",)):
        assert "needs root" in nobody("stat", *refused, "--", "true", status=1).stderr


def test_without_perf_events_a_command_is_still_timed(tripline, spawn):
    without = [*without_perf(), tripline.path, "stat"]
    assert "no event is counted" in spawn.run(*without, "--", "true").stderr
    assert set(counters(tripline)) == {"user_time", "system_time"}
    assert "perf events are refused" in spawn.run(*without, "-e", "faults", "true", status=1).stderr


def test_the_whole_machine_includes_a_process_of_ours(tripline, spawn, watched):
    needs_root("-a")
    target = spawn(watched, "wait")
    target.expect("ready")
    with attach(tripline, "-a", "-e", "page-faults"):
        assert target.ask() == "done"
    assert counters(tripline)["page-faults"] >= PAGES


def test_a_hybrid_event_is_the_sum_of_each_kind_of_core(tripline, watched):
    environment, core, atom = hybrid(tripline.folder)
    script = f"{needs('taskset')} -c {core} {watched}; taskset -c {atom} {watched} threads"
    rows = printed(tripline("stat", "--format=json", "-e", "touches,{cpu_core/touches/,cpu_atom/touches/}", "--",
                            "sh", "-c", script, env=environment).stderr)
    both, on_core, on_atom = (row["value"] for row in rows.values())
    assert both == on_core + on_atom and on_core >= PAGES and on_atom >= 2 * PAGES and both < 4 * PAGES + 500
    assert not any(row["scaled"] for row in rows.values())


def test_power_says_what_is_absent(tripline):
    counted = tripline("stat", "--power", "--", "true", env=sysfs(tripline.folder, {"empty": ""}))
    assert all(f"{what} is absent" in counted.stderr for what in ("residency", "frequency", "energy"))


def test_power_is_the_change_in_sysfs(tripline):
    def state(deep_us, slow_ticks, fast_ticks, microjoules):
        files = {"class/powercap/intel-rapl:0/name": "package-0", "class/powercap/intel-rapl:0/energy_uj": microjoules,
                 "class/powercap/intel-rapl:0/max_energy_range_uj": 10_000_000}
        for cpu in ("devices/system/cpu/cpu0", "devices/system/cpu/cpu1"):
            files |= {f"{cpu}/cpuidle/state0/name": "C6", f"{cpu}/cpuidle/state0/time": deep_us,
                      f"{cpu}/cpuidle/state0/usage": deep_us // 100,
                      f"{cpu}/cpufreq/stats/time_in_state": f"3000000 {fast_ticks}\n1000000 {slow_ticks}"}
        return files

    (tripline.folder / "later").mkdir()
    sysfs(tripline.folder / "later", state(5500, 130, 910, 1_500_000))
    environment = sysfs(tripline.folder, state(5000, 100, 900, 9_000_000))
    assert "absent" not in tripline("stat", "--power", "--", "cp", "-r", "later/sys", ".", env=environment).stderr
    totals = counters(tripline)
    assert (totals["idle/C6/time"], totals["idle/C6/entries"]) == (1_000_000, 10)
    assert (totals["frequency"], totals["energy/intel-rapl:0/package-0"]) == (1500, 2.5)
    # The residency's own clock starts a little before the session's, and stops a little after.
    assert 0 < totals["idle/C6/residency"] <= 100 * 500_000 / tripline.db().value("SELECT duration_ns FROM sessions")


def test_power_takes_energy_from_its_pmu(tripline, watched):
    needs_root("events of the whole machine")
    cpu = min(os.sched_getaffinity(0))
    pmu = {"type": SOFTWARE, "cpumask": cpu, "format/event": "config:0-7", "events/energy-pkg": f"event={PAGE_FAULTS}",
           "events/energy-pkg.scale": 0.25, "events/energy-pkg.unit": "Joules"}
    files = {f"bus/event_source/devices/power/{name}": text for name, text in pmu.items()}
    files["devices/system/cpu/cpu0/cpufreq/scaling_cur_freq"] = 2_400_000
    rows = printed(tripline("stat", "--power", "--format=json", "--", needs("taskset"), "-c", cpu, watched,
                            env=sysfs(tripline.folder, files)).stderr)
    energy = rows["power/energy-pkg/"]
    assert energy["unit"] == "J" and energy["value"] == energy["raw_value"] / 4 >= PAGES / 4
    assert rows["frequency"]["value"] == 2400


@pytest.mark.parametrize("arguments", [[], ["-r", "0", "true"], ["-p", NO_PID, "true"], ["-a", "-p", NO_PID],
                                       ["-a", "-r", "2"], ["-d", "x", "true"], ["--format", "xml", "true"]])
def test_wrong_usage_is_refused(tripline, arguments):
    assert "tripline stat --help" in tripline("stat", *arguments, status=2).stderr


def test_hardware_events_take_turns_or_passes(tripline):
    needs_event("instructions")
    events = ",".join(f"instructions/name=copy{number}/u" for number in range(20))
    for option, tolerance in (("-r1", 0.3), ("--passes", 0.01)):
        rows = printed(tripline("stat", option, "--format=json", "-e", events, "--", "sh", "-c",
                                "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done").stderr)
        copies = [row for name, row in rows.items() if name.startswith("copy")]
        assert any(row["scaled"] for row in copies) == (option != "--passes")
        assert all(row["value"] == pytest.approx(copies[0]["value"], rel=tolerance) for row in copies)
