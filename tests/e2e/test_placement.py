"""Stubs find room within a jump's reach of their module."""

import re

import pytest

from harness import build
from harness.tallies import record


def gap_under_the_stack(spawn):
    end, stack = re.search(r"-(\w+) .*\n(\w+)-.*\[stack\]", spawn.run("cat", "/proc/self/maps").stdout).groups()
    return int(stack, 16) - int(end, 16)


def test_libraries_with_gigabytes_mapped_below_them_are_counted(tripline, spawn):
    if max(gap_under_the_stack(spawn) for _ in range(4)) < 2**36:
        pytest.skip("addresses are not randomised, so there is too little room under the stack")
    # One process in a few hundred has too little by chance.
    outcomes = (record(tripline, "attach-lazy", build("hemmed_in.c"), "hemmed_in") for _ in range(4))
    next(outcome for outcome in outcomes if "getppid" not in outcome.reasons).check()
