"""Reading asyncio tasks: what it costs, and how it agrees with the target's own timers."""

import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .measure import PIDPROF, TARGETS, Row, read_line, recorder, started
from .python import DEBIAN

STEPS = "database", "backend", "cache"


def ask(target: "subprocess.Popen[str]", request: signal.Signals) -> list[float]:
    target.send_signal(request)
    return [float(word) for word in read_line(target).split()]


def run(*arguments: object) -> float:
    began = time.monotonic()
    subprocess.run([PIDPROF, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


def time_lost(target: "subprocess.Popen[str]", *options: str) -> float:
    with started(recorder(100, *options)(target.pid)):
        time.sleep(0.5)
        return ask(target, signal.SIGUSR2)[0]


def rows() -> Iterator[Row]:
    with started([DEBIAN, TARGETS / "clients.py", 10000, 0]) as target:
        read_line(target)
        seconds = statistics.median(run("dump", target.pid) for _ in range(5))
        yield Row("dump of 10,000 tasks", seconds, 0.5, "s", "the budget")
        runs = [(time_lost(target, "--tasks"), time_lost(target), ask(target, signal.SIGUSR2)[0]) for _ in range(5)]
        with_tasks, *others = (statistics.median(column) for column in zip(*runs))
        for against, other in zip(("a capture without --tasks", "no capture"), others):
            yield Row("time lost with 10,000 tasks, 100 Hz", with_tasks, other, "%", against)
    with started([DEBIAN, TARGETS / "clients.py", 0, 200]) as target:
        read_line(target)
        ask(target, signal.SIGUSR1)
        run("--tasks", "--by", "wall", "-d", 10, "-o", "p.folded", target.pid)
        stacks = [line.rsplit(" ", 1) for line in Path("p.folded").read_text().splitlines()]
        for step, own in zip(STEPS, ask(target, signal.SIGUSR1)):
            ours = sum(int(weight) for stack, weight in stacks if f";{step} (" in stack) / 1e6
            yield Row(f"wall time of 200 clients in {step}", ours, own, "s", "their own timers")
