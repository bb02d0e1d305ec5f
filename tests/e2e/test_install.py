"""make install, dist and deb, and the man page and completions, each tried with the tool that reads it."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, TRIPLINE, Tripline, needs
from harness.terminal import terminal  # noqa: F401

BUILDING = 1200
# An outer make's jobs and variables are not ours.
ALONE = {"MAKEFLAGS": None, "MAKELEVEL": None}
COMPLETE = """source "$1"; shift
compopt() { echo "($2)"; }
COMP_WORDS=(tripline "$@") COMP_CWORD=$#
_tripline tripline "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s ' "${COMPREPLY[@]}"
"""


def make_here(spawn, *arguments, **options):
    """Leaves the binary that other tests are running as it is."""
    build = os.path.relpath(BUILD, ROOT)
    return spawn.run("make", "-sC", ROOT, f"BUILD={build}", "-o", f"{build}/tripline", *arguments,
                     **{"env": ALONE, "timeout": BUILDING, **options})


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def helps():
    def ask(*words):
        return subprocess.run([TRIPLINE, *words, "--help"], capture_output=True, text=True, check=True).stdout

    return {name: ask(name) for name in re.findall(r"^  (\w+)", ask(), re.MULTILINE)}


@pytest.fixture
def complete(spawn):
    script = BUILD / "manual" / "tripline.bash"
    return lambda *words: spawn.run(needs("bash"), "-uc", COMPLETE, "bash", script, *words).stdout.split()


def assert_it_works(nobody, prefix):
    """An ordinary user builds a hook against the installed header, records, and reports."""
    tripline = Tripline(prefix / "bin" / "tripline", nobody.spawn)
    nobody.spawn.run("cc", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-mgeneral-regs-only", "-I",
                     prefix / "include", "-o", "sizes.so", prefix / "share/doc/tripline/docs/examples/sizes.c")
    tripline("record", "--hook", "malloc@libc=sizes.so", "--", "sh", "-c", "kill -0 $$; kill -0 $$; kill -0 $$")
    assert tripline.db().calls()["kill"] == 3
    assert re.search(r" 3 .* kill ", tripline("report", "-n", 0).stdout)
    assert "up to" in tripline("report", "--hooks").stdout
    assert "Apache License" in tripline("report", "--html", "-").stdout


def test_what_is_installed_is_for_everyone_and_is_uninstalled(spawn, nobody):
    stage = nobody.folder / "a stage"
    prefix = stage / "opt/my tools"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "other").touch()
    where = f"DESTDIR={stage}", "PREFIX=/opt/my tools"
    make_here(spawn, "install", *where, umask=0o077)
    licences = {f"share/doc/tripline/licences/{path.name}" for path in ROOT.glob("report/html/vendor/*LICENSE*")}
    docs = {f"share/doc/tripline/docs/{name}" for name in files_in(ROOT / "docs")}
    assert files_in(prefix) - docs - licences == {
        "bin/other", "bin/tripline", "include/tripline_hook.h", "share/man/man1/tripline.1",
        "share/bash-completion/completions/tripline", "share/zsh/site-functions/_tripline",
        "share/doc/tripline/README.md", "share/doc/tripline/COPYING"}
    assert licences and files_in(prefix) >= docs | licences
    assert nobody.spawn.run(prefix / "bin/tripline", "--version").stdout.startswith("tripline ")
    assert all(path.stat().st_mode & 0o004 for path in prefix.rglob("*") if path.name not in ("bin", "other"))
    make_here(spawn, "uninstall", *where)
    assert files_in(stage) == {"opt/my tools/bin/other"}


@pytest.mark.soak
def test_a_tilde_that_the_shell_left_is_the_home_folder(spawn, tmp_path):
    make_here(spawn, "install", "PREFIX=~/.local", env={**ALONE, "HOME": str(tmp_path)})
    assert ".local/bin/tripline" in files_in(tmp_path)


def test_the_man_page_has_every_word_of_every_help(spawn, helps):
    page = spawn.run(needs("groff"), "-man", "-ww", "-Tascii", "-P-cbou", BUILD / "manual" / "tripline.man")

    def words(text):
        return re.sub(r"^usage|[\s:]", "", text.replace("…", "...")).lower()

    assert page.stderr == ""
    assert [name for name, text in helps.items() if words(text) not in words(page.stdout)] == []


def test_bash_offers_each_option_of_the_help(helps, complete):
    assert set(complete("")) >= set(helps)
    for name, text in helps.items():
        assert set(complete(name, "-")) >= set(re.findall(r"^  (-[-\w]+)", text, re.MULTILINE))


@pytest.mark.soak
def test_no_option_that_is_offered_is_refused(tripline, helps, complete):
    for name in helps:
        for option in set(complete(name, "-")) - {"--"}:
            # The mistake at the end keeps the command from running.
            message = tripline(name, option, "--mistake", "--mistake", status=None).stderr
            assert f"has no option {option};" not in message


@pytest.mark.parametrize("line, offered", [
    ("rep", "repair report"), ("help ann", "annotate"), ("report --call", "--callers --callees"),
    ("report --format ", "table csv json"), ("report --format = j", "json"), ("export --format g", "gmon"),
    ("annotate -M ", "att intel"), ("record --stacks ", "dwarf fp none"), ("top --max", "--max-overhead"),
    ("report -i ", "(default)"), ("annotate --source ", "(dirnames)"), ("export -m ", ""), ("record -d ", ""),
    ("record -- ls --", "(default)"), ("nonsense -", "")])
def test_bash_completes(complete, line, offered):
    assert complete(*line.split(" ")) == offered.split()


def test_bash_completes_processes_and_programs(complete):
    assert str(os.getpid()) in complete("repair", "-p", "")
    assert "sleep" in complete("record", "-g", "--", "slee")


@pytest.mark.soak
def test_zsh_completes(terminal, tmp_path, helps):
    shutil.copy(BUILD / "manual" / "tripline.zsh", tmp_path / "_tripline")
    (tmp_path / "sample.db").touch()
    (tmp_path / ".zshrc").write_text("fpath+=($PWD); autoload compinit; compinit -uD; PS1='ready> '; bindkey -e\n")
    screen = terminal(needs("zsh"), "-d", env={"ZDOTDIR": str(tmp_path)})
    cases = [("tripline anno", "tate"), ("tripline export --format ca", "llgrind"), ("tripline report -i sam", "ple.db"),
             ("tripline record -g -- unam", "e"), ("tripline report --format=j", "son"),
             *((f"tripline {name} --hel", "p") for name in helps)]
    screen.expect("ready>")
    for typed, rest in cases:
        screen.type(f"\x15{typed}\t")
        screen.expect(f"ready> {typed}{rest}")


@pytest.mark.soak
def test_the_debian_package_works_and_names_every_library(spawn, nobody, tripline):
    needs("dpkg-shlibdeps")
    make_here(spawn, "deb")
    version = tripline("--version").stdout.split()[1]
    package = BUILD / f"tripline_{version}_amd64.deb"
    root = nobody.folder / "root"
    spawn.run("dpkg-deb", "-x", package, root)
    assert_it_works(nobody, root / "usr")
    depends = spawn.run("dpkg-deb", "-f", package, "Depends").stdout
    needed = re.findall(r"NEEDED +(\S+)", spawn.run("objdump", "-p", root / "usr/bin/tripline").stdout)
    owners = spawn.run("dpkg", "-S", *(f"*/x86_64-linux-gnu/{name}" for name in needed)).stdout
    assert {entry.split()[0] for entry in depends.split(",")} == set(re.findall(r"^[^: ]+(?=:)", owners, re.MULTILINE))


@pytest.mark.soak
@pytest.mark.parametrize("origin", ["tarball", "clone"])
def test_the_last_commit_builds_and_installs(spawn, nobody, tripline, tmp_path, origin):
    needs(ROOT / ".git")
    source = tmp_path / "-".join(tripline("--version").stdout.split())
    if origin == "clone":
        spawn.run("git", "clone", "-q", ROOT.as_uri(), source)
    else:
        make_here(spawn, "dist")
        spawn.run("tar", "xf", BUILD / f"{source.name}.tar.gz")
    spawn.run("make", "-sC", source, "install", "BUILD=build", f"PREFIX={nobody.folder}/local", env=ALONE, timeout=BUILDING)
    shutil.rmtree(source)
    assert_it_works(nobody, nobody.folder / "local")
