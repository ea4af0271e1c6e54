"""Folders depend one way, as docs/architecture.md says, and so do the files within them."""

import graphlib
import re

import pytest

from support import ROOT

SOURCE = ROOT / "src"
USES = {"base": [], "arch": ["base"], "proc": ["arch"], "ptrace": ["proc"], "perf": ["proc"], "space": ["proc"],
        "unwind": ["space"], "symbols": ["space"], "runtimes": ["space"], "profile": ["base"],
        "stack": ["unwind", "symbols", "runtimes", "profile"], "sampler": ["stack", "ptrace", "perf"],
        "snapshot": ["sampler"], "allocators": ["space"], "heap": ["stack", "ptrace"],
        "census": ["allocators", "symbols", "runtimes", "ptrace", "profile"],
        "maps": ["allocators", "runtimes", "profile"], "formats": ["snapshot"], "push": ["formats"],
        "cli": ["push", "heap", "census", "maps"]}


def reach(folder):
    return {folder}.union(*map(reach, USES[folder]))


def includes(source):
    return re.findall(r'^#include "(\w+/[\w/]+)\.h"', source.read_text(), re.M)


def files_matching(pattern):
    return {str(source.relative_to(SOURCE)) for source in SOURCE.rglob("*.[ch]")
            if re.search(pattern, source.read_text())}


@pytest.mark.parametrize("folder", sorted(path.name for path in SOURCE.iterdir() if path.is_dir()))
def test_includes_point_down(folder):
    included = {name.split("/")[0] for source in (SOURCE / folder).rglob("*.[ch]") for name in includes(source)}
    assert included and included <= reach(folder)


def test_no_two_files_depend_on_each_other():
    graph = {}
    for source in SOURCE.rglob("*.[ch]"):
        unit = str(source.relative_to(SOURCE).with_suffix(""))
        graph.setdefault(unit, set()).update(set(includes(source)) - {unit})
    # arch.c lists the CPUs, each of which fills in the structure that arch.h declares.
    graph["arch/arch"] = {unit for unit in graph["arch/arch"] if unit.count("/") == 1}
    assert "base/vec" in graphlib.TopologicalSorter(graph).static_order()


@pytest.mark.parametrize("pattern, homes", [
    (r"__x86_64__|__aarch64__|EM_AARCH64|user_regs_struct|R_X86_64|EM_X86_64|UNW_X86_64|\b__asm__\b", ("arch/",)),
    (r"\bprocess_vm_readv\(", ("proc/memory.c",)),
    (r"\bmemory_(read|gather)\(", ("proc/memory.", "space/live.c", "ptrace/")),
    (r"\(PTRACE_(SEIZE|ATTACH)\b", ("ptrace/stopper.c",)),
])
def test_each_seam_is_the_only_way(pattern, homes):
    found = files_matching(pattern)
    assert found and not {name for name in found if not name.startswith(homes)}
