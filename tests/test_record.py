"""The capture: its figures, and the ways in which it ends."""

import contextlib
import os
import pty
import re
import signal
from pathlib import Path

import pytest

from support import (EMULATED, PIDPROF, Stacks, await_cpu, await_ticks, build, finish, need, nudge, pidprof,
                     real_cpus_only, record, run, running, sampling, started, state, thread_files, wait_until)

pytestmark = pytest.mark.alone


def test_shares_are_true():
    with running(build("split.c")) as target:
        stacks = record(target.pid, seconds=2, rate=1000)
    assert stacks.share("_start", "main") > 99
    for name, truth in {"half": 50, "three_tenths": 30, "fifth": 20}.items():
        assert stacks.share("main", name, "burn") == pytest.approx(truth, abs=5)


@pytest.mark.parametrize("options", [[], ["--stop-all"]])
def test_every_thread_gets_the_whole_wall_time(options):
    with running(build("split.c")) as target:
        stacks = record(target.pid, "--by", "wall", *options)
    assert stacks.weight("main") == pytest.approx(500_000, rel=0.02)
    assert stacks.weight("sleeper") == pytest.approx(500_000, rel=0.02)


def test_thread_cpu_agrees_with_the_kernel():
    with running(build("duties.c")) as target, sampling("--threads", "-o", "p.folded", target.pid) as profiler:
        nudge(target)
        target.stdout.readline()
        finish(profiler)
        # A thread overshoots its aim by whatever the host stalls it for at the end.
        names, schedstats = thread_files(target.pid, "comm"), thread_files(target.pid, "schedstat")
    truth_ns = {names[tid].strip(): int(text.split()[0]) for tid, text in schedstats.items()}
    stacks = Stacks.read("p.folded")
    for name in "uses100", "uses300", "uses600":
        used = sum(weight for stack, weight in stacks.items() if stack[1].endswith(f" {name}]"))
        assert used * 1000 == pytest.approx(truth_ns[name], rel=0.03)


@pytest.mark.parametrize("busy", [False, True], ids=["quiet", "all_cores_busy"])
@pytest.mark.parametrize("rhythm", ["periodic", "bursts"])
def test_rhythm_does_not_bias_shares(rhythm, busy):
    if EMULATED and busy and rhythm == "bursts":
        pytest.skip("an emulated stop lasts longer than a burst")
    hog = build("split.c")
    with contextlib.ExitStack() as stack:
        for _ in os.sched_getaffinity(0) if busy else []:
            stack.enter_context(running(hog))
        target = stack.enter_context(running(build("rhythms.c"), rhythm))
        # Emulated ticks at a high rate leave probes no time.
        stacks = record(target.pid, seconds=20 if EMULATED else 5,
                        rate=100 if EMULATED else 500 if rhythm == "periodic" else 1500)
        nudge(target)
        truth, working = map(float, target.stdout)
    first, second = stacks.weight("first"), stacks.weight("second")
    assert 100 * first / (first + second) == pytest.approx(truth, abs=8 if EMULATED else 6)
    assert stacks.share("usleep") < (100 - working + 8 if EMULATED else 20)


@real_cpus_only("emulated ticks at this rate leave probes no time")
def test_samples_from_ticks_and_from_probes_weigh_alike():
    with running(build("two_phases.c")) as target:
        with sampling("--engine", "ptrace", "-r", 3000, "-o", "p.folded", target.pid) as profiler:
            nudge(target)
            truth = float(target.stdout.readline())
            finish(profiler)
    assert Stacks.read("p.folded").share("bursts") == pytest.approx(truth, abs=5)


def test_a_long_wait_is_not_blamed_for_the_work_after_it():
    with running(build("rhythms.c"), "call_free") as target:
        stacks = record(target.pid, seconds=2)
    assert stacks.share("call_free") > 90 and stacks.share("epoll_wait") < 30


def test_a_short_wait_is_not_blamed_for_brief_work_after_it():
    with running(build("rhythms.c"), "briefly_call_free") as target:
        assert target.stdout.readline() == "ready\n"
        stacks = record(target.pid, "--engine", "ptrace", seconds=3, rate=1000)
        nudge(target)
        # On a fast CPU under a hypervisor, nearly half of the time does go on the wait.
        assert stacks.share("epoll_wait") < float(target.stdout.readline()) + 15


@pytest.mark.parametrize("rhythm", [
    "shallow", pytest.param("handled", marks=real_cpus_only("an emulated signal costs as much as its handler"))])
def test_work_that_leaves_the_waits_frames_in_place_is_seen(rhythm):
    with running(build("rhythms.c"), rhythm) as target:
        stacks = record(target.pid, seconds=20 if EMULATED else 2, rate=100 if EMULATED else 1000)
        nudge(target)
        _, working = map(float, target.stdout)
    # An emulated wait can cost as much as the work.
    assert stacks.share("first") > (working - 10 if EMULATED else 55)


def test_a_wait_on_a_forbidden_cpu_is_not_blamed_either():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    with running(need("taskset"), "-c", cpus[0], build("rhythms.c"), "call_free") as target:
        done = run("taskset", "-c", cpus[1], PIDPROF, "-d", 2, "-r", 500, "-f", "folded", target.pid)
    assert Stacks.parse(done.stdout).share("epoll_wait") < 40


@real_cpus_only("an emulated system call is not quick")
def test_a_quick_system_call_is_not_blamed_for_the_work_before_it():
    with running(build("rhythms.c"), "calls") as target:
        assert record(target.pid, seconds=1).share("quick_call") < 25


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "exit"])
def test_every_ending_gives_whole_results(how):
    with running(build("split.c")) as target, sampling("-o", "p.folded", "-o", "p.stats", target.pid) as profiler:
        await_ticks(profiler, 50)
        if how == "exit":
            target.kill()
        finish(profiler, None if how == "exit" else how)
    assert Stacks.read("p.folded").share("main", "burn") > 80
    assert "Callers" in Path("p.stats").read_text()


def test_an_idle_target_is_shown_by_wall_time():
    with running(build("duties.c")) as target:
        printed = pidprof("-d", "0.3", target.pid).stdout
    assert "goes by wall time" in printed and "[waiting in futex]" in printed


def test_a_terminal_shows_progress():
    ours, theirs = pty.openpty()
    with running(build("split.c")) as target, started(PIDPROF, "-o", "p.folded", target.pid, stderr=theirs):
        os.close(theirs)
        shown = ""
        while "Hz" not in shown:
            shown += os.read(ours, 200).decode()
    os.close(ours)
    assert re.search(r"\d\.\d s, \d+ samples, \d+ Hz", shown)


def test_memory_does_not_grow_with_time():
    def resident(pid):
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])

    environment = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0:thread_local_quarantine_size_kb=0"}
    with running(build("split.c")) as target, sampling("-r", 5000, "-o", "p.dot", target.pid, env=environment) as p:
        await_ticks(p, 3000)
        before = resident(p.pid)
        await_ticks(p, 10000)
        assert resident(p.pid) - before < 100


def test_threads_that_replace_each_other_get_true_shares():
    with running(build("jobs.c")) as target:
        stacks = record(target.pid, seconds=4, rate=200)
    assert 100 * stacks.weight("small") / (stacks.weight("small") + stacks.weight("large")) == pytest.approx(50, abs=11)


def stop_between_samples(profiler, target):
    while state(profiler.pid) != "T" or state(target.pid) != "R":
        profiler.send_signal(signal.SIGCONT)
        profiler.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(profiler.pid) == "T", "pidprof to stop")


@pytest.mark.parametrize("is_held", [False, True])
def test_a_sampler_that_is_kept_from_the_cpu_says_so(is_held):
    """A signal holds it as the CPU quota of a container would."""
    with running(build("split.c")) as target, sampling("-o", "p.stats", target.pid) as profiler:
        if is_held:
            stop_between_samples(profiler, target)
        await_cpu(target.pid, 600)
        profiler.send_signal(signal.SIGCONT)
        await_ticks(profiler, 10)
        finish(profiler)
    assert ("pidprof had no CPU" in Path("p.stats").read_text()) == is_held


def test_a_capture_that_overran_says_how_long_it_took():
    with running(build("split.c")) as target, sampling("-d", 1, "-r", 200, "-o", "-", target.pid) as profiler:
        stop_between_samples(profiler, target)
        wait_until(lambda: int(thread_files(target.pid, "schedstat")[target.pid].split()[0]) > 2e9, "CPU time")
        profiler.send_signal(signal.SIGCONT)
        assert float(re.search(r"([\d.]+)% of a core", profiler.stdout.read())[1]) < 105
