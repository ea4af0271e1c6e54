"""pidprof heap must not hurt its target, whatever happens to pidprof."""

import itertools
import os
import signal
from pathlib import Path

import pytest

from support import (PATIENCE, Stacks, build, finish, nudge, pidprof, refusal, running, sampling, state,
                     wait_until)

BRIEFLY = ("heap", "-d", "20ms", "-o", "p.folded")


def assert_healthy(target):
    nudge(target)
    assert target.wait(PATIENCE) == 0


def stubs(pid):
    return [line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "pidprof (" in line and "xp" in line]


def test_killed_at_every_step():
    program, shim = build("heap_churn.c"), build("kill_at_step.c", "-shared", "-fPIC")
    for step in itertools.count(1):
        environment = dict(os.environ, LD_PRELOAD=str(shim), KILL_AT=str(step), ASAN_OPTIONS="verify_asan_link_order=0")
        with running(program) as target:
            status = pidprof(*BRIEFLY, target.pid, env=environment, status=None).returncode
            assert_healthy(target)
        if status != -signal.SIGKILL:
            break
    assert status == 0 and step > 40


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


@pytest.mark.parametrize("how", [signal.SIGTSTP, signal.SIGKILL])
def test_target_runs_on_without_pidprof(how):
    with running(build("heap_churn.c")) as target, sampling("heap", "-o", "p.folded", target.pid) as profiler:
        profiler.send_signal(how)
        wait_until(lambda: state(profiler.pid) in "TZ", "pidprof to stop")
        assert_healthy(target)


def test_second_pidprof_is_refused():
    with running(build("heap_churn.c")) as target, sampling("heap", "-o", "first.folded", target.pid):
        assert "another pidprof heap" in refusal(*BRIEFLY, target.pid)
        assert_healthy(target)


def test_static_program_is_left_unchanged():
    with running(build("heap_churn.c", "-static")) as target:
        done = pidprof("heap", "-d", "50ms", "-f", "stats", "-o", "-", target.pid)
        assert "statically linked" in done.stderr and "growth" in done.stdout and not stubs(target.pid)
        assert_healthy(target)
