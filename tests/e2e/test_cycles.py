"""Attaching and detaching, again and again, leaves no trace that grows."""

import random
import time

from harness import code_snapshot, wait_until
from harness.servers import Redis
from harness.traced import MODES_AND_DETAILS, footprint, rounds


def cycle(tripline, pid, mode, count, after_each):
    """Returns the footprints that the process had between cycles."""
    moments = random.Random(5)
    code = code_snapshot(pid)
    footprints = []
    for _ in range(count):
        with tripline.attach(pid, *mode):
            time.sleep(moments.uniform(0, 0.03))
        assert code_snapshot(pid) == code
        assert tripline.db().value("SELECT status FROM sessions") == "complete"
        tripline.db().path.unlink()
        footprints.append(footprint(pid))
        after_each()
    return footprints


@MODES_AND_DETAILS
@rounds(3, 1000)
def test_a_loaded_redis_fails_no_request(tripline, spawn, mode, count):
    redis = Redis(spawn)
    load = redis.benchmark("-t", "incr", "-c", 4, "-n", 2_000_000_000)
    served = [0]

    def serves():
        assert load.returncode is None, repr(load)
        before = served[0]
        served[0] = wait_until(lambda: (now := int(redis.ask("INCRBY counter:__rand_int__ 0")[1:])) > before and now)

    serves()
    footprints = cycle(tripline, redis.pid, mode, count, serves)
    assert all(mappings == footprints[0][1] for _, mappings in footprints)
    assert max(len(fds) for fds, _ in footprints) <= len(footprints[0][0]) + 1  # a connection of ours may be closing
    assert "rror" not in load.stdout + load.stderr
    assert "total_error_replies:0" in spawn.run("redis-cli", "-p", redis.port, "INFO", "stats").stdout


@MODES_AND_DETAILS
@rounds(10, 1000)
def test_a_program_that_keeps_starting_threads_and_taking_signals_is_unharmed(tripline, spawn, build, mode, count):
    target = spawn(build("restless.c"))
    done = [int(target.ask())]

    def progresses():
        before = done[0]
        done[0] = wait_until(lambda: (now := int(target.ask())) > before and now)

    footprints = cycle(tripline, target.pid, mode, count, progresses)
    assert all(each == footprints[0] for each in footprints)
    assert target.finish() == 0
