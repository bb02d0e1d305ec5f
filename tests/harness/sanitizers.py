"""For a build with AddressSanitizer and UndefinedBehaviorSanitizer: see `make sanitize`.

Their reports go to files, because the controller has no standard error, and many tests expect tripline to fail.
"""

import os
from pathlib import Path

from . import cache

ARE_ON = bool(os.environ.get("SANITIZED"))


def folder():
    return Path(os.environ[cache.VARIABLE]) / f"reports-{os.getpid()}"


def begin():
    folder().mkdir()
    folder().chmod(0o1777)  # some tests run tripline as another user
    os.environ["UBSAN_OPTIONS"] = f"log_path={folder()}/report:print_stacktrace=1"
    # A large quarantine would double the time that a short run takes.
    os.environ["ASAN_OPTIONS"] = f"log_path={folder()}/report:quarantine_size_mb=8:malloc_context_size=10"
    # That test damages its own binary, which the sanitizers make many times as large.
    os.environ.setdefault("IMAGE_TEST_ROUNDS", "12")


def take_reports():
    reports = {path: path.read_text(errors="replace") for path in folder().iterdir()}
    for path in reports:
        path.unlink()
    return "\n".join(reports.values())
