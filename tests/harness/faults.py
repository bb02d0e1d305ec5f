"""For the tests that use faults.c, whose page faults are samples with a known place and number."""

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


def faults(db, where="1"):
    """{function: faults} of the touching functions, without the fault at a first run of their own code."""
    return dict(db.rows(f"""SELECT function, count(*) FROM samples WHERE event = 'page-faults' AND {where}
                            AND function LIKE '%touch%' AND address % 4096 <> 0 GROUP BY function"""))
