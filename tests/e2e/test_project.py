"""The scripts around the build. apt-get, sudo and the list of packages are stand-ins."""

import shutil

import pytest

from harness import ROOT

TOOLS = "sh sed sort tr cat tail dirname"
APT_GET = """case "$*" in
*--simulate*rival*) echo "Remv mine [1.0]" ;;
esac"""
# Stands for the shell that would run the installation as root: each package makes a program of its name.
SUDO = """[ "$1" = sh ] || exit 0
shift 4
for package; do echo >"$PATH_FOLDER/$package"; /bin/chmod +x "$PATH_FOLDER/$package"; done"""


@pytest.fixture
def packages(spawn, tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    for tool in TOOLS.split():
        (folder / tool).symlink_to(shutil.which(tool))

    def run(*arguments, listed, manager="apt-get", status=0):
        for name, body in {"id": "echo 1000", "sudo": SUDO, manager: APT_GET}.items():
            (folder / name).write_text(f"#!/bin/sh\n{body}\n")
            (folder / name).chmod(0o755)
        (tmp_path / "list").write_text("".join(f"{group} run:{name} {name} {name}-rpm =\n"
                                               for name, group in listed.items()))
        environment = {"PATH": folder, "PATH_FOLDER": folder, "PACKAGES": tmp_path / "list"}
        message = spawn.run(ROOT / ".ci" / "packages", *arguments, env=environment, status=status).stderr
        return message, {name for name in listed if (folder / name).exists()}

    return run


def test_checking_names_what_is_missing_and_installs_nothing(packages):
    message, present = packages("check", "build", listed={"sed": "build", "wanted": "build", "other": "lint"},
                                status=1)
    assert message.endswith("sudo apt-get install wanted\n")
    assert present == {"sed"}


def test_installing_says_what_it_installs(packages):
    message, present = packages("install", "build", listed={"sed": "build", "wanted": "build"})
    assert message == "Installing with sudo apt-get: wanted\n"
    assert present == {"sed", "wanted"}


@pytest.mark.parametrize("group, status", [("traced", 0), ("build", 1)])
def test_a_conflicting_package_is_left_out_and_named(packages, group, status):
    message, present = packages("install", "build", "traced", listed={"rival": group, "wanted": "build"},
                                status=status)
    assert "Not installing rival: apt would remove mine." in message
    assert present == {"wanted"}


def test_another_distribution_gets_its_own_command(packages):
    message, present = packages("install", "build", listed={"wanted": "build"}, manager="dnf", status=1)
    assert message.endswith("sudo dnf install wanted-rpm\n")
    assert not present


@pytest.mark.parametrize("header, status", [('"base/vec.h"', 0), ('"store/store.h"', 0), ("<sys/wait.h>", 0),
                                            ('"report/table/table.h"', 1), ("<cli/cli.h>", 1), ('"pmu/ring.h"', 1),
                                            ('"store/../cli/cli.h"', 1)])
def test_includes_may_only_point_down(spawn, tmp_path, header, status):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "a.c").write_text(f"#include {header}\n")
    result = spawn.run(ROOT / ".ci" / "includes", "store/a.c", status=status)
    assert result.stdout.startswith("store/a.c:1: ") == bool(status)
