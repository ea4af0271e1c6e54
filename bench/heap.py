"""What the hooks of pidprof heap cost their target."""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .measure import PEERS, PIDPROF, TARGETS, Command, Row, build, read_line, started

SETTLING_SECONDS = 3


@contextlib.contextmanager
def hooked(pid: int, work: Callable[[], float], *options: str) -> Iterator[None]:
    """Hooks the target, and gives it work until the sampling interval has settled."""
    with started([PIDPROF, "heap", *options, "-o", "p.folded", pid]) as profiler:
        while not any("sampler" in name.read_text() for name in Path(f"/proc/{profiler.pid}/task").glob("*/comm")):
            assert profiler.poll() is None, "pidprof ended by itself"
            time.sleep(0.01)
        settled = time.monotonic() + SETTLING_SECONDS
        while time.monotonic() < settled:
            work()
        yield
        profiler.send_signal(signal.SIGINT)
        assert profiler.wait() == 0


def with_and_without(measure: Callable[[], float], pid: int, *options: str, rounds: int) -> tuple[float, float]:
    """Medians of runs that alternate."""
    ours, plain = [], []
    for _ in range(rounds):
        plain.append(measure())
        with hooked(pid, measure, *options):
            ours.append(measure())
    return statistics.median(ours), statistics.median(plain)


@contextlib.contextmanager
def looping(command: Command) -> Iterator[tuple[int, Callable[[], float]]]:
    """A pairs target's PID, and a function that times one pair."""
    def pair_ns(rounds: int = 5) -> float:
        print("\n" * (rounds - 1), file=target.stdin, flush=True)
        return statistics.median(float(read_line(target)) for _ in range(rounds))

    with started(command) as target:
        while read_line(target) not in ("ready\n", ""):
            pass
        yield target.pid, pair_ns


def loop_rows(what: str, loop: Command, peers: dict[str, Command]) -> Iterator[Row]:
    with looping(loop) as (pid, pair_ns):
        ours, plain = with_and_without(pair_ns, pid, rounds=5)
    for name, command in peers.items():
        with looping(command) as (_, pair_ns):
            yield Row(f"added to each pair of {what}", ours - plain, pair_ns() - plain, "ns", name)


@contextlib.contextmanager
def redis(socket: str) -> Iterator[tuple[int, Callable[[], float]]]:
    """A server's PID, and a function that gives its thousands of commands a second over one short burst."""
    def throughput(commands: int = 25_000) -> float:
        report = subprocess.check_output(["redis-benchmark", "-s", socket, "-t", "set", "-n", str(commands), "-P", "8",
                                          "-r", "100000", "-d", "100", "--csv"], text=True)
        return float(report.splitlines()[-1].split(",")[1].strip('"')) / 1000

    with started(["redis-server", "--port", 0, "--unixsocket", socket, "--save", ""]) as server:
        while "ready to accept" not in (read_line(server) or sys.exit("redis-server did not start")).lower():
            pass
        throughput(1_000_000)
        yield server.pid, throughput


def redis_row() -> Row:
    """Throughput drifts by more than the cost that is sought, so two servers take turns, and swap roles."""
    with redis("one.sock") as one, redis("two.sock") as two:
        runs = []
        for (pid, ours), (_, plain) in [(one, two), (two, one)] * 2:
            with hooked(pid, ours):
                runs += [(ours(), plain()) for _ in range(150)]
    with_hooks, without = (statistics.harmonic_mean(column) for column in zip(*runs))
    return Row("Redis's throughput", with_hooks, without, "k/s", "no profiler")


def small_object_rows() -> Iterator[Row]:
    """The cost is a few percent of the loop, so here too two processes take turns, and on one CPU."""
    loop: Command = ["taskset", "-c", min(os.sched_getaffinity(0)), sys.executable, TARGETS / "pairs.py", 10]
    with looping(loop) as one, looping(loop) as two:
        for what, interval in ("that is not sampled", "1G"), ("in a loop", "512K"):
            runs = []
            for (pid, ours), (_, plain) in (one, two), (two, one):
                with hooked(pid, ours, "--sample-interval", interval):
                    runs += [(ours(), plain()) for _ in range(15)]
            without = statistics.median(plain_ns for _, plain_ns in runs)
            added = statistics.median(ours_ns - plain_ns for ours_ns, plain_ns in runs)
            yield Row(f"a small Python object {what}", without + added, without, "ns", "no profiler")


def rows() -> Iterator[Row]:
    program = build(TARGETS / "pairs.c")
    with looping([program]) as (pid, pair_ns):
        ours, plain = with_and_without(pair_ns, pid, "--sample-interval", "1G", rounds=9)
        yield Row("added to an unsampled malloc and free", ours - plain, 10, "ns", "its budget")
        ours, plain = with_and_without(pair_ns, pid, "--sample-interval", "64K", "--fixed-interval", rounds=3)
        yield Row("a C loop's pair of 32 bytes, at a fixed interval of 64 KiB", ours, plain, "ns", "no profiler")
    yield from loop_rows("a C loop", [program], {"heaptrack": ["heaptrack", "-o", "trace", program]})
    yield redis_row()
    yield from small_object_rows()
    if not (PEERS / "memray").exists():
        print(f"memray is not in {PEERS}, so there is no comparison with it", file=sys.stderr)
        return
    python, script = PEERS / "python", TARGETS / "pairs.py"
    memray: Command = [python, "-m", "memray", "run", "--quiet", "--force", "-o", "trace.bin"]
    yield from loop_rows("a Python loop", [python, script],
                         {"memray": [*memray, script], "memray --native": [*memray, "--native", script]})
