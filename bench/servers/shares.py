"""Cumulative shares of CPU time, and how those of two captures differ."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from .captures import Capture, Stack
from .functions import WHOLE_MODULE, Function, marker

SYSTEM_TIME = marker("[system time]")
TOP = 20

Shares = defaultdict[str, float]


class Difference(NamedTuple):
    function: str
    reference: float
    other: float

    @property
    def points(self) -> float:
        return abs(self.other - self.reference)


def title(function: Function, names: dict[Function, str]) -> str:
    """The parts that a compiler splits a function into share a name, and so a row."""
    module = Path(function.module).name
    if function.marker or function.start == WHOLE_MODULE:
        return function.marker or module
    name = names.get(function, f"{module}+{function.start:#x}")
    return name if name.startswith(module + "+") else f"{name} ({module})"


def completions(capture: Capture, stack: Stack) -> list[tuple[Stack, float]]:
    """A stack that perf could not finish gets the callers that its outermost function has in finished ones."""
    if not stack or stack not in capture.unfinished:
        return [(stack, 1)]
    whole = [(other[:other.index(stack[0])] + stack, weight) for other, weight in capture.stacks.items()
             if stack[0] in other and other not in capture.unfinished]
    total = sum(weight for _, weight in whole)
    return [(other, weight / total) for other, weight in whole] or [(stack, 1)]


def shares_of(capture: Capture, names: dict[Function, str], user_only_part: float) -> Shares:
    """In percent. That part of the kernel time gets a row of its own; the rest counts for the stack that entered it."""
    shares: Shares = defaultdict(float)
    scale = 100 / max(capture.stacks.total(), 1)
    for stack, weight in capture.stacks.items():
        unseen = capture.in_kernel[stack] * user_only_part
        shares[SYSTEM_TIME.marker] += unseen * scale
        for whole, part in completions(capture, stack):
            for name in {title(function, names) for function in whole}:
                shares[name] += (weight - unseen) * part * scale
    return shares


def differences(reference: Shares, other: Shares, top: int | None = TOP) -> list[Difference]:
    """For the functions that either puts at its top, so that one which is wrongly large is seen too."""
    chosen = {name for shares in (reference, other)
              for name, _ in sorted(shares.items(), key=lambda row: (-row[1], row[0]))[:top]}
    return sorted((Difference(name, reference.get(name, 0), other.get(name, 0)) for name in chosen),
                  key=lambda row: (-row.reference, row.function))
