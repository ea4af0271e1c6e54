"""Python stacks that pass through more than one interpreter's plain calls."""

import re
from pathlib import Path

import pytest

from interpreters import PYTHONS, pythons
from support import (TARGETS, Stacks, await_ticks, finish, nudge, order, pidprof, running, sampling, thread_files,
                     wait_until)

every_python = pytest.mark.parametrize("python", PYTHONS)
READ = "0 0x0 "


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PYTHONPATH", str(TARGETS))


def await_read(pid):
    wait_until(lambda: any(call.startswith(READ) for call in thread_files(pid, "syscall").values()), "a read")


def dump(pid, *options):
    """The names of each thread's frames, from the root, by the thread's name."""
    threads = re.findall(r'^Thread \d+ "(.*?)".*\n((?: .*\n)*)', pidprof("dump", *options, pid).stdout, re.M)
    return {name: [re.split(r"  +", line.strip())[0] for line in reversed(text.splitlines()) if line.startswith("    ")]
            for name, text in threads}


def view(*options):
    return Stacks.parse(pidprof("report", "-f", "folded", *options, "saved.pb.gz").stdout)


def save(target, ticks, *, then=lambda: None):
    with sampling("-r", 2000, "-o", "saved.pb.gz", target.pid) as profiler:
        then()
        await_ticks(profiler, ticks)
        finish(profiler)


@pytest.mark.parametrize("python", pythons("debian", "3.8", "3.9", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15"))
def test_a_subinterpreter_s_frames_go_to_the_thread_that_runs_it(python):
    with running(python, TARGETS / "subinterpreters.py", "worker") as target:
        order(target, "")
        await_read(target.pid)
        threads = dump(target.pid, "--frames", "python")
    assert threads["borrower"][-3:] == ["host (subinterpreters.py)", *guest("guest_blocks", threads["borrower"])]
    assert "_bootstrap (threading.py)" in threads["borrower"][0]
    assert threads["MainThread"][:2] == ["<module> (subinterpreters.py)", "worker (subinterpreters.py)"]
    assert all(frame.endswith("(threading.py)") for frame in threads["MainThread"][2:]), threads


def guest(function, stack):
    """The frames of a call in the sub-interpreter. Versions differ in what they call its file."""
    file = "<script>" if any("<script>" in frame for frame in stack) else "<string>"
    return f"<module> ({file})", f"{function} ({file})"


@pytest.mark.parametrize("python", pythons("debian", "3.8", "3.10", "3.12", "3.13", "3.15"))
def test_a_thread_that_goes_in_and_out_of_a_subinterpreter(python):
    with running(python, TARGETS / "subinterpreters.py", "visits") as target:
        save(target, 600, then=lambda: nudge(target))
    stacks = view("--frames", "python")
    outer = "<module> (subinterpreters.py)", "visits (subinterpreters.py)"
    inner = guest("guest_works", [frame for stack in stacks for frame in stack])
    inside, outside = stacks.share(*outer, *inner), stacks.share(*outer, "host_works (subinterpreters.py)")
    assert inside > 25 and outside > 25 and inside + outside > 90, stacks
    assert stacks.weight(inner[1]) == stacks.weight(*outer, *inner), stacks


@every_python
@pytest.mark.parametrize("how", ["allocate", "request"])
def test_garbage_collection_is_shown_only_on_the_thread_that_collects(python, how):
    with running(python, TARGETS / "collecting.py", how) as target:
        threads = dump(target.pid, "--frames", "python")
    collector = threads["collector"]
    at = collector.index("[garbage collection]")
    assert collector[at - 1:at + 2:2] == [f"{how} (collecting.py)", "finalize (collecting.py)"]
    assert "bystander (collecting.py)" in threads["MainThread"]
    assert "[garbage collection]" not in threads["MainThread"]


@pytest.mark.parametrize("python", pythons("debian", "3.14"))
def test_time_in_garbage_collection_agrees_with_python_s_own_clock(python):
    Path("timed.py").write_text(
        "import gc, os, sys, time, target\n"
        "spent = [0]\n"
        "def note(phase, info): spent[0] += time.thread_time() * (1 if phase == 'stop' else -1)\n"
        "kept = [[] for _ in range(20000)]\n"
        "gc.callbacks.append(note); os.set_blocking(0, False); target.ready(); began = time.thread_time()\n"
        "while not sys.stdin.buffer.read(1):\n"
        "    gc.collect(); sum(range(50000))\n"
        "print(100 * spent[0] / (time.thread_time() - began))\n")
    with running(python, "timed.py") as target:
        save(target, 1500)
        nudge(target)
        assert view().share("[garbage collection]") == pytest.approx(float(target.stdout.readline()), abs=12)


@every_python
def test_a_worker_forked_from_a_thread_is_named_as_a_main_thread(python):
    Path("forker.py").write_text(
        "import os, threading, target\n"
        "def fork():\n"
        "    if not os.fork():\n"
        "        target.start_thread(threading.Event().wait, 'its own')\n"
        "        target.ready(); os.write(1, b'%d\\n' % os.getpid())\n"
        "    os.read(0, 1)\n"
        "target.ready(); os.read(0, 1); threading.current_thread().name = 'renamed'\n"
        "target.start_thread(fork, 'forker').join()\n")
    with running(python, "-W", "ignore", "forker.py") as target:
        order(target, "")
        child = int(target.stdout.readline())
        assert set(dump(child)) == {"MainThread", "its own"}
        assert set(dump(target.pid)) == {"renamed", "forker"}
