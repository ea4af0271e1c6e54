"""A stop leaves no trace in the call that it meets, cuts no core dump short, and is never left waiting."""

import os
import re
import resource
import signal
import time
from pathlib import Path

import pytest

from support import (PATIENCE, PIDPROF, Stacks, await_cpu, await_ticks, build, delaying, finish, need, nudge, pidprof,
                     run, running, sampling, started, thread_files, verdict, wait_until, x86_64_only)
from test_no_harm import FAST, both_modes

pytestmark = pytest.mark.alone


@both_modes
@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_a_sandboxed_target_enters_no_call_of_ours_and_gets_a_whole_profile(mode, frames):
    with running(build("sandboxed.c", frames)) as target:
        with sampling(*mode, *FAST, "-o", "p.pb.gz", target.pid) as profiler:
            await_ticks(profiler, 5000)
            finish(profiler)
        assert verdict(target) == 0
    assert Stacks.read("out.folded").weight("main", "work", "burn")
    wall = Stacks.parse(pidprof("report", "--by", "wall", "-f", "folded", "p.pb.gz").stdout)
    assert wall.share("main", "times_out") > 30 and wall.share("[truncated]") < 1


@pytest.mark.parametrize("flags, options", [([], []), (["-DALLOWS_HOOKS"], ["--despite-seccomp"])],
                         ids=["growth", "hooks"])
def test_heap_leaves_a_sandboxed_target_alive(flags, options):
    with running(build("sandboxed.c", *flags)) as target:
        for _ in range(8):
            pidprof("heap", "-d", "100ms", *options, "-o", "p.folded", target.pid)
        assert ("pidprof" in Path(f"/proc/{target.pid}/maps").read_text()) == bool(options)
        assert verdict(target) == 0


def sampler_of(profiler):
    """A signal to a process goes to the thread whose id it is sent by, if that thread takes it."""
    return max(tid for tid, name in thread_files(profiler.pid, "comm").items() if "sampler" in name)


def test_a_signal_that_abandons_the_capture_waits_for_the_stop_under_way():
    """The delays have each stop meet a wait, and pidprof spend most of its time before the repair."""
    slowly = delaying("seize repair", 3)
    with running(build("sandboxed.c")) as target:
        for _ in range(20):
            with sampling(*FAST, target.pid, env=slowly) as profiler:
                await_ticks(profiler, 50)
                os.kill(sampler_of(profiler), signal.SIGUSR2)
                assert profiler.wait(PATIENCE) == -signal.SIGUSR2
        assert verdict(target) == 0


def await_start(target):
    if target.stdout.readline() != "ready\n":
        pytest.skip("this kernel or user cannot make that call")


@both_modes
@pytest.mark.parametrize("call", ["constant_ppoll", "constant_pselect", "constant_sleep", "sticky_select",
                                  "i386_epoll_wait", "receive_batch", "receive_batch_with_timeout"])
def test_no_call_fails(mode, call):
    with started(build("touchy_calls.c"), call) as target:
        await_start(target)
        with sampling(*mode, *FAST, target.pid) as profiler:
            await_ticks(profiler, 3000)
            assert verdict(target) == 0
            finish(profiler, None)


@both_modes
@pytest.mark.parametrize("call", ["allocate_shared", "verify_program"])
def test_a_call_that_a_stop_undoes_is_let_finish(mode, call):
    with started(build("touchy_calls.c"), call, "and tell") as target:
        await_start(target)
        with sampling(*mode, *FAST, target.pid) as profiler:
            assert [target.stdout.readline() for _ in range(4)] == ["ready\n"] * 4
            finish(profiler)
        assert verdict(target) == 0
    assert Stacks.read("out.folded").share("main", call) > 60


@x86_64_only("the compiler for arm64 makes no 32-bit programs")
def test_a_program_that_becomes_32_bit_is_left_unstopped():
    program = build("waiter_32.c", "-m32", "-nostdlib", "-static")
    with running("sh", "-c", 'echo ready; read line; exec "$0"', program) as target:
        with sampling(*FAST, "-o", "p.stats", target.pid) as profiler:
            nudge(target)
            await_start(target)
            await_ticks(profiler, 3000)
            assert verdict(target) == 0
            finish(profiler, None)
    assert Stacks.read("out.folded").share("[32-bit program]") > 50
    assert re.search(r"Note: .*32-bit", Path("p.stats").read_text())


def allow_core_files():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@pytest.fixture
def core_files():
    if re.search(r"[|@/]", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("core files do not go to the program's own folder here")
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("the size of core files is limited")
    os.mkdir("cores")
    return {"cwd": "cores", "preexec_fn": allow_core_files}


def assert_core_is_whole(target):
    target.wait(PATIENCE)
    (core,) = Path("cores").iterdir()
    offset, size = re.findall(r"LOAD +(\w+) \w+ \w+ (\w+)", run(need("readelf"), "-lW", core).stdout)[-1]
    written = core.stat().st_size
    core.unlink()
    assert written >= int(offset, 16) + int(size, 16)


@pytest.mark.parametrize("command", [["objects"], ["dump"], ["heap", "-d", "50ms"], ["-d", "50ms"]], ids=str)
def test_a_core_dump_under_way_is_not_cut_short(core_files, command):
    crash = "import os; held = b'x' * (200 << 20); os.abort()"
    with started("/usr/bin/python3", "-c", crash, **core_files) as target:
        wait_until(lambda: os.listdir("cores"), "the dump to begin")
        pidprof(*command, target.pid, status=None)
        assert_core_is_whole(target)


def test_a_core_dump_that_begins_just_before_a_stop_is_not_cut_short(core_files):
    program, slowly = build("crash.c"), delaying("seize", 10)
    for _ in range(3):
        with running(program, **core_files) as target, sampling(*FAST, target.pid, env=slowly):
            nudge(target)
            assert_core_is_whole(target)


@both_modes
@pytest.mark.parametrize("policy", [os.SCHED_BATCH, os.SCHED_IDLE], ids=["batch", "idle"])
def test_a_thread_that_always_queues_for_its_cpu_gets_work_done(mode, policy):
    with running(need("taskset"), "-c", min(os.sched_getaffinity(0)), build("background_job.c"), policy) as target:
        with sampling(*mode, "-r", 500, "-o", "p.folded", target.pid):
            assert verdict(target) == 0


def longest_stop(pid, seconds):
    """For how long a thread was seen stopped without once having run."""
    first_seen, longest, end = {}, 0, time.monotonic() + seconds
    while (now := time.monotonic()) < end:
        schedstats = thread_files(pid, "schedstat")
        for tid, stat in thread_files(pid, "stat").items():
            if stat.rpartition(")")[2].split()[0] == "t":
                longest = max(longest, now - first_seen.setdefault((tid, schedstats[tid]), now))
        time.sleep(0.005)
    return longest


@both_modes
def test_no_thread_stays_stopped_while_pidprof_reads_files(mode):
    """Each read of the maps is made to last far longer than any stop may."""
    delay_ms = 400
    libraries = [build("allocating_plugin.c", "-shared", "-fPIC", name=f"{number}.so") for number in range(3)]
    one_cpu = [need("taskset"), "-c", min(os.sched_getaffinity(0))]
    with running(*one_cpu, build("late_stoppers.c"), *libraries) as target:
        with started(PIDPROF, *mode, "-o", "p.folded", target.pid, env=delaying("maps", delay_ms)) as profiler:
            await_ticks(profiler, 2500)
            for _ in libraries[1:]:
                nudge(target)
                assert longest_stop(target.pid, 2 * delay_ms / 1000) < delay_ms / 2000
            # The delayed reads have left the sampler little time so far.
            await_cpu(target.pid, 200)
            finish(profiler)
    assert Stacks.read("p.folded").weight("run_until_nudged")
