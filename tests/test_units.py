"""Runs the C unit tests one by one, so that each is counted."""

import re
from pathlib import Path

import pytest

from support import PIDPROF, ROOT, run

NAMES = [name for source in sorted(ROOT.glob("tests/unit/*.c"))
         for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.M)]


@pytest.mark.quick
@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    done = run(Path(PIDPROF).with_name("unit-tests"), name)
    assert "[  PASSED  ] 1 test(s)" in done.stderr
