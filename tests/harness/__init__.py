"""What the end-to-end tests share. The fixtures are in conftest.py."""

import pytest

pytest.register_assert_rewrite("harness.command", "harness.database", "harness.process", "harness.scenarios",
                               "harness.tallies")

from .command import Recording, Tripline
from .database import Database
from .machine import code_snapshot, free_port, needs, needs_root, wait_for_port, wait_until
from .paths import BUILD, PROGRAMS, ROOT, TRIPLINE
from .process import Process, Spawner
from .programs import build
