"""Sampling a native target."""

from collections.abc import Iterator

from .measure import PERF_RECORD, TARGETS, Row, build, cost, floor, in_turn, recorder


def rows() -> Iterator[Row]:
    gaps, bare = build(TARGETS / "gaps.c"), floor(1000)
    busy = [gaps, 30, 0]
    ours, events, least, perf, eu_stack = in_turn(
        lambda: cost(busy, recorder(1000)),
        lambda: cost(busy, recorder(1000, "--engine", "perf"), 1000),
        lambda: cost(busy, bare),
        lambda: cost(busy, lambda pid: [*PERF_RECORD, "-p", pid], 1000),
        lambda: cost(busy, lambda pid: ["sh", "-c", f"while eu-stack -p {pid} >/dev/null; do :; done"]))
    for name, other in ("floor", least), ("perf", perf):
        yield Row("pause per sample, 1,000 Hz", ours.pause_us, other.pause_us, "us", name)
        yield Row("profiler CPU, 1,000 Hz", ours.cpu_percent, other.cpu_percent, "%", name)
    yield Row("pause per sample, --engine perf", events.pause_us, perf.pause_us, "us", "perf")
    yield Row("profiler CPU, --engine perf", events.cpu_percent, least.cpu_percent, "%", "floor")
    yield Row("pause per sample", ours.pause_us, eu_stack.pause_us, "us", "eu-stack")
    yield Row("profiler CPU per sample", 1e4 * ours.cpu_percent / ours.rate,
              1e4 * eu_stack.cpu_percent / eu_stack.rate, "us", "eu-stack")

    many, one = in_turn(lambda: cost([gaps, 30, 1000], recorder(100)), lambda: cost(busy, recorder(100)))
    yield Row("CPU with 1,000 idle threads, 100 Hz", many.cpu_percent, one.cpu_percent, "%", "one thread")
    longer = cost(busy, recorder(1000), warm_up=19)
    yield Row("memory after 20 s", longer.peak_mib, ours.peak_mib, "MiB", "after 2 s")
