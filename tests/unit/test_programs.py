"""Runs each cmocka program of this folder."""
from pathlib import Path

import pytest

from harness import BUILD, ROOT, run


@pytest.mark.parametrize("name", sorted(c.stem for c in Path(__file__).parent.glob("test_*.c")))
def test_program(name):
    assert "[  PASSED  ]" in run(BUILD / "tests" / name, cwd=ROOT).stderr
