"""A census of a large native heap while its process allocates, against the budgets."""

import statistics
from collections.abc import Iterator

from .measure import TARGETS, Row, build, peak_mib, read_line, started
from .objects import census

BLOCKS = 4_000_000


def rows() -> Iterator[Row]:
    program = build(TARGETS / "large_heap.cc", compiler="g++")
    for name, library in ("glibc", ""), ("jemalloc", "libjemalloc.so.2"):
        with started(["env", f"LD_PRELOAD={library}", program, BLOCKS]) as target:
            read_line(target)
            heap_mib = peak_mib(target.pid)
            for options, budget in ("", 3), ("--retained", 10), ("--unreachable", 10):
                runs = [census(target, *options.split()) for _ in range(3)]
                seconds, pause, peak = (statistics.median(column) for column in zip(*runs))
                what = " ".join(["objects", *options.split(), f"on 1 GB, {name}"])
                yield Row(f"{what}, time", seconds, budget, "s", "the budget")
                yield Row(f"{what}, longest pause", 1000 * pause, 50, "ms", "a census's budget")
                yield Row(f"{what}, peak memory", peak, heap_mib, "MiB", "the target")
    times = []
    for blocks in 10 * BLOCKS, BLOCKS:
        with started([program, blocks]) as target:
            read_line(target)
            times.append(census(target)[0])
    yield Row("objects on 10 GB, time", times[0], times[1], "s", "1 GB")
