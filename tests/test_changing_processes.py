"""Threads that come, go and wake; exec; children; a reused PID; a program that pidprof starts."""

import os
import re
import resource
import select
import signal
from pathlib import Path

import pytest

from support import (EMULATED, PATIENCE, PIDPROF, Stacks, await_cpu, await_ticks, build, finish, need, nudge, pidprof,
                     record, refusal, run, running, sampling, started, state, thread_files, wait_until)

both_modes = pytest.mark.parametrize("mode", [[], ["--stop-all"]], ids=["each", "stop-all"])
FAST = ["--engine", "ptrace", "-r", 5000, "-o", "out.folded"]


def cpu_seconds(pid):
    return sum(int(text.split()[0]) for text in thread_files(pid, "schedstat").values()) / 1e9


def await_work(pid, seconds):
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, "the target to work")


def await_idleness(pid):
    wait_until(lambda: all(") S " in stat for stat in thread_files(pid, "stat").values()), "every thread to sleep")


@both_modes
def test_woken_and_new_threads_are_noticed_among_idle_ones(mode):
    with running(build("crowd.c"), 1000) as target:
        await_idleness(target.pid)
        with sampling(*mode, "-r", 500, "-o", "out.folded", target.pid) as profiler:
            await_ticks(profiler, 50)
            nudge(target)
            await_work(target.pid, 0.3)
            alone = cpu_seconds(target.pid)
            nudge(target)
            await_work(target.pid, 0.3)
            finish(profiler)
    stacks = Stacks.read("out.folded")
    assert stacks.weight("idler", "woken", "burn") > 0.5e6 * min(alone, 0.3)
    assert stacks.weight("newcomer", "burn") and stacks.share("spinner") > 90


def test_ten_thousand_threads_need_few_descriptors():
    with started(build("crowd.c"), 10000) as target:
        if target.stdout.readline() != "ready\n":
            pytest.skip("this machine does not allow 10,000 threads")
        await_idleness(target.pid)
        done = pidprof("-d", 0.1, "--by", "wall", "-f", "folded", "-o", "-", target.pid,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    stacks = Stacks.parse(done.stdout)
    assert stacks.weight("idler") / stacks.weight("main") == pytest.approx(10000, rel=0.001)


@both_modes
def test_a_process_of_short_lived_threads_is_not_taken_for_dead(mode):
    with running(build("relay.c")) as target, sampling(*mode, *FAST, target.pid) as profiler:
        nudge(target)
        await_ticks(profiler, 4000)
        assert "exited" not in finish(profiler)
        assert target.poll() is None
    assert Stacks.read("out.folded").weight("runner", "burn")


def test_attaching_to_short_lived_threads():
    with running(build("relay.c")) as target:
        nudge(target)
        wait_until(lambda: state(target.pid) == "Z", "the main thread to exit")
        for _ in range(15):
            assert "exited" not in pidprof("-d", 0.005, *FAST, target.pid).stderr


def test_attaching_after_the_main_thread_has_exited():
    with running(build("main_exits.c")) as target:
        nudge(target)
        wait_until(lambda: state(target.pid) == "Z", "the main thread to exit")
        assert record(target.pid, seconds=0.2).share("spinner", "burn") > 90


def test_an_exit_between_a_copy_and_its_unwinding_ends_the_capture():
    """The target stays a zombie, as its parent is busy. About one exit in fifteen falls in that span."""
    for _ in range(5 if EMULATED else 50):
        with running(build("brief_exit.c")) as target:
            with sampling("--engine", "ptrace", "--stop-all", "-r", 1000, "-o", "out.folded", target.pid) as profiler:
                nudge(target)
                assert "exited" in finish(profiler, None)


def test_an_exited_main_thread_is_not_waited_for():
    """Waiting for its stop would hold the other thread for 10 ms on every tick."""
    with running(build("main_exits.c")) as target:
        with sampling("--stop-all", *FAST, "-o", "out.stats", target.pid) as profiler:
            nudge(target)
            wait_until(lambda: state(target.pid) == "Z", "the main thread to exit")
            await_ticks(profiler, 600)
            finish(profiler)
        target.terminate()
        assert target.wait(PATIENCE) == -signal.SIGTERM
    mean, unit = re.search(r"mean ([\d.]+) ?(\w+)", Path("out.stats").read_text()).groups()
    assert unit != "s" and (unit != "ms" or float(mean) < 3)


@both_modes
def test_exec_from_any_thread(mode):
    with running(build("reexec.c"), 200) as target, sampling(*mode, *FAST, target.pid) as profiler:
        nudge(target)
        assert select.select([target.stdout], [], [], PATIENCE)[0], "an exec hangs"
        assert target.stdout.readline() == "ready\n", f"the target ended with {target.wait(PATIENCE)}"
        # Ticks are no measure: stops at this rate leave it little CPU time, and that alone is sampled.
        await_cpu(target.pid, 100)
        assert "exited" not in finish(profiler)
    stacks = Stacks.read("out.folded")
    assert stacks.weight("contender") and stacks.weight("main", "arrived", "spinner")


def test_an_exec_that_meets_a_request_to_stop():
    program = build("waking_exec.c")
    for _ in range(25):
        with running(program) as target, sampling(*FAST, target.pid) as profiler:
            nudge(target)
            assert target.stdout.readline() == "ready\n"
            await_cpu(target.pid, 50)
            await_ticks(profiler, 100)
            finish(profiler)
        assert Stacks.read("out.folded").weight("main", "arrived", "spinner")


def test_exec_of_another_program():
    with running("sh", "-c", f"echo ready; read line; exec {build('busy.c')}") as target:
        with sampling(*FAST, target.pid) as profiler:
            nudge(target)
            assert target.stdout.readline() == "ready\n"
            await_work(target.pid, 0.1)
            finish(profiler)
    assert Stacks.read("out.folded").share("spinner", "burn") > 80


def test_a_reused_pid_is_not_followed():
    impostor = build("impostor.c")
    with running(build("crowd.c"), 1) as target, sampling(*FAST, "--by", "wall", target.pid) as profiler:
        profiler.send_signal(signal.SIGTSTP)
        wait_until(lambda: state(profiler.pid) == "T", "pidprof to be suspended")
        target.kill()
        target.wait()
        with started(impostor, target.pid) as parent:
            if parent.stdout.readline() != "ready\n":
                pytest.skip("choosing a PID takes clone3 and privilege")
            profiler.send_signal(signal.SIGCONT)
            assert "exited" in finish(profiler, None)
    stacks = Stacks.read("out.folded")
    assert stacks.weight("main") and not stacks.weight("spinner")


def test_subprocesses_present_and_future_are_told_apart():
    early, late = build("split.c", name="early"), build("split.c", name="late")
    with running("sh", "-c", f"{early} & read line; {late} & wait") as target:
        assert not record(target.pid, "--by", "wall", seconds=0.05).weight("half")
        with sampling("-s", "--threads", *FAST, target.pid) as profiler:
            nudge(target)
            assert target.stdout.readline() == "ready\n"
            await_ticks(profiler, 1000)
            for child in thread_files(target.pid, "children")[target.pid].split():
                await_cpu(int(child), 100)
            finish(profiler)
    roots = {stack[0] for stack in Stacks.read("out.folded") if "half" in stack}
    assert len(roots) == 2 and any("early" in root for root in roots) and any("late" in root for root in roots)


@pytest.fixture
def no_children_files():
    """An environment in which pidprof sees a kernel built without CONFIG_PROC_CHILDREN."""
    if "INTERP" not in run(need("readelf"), "-l", PIDPROF).stdout:
        pytest.skip("this pidprof is static, and ignores LD_PRELOAD")
    shim = build("no_children_files.c", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", name="shim.so")
    return dict(os.environ, LD_PRELOAD=str(shim), ASAN_OPTIONS="verify_asan_link_order=0")


@pytest.mark.parametrize("command", [["record", "-d", 0.1, "--threads", "-o", "-"], ["dump"], ["top", "-d", 0.1],
                                     ["maps", "--threads"]], ids=lambda command: command[0])
def test_descendants_are_found_without_children_files(no_children_files, command):
    grandchild, stranger = build("split.c", name="grandchild"), build("split.c", name="stranger")
    Path("script").write_text(f"({grandchild} & wait) & wait")
    with running("sh", "script") as target, running(stranger):
        text = pidprof(*command, "-s", target.pid, env=no_children_files).stdout
    assert "grandchild" in text and "stranger" not in text and Path("children-were-hidden").exists()


def test_children_count_once_without_children_files(no_children_files):
    program = ("import subprocess, threading; threading.Timer(600, print).start(); "
               f"subprocess.run('{build('split.c', name='child')}')")
    with running("/usr/bin/python3", "-c", program) as target:
        def mapped(**options):
            text = pidprof("maps", "-s", "--threads", "--by", "size", "-f", "folded", target.pid, **options).stdout
            return sum(size for stack, size in Stacks.parse(text).items() if "child" in stack[0])

        wait_until(lambda: mapped(env=no_children_files) == mapped() > 0, "the same total")


def test_later_children_are_found_without_children_files(no_children_files):
    with running("sh", "-c", f"echo ready; read line; {build('split.c')} & wait") as target:
        with sampling("-s", "-r", 500, "-o", "out.folded", target.pid, env=no_children_files) as profiler:
            nudge(target)
            assert target.stdout.readline() == "ready\n"
            await_ticks(profiler, 1000)
            finish(profiler)
    assert Stacks.read("out.folded").weight("half")


@pytest.mark.parametrize("ending, status", [("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", 137)])
def test_a_started_command_gives_its_status(ending, status):
    for rounds in (0, 1, 100, 1000, 5000):
        pidprof(*FAST, "--", "sh", "-c", f"i=0; while [ $i -lt {rounds} ]; do i=$((i+1)); done; {ending}",
                status=status)
    assert Stacks.read("out.folded")


def test_a_started_command_inherits_nothing_of_pidprofs():
    probe = ["sh", "-c", "ulimit -n; ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status"]

    def visible(text):
        """glibc's posix_spawn leaves its two private signals ignored."""
        return re.sub(r"[0-9a-f]{16}", lambda mask: hex(int(mask[0], 16) & ~(3 << 31)), text)

    with started(*probe) as direct:
        assert visible(pidprof(*FAST, "--", *probe).stdout) == visible(direct.stdout.read())


def test_a_command_that_cannot_be_started():
    assert "cannot run ./absent" in refusal(*FAST, "--", "./absent")


def test_short_lived_processes_are_pointed_out():
    done = pidprof("-s", "-o", "-", "--", "sh", "-c", "for i in $(seq 300); do /bin/true; done")
    assert "[short-lived children]" in done.stdout
