"""Builds hooks."""

from .paths import BUILD, PROGRAMS, ROOT
from .programs import build

PLAIN = f"-shared -fPIC -I{ROOT} -I{BUILD / 'include'}"
FREESTANDING = f"{PLAIN} -ffreestanding -nostdlib -fno-stack-protector -mgeneral-regs-only"


def build_hook(source, flags="", compiler=None, usual=FREESTANDING):
    """`source` is a file of tests/programs/hooks, or an absolute path."""
    return build(PROGRAMS / "hooks" / source, compiler, f"{usual} {flags}", name="hook.so")
