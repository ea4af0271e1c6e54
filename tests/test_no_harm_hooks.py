"""heap writes only where it is sure of what is there, and a hook leads only where the call would have gone."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import (EPOLL_WAIT, FUTEX, PATIENCE, PIDPROF, Stacks, await_ticks, build, delaying, finish, need, order,
                     pidprof, run, running, sampling, started, state, thread_files, verdict, wait_until, x86_64_only)

pytestmark = pytest.mark.alone
OUTPUTS = ("-o", "p.folded", "-o", "p.stats")
SHARED = ("-shared", "-fPIC", "-Wl,-z,lazy")


def plugin(*flags):
    return build("allocating_plugin.c", *SHARED, "-fno-builtin", *flags, name="plugin.so")


def strict_allocator(*flags):
    return build("strict_allocator.cc", *SHARED, "-fno-builtin", *flags, compiler="g++", name="libstrict.so")


def notes():
    return " ".join(re.findall(r"Note: +(.*)", Path("p.stats").read_text()))


def await_rounds(target, count):
    for _ in range(count):
        assert target.stdout.readline() == "ready\n", f"the target ended with {target.wait()}"


needs_unload_lock = x86_64_only("arm64 has no lock on unloading")
both_protections = pytest.mark.parametrize("flags", [[], ["-DNO_VARIABLES"]], ids=["all held", "unload lock"])


@both_protections
def test_nothing_is_written_to_memory_that_has_changed_hands_while_hooking(flags):
    plugin(*flags)
    with running(build("unloader.c", *flags)) as target:
        with sampling("heap", *OUTPUTS, target.pid, env=delaying("write", 10)) as profiler:
            await_rounds(target, 40)
            finish(profiler)
        assert verdict(target) == 0


@both_protections
def test_nothing_is_written_to_memory_that_has_changed_hands_while_restoring(flags):
    plugin(*flags)
    slowly = delaying("write", 5)
    with running(build("unloader.c", *flags)) as target:
        for _ in range(20):
            pidprof("heap", "-d", "5ms", *OUTPUTS, target.pid, env=slowly)
        assert verdict(target) == 0


@needs_unload_lock
def test_a_kill_under_the_unload_lock_leaves_the_dynamic_linker_working():
    plugin("-DNO_VARIABLES")
    slowly = delaying("write", 20)
    with running(build("unloader.c", "-DNO_VARIABLES")) as target:
        with started(PIDPROF, "heap", *OUTPUTS, target.pid, env=slowly) as profiler:
            wait_until(lambda: thread_files(target.pid, "syscall")[target.pid].startswith(FUTEX), "the lock's futex")
            profiler.kill()
        assert verdict(target) == 0


def test_timeouts_fire_while_libraries_come_and_go():
    plugin()
    with running(build("unloader.c"), "waits") as target, sampling("heap", *OUTPUTS, target.pid) as profiler:
        await_rounds(target, 30)
        finish(profiler)
        assert verdict(target) == 0


@needs_unload_lock
def test_a_plugin_is_followed_without_disturbing_a_long_wait_and_the_result_says_what_is_not():
    """Its GOT entries need only the unload lock, but its variable would need every thread stopped."""
    plugin()
    with running(build("plugin_caller.c"), "plain", "waits") as target:
        (waiter,) = set(thread_files(target.pid, "comm")) - {target.pid}
        wait_until(lambda: thread_files(target.pid, "syscall")[waiter].startswith(EPOLL_WAIT), "epoll_wait")
        before = thread_files(target.pid, "schedstat")[waiter]
        with sampling("heap", *OUTPUTS, target.pid) as profiler:
            order(target, "leak")
            await_ticks(profiler, 20)
            finish(profiler)
        assert thread_files(target.pid, "schedstat")[waiter] == before
    assert Stacks.read("p.folded").weight("leak") == pytest.approx(8 << 20)
    assert "plugin.so was not wholly followed" in notes() and "still pass" not in notes()


def test_waits_with_no_timeout_keep_no_plugin_unhooked():
    plugin()
    with running(build("plugin_caller.c"), "plain", "blocks") as target:
        wait_until(lambda: not any("running" in text for text in thread_files(target.pid, "syscall").values()),
                   "every thread to block")
        with sampling("heap", *OUTPUTS, target.pid) as profiler:
            order(target, "leak")
            finish(profiler)
        assert target.poll() is None
    assert Stacks.read("p.folded").weight("leak") and "followed" not in notes() and "still pass" not in notes()


def survives_a_capture(manner, during, after=(), **variables):
    with running(build("plugin_caller.c"), manner, env=dict(os.environ, **variables)) as target:
        with sampling("heap", *OUTPUTS, target.pid) as profiler:
            for function in during:
                order(target, function)
            finish(profiler)
        for function in after:
            order(target, function)
        target.stdin.close()
        assert target.wait(PATIENCE) == 0


@pytest.mark.parametrize("manner, preloaded, followed", [("plain", True, True), ("deep", False, True),
                                                         ("deep", True, False)])
def test_a_plugins_unbound_got_entries_lead_where_its_own_scope_does(manner, preloaded, followed):
    plugin()
    survives_a_capture(manner, ["leak", "allocate"], ["free_allocated"],
                       LD_PRELOAD=str(strict_allocator()) if preloaded else "")
    assert bool(Stacks.read("p.folded").weight("leak")) == followed
    assert ("plugin.so calls some other allocator" in notes()) != followed


def test_a_plugin_in_another_namespace_keeps_its_own_libc():
    plugin()
    survives_a_capture("namespace", ["free_copy", "allocate"], ["free_allocated"],
                       LD_PRELOAD=str(strict_allocator()))
    assert "another link namespace" in notes()


def test_a_plugin_that_asks_for_another_version_of_malloc_keeps_it():
    Path("versions").write_text("STRICT_1 { global: *; };")
    plugin(strict_allocator("-Wl,--version-script=versions"))
    survives_a_capture("plain", ["allocate"], ["free_allocated"])
    assert re.search(r"plugin.so .*other allocator", notes())


def test_an_auditors_bindings_are_kept():
    plugin()
    survives_a_capture("plain", ["allocate"], ["free_allocated"], LD_AUDIT=str(build("auditor.c", *SHARED)))
    assert re.search(r"plugin.so .*other allocator", notes())


def test_a_sampled_new_is_still_a_new():
    build("new_plugin.cc", *SHARED, compiler="g++", name="plugin.so")
    survives_a_capture("plain", ["new_and_delete"], LD_PRELOAD=str(strict_allocator()))
    assert re.search(r"estimated from [2-9] samples", notes())


@pytest.mark.parametrize("way", ["prctl", "seccomp"])
def test_a_filter_that_comes_after_the_hooks_ends_the_capture(way):
    with running(build("sandboxed.c"), way) as target, sampling("heap", *OUTPUTS, target.pid) as profiler:
        order(target, "")
        await_ticks(profiler, 20)
        order(target, "")
        finish(profiler, None)
        assert verdict(target) == 0
    assert "set up a seccomp filter" in notes()


@pytest.mark.parametrize("proc", ["the same /proc", "another mount of /proc"])
def test_of_two_captures_started_together_each_is_whole_or_refused(proc):
    apart = [] if "same" in proc else [need("unshare"), "--mount", "--mount-proc"]
    if run(*apart, "true", status=None).returncode:
        pytest.skip("this user may not mount /proc")
    program, whole = build("heap_churn.c"), 0
    for _ in range(10):
        arguments = ("heap", "-d", "300ms", "--by", "allocated", "-f", "folded", "-o", "-")
        with running(program) as target, \
                started(PIDPROF, *arguments, target.pid, stderr=subprocess.PIPE) as one, \
                started(*apart, PIDPROF, *arguments, target.pid, stderr=subprocess.PIPE) as other:
            for profiler in one, other:
                printed, messages = profiler.communicate(timeout=PATIENCE)
                assert "check_block" in printed if profiler.returncode == 0 else "cannot hook" in messages or \
                    "already traced by pidprof" in messages, messages
                whole += profiler.returncode == 0
            assert verdict(target) == 0
    assert whole >= (5 if apart else 10)


def test_a_stopped_target_is_unhooked_and_stays_stopped():
    plugin()
    with running(build("plugin_caller.c"), "plain") as target, sampling("heap", *OUTPUTS, target.pid) as profiler:
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(target.pid) == "T", "the target to stop")
        finish(profiler)
        wait_until(lambda: state(target.pid) == "T", "the target to be still stopped")
    assert "still pass through" not in notes()
