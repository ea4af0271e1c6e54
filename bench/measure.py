"""Running targets and profilers, and measuring what one costs the other."""

import contextlib
import os
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TARGETS = ROOT / "bench" / "targets"
PIDPROF = ROOT / "build" / "pidprof"
PEERS = ROOT / "build" / "tools" / "peers" / "bin"

Command = Sequence[object]
Profiler = Callable[[int], Command]

# Without -o, perf writes to its standard output if that is a pipe.
PERF_RECORD: Command = ["perf", "record", "-N", "-o", "perf.data", "-F", 1000, "--call-graph", "dwarf"]


class Row(NamedTuple):
    what: str
    ours: float
    other: float
    unit: str
    against: str
    cut_short: bool = False  # so the other figure is only a lower bound


class Cost(NamedTuple):
    pause_us: float
    cpu_percent: float
    rate: float
    peak_mib: float


def build(source: Path, *flags: str, compiler: str = "gcc") -> Path:
    output = Path(source.stem).absolute()
    subprocess.run([compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-o", output, source, *flags], check=True)
    return output


@contextlib.contextmanager
def started(command: Command) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True, process_group=0) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    return process.stdout.readline()


def cpu_seconds(pid: int) -> float:
    """Of a process and the children that it has waited for."""
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    own = sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return own / 1e9 + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def cost(target: Command, profiler: Profiler, samples: int = 0, warm_up: float = 1) -> Cost:
    """The steady cost of profiling a gaps target. Give `samples` for a profiler that makes no stops."""
    with started(target) as watcher:
        read_line(watcher)
        with started(profiler(watcher.pid)) as sampler:
            time.sleep(warm_up)
            began, cpu_before = time.monotonic(), cpu_seconds(sampler.pid)
            watcher.send_signal(signal.SIGUSR1)
            time.sleep(0.9)
            cpu = 100 * (cpu_seconds(sampler.pid) - cpu_before) / (time.monotonic() - began)
            stops, *gaps = map(float, read_line(watcher).split())
            samples = samples or max(int(stops), 1)
            return Cost(statistics.median(sorted(gaps)[-samples:]), cpu, samples, peak_mib(sampler.pid))


def in_turn(*measures: Callable[[], Cost], rounds: int = 5) -> list[Cost]:
    """Alternates the measures, so that the machine's moods fall on all alike, and gives their medians."""
    runs = [[measure() for measure in measures] for _ in range(rounds)]
    return [Cost(*(statistics.median(values) for values in zip(*column))) for column in zip(*runs)]


def recorder(rate: int, *options: str) -> Profiler:
    return lambda pid: [PIDPROF, *options, "-r", rate, "-o", "p.folded", pid]


def floor(rate: int) -> Profiler:
    program = build(TARGETS / "floor.c")
    return lambda pid: [program, pid, rate]
