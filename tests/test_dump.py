"""Why is it stuck? dump, and what wall-clock profiles say about waits."""

import contextlib
import os
import re
import signal

import pytest

from support import (FUTEX, PAUSE, PAUSE_CALL, READ, Stacks, await_ticks, build, finish, need, nudge, order, pidprof,
                     record, running, sampling, started, state, thread_files, wait_until)
from test_stacks import staying

pytestmark = pytest.mark.alone


@contextlib.contextmanager
def deadlocked():
    with running(build("deadlock.c")) as target:
        def settled():
            calls = [text.split() for text in thread_files(target.pid, "syscall").values()]
            # A wait for a mutex expects the value 2; the wait at the barrier does not.
            return sorted(call[0] + " " for call in calls if call[0] + " " != FUTEX or call[3] == "0x2") == \
                sorted([FUTEX] * 2 + [PAUSE] * 3 + [READ])
        wait_until(settled, "the deadlock")
        yield target


def group_of(text, name):
    (group,) = [group for group in text.split("\n\n")[2:] if f'"{name}"' in group.splitlines()[0]]
    return group


@pytest.mark.quick
def test_dump_shows_a_deadlock_and_groups_idle_threads():
    with deadlocked() as target:
        text = pidprof("dump", target.pid).stdout
        names = thread_files(target.pid, "comm")
        nudge(target)
        assert target.wait() == 0
    assert f'Process {target.pid} "deadlock", 6 threads' in text
    for tid, name in names.items():
        assert f'{tid} "{name.strip()}"' in text
    for name in "transfer", "audit":
        assert re.search(rf": sleeping in futex\n.*pthread_mutex_lock.*\n +{name} +deadlock +\S*deadlock.c:\d+\n",
                         group_of(text, name), re.DOTALL)
    assert re.match(rf"3 threads:.*\n +sleeping in {PAUSE_CALL}\n", group_of(text, "idle"))
    assert ": sleeping in read\n" in group_of(text, "deadlock")
    assert "[truncated]" not in text


def test_dump_of_a_running_and_then_stopped_thread():
    with staying(build("chain.c"), how="run") as target:
        assert re.search(r": (running|waiting for CPU)\n.* stay .* main ", pidprof("dump", target.pid).stdout, re.S)
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(target.pid) == "T", "the stop")
        assert re.search(r": stopped.* stay .* main ", pidprof("dump", target.pid).stdout, re.S)
        wait_until(lambda: state(target.pid) == "T", "the target to be stopped still")


def test_dump_leaves_epoll_wait_unbroken():
    with staying(build("chain.c", "-fno-omit-frame-pointer"), how="epoll_wait") as target:
        before = thread_files(target.pid, "schedstat")
        assert re.search(r": sleeping in epoll_p?wait\n.* main ", pidprof("dump", target.pid).stdout, re.S)
        assert thread_files(target.pid, "schedstat") == before and target.poll() is None


def test_dump_folds_recursion():
    with staying(build("deep_recursion.c"), 200) as target:
        text = pidprof("dump", target.pid).stdout
    assert re.search(r"descend .*\((199|200) times\)", text) and text.count("descend") <= 2


def test_wall_profile_says_what_each_thread_waited_in():
    with deadlocked() as target:
        stacks = record(target.pid, "--by", "wall", seconds=0.2)
        text = pidprof("-d", "50ms", "--by", "wall", "-f", "stats", "-o", "-", target.pid).stdout
    for function, wait, threads in ("transfer", "futex", 1), ("sleeper", PAUSE_CALL, 3), ("main", "read", 1):
        assert abs(stacks.share(function, f"[waiting in {wait}]") - 100 * threads / 6) < 5, stacks
        assert f"sleeping in {wait}" in text


@pytest.mark.parametrize("rate", [100, 1000])
def test_waiting_for_a_cpu_is_told_from_running(rate):
    with running(need("taskset"), "-c", min(os.sched_getaffinity(0)), build("crowded_cpu.c")) as target:
        pidprof("-d", 1, "-r", rate, "-o", "p.pb.gz", target.pid)
    cpu, wall = (Stacks.parse(pidprof("report", "--by", by, "-f", "folded", "p.pb.gz").stdout)
                 for by in ("cpu", "wall"))
    # Each waits for the other three, and on a slow machine also for pidprof.
    off_cpu = 100 - 100 * cpu.weight("spinner") / wall.weight("spinner")
    assert 75 - 3 < wall.share("spinner", "[waiting for CPU]") < off_cpu + 3, wall


def test_a_long_sleeper_that_wakes_to_a_busy_cpu_is_waiting_for_it():
    with started(need("taskset"), "-c", min(os.sched_getaffinity(0)), build("starved_sleeper.c")) as target:
        if target.stdout.readline() != "real-time\n":
            pytest.skip("real-time priority is not allowed here")
        wait_until(lambda: state(target.pid) == "S", "the wait")
        with sampling("--by", "wall", "-r", 1000, "-o", "p.folded", target.pid) as profiler:
            order(target, "")
            await_ticks(profiler, 10)
            finish(profiler)
    assert Stacks.read("p.folded").weight("await_child", "[waiting for CPU]") > 200000
