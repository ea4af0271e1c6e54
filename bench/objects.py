"""A census of a busy Python process, beside pympler's inside it."""

import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .measure import PEERS, PIDPROF, TARGETS, Row, peak_mib, read_line, started

PYTHON = PEERS / "python"
ROUNDS = 5


def longest_pause(target: "subprocess.Popen[str]", request: signal.Signals = signal.SIGUSR1) -> float:
    target.send_signal(request)
    return float(read_line(target))


def census(target: "subprocess.Popen[str]", *options: str) -> tuple[float, float, float]:
    """Its seconds, the target's pause and pidprof's peak MiB, from GNU time so that ours is not inherited."""
    longest_pause(target)
    began = time.monotonic()
    subprocess.run(["time", "-f", "%M", "-o", "peak", PIDPROF, "objects", *options, str(target.pid)],
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.monotonic() - began, longest_pause(target), int(Path("peak").read_text()) / 1024


def rows() -> Iterator[Row]:
    if not PYTHON.exists():
        print(f"{PYTHON} is not installed, so there is no comparison with pympler", file=sys.stderr)
        return
    for objects in 1_000_000, 10_000_000:
        with started([PYTHON, TARGETS / "hoard.py", objects]) as target:
            assert read_line(target) == "ready\n", f"{PYTHON} has no pympler"
            target_mib = peak_mib(target.pid)
            runs = [census(target) for _ in range(ROUNDS)]
            seconds, pause, peak = (statistics.median(column) for column in zip(*runs))
            pympler = longest_pause(target, signal.SIGUSR2)
        what = f"census of {objects:,} objects"
        yield Row(f"{what}, time", seconds, pympler, "s", "pympler")
        yield Row(f"{what}, longest pause", 1000 * pause, 1000 * pympler, "ms", "pympler")
        yield Row(f"{what}, peak memory", peak, target_mib, "MiB", "the target")
