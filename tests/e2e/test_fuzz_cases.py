"""The seeds of the fuzzers and the small inputs with which they found faults. `make fuzz` looks for more."""

import pytest

from harness import BUILD, ROOT

FUZZ = ROOT / "tests" / "fuzz"


@pytest.mark.parametrize("name", sorted(path.name.removesuffix("_fuzz.c") for path in FUZZ.glob("*_fuzz.c")))
def test_a_reader_copes_with_its_cases(spawn, name):
    cases = sorted((FUZZ / "cases" / name).iterdir())
    assert cases
    replay = spawn.run(BUILD / "tests" / "fuzz" / f"{name}_fuzz", *cases, cwd=ROOT)
    assert replay.stderr.endswith(f"replayed {len(cases)}\n")
