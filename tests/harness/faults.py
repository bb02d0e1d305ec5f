"""For the tests that use faults.c, whose page faults are samples with a known place and number."""

import subprocess

import pytest

from . import cache
from .paths import TRIPLINE
from .programs import build

PAGES = 16
FAULTS = ("-e", "page-faults", "-c", 1, "--stacks", "none")
FIXED = "-no-pie -fno-toplevel-reorder"


def program():
    """It is static, which saves reading the C library each time."""
    return build("faults.c", flags=f"{FIXED} -static")


def dynamic():
    return build("faults.c", flags=FIXED)


def swapped():
    """It has touch_inside() and `wanted` where program() has touch_outside() and `other`."""
    return build("faults.c", flags=f"{FIXED} -static -DSWAPPED", name="swapped")


def library(name):
    return build("faults.c", flags=f"-shared -fPIC -DLIBRARY={name}", name=f"lib{name}.so")


def allows(subject):
    """What `doctor` says of it."""
    def examine(folder):
        (folder / "doctor").write_bytes(subprocess.run([TRIPLINE, "doctor"], stdout=subprocess.PIPE).stdout)

    words = {"perf events": "perf events work", "BPF": "in the kernel can be used", "-a": "(-a) can be used",
             "kernel samples": "frames can be sampled"}
    return words[subject] in " ".join((cache.once("doctor", examine) / "doctor").read_text().split())


def needs_permission(subject):
    if not allows(subject):
        pytest.skip(f"{subject}: refused here")


def faults(db, where="1"):
    """{function: faults} of the touching functions, without the fault at a first run of their own code."""
    return dict(db.rows(f"""SELECT function, count(*) FROM samples WHERE event = 'page-faults' AND {where}
                            AND function LIKE '%touch%' AND address % 4096 <> 0 GROUP BY function"""))
