"""pidprof beside real-time threads that have its only CPU."""

import os
import subprocess
from pathlib import Path

import pytest

from support import (PIDPROF, Stacks, await_ticks, build, finish, need, nudge, real_cpus_only, run, running, started,
                     thread_files, wait_until)
from test_engines import SAVE, header, need_engine

pytestmark = pytest.mark.alone


@pytest.fixture
def pinned():
    """The words that keep a program on one CPU. The test keeps off it."""
    need_engine("ptrace")
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    taskset = [need("taskset"), "-c", max(cpus)]
    os.sched_setaffinity(0, cpus - {max(cpus)})
    yield taskset
    os.sched_setaffinity(0, cpus)


def make_real_time(pid, priority):
    for tid in thread_files(pid, "comm"):
        os.sched_setscheduler(tid, os.SCHED_FIFO, os.sched_param(priority))


def priorities(pid):
    """By the names of the threads."""
    found = {}
    for stat in thread_files(pid, "stat").values():
        name, _, fields = stat.partition("(")[2].rpartition(")")
        found[name] = int(fields.split()[37])
    return found


@pytest.mark.parametrize("command", ["record", "heap"])
def test_only_the_sampler_keeps_the_priority_of_chrt(pinned, command):
    """Naming frames at that priority would stall a real-time target for as long as it takes."""
    with running(build("heap_orders.c")) as target:
        with started("chrt", "--fifo", 60, PIDPROF, command, "-o", "p.folded", target.pid) as profiler:
            wait_until(lambda: {"pidprof": 0, "pidprof sampler": 60}.items() <= priorities(profiler.pid).items(),
                       "the priorities")
            finish(profiler)


@pytest.mark.parametrize("command", ["record", "heap"])
def test_a_capture_ends_though_a_real_time_thread_never_gives_way(pinned, command):
    with running(*pinned, build("rhythms.c"), "calls") as target, running(*pinned, build("busy.c")) as hog:
        with started(*pinned, PIDPROF, command, *SAVE, target.pid, stderr=subprocess.PIPE) as profiler:
            await_ticks(profiler, 20)
            make_real_time(hog.pid, 50)
            with started(*pinned, "true") as ordinary:
                try:
                    ordinary.wait(20)
                except subprocess.TimeoutExpired:
                    hog.kill()
                    pytest.skip("this kernel saves no time for ordinary threads")
            finish(profiler)
    assert "Command:" in Path("p.stats").read_text()


@real_cpus_only("an emulated CPU has no time left between such bursts")
def test_the_wait_between_such_bursts_does_not_get_their_time(pinned):
    script = ("import select, time\nprint('ready', flush=True)\nwith select.epoll() as events:\n while True:\n"
              "  events.poll(0.001)\n  end = time.monotonic() + 0.0004\n  while time.monotonic() < end: pass")
    with running(*pinned, "/usr/bin/python3", "-c", script) as target:
        make_real_time(target.pid, 50)
        run(*pinned, PIDPROF, "-d", 2, "-r", 1000, *SAVE, target.pid)
    assert Stacks.read("p.folded").share("epoll_wait") < 25


@real_cpus_only("an emulated CPU has no time left between such bursts")
@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_bursts_that_the_sampler_cannot_interrupt(pinned, engine):
    if engine == "auto":
        need_engine("perf")
    with running(*pinned, build("rhythms.c"), "bursts") as target:
        make_real_time(target.pid, 50)
        run(*pinned, PIDPROF, "--engine", engine, "-d", 2, "-r", 1000, *SAVE, target.pid)
        nudge(target)
        truth = float(target.stdout.readline())
    stacks, text = Stacks.read("p.folded"), " ".join(Path("p.stats").read_text().split())
    assert "ran too little" not in text and ("outrank them" in text) == (engine == "ptrace")
    if engine == "auto":
        first, second = stacks.weight("first"), stacks.weight("second")
        assert header("Engine").startswith("perf") and 100 * first / (first + second) == pytest.approx(truth, abs=8)
