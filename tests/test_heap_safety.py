"""pidprof heap must not hurt its target, whatever happens to pidprof."""

import itertools
import os
import signal
from pathlib import Path

import pytest

from support import (PATIENCE, PIDPROF, TARGETS, Stacks, build, finish, nudge, order, pidprof, preloading, refusal,
                     running, sampling, started, state, wait_until)

BRIEFLY = ("heap", "-d", "20ms", "-o", "p.folded")


def assert_healthy(target):
    nudge(target)
    assert target.wait(PATIENCE) == 0


def stubs(pid):
    return [line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "pidprof (" in line and "xp" in line]


def interrupting(shim, step, how):
    return preloading(shim, KILL_AT=step, KILL_WITH=int(how))


@pytest.mark.parametrize("source", ["heap_churn.c", "signals.c"])
def test_killed_at_every_step(source):
    program, shim = build(source), build("kill_at_step.c", "-shared", "-fPIC")
    for step in itertools.count(1):
        with running(program) as target:
            done = pidprof(*BRIEFLY, target.pid, env=interrupting(shim, step, signal.SIGKILL), status=None)
            assert_healthy(target)
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 0 and step > 40 and "unchanged" not in done.stderr


def test_a_new_attach_takes_over_from_a_kill_at_any_step():
    program, shim = build("heap_orders.c"), build("kill_at_step.c", "-shared", "-fPIC")
    for step in itertools.count(1):
        with running(program) as target:
            descriptors = os.listdir(f"/proc/{target.pid}/fd")
            done = pidprof(*BRIEFLY, target.pid, env=interrupting(shim, step, signal.SIGKILL), status=None)
            with sampling("heap", "-o", "p.folded", "-o", "p.stats", target.pid) as profiler:
                order(target, "l")
                finish(profiler)
            assert Stacks.read("p.folded").weight("leak") == pytest.approx(8 << 20), Path("p.stats").read_text()
            assert len(stubs(target.pid)) == 1 and os.listdir(f"/proc/{target.pid}/fd") == descriptors
        if done.returncode != -signal.SIGKILL:
            break
    assert step > 40


def test_ctrl_z_at_every_step_leaves_the_target_running():
    program, shim = build("heap_churn.c"), build("kill_at_step.c", "-shared", "-fPIC")
    for step in range(1, 120, 3):
        environment = interrupting(shim, step, signal.SIGTSTP)
        with running(program) as target, started(PIDPROF, *BRIEFLY, target.pid, env=environment) as profiler:
            wait_until(lambda: state(profiler.pid) in "TZ", "pidprof to stop or end")
            assert_healthy(target)
            profiler.send_signal(signal.SIGCONT)
            assert profiler.wait(PATIENCE) == 0


def test_no_wait_is_broken():
    with running(build("waits.c")) as target:
        for _ in range(20):
            pidprof(*BRIEFLY, target.pid)
        assert stubs(target.pid)
        assert_healthy(target)


@pytest.mark.parametrize("compiler, flag", [("gcc", "-Wl,-z,lazy"), ("gcc", "-Wl,-z,now,-z,relro"),
                                            ("gcc", "-fno-plt"), ("gcc", "-no-pie"), ("musl-gcc", "-O2")])
def test_repeated_attaches_reuse_the_stub_and_leave_no_descriptor(compiler, flag):
    with running(build("heap_churn.c", flag, compiler=compiler)) as target:
        descriptors = os.listdir(f"/proc/{target.pid}/fd")
        for _ in range(3):
            with sampling("heap", "--by", "allocated", "-o", "p.folded", target.pid) as profiler:
                finish(profiler)
        assert Stacks.read("p.folded").weight("check_block")
        assert len(stubs(target.pid)) == 1 and os.listdir(f"/proc/{target.pid}/fd") == descriptors
        assert_healthy(target)


@pytest.mark.parametrize("how", [signal.SIGTSTP, signal.SIGSTOP, signal.SIGKILL])
def test_target_runs_on_without_pidprof(how):
    with running(build("heap_churn.c")) as target, sampling("heap", "-o", "p.folded", target.pid) as profiler:
        profiler.send_signal(how)
        wait_until(lambda: state(profiler.pid) in "TZ", "pidprof to stop")
        assert_healthy(target)


def test_second_pidprof_is_refused():
    with running(build("heap_churn.c")) as target, sampling("heap", "-o", "first.folded", target.pid):
        assert "another pidprof heap" in refusal(*BRIEFLY, target.pid)
        assert_healthy(target)


def assert_left_unchanged(pid, cause):
    done = pidprof("heap", "-d", "50ms", "-f", "stats", "-o", "-", pid)
    assert cause in done.stderr and "growth" in done.stdout
    assert "pidprof (" not in Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize("flag, cause", [("-static", "statically linked"), (TARGETS / "own_malloc.c", "linked into")],
                         ids=["static", "own_malloc"])
def test_a_program_that_cannot_be_hooked_is_left_unchanged(flag, cause):
    with running(build("heap_churn.c", flag)) as target:
        assert_left_unchanged(target.pid, cause)
        assert_healthy(target)


def test_go_is_left_unchanged():
    with running(build("goroutine.go")) as target:
        assert_left_unchanged(target.pid, "Go program")


def test_a_stopped_target_is_left_unchanged():
    with running(build("heap_orders.c")) as target:
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(target.pid) == "T", "the target to stop")
        assert_left_unchanged(target.pid, "stopped")
        wait_until(lambda: state(target.pid) == "T", "the target to be still stopped")


def test_a_seccomp_filter_needs_consent():
    with running(build("no_ptrace.c"), build("heap_churn.c")) as target:
        assert_left_unchanged(target.pid, "--despite-seccomp")
        pidprof(*BRIEFLY, "--despite-seccomp", target.pid)
        assert stubs(target.pid)
        assert_healthy(target)
