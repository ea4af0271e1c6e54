"""The target never notices: its waits, signals, job control and exit are as they would have been."""

import contextlib
import os
import re
import signal
import statistics
from pathlib import Path

import pytest

from support import (ARM64, EMULATED, EPOLL_WAIT, PATIENCE, PIDPROF, Stacks, await_cpu, await_ticks, build, finish,
                     need, nudge, pidprof, real_cpus_only, record, run, running, sampling, started, state,
                     thread_files, verdict, wait_until)

pytestmark = pytest.mark.alone
both_modes = pytest.mark.parametrize("mode", [["--engine", "ptrace"], ["--engine", "ptrace", "--stop-all"]],
                                     ids=["each", "stop-all"])
# Left to choose, pidprof would give up the stops that these tests are about.
FAST = ["--engine", "ptrace", "-r", 5000, "-o", "out.folded"]
EPOLL_FUNCTION = "epoll_pwait" if ARM64 else "epoll_wait"


def states(pid):
    return {stat.rpartition(")")[2].split()[0] for stat in thread_files(pid, "stat").values()}


def is_free(pid):
    return not states(pid) & set("tT") and all("TracerPid:\t0\n" in text
                                               for text in thread_files(pid, "status").values())


@both_modes
@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_waits_time_out_as_usual(mode, frames):
    with running(build("waits.c", frames)) as target, sampling(*mode, *FAST, target.pid) as profiler:
        await_ticks(profiler, 2000)
        await_cpu(target.pid, 200, all_threads=True)  # such dense ticks leave little time for CPU samples
        assert verdict(target) == 0
        finish(profiler, None)
    assert Stacks.read("out.folded").weight("waiter", "time_out")


@both_modes
def test_a_wait_that_is_ending_is_not_restarted(mode):
    with running(build("ending_waits.c")) as target, sampling(*mode, "-r", 3000, "-o", "p.folded", target.pid):
        nudge(target)
        assert int(target.stdout.readline()) == 0


@both_modes
def test_wake_ups_inside_a_wait_do_not_restart_it(mode):
    with running(need("taskset"), "-c", min(os.sched_getaffinity(0)), build("herd.c")) as target:
        with sampling(*mode, "-r", 500, "--by", "wall", "-o", "p.folded", target.pid) as profiler:
            nudge(target)
            longest_ms = int(target.stdout.readline())
            finish(profiler, None)
    # A restart adds only what had passed of the 500 ms, so the margin must be small.
    assert 500 <= longest_ms < (750 if EMULATED else 550)
    assert Stacks.read("p.folded").weight("main", EPOLL_FUNCTION) > 0.9 * 3 * 500_000


def test_an_old_timed_wait_is_not_stopped_for_its_registers():
    with running(build("deep_wait.c")) as target:
        wait_until(lambda: state(target.pid) == "S", "the wait")
        before = thread_files(target.pid, "schedstat")
        assert record(target.pid, "--by", "wall", seconds=0.1).share(EPOLL_FUNCTION) == 100
        assert thread_files(target.pid, "schedstat") == before


def test_attaching_and_leaving_break_no_wait():
    with running(build("waits.c", "-fno-omit-frame-pointer")) as target:
        for mode in [[], ["--stop-all"]] * 3:
            assert record(target.pid, "--by", "wall", *mode, seconds=0.01, rate=10000).weight("time_out")
        assert verdict(target) == 0


@both_modes
@pytest.mark.parametrize("stack", [[], ["alternate"]], ids=["same stack", "alternate stack"])
def test_a_wait_fails_with_eintr_just_when_a_handler_has_run(mode, stack):
    with running(build("interrupted_waits.c"), *stack) as target, sampling(*mode, *FAST, target.pid) as profiler:
        await_ticks(profiler, 10000)
        assert verdict(target) == 0
        finish(profiler, None)
    assert Stacks.read("out.folded").weight("burn")


@both_modes
def test_signals_arrive_once_and_intact(mode):
    with running(build("signals.c")) as target, sampling(*mode, *FAST, target.pid) as profiler:
        await_ticks(profiler, 3000)
        assert verdict(target) == 0
        finish(profiler, None)
    assert Stacks.read("out.folded").weight("spinner")


@both_modes
def test_killing_pidprof_loses_no_signal_and_leaves_nothing_stopped(mode):
    with running(build("signals.c")) as target:
        for _ in range(25):
            with sampling(*mode, *FAST, target.pid) as profiler:
                profiler.kill()
                profiler.wait()
            wait_until(lambda: is_free(target.pid), "the target to run on")
        assert verdict(target) == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda how: how.name)
def test_a_signal_ends_the_capture_with_results(how):
    with running(build("busy.c")) as target:
        with sampling("--stop-all", *FAST, target.pid,
                      preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as profiler:
            await_ticks(profiler, 100)
            finish(profiler, how)
        assert is_free(target.pid) and verdict(target) == 7
    assert Stacks.read("out.folded").weight("spinner")


@both_modes
def test_suspended_pidprof_holds_nothing(mode):
    with running(build("busy.c")) as target, sampling(*mode, *FAST, target.pid) as profiler:
        for _ in range(20):
            profiler.send_signal(signal.SIGTSTP)
            wait_until(lambda: states(profiler.pid) == {"T"}, "pidprof to be suspended")
            assert is_free(target.pid)
            profiler.send_signal(signal.SIGCONT)
            await_ticks(profiler, 20)
        finish(profiler)
    assert Stacks.read("out.folded").weight("spinner")


def test_a_lost_output_pipe_does_not_touch_the_target():
    reader, writer = os.pipe()
    os.close(reader)
    with running(build("busy.c")) as target:
        with started(PIDPROF, "-d", 0.05, "-f", "folded", "-o", "-", target.pid,
                     stdout=writer, stderr=writer) as profiler:
            os.close(writer)
            assert profiler.wait(PATIENCE) == 0
        assert is_free(target.pid) and verdict(target) == 7


def test_a_stopped_jobs_wait_still_ends_for_a_signal_after_a_dump():
    source = ("import select, signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))\n"
              "epoll = select.epoll(); print('ready', flush=True); epoll.poll()")
    with running("/usr/bin/python3", "-c", source) as target:
        wait_until(lambda: thread_files(target.pid, "syscall")[target.pid].startswith(EPOLL_WAIT), "the wait")
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: states(target.pid) == {"T"}, "the target to stop")
        pidprof("dump", target.pid)
        pidprof("objects", target.pid)
        target.terminate()
        target.send_signal(signal.SIGCONT)
        assert target.wait(PATIENCE) == 0


def next_job_event(pid):
    event = wait_until(lambda: os.waitid(os.P_PID, pid, os.WSTOPPED | os.WCONTINUED | os.WNOHANG),
                       "the parent to be told")
    return event.si_code


@both_modes
def test_a_stopped_target_stays_stopped(mode):
    with running(build("busy.c", "-fno-omit-frame-pointer")) as target:
        target.send_signal(signal.SIGSTOP)
        assert next_job_event(target.pid) == os.CLD_STOPPED
        nudge(target)
        assert record(target.pid, "--by", "wall", *mode, seconds=0.1).weight("main")
        wait_until(lambda: states(target.pid) == {"T"}, "every thread to be stopped")
        target.send_signal(signal.SIGCONT)
        assert target.wait(PATIENCE) == 7


@both_modes
def test_stop_and_continue_work_during_a_capture(mode):
    with running(build("busy.c")) as target, sampling(*mode, *FAST, target.pid) as profiler:
        for _ in range(25):
            target.send_signal(signal.SIGSTOP)
            assert next_job_event(target.pid) == os.CLD_STOPPED
            await_ticks(profiler, 10)
            wait_until(lambda: states(target.pid) == {"T"}, "every thread to be stopped")
            target.send_signal(signal.SIGCONT)
            assert next_job_event(target.pid) == os.CLD_CONTINUED
            await_ticks(profiler, 10)
            assert "T" not in states(target.pid)
        assert verdict(target) == 7
        finish(profiler, None)


@both_modes
def test_parents_get_their_childrens_status(mode):
    # An emulated pidprof takes longer to open a child than the usual one lives.
    brood = build("brood.c", *["-DLIFE_NS=100000000"] * EMULATED)
    with running(brood) as target, sampling("-s", *mode, *FAST, target.pid) as profiler:
        assert verdict(target) == 0
        finish(profiler, None)
    assert Stacks.read("out.folded").weight("child")


@both_modes
def test_uninterruptible_sleep_is_shown_and_delays_nothing(mode):
    with running(build("disk_sleep.c")) as target:
        wait_until(lambda: state(target.pid) == "D", "the uninterruptible sleep")
        with sampling(*mode, *FAST, "--by", "wall", target.pid) as profiler:
            await_ticks(profiler, 500)
            assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
            finish(profiler)
        assert verdict(target) == 0
    stacks = Stacks.read("out.folded")
    assert stacks.share("stuck") > 40 and stacks.share("spinner") > 40


@pytest.mark.parametrize("manner", [[], ["spin"]], ids=["blocking", "spinning"])
def test_stop_all_shows_one_instant(manner):
    def tick_that_claims_one_instant():
        pidprof("--stop-all", "--threads", "--by", "wall", "-d", 0.001, "-r", 1, "-o", "p.stats", "-o", "p.folded",
                target.pid)
        return "do not show one instant" not in Path("p.stats").read_text() and Stacks.read("p.folded")

    with running(build("token.c"), *manner) as target:
        seen = set()
        for _ in range(15):
            one_tick = wait_until(tick_that_claims_one_instant, "a tick that holds every thread")
            depths = [stack.count("climb") for stack in one_tick if "player" in stack]
            assert len(depths) == 3 and max(depths) - min(depths) <= 1, one_tick
            seen.update(depths)
        assert len(seen) > 2


@contextlib.contextmanager
def real_time(pid):
    """Only for a while: a pidprof that is trapped could not even die."""
    def schedule(policy, priority):
        for tid in thread_files(pid, "comm"):
            os.sched_setscheduler(tid, policy, os.sched_param(priority))

    try:
        schedule(os.SCHED_FIFO, 10)
    except PermissionError:
        pytest.skip("real-time scheduling is not allowed here")
    try:
        yield
    finally:
        schedule(os.SCHED_OTHER, 0)


@both_modes
@pytest.mark.parametrize("whose", ["its own", "another's"])
def test_a_real_time_thread_does_not_trap_the_sampler(mode, whose):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    pinned, busy = [need("taskset"), "-c", cpus[-1]], build("busy.c")
    with running(*pinned, build("rhythms.c"), "calls") as target, sampling(*mode, *FAST, target.pid) as profiler:
        await_ticks(profiler, 500)
        with running(*pinned, busy) as other:
            with real_time((target if whose == "its own" else other).pid):
                await_ticks(profiler, 500)
        finish(profiler)
        assert is_free(target.pid)


def test_draining_a_terminal_never_fails():
    drain = ("import os, sys, termios, select; _, terminal = os.openpty(); print('ready', flush=True)\n"
             "while not select.select([0], [], [], 0)[0]:\n for _ in range(1000): termios.tcdrain(terminal)")
    with running("/usr/bin/python3", "-c", drain) as target, sampling("--stop-all", *FAST, target.pid) as profiler:
        await_ticks(profiler, 3000)
        assert verdict(target) == 0


needs_real_cpus = real_cpus_only("an emulated CPU cannot wake 1,500 threads fifty times a second")


def pauses_ms(*arguments):
    """The mean and the worst."""
    text = pidprof("-o", "-", *arguments).stdout
    if re.search(r"Pause: +none", text):
        return 0, 0
    mean, mean_unit, worst, worst_unit = re.search(r"Pause: +mean (\S+) (\w+), worst (\S+) (\w+)", text).groups()
    milliseconds = {"us": 0.001, "ms": 1, "s": 1000}
    return float(mean) * milliseconds[mean_unit], float(worst) * milliseconds[worst_unit]


@needs_real_cpus
def test_stop_all_does_not_hold_threads_for_the_whole_of_a_long_list():
    with running(build("dozers.c"), 1500) as target:
        mean, _ = pauses_ms("--stop-all", "-d", 2, target.pid)
        worst_by_tick = [pauses_ms("--stop-all", "-d", "1ms", "-r", 1, target.pid)[1] for _ in range(25)]
    # A single tick may find no thread running.
    worst_by_tick = [worst for worst in worst_by_tick if worst]
    # The limit is 10 ms. In the odd tick the sampler itself waits for a CPU among so many, with a thread stopped.
    assert 0 < mean < 20 and statistics.median(worst_by_tick) < 13, worst_by_tick


@needs_real_cpus
def test_long_ticks_do_not_run_at_real_time_priority():
    def policy(profiler):
        (tid,) = [tid for tid, name in thread_files(profiler.pid, "comm").items() if "sampler" in name]
        return os.sched_getscheduler(tid)

    if run(need("chrt"), "--fifo", 1, "true", status=None).returncode:
        pytest.skip("real-time scheduling is not allowed here")
    # Only --stop-all must read every thread in one tick.
    for threads, expected in (1, os.SCHED_FIFO), (1500, os.SCHED_OTHER):
        with running(build("dozers.c"), threads) as target, \
                sampling("--stop-all", "-o", "p.folded", target.pid) as profiler:
            wait_until(lambda: policy(profiler) == expected, "the sampler's policy")
