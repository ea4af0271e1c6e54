"""Sampling a Python target."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .measure import PEERS, TARGETS, Command, Profiler, Row, cost, floor, in_turn, recorder

DEBIAN = Path("/usr/bin/python3")
PY_SPY = PEERS / "py-spy"


def interpreters() -> Iterator[tuple[str, Path]]:
    yield "Debian's Python", DEBIAN
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for version in "2.7", "3.10":
        if path := max(pyenv.glob(f"versions/{version}.*/bin/python"), default=None):
            yield f"Python {version}", path
        else:
            print(f"pyenv has no Python {version}, so that is not measured", file=sys.stderr)


def py_spy(rate: int, *options: str) -> Profiler:
    return lambda pid: [PY_SPY, "record", "-r", rate, "-f", "raw", "-o", "spy.folded", *options, "-p", pid]


def peers(rate: int) -> dict[str, Profiler]:
    return {"py-spy": py_spy(rate), "py-spy --native": py_spy(rate, "--native")} if PY_SPY.exists() else {}


def rows() -> Iterator[Row]:
    if not PY_SPY.exists():
        print("py-spy is not in build/tools/peers, so there is no comparison with it", file=sys.stderr)
    others = {"floor": floor(1000), **peers(1000)}
    for name, python in interpreters():
        busy: Command = [python, TARGETS / "gaps.py", 30, 0]
        ours, *theirs = in_turn(*(partial(cost, busy, profiler, warm_up=0.5)
                                  for profiler in (recorder(1000), *others.values())), rounds=3)
        for against, other in zip(others, theirs):
            yield Row(f"pause per sample, 30 frames, 1,000 Hz, {name}", ours.pause_us, other.pause_us, "us", against)

    crowd: Command = [DEBIAN, TARGETS / "gaps.py", 30, 200]
    others = {"floor": floor(100), **peers(100)}
    ours, *theirs = in_turn(*(partial(cost, crowd, profiler, warm_up=0.5)
                              for profiler in (recorder(100), *others.values())), rounds=3)
    for against, other in zip(others, theirs):
        yield Row("rate with 200 idle threads, 100 Hz asked", ours.rate, other.rate, "Hz", against)
        yield Row("pause per sample with 200 idle threads", ours.pause_us, other.pause_us, "us", against)
