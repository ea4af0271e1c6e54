"""pidprof heap -s follows a server's workers, each with its own hooks."""

import re
import signal
from pathlib import Path

import pytest

from interpreters import DEBIAN
from support import (TARGETS, Stacks, build, finish, order, pidprof, refusal, running, sampling, state, thread_files,
                     wait_until)

SERVER = (DEBIAN, "-B", TARGETS / "heap_workers.py")
HEAP = ("heap", "-s", "--sample-interval", "16K", "--fixed-interval", "-o", "p.pb.gz", "-o", "p.stats")
LEAK = 20000 * 408


def workers(server):
    return [int(pid) for pid in Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()]


def trackers(profiler):
    """Each takes its name once its hooks are in."""
    return {tid for tid, name in thread_files(profiler.pid, "comm").items() if "sampler" in name}


def await_trackers(profiler, count, gone=()):
    return wait_until(lambda: len(found := trackers(profiler) - set(gone)) == count and found, f"{count} trackers")


def leaks_by_process(value="bytes"):
    text = pidprof("report", "-f", "stats", "--by", value, "--focus", "leak", "p.pb.gz").stdout
    rows = re.search(r"Processes by .*?name\n(.*?)\n\n", text, re.S)[1].splitlines()
    return {int(row.split()[-2]): round(float(row.split()[0]) * (1 << 20) / LEAK) for row in rows}


def test_present_and_future_workers_are_told_apart():
    with running(*SERVER) as server:
        order(server, "fork")
        with sampling(*HEAP, server.pid) as profiler:
            await_trackers(profiler, 2)
            order(server, "0 leak")
            order(server, "fork")
            await_trackers(profiler, 3)
            for line in "1 leak", "2 leak", "2 leak":
                order(server, line)
            assert not finish(profiler).count("not followed")
        old, new = workers(server)
        assert leaks_by_process() == {server.pid: 1, old: 1, new: 2}
        assert "the 3 processes had" in Path("p.stats").read_text()
        order(server, "2 leak")


def test_a_worker_that_exits_or_calls_exec_has_nothing_live():
    with running(*SERVER) as server:
        order(server, "fork")
        order(server, "fork")
        left, restarted = workers(server)
        with sampling(*HEAP, server.pid) as profiler:
            before = await_trackers(profiler, 3)
            for line in "0 leak", "1 leak", "2 leak", "1 leave", "2 restart":
                order(server, line)
            await_trackers(profiler, 1, gone=before)
            order(server, "2 leak")
            assert "does not count as live" in finish(profiler)
    assert leaks_by_process() == {server.pid: 1, restarted: 1}
    assert leaks_by_process("allocated") == {server.pid: 1, left: 1, restarted: 2}


@pytest.mark.parametrize("how", [signal.SIGTSTP, signal.SIGKILL])
def test_workers_run_on_without_pidprof(how):
    with running(*SERVER) as server, sampling(*HEAP, server.pid) as profiler:
        order(server, "fork")
        await_trackers(profiler, 2)
        profiler.send_signal(how)
        wait_until(lambda: state(profiler.pid) in "TZ", "pidprof to stop")
        for line in "fork", "0 leak", "1 leak", "2 leak":
            order(server, line)


def test_a_parent_that_cannot_be_hooked_is_named_and_its_child_followed():
    with running(build("heap_parent.c", "-static"), build("heap_orders.c")) as parent:
        with sampling("heap", "-s", "-o", "p.folded", parent.pid) as profiler:
            order(parent, "l")
            assert f"{parent.pid}: it is statically linked" in finish(profiler)
    assert Stacks.read("p.folded").weight("leak") == pytest.approx(8 << 20)


def test_refusals():
    with running(build("heap_orders.c", "-static")) as target:
        assert "statically linked" in refusal("heap", "-s", target.pid)
        assert "one process" in refusal("heap", "-s", "--no-hooks", target.pid, status=64)


def test_the_capture_ends_with_the_last_process():
    with running(build("heap_orders.c")) as target, sampling(*HEAP, target.pid) as profiler:
        target.kill()
        assert "does not count as live" in finish(profiler, None)
