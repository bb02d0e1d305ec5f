"""make bench: what tripline costs, as ratios to the same work without it.

usage: run.py [MEASUREMENT...]    ROUNDS=N sets how often each is made, and PEERS=0 leaves out the other tools
"""

import os
import sys
import tempfile

import scale
import starting
import steady

MEASUREMENTS = {each.__name__: each for each in (
    steady.per_call, steady.sqlite, steady.python, steady.redis, steady.sampling, steady.blocks, steady.timing,
    steady.probes,
    starting.first_hit, starting.start_up, starting.node, starting.build,
    scale.report, scale.page, scale.memory, scale.threads)}


def main() -> None:
    names = sys.argv[1:] or list(MEASUREMENTS)
    if not set(names) <= set(MEASUREMENTS):
        sys.exit(f"the measurements are {', '.join(MEASUREMENTS)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in names:
            MEASUREMENTS[name]()


if __name__ == "__main__":
    main()
