"""The sampled stacks of a session."""

from collections import defaultdict, namedtuple

import pytest

TIMER = {"TRIPLINE_SAMPLER": "timer"}
both_samplers = pytest.mark.parametrize("env", [None, TIMER], ids=["perf", "timer"])

Frame = namedtuple("Frame", "function module address file line inlined")
Sample = namedtuple("Sample", "function module frames truncated")


def stacks_of(db):
    """{stack_id: [Frame]}, the leaf first."""
    stacks = defaultdict(list)
    for stack, *frame in db.rows(f"SELECT stack_id, {', '.join(Frame._fields)} FROM stack_frames"
                                 " ORDER BY stack_id, depth"):
        stacks[stack].append(Frame(*frame))
    return stacks


def samples_of(db, event="%"):
    stacks = stacks_of(db)
    return [Sample(function, module, stacks[stack], truncated) for function, module, stack, truncated in db.rows(
        "SELECT function, module, stack_id, stack_truncated FROM samples WHERE event LIKE ?", event)]


def names(frames, module=None):
    return tuple(frame.function for frame in frames if module in (None, frame.module))
