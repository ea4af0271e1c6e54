"""Each refusal names its real cause and a remedy, and an ordinary user can profile their own process."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import (PIDPROF, Stacks, await_ticks, build, finish, need, nudge, pidprof, refusal, run, running, sampling,
                     started, state, thread_files, wait_until, x86_64_only)

BRIEFLY = ["-d", 0.2, "-r", 500, "-f", "folded", "-o", "-"]


def setpriv(*options):
    if os.geteuid():
        pytest.skip("changing user or capabilities takes root")
    return [need("setpriv"), *options]


def as_user(uid=54321):
    return setpriv(f"--reuid={uid}", f"--regid={uid}", "--clear-groups")


@pytest.fixture
def public(monkeypatch):
    """Moves to a folder that any user can use, with a copy of pidprof."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        monkeypatch.chdir(folder)
        yield shutil.copy(PIDPROF, folder)


def refusal_under(*command):
    done = run(*command, status=1)
    assert not done.stdout and done.stderr.startswith("pidprof: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def test_no_such_process():
    beyond = Path("/proc/sys/kernel/pid_max").read_text().strip()
    assert f"no such process: {beyond}" in refusal(*BRIEFLY, beyond)


def test_own_pid():
    assert "own PID" in refusal_under("sh", "-c", 'exec "$@" $$', "sh", PIDPROF, *BRIEFLY)


def test_zombie():
    with started("true") as target:
        wait_until(lambda: state(target.pid) == "Z", "the zombie")
        assert "is a zombie" in refusal(*BRIEFLY, target.pid)


@x86_64_only("the compiler for arm64 makes no 32-bit programs")
def test_32_bit_program():
    program = build("bare.c", "-m32", "-nostdlib", "-static")
    try:
        with started(program) as target:
            assert "32-bit" in refusal(*BRIEFLY, target.pid)
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")


def test_another_tracer_is_named():
    with running(build("busy.c")) as target, running(build("debugger.c"), target.pid) as debugger:
        message = refusal(*BRIEFLY, target.pid)
    assert f"traced by debugger (pid {debugger.pid})" in message and "detach" in message


def test_a_debugger_that_arrives_ends_the_capture_with_results():
    program = build("debugger.c")
    with running(build("busy.c")) as target, sampling("-r", 500, "-o", "out.folded", target.pid) as profiler:
        await_ticks(profiler, 100)
        with running(program, *thread_files(target.pid, "comm")) as debugger:
            assert f"traced by debugger (pid {debugger.pid})" in finish(profiler, None)
    assert Stacks.read("out.folded").weight("spinner", "burn")


def test_a_debugger_is_noticed_by_a_thread_that_naps():
    napper = "import time\nprint('ready', flush=True)\nwhile True: time.sleep(0.01); sum(range(50000))"
    program = build("debugger.c")
    with running("/usr/bin/python3", "-c", napper) as target, sampling("-r", 500, target.pid) as profiler:
        with running(program, target.pid):
            assert "traced by debugger" in finish(profiler, None)


def test_a_thread_id_stands_for_its_process():
    with running(build("busy.c")) as target:
        tid = max(set(thread_files(target.pid, "comm")) - {target.pid})
        done = pidprof(*BRIEFLY, "--by", "wall", tid)
    assert f"{tid} is a thread" in done.stderr and str(target.pid) in done.stderr
    assert Stacks.parse(done.stdout).weight("main")


def test_seccomp_filter():
    with running(build("busy.c")) as target:
        # LeakSanitizer needs ptrace too.
        message = refusal_under("env", "ASAN_OPTIONS=detect_leaks=0", build("no_ptrace.c"), PIDPROF,
                                *BRIEFLY, target.pid)
    assert "seccomp" in message and "SYS_PTRACE" in message


def test_root_without_the_capability():
    confined = setpriv("--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace")
    with running(build("busy.c")) as target:
        assert "--cap-add=SYS_PTRACE" in refusal_under(*confined, PIDPROF, *BRIEFLY, target.pid)


def test_another_users_process(public):
    with running(*as_user(54322), build("busy.c")) as target:
        message = refusal_under(*as_user(), public, *BRIEFLY, target.pid)
    assert "another user (uid 54322)" in message and "sudo" in message


def with_capabilities(*names):
    wanted = ",".join(f"+{name}" for name in names)
    return [*as_user(), f"--inh-caps={wanted}", f"--ambient-caps={wanted}"]


@pytest.mark.parametrize("command", [BRIEFLY, ["dump"], ["maps"], ["objects"],
                                     ["heap", *BRIEFLY[:2], "--fixed-interval", "-f", "stats"]],
                         ids=lambda command: command[0])
def test_the_capabilities_that_another_users_process_takes(public, command):
    hoarder = "print('ready', flush=True)\nwhile True: kept = bytes(1 << 20)"
    with running(*as_user(54322), "/usr/bin/python3", "-c", hoarder) as target:
        assert "add CAP_DAC_READ_SEARCH" in refusal_under(*with_capabilities("sys_ptrace"), public, *command,
                                                          target.pid)
        done = run(*with_capabilities("sys_ptrace", "dac_read_search"), public, *command, target.pid)
    assert re.search(r"<module>|python3|dict", done.stdout) and not done.stderr


def test_a_descendant_that_may_not_be_read_is_noted(public):
    with running(*as_user(), "sh", "-c", '"$0" private; exit', build("busy.c")) as target:
        done = run(*as_user(), public, "-s", "-d", 0.1, "-o", "-", target.pid)
    assert re.search(r"Note: .*descendants.*not dumpable", done.stdout)


def test_a_kernel_that_keeps_no_scheduler_counts():
    Path("zeros").write_text("0 0 0\n")
    cover = 'mount --bind zeros /proc/$$/schedstat && mount --bind zeros /proc/$$/task/$$/schedstat && exec "$@"'
    command = [need("unshare"), "--mount", "sh", "-c", cover, "sh"]
    if run(*command, "true", status=None).returncode:
        pytest.skip("this user may not mount over files of /proc")
    with running(build("busy.c")) as target:
        assert "CONFIG_SCHED_INFO" in refusal_under(*command, PIDPROF, *BRIEFLY, target.pid)


def test_an_old_kernel_gets_a_warning_that_names_the_risk():
    with running(build("busy.c")) as target:
        done = run(need("setarch"), "--uname-2.6", PIDPROF, *BRIEFLY, target.pid)
    assert "older than 5.7" in done.stderr and "exec" in done.stderr
    assert Stacks.parse(done.stdout).weight("spinner")


def test_a_process_that_is_not_dumpable(public):
    with running(*as_user(), build("busy.c"), "private") as target:
        assert "not dumpable" in refusal_under(*as_user(), public, *BRIEFLY, target.pid)


@pytest.mark.parametrize("mode", [[], ["--stop-all"]], ids=["each", "stop-all"])
def test_an_ordinary_user_profiles_their_own_process(public, mode):
    with running(*as_user(), build("split.c")) as target:
        stacks = Stacks.parse(run(*as_user(), public, *BRIEFLY, *mode, "--by", "wall", target.pid).stdout)
    assert stacks.share("main", "burn") > 40 and stacks.share("sleeper") > 40


def test_an_ordinary_user_follows_short_lived_threads(public):
    with running(*as_user(), build("relay.c")) as target:
        nudge(target)
        wait_until(lambda: state(target.pid) == "Z", "the main thread to exit")
        for _ in range(10):
            assert not run(*as_user(), public, *BRIEFLY, "-d", 0.02, "--by", "wall", target.pid).stderr


def test_an_ordinary_user_does_no_harm(public):
    with running(*as_user(), build("waits.c")) as target:
        with started(*as_user(), public, "-r", 5000, "-o", "out.folded", target.pid,
                     stderr=subprocess.PIPE) as profiler:
            await_ticks(profiler, 2000)
            nudge(target)
            finish(profiler, None)
        assert target.wait() == 0
    assert Stacks.read("out.folded").weight("waiter")


@pytest.mark.parametrize("command, short, whole", [
    ("record", "--k", "--keep"), ("record", "--e", None), ("objects", "--ret", "--retainers"),
    ("objects", "--r", "--retainers"), ("maps", "--co", "--component"), ("dump", "--f", "--frames")])
def test_a_released_short_form_keeps_its_meaning(command, short, whole):
    said = pidprof(command, short, status=64).stderr
    assert f"'{whole}' requires an argument" in said if whole else "ambiguous" in said


def test_a_value_is_not_taken_for_a_short_form():
    assert "'--k' is not a rate" in refusal("--rate", "--k", status=64)
