"""Work that is done once per run, however many pytest-xdist workers ask for it."""

import fcntl
import hashlib
import os
import pickle
import shutil
import tempfile
from pathlib import Path

VARIABLE = "TRIPLINE_TEST_CACHE"


def create():
    os.environ[VARIABLE] = tempfile.mkdtemp(prefix="tripline-tests-")
    os.chmod(os.environ[VARIABLE], 0o755)  # some tests run the programs as another user
    os.environ["TRIPLINE_CACHE"] = os.path.join(os.environ[VARIABLE], "tripline")


def remove():
    shutil.rmtree(os.environ.pop(VARIABLE), ignore_errors=True)


def once(key, make):
    """The folder that make(folder) filled for this key."""
    folder = Path(os.environ[VARIABLE]) / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".done").exists():
            make(folder)
            (folder / ".done").touch()
    return folder


def value(key, compute):
    """What compute() gave for this key."""
    folder = once(key, lambda folder: (folder / "value").write_bytes(pickle.dumps(compute())))
    return pickle.loads((folder / "value").read_bytes())


def session(folder, key, write):
    """The path of the folder's tripline.db, which write() makes in the first test that asks. The others get a copy."""
    path = folder / "tripline.db"
    kept = once(key, lambda shared: (write(), shutil.copy(path, shared))) / path.name
    return Path(shutil.copy(kept, path))


def of_tripline_run_by(user):
    """Without a $TRIPLINE_CACHE of their own, each of a user's recordings would read libc's debug file anew."""

    def make(folder):
        (folder / "tripline").mkdir(mode=0o700)
        os.chown(folder / "tripline", user.pw_uid, user.pw_gid)

    return once(("user", user.pw_uid), make) / "tripline"
