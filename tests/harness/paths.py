"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
BUILD = ROOT / os.environ.get("BUILD", "build")
TRIPLINE = Path(os.environ.get("TRIPLINE", BUILD / "tripline")).resolve()
