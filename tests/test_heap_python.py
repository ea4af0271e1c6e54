"""pidprof heap follows Python's small objects themselves, and not the arenas that hold them."""

import itertools
import os
import re
import signal
from pathlib import Path

import pytest

from interpreters import DEBIAN, VERSIONS, pythons
from support import TARGETS, Stacks, build, finish, order, pidprof, preloading, running, sampling, verdict

TARGET = TARGETS / "heap_objects.py"
LEAK = pytest.approx(8e6, rel=0.25)  # some 490 samples: over five standard deviations
HEAP = ("heap", "--sample-interval", "16K", "--fixed-interval", "-o", "p.folded", "-o", "p.pb.gz")
FOLLOWED = [version for version in VERSIONS if version not in ("2.7", "3.14t")]


def follow(target, *orders, options=()):
    with sampling(*HEAP, *options, target.pid) as profiler:
        for line in orders:
            order(target, line)
        messages = finish(profiler)
    return Stacks.read("p.folded"), messages


def weight(stacks, function):
    return sum(size for stack, size in stacks.items() if any(frame.startswith(f"{function} (") for frame in stack))


@pytest.mark.parametrize("python", pythons("debian", *FOLLOWED))
def test_small_objects_go_to_the_function_that_made_them(python):
    with running(python, "-B", TARGET) as target:
        stacks, messages = follow(target, "innocent small innocent large")
        order(target, "unhooked")
    assert weight(stacks, "small") == LEAK and weight(stacks, "large") == LEAK
    assert weight(stacks, "innocent") < 2e5 and "not followed" not in messages


def test_no_byte_is_counted_twice():
    ways = "zeroed", "grown", "outgrown", "shrunk"
    with running(DEBIAN, "-B", TARGET) as target:
        stacks, _ = follow(target, *ways, "small", options=["--sample-interval", "8K"])
    assert {way: weight(stacks, way) for way in ways} == dict.fromkeys(ways, LEAK)
    allocated = Stacks.parse(pidprof("report", "-f", "folded", "--by", "allocated", "p.pb.gz").stdout)
    assert weight(allocated, "small") == LEAK
    assert "[generated code]" not in pidprof("report", "-f", "folded", "--frames", "native", "p.pb.gz").stdout


@pytest.mark.parametrize("python", pythons("3.6", "debian", "3.15"))
def test_tracemalloc_may_start_and_stop_at_any_time(python):
    with running(python, "-B", TARGET, "trace") as target:
        stacks, messages = follow(target, "innocent untrace", "small", "trace untrace", "zeroed", "trace")
        order(target, "untrace unhooked")
    assert weight(stacks, "small") == LEAK and weight(stacks, "zeroed") == LEAK
    assert weight(stacks, "innocent") < 2e5 and "not followed" not in messages


@pytest.mark.parametrize("allocator, overhead", [("malloc", 0), ("debug", 24)])
def test_pythonmalloc(allocator, overhead):
    with running(DEBIAN, "-B", TARGET, env=dict(os.environ, PYTHONMALLOC=allocator)) as target:
        stacks, messages = follow(target, "innocent small")
    assert weight(stacks, "small") * 400 / (400 + overhead) == LEAK
    assert weight(stacks, "innocent") < 2e5 and "not followed" not in messages


@pytest.mark.parametrize("python", pythons("debian", "3.13"))
def test_a_sub_interpreter(python):
    with running(python, "-B", TARGET) as target:
        stacks, _ = follow(target, "isolated")
    assert weight(stacks, "inside") == LEAK


@pytest.mark.parametrize("python, allocator, cause", [
    pytest.param(*python.values, allocator, cause, marks=python.marks, id=python.id) for python, (allocator, cause) in
    zip(pythons("2.7", "3.14t", "3.14"), [("", "2.7"), ("", "free-threaded"), ("mimalloc", "has replaced")])])
def test_what_cannot_be_followed_is_told(python, allocator, cause):
    with running(python, "-B", TARGET, env=dict(os.environ, PYTHONMALLOC=allocator)) as target:
        _, messages = follow(target, "small")
    assert cause in messages and "whichever function asks for the next one" in messages


def test_a_wait_that_a_stop_would_disturb_delays_the_hooks_and_that_is_told():
    with running(DEBIAN, "-B", TARGET, "linger") as target:
        _, messages = follow(target, "small")
    assert "small objects were not followed for" in messages and "whichever function" in messages


def test_killed_at_every_write_while_tracemalloc_comes_and_goes():
    shim, brief = build("kill_at_step.c", "-shared", "-fPIC"), ("heap", "-d", "1ms", "-o", "p.folded")
    with running(DEBIAN, "-B", TARGET, "churn") as target:
        maps = Path(f"/proc/{target.pid}/maps").read_text()
        data = "".join(re.search(r"^(\w+-)\w+ rw-p .*/bin/python.*\n\w+-(\w+)", maps, re.M).groups())  # with .bss
        for step in itertools.count(1):
            done = pidprof(*brief, target.pid, status=None,
                           env=preloading(shim, KILL_AT=step, KILL_WITHIN=data, KILL_WITH=int(signal.SIGKILL)))
            if done.returncode != -signal.SIGKILL:
                break
            pidprof(*brief, target.pid)  # restores every pointer, so that the next kill comes one write later
        assert done.returncode == 0 and step > 2 * 9  # of pymalloc's pointers, there and back
        assert verdict(target) == 0


def test_a_new_attach_takes_over_from_a_kill():
    with running(DEBIAN, "-B", TARGET) as target:
        with sampling(*HEAP, target.pid) as profiler:
            profiler.kill()
            profiler.wait()
        order(target, "zeroed")
        stacks, _ = follow(target, "innocent small")
        order(target, "unhooked")
    assert weight(stacks, "small") == LEAK and weight(stacks, "innocent") < 2e5
