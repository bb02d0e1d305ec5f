"""What the kernel lets the tests' own user do, as `doctor` finds it."""

import subprocess

import pytest

from . import cache
from .paths import TRIPLINE

WORDS = {"perf events": "perf events work", "BPF": "in the kernel can be used", "-a": "(-a) can be used",
         "kernel samples": "frames can be sampled"}


def allows(subject):
    findings = cache.value("doctor", lambda: subprocess.run([TRIPLINE, "doctor"], stdout=subprocess.PIPE, text=True).stdout)
    return WORDS[subject] in " ".join(findings.split())


def needs_permission(subject):
    if not allows(subject):
        pytest.skip(f"{subject}: refused here")
