"""Folders depend one way, as docs/architecture.md says."""

import re

import pytest

from support import ROOT

USES = {"base": [], "target": ["base"], "unwind": ["target"], "symbols": ["target"], "profile": ["base"],
        "python": ["target"], "census": ["python", "profile"], "sampler": ["unwind", "symbols", "profile", "python"],
        "heap": ["sampler"], "formats": ["profile"], "cli": ["heap", "census", "formats"]}


def reach(folder):
    return {folder}.union(*map(reach, USES[folder]))


@pytest.mark.parametrize("folder", sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir()))
def test_includes_point_down(folder):
    included = {name for source in (ROOT / "src" / folder).rglob("*.[ch]")
                for name in re.findall(r'^#include "(\w+)/', source.read_text(), re.M)}
    assert included and included <= reach(folder)
