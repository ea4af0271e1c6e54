"""What only arm64 has: signed return addresses, a link register that /proc hides, and SVE."""

import itertools
import signal
from pathlib import Path

import pytest

from support import ARM64, Stacks, await_cpu, build, finish, order, pidprof, running, sampling, started, verdict
from test_heap_safety import BRIEFLY, interrupting, stubs
from test_stacks import CHAIN, assert_whole, stacks_in, stacks_of, staying

pytestmark = [pytest.mark.skipif(not ARM64, reason="scripts/test-vm arm64 runs this"), pytest.mark.alone]
SIGNED = "-mbranch-protection=standard"


@pytest.mark.parametrize("how, engine", [("run", "ptrace"), ("run", "perf"), ("epoll_wait", "ptrace")])
@pytest.mark.parametrize("flags", [[SIGNED], ["-mbranch-protection=pac-ret+leaf+b-key"],
                                   [SIGNED, "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]],
                         ids=["standard", "leaves and key B", "no tables"])
def test_signed_return_addresses(flags, how, engine):
    if "paca" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU does not sign them")
    with staying(build("chain.c", *flags), how=how) as target:
        stacks = {stack for stack in stacks_of(target.pid, "--engine", engine, seconds=0.3) if stack[0] != "["
                  or stack.startswith("[truncated]")}
    assert stacks and all(stack.startswith("_start;") for stack in stacks)
    assert_whole(stacks, "inner;stay" if "-g0" in flags else CHAIN)


def test_an_allocation_under_signed_return_addresses():
    with running(build("heap_orders.c", SIGNED)) as target, sampling("heap", "-o", "p.folded", target.pid) as profiler:
        order(target, "l")
        finish(profiler)
    assert Stacks.read("p.folded").weight("_start", "main", "leak") == pytest.approx(8 << 20)


def test_a_wait_whose_wrapper_saves_no_link_register_is_walked_without_a_stop():
    assert_whole(stacks_in(build("chain.c", compiler="musl-gcc"), how="epoll_wait"), CHAIN)


def test_a_borrowed_thread_keeps_its_sve_registers_whenever_pidprof_is_killed():
    program, shim = build("vector_keeper.c"), build("kill_at_step.c", "-shared", "-fPIC")
    for step in itertools.count(1, 3):
        with started(program) as target:
            if target.stdout.readline() != "ready\n":
                pytest.skip("this CPU has no SVE")
            await_cpu(target.pid, 10)
            done = pidprof(*BRIEFLY, target.pid, env=interrupting(shim, step, signal.SIGKILL), status=None)
            was_hooked = stubs(target.pid)
            assert verdict(target) == 0
        if done.returncode != -signal.SIGKILL:
            break
    assert was_hooked and step > 40
