"""How soon pidprof starts and finishes, and how its cost grows with the job."""

import os
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .measure import PERF_RECORD, PIDPROF, TARGETS, Command, Row, build, read_line, started

UNITS, PERF_PATIENCE = 100, 30


def run(command: Command, check: bool = True) -> float:
    began = time.monotonic()
    subprocess.run([str(word) for word in command], check=check, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - began


def stops_of(pid: int) -> str:
    return Path(f"/proc/{pid}/status").read_text().rpartition("\nvoluntary_ctxt_switches:")[2].split()[0]


def first_sample_ms(pid: int) -> float:
    """From starting pidprof until the target's main thread has been stopped once."""
    before, began = stops_of(pid), time.monotonic()
    with started([PIDPROF, "-o", "p.folded", pid]):
        while stops_of(pid) == before:
            time.sleep(0.0001)
        return 1e3 * (time.monotonic() - began)


def usage(target: Command, seconds: int) -> tuple[float, float]:
    """CPU seconds and peak MiB of a whole capture, with its results."""
    with started(target) as process:
        read_line(process)
        before = os.times()
        run(["/usr/bin/time", "-f", "%M", "-o", "peak", PIDPROF, "-d", seconds, process.pid])
        after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), int(Path("peak").read_text()) / 1024


def growth_rows() -> Iterator[Row]:
    library = build(TARGETS / "shapes.c", "-DLIBRARY", "-shared", "-fPIC").rename("pass.so")
    libraries = [Path(shutil.copy(library, f"pass{i}.so")).absolute() for i in range(200)]
    shapes = build(TARGETS / "shapes.c")
    usual = usage([shapes, 50, 50, *libraries[:20]], 3)
    larger: dict[str, tuple[Command, int]] = {
        "threads (500)": ([shapes, 500, 50, *libraries[:20]], 3),
        "depth (500)": ([shapes, 50, 500, *libraries[:20]], 3),
        "modules (200)": ([shapes, 50, 50, *libraries], 3),
        "duration (30 s)": ([shapes, 50, 50, *libraries[:20]], 30)}
    for what, (target, seconds) in larger.items():
        cpu, peak = usage(target, seconds)
        yield Row(f"CPU time at ten times the {what}", cpu, usual[0], "s", "a tenth")
        yield Row(f"memory at ten times the {what}", peak, usual[1], "MiB", "a tenth")


def rows() -> Iterator[Row]:
    unit = build(TARGETS / "large.cc", "-c", compiler="g++").rename("unit.o")
    large = build(TARGETS / "large_main.c", *[str(unit)] * UNITS, "-lstdc++")
    what = f"results after a capture of {large.stat().st_size >> 20} MiB of C++"
    with started([large]) as target:
        read_line(target)
        first = statistics.median(first_sample_ms(target.pid) for _ in range(9))
        yield Row("start to first sample", first, 20, "ms", "its budget")
        with started([PIDPROF, "-r", 1000, target.pid]) as profiler:
            time.sleep(3)
            ended = time.monotonic()
            profiler.send_signal(signal.SIGINT)
            profiler.communicate()
            ours = time.monotonic() - ended
        run([*PERF_RECORD, "-p", target.pid, "--", "sleep", 3])
    report = ["perf", "report", "-i", "perf.data", "--stdio"]
    yield Row(what, ours, run([*report, "--no-inline"]), "s", "perf report --no-inline")
    plain = run(["timeout", PERF_PATIENCE, *report], check=False)
    yield Row(what, ours, plain, "s", "perf report", cut_short=plain >= PERF_PATIENCE)
    yield from growth_rows()
