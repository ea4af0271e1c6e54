"""Choosing processes: several PIDs, --name and --cgroup, at the start and as they come and go."""

import contextlib
import json
import os
import re
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

from support import (PIDPROF, Stacks, await_cpu, await_ticks, build, finish, need, order, pidprof, refusal, run,
                     running, sampling, started, thread_files, wait_until)
from test_refusals import as_user, public  # noqa: F401 (a fixture)

FOLDED = ["--threads", "--by", "wall", "-o", "p.folded"]


def service(source):
    """Under a name that no other process has."""
    return build(source, name=f"svc{secrets.token_hex(4)}")


def pids_in(text):
    return {int(pid) for pid in re.findall(r"\[process (\d+) ", text)}


def sampled(*choice):
    return pids_in(pidprof("-d", "0.1", "--threads", "--by", "wall", "-f", "folded", *choice).stdout)


def is_reading(profiler, pid):
    for link in Path(f"/proc/{profiler.pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            if os.readlink(link).endswith(f"/task/{pid}/schedstat"):
                return True
    return False


def await_adoption(profiler, pid):
    """Until it has read a thread of the process, and then for some ticks."""
    wait_until(lambda: is_reading(profiler, pid), "the process to be found")
    await_ticks(profiler, 20)


@pytest.fixture
def group():
    """A real control group, with one below it. Its processes must have ended before it is removed."""
    roots = [root for root in (Path("/sys/fs/cgroup"), Path("/sys/fs/cgroup/unified"))
             if (root / "cgroup.controllers").exists()]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no control group can be made here")
    path = roots[0] / f"test\\x2d{secrets.token_hex(4)}.service"
    (path / "workers").mkdir(parents=True)
    yield path
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text(), "the group to empty")
    (path / "workers").rmdir()
    path.rmdir()


def join(group, process):
    (group / "cgroup.procs").write_text(str(process.pid))


@pytest.mark.quick
def test_several_pids_however_they_are_typed():
    with running(build("split.c")) as one, running(build("spinners.c"), 1) as other:
        both = {one.pid, other.pid}
        assert sampled(one.pid, other.pid, one.pid) == both
        assert sampled("-p", f"{one.pid},{other.pid}") == sampled(f"{one.pid}\n{other.pid}\n") == both
        assert "no such process" in refusal(one.pid, 2 ** 31 - 1)


def test_several_pids_are_sampled_until_the_last_exits():
    program = build("split.c")
    with running(program) as one, running(program) as other, sampling(*FOLDED, one.pid, other.pid) as profiler:
        one.kill()
        await_ticks(profiler, 30)
        other.kill()
        assert "the processes have exited" in finish(profiler, None)
    assert pids_in(Path("p.folded").read_text()) == {one.pid, other.pid}


def test_the_name_or_the_command_line_matches():
    program, word = service("dozers.c"), secrets.token_hex(6)
    long_named = build("dozers.c", name=f"a-very-long-name-{word}")
    with running(program, 1) as named, running(build("dozers.c"), "x" * 5000, f"--pool={word}", 1) as titled, \
            running(long_named, 1) as cut:
        assert sampled("--name", f"^{program.name}$") == {named.pid}
        assert sampled("--name", f"pool={word} 1$") == {titled.pid}
        assert sampled("--name", f"^{long_named.name}$") == {cut.pid}
        assert sampled("--name", program.name, "--name", f"={word}", cut.pid) == {named.pid, titled.pid, cut.pid}


def test_it_samples_neither_itself_nor_what_passes_the_pattern_on():
    program = service("split.c")
    Path("script").write_text(f'"{PIDPROF}" -d 0.1 --threads --by wall -f folded --name "$1"; true')
    with running(program) as target, sampling("--name", program.name, *FOLDED):
        assert pids_in(run("sh", "script", program.name).stdout) == {target.pid}
    own = Path(f"self{secrets.token_hex(4)}").absolute()
    own.symlink_to(PIDPROF)
    assert "no process matches" in run(own, "--name", own.name, status=1).stderr


def test_another_pidprof_is_left_out_of_the_descendants():
    with running(build("split.c")) as target, \
            started("sh", "-c", '"$@" & echo $!; wait', "sh", PIDPROF, *FOLDED, target.pid) as shell:
        other = int(shell.stdout.readline())
        wait_until(lambda: Path(f"/proc/{other}/comm").read_text() == "pidprof\n", "the other to start")
        assert f"process {other} is another pidprof" in pidprof("-s", "-d", "0.1", "-o", "-", shell.pid).stdout


def test_another_pidprof_is_no_match():
    """Two that chose each other could each stop the other's sampler."""
    own = Path(f"self{secrets.token_hex(4)}").absolute()
    own.symlink_to(PIDPROF)
    with running(build("split.c")) as target, started(own, *FOLDED, target.pid) as other:
        await_ticks(other, 10)
        assert "no process matches" in run(own, "-d", "0.1", "--name", f"^{own.name}$", status=1).stderr


@pytest.mark.parametrize("command", ["record", "top", "dump", "heap", "objects", "maps"])
def test_no_match_is_an_error(command):
    assert "no process matches" in refusal(command, "--name", f"^absent{secrets.token_hex(4)}")
    Path("absent.service").mkdir()
    Path("absent.service/cgroup.procs").write_text("")
    assert "no control group" in refusal(command, "--cgroup", "absent.service")


@pytest.mark.parametrize("arguments, cause", [
    (["--name", "("], "("), (["--name", ""], "empty"), (["--cgroup", ""], "empty"), (["1,x"], "neither a PID"),
    (["--name", "x", "--", "true"], "one or the other"), (["maps", "--name", "x", "--core", "core"], "running process"),
    (["heap", "--no-hooks", "--name", "x"], "one process")])
def test_bad_usage(arguments, cause):
    assert cause in refusal(*arguments, status=64)


@pytest.mark.parametrize("engine", ["ptrace", "perf"])
def test_a_capture_outlives_restarts(engine):
    if engine == "perf" and pidprof("--engine", "perf", "-o", "-", "--", "true", status=None).returncode:
        pytest.skip("perf events are not allowed here")
    program, pids = service("split.c"), set()
    with running(program) as first, sampling("--engine", engine, "--name", f"^{program.name}$", "--threads", "-o",
                                             "p.folded") as profiler:
        first.kill()
        for _ in range(4):
            with running(program) as later:
                await_adoption(profiler, later.pid)
                await_cpu(later.pid, 200)
                pids.add(later.pid)
        finish(profiler)
    stacks = Stacks.read("p.folded")
    assert all(stacks.weight(f"[process {pid} {program.name}]", "main", "burn") > 100_000 for pid in pids)


@pytest.mark.parametrize("options", [[], ["-s"]])
def test_a_process_that_comes_to_match_brings_none_of_its_past(options):
    name = f"svc{secrets.token_hex(4)}"
    script = ("import os, time\nchild = os.fork()\nwhile time.process_time() < 0.5: pass\n"
              "if not child: print('ready', flush=True); time.sleep(999)\n"
              "input(); open('/proc/self/comm', 'w').write(os.environ['NAME']); print('ready', flush=True); input()")
    with running("/usr/bin/python3", "-c", script, env={"NAME": name}) as late:
        wait_until(lambda: thread_files(late.pid, "stat")[late.pid].rpartition(")")[2][1] == "S", "it to rest")
        with sampling("--every", "1h", "--name", f"^{name}$", *options, "-o", "p.pb.gz") as profiler:
            order(late, "")
            await_adoption(profiler, late.pid)
            assert "waiting" in finish(profiler)
    [saved] = Path().glob("p.*")
    wall = pidprof("report", "--threads", "--by", "wall", "-f", "folded", saved).stdout
    assert len(pids_in(wall)) == 1 + len(options)
    assert Stacks.parse(pidprof("report", "--by", "cpu", "-f", "folded", saved).stdout).total() < 100_000


@pytest.mark.parametrize("command, function", [("record", "burn"), ("heap", "check_block"), ("maps", "libc")])
def test_a_series_waits_and_writes_nothing_meanwhile(command, function):
    program = service("heap_churn.c" if command == "heap" else "split.c")
    options = ["--by", "allocated"] if command == "heap" else []
    with started(PIDPROF, command, "--every", "100ms", "--name", f"^{program.name}$", *options, "-o", "p.folded",
                 stderr=subprocess.PIPE) as profiler:
        assert "waiting" in profiler.stderr.readline()
        with running(program):
            wait_until(lambda: any(function in path.read_text() for path in Path().glob("p.*.folded")), "a profile")
        finish(profiler)


def test_an_idle_series_writes_no_files():
    done = pidprof("--every", "100ms", "-d", "300ms", "--name", f"^absent{secrets.token_hex(4)}")
    assert not os.listdir() and "exited" not in done.stderr


def test_every_live_command_takes_a_name():
    program = service("heap_churn.c")
    with running(program) as one, running(program) as other:
        choice, both = ["--name", f"^{program.name}$"], {one.pid, other.pid}
        snapshot = json.loads(pidprof("dump", "-f", "json", *choice).stdout)
        assert {process["pid"] for process in snapshot["processes"]} == both
        assert "check_block" in pidprof("top", "-d", "0.5", *choice).stdout
        for command in ["maps"], ["objects"], ["heap", "-d", 1, "--by", "allocated"]:
            assert pids_in(pidprof(*command, "--threads", "-f", "folded", *choice).stdout) == both
        pidprof("-d", "0.1", *choice)
    assert len(list(Path().glob(f"{program.name}.2*Z.*"))) == 3


def test_tasks_of_a_later_match_are_sampled():
    word = secrets.token_hex(6)
    script = ("import asyncio\nasync def parked():\n    print('ready', flush=True)\n    await asyncio.sleep(999)\n"
              "asyncio.run(parked())")
    with sampling("--tasks", "--every", "200ms", "--name", word, *FOLDED), \
            running("/usr/bin/python3", "-c", script, word):
        wait_until(lambda: any("parked" in path.read_text() for path in Path().glob("p.*.folded")), "the task")


def test_a_process_that_may_not_be_traced_is_noted_once(public):  # noqa: F811
    program = service("split.c")
    with running(program) as foreign:
        assert "every process that matches" in run(*as_user(), public, "--name", program.name, status=1).stderr
        with running(*as_user(), program) as own:
            done = run(*as_user(), public, "-d", 2, "--every", "500ms", "--name", f"^{program.name}$", "-o", "-")
    assert done.stderr.count(f"{foreign.pid} belongs to another user") == done.stderr.count("\n") == 1
    assert str(own.pid) in done.stdout and "1 matching process is left out" in done.stdout


def debugging(target):
    script = ("import ctypes, sys\nwhile ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0): pass\n"
              "print('ready', flush=True)\ninput()")
    return running("/usr/bin/python3", "-c", script, target.pid)


def test_giving_up_one_of_several_is_no_early_end():
    program = build("split.c")
    with running(program) as held, running(program) as other, sampling(*FOLDED, held.pid, other.pid) as profiler:
        with debugging(held):
            wait_until(lambda: not is_reading(profiler, held.pid), "pidprof to give it up")
            messages = finish(profiler)
    assert "a process was given up" in messages and "ended early" not in messages


def test_a_process_is_taken_up_again_after_a_debugger():
    program = service("split.c")
    with running(program) as target, open("messages", "w") as messages:
        with sampling("--every", "200ms", "--name", f"^{program.name}$", "-o", "p.folded", stderr=messages) as profiler:
            with debugging(target):
                wait_until(lambda: "given up" in Path("messages").read_text(), "pidprof to notice")
                await_ticks(profiler, 50)
                before = set(Path().glob("p.*.folded"))
            wait_until(lambda: any("burn" in path.read_text() for path in set(Path().glob("p.*.folded")) - before),
                       "it to be sampled again")
            finish(profiler)
    assert Path("messages").read_text().count("already traced") == 1


def test_a_control_group_by_any_of_its_names(group):
    program = service("dozers.c")
    with running(program, 1) as top, running(build("dozers.c"), 1) as below, running(program, 1):
        assert "no other process" in refusal("--cgroup", group)
        join(group, top)
        join(group / "workers", below)
        for name in group, f"{group}/", f"/{group.name}", group.name:
            assert sampled("--cgroup", name) == {top.pid, below.pid}
        assert sampled("--cgroup", group, "--name", program.name) == {top.pid}


def test_a_control_group_is_followed_even_from_inside(group):
    enter = ["sh", "-c", 'echo $$ >"$0"; exec "$@"', group / "cgroup.procs"]
    with running(need("sh"), "-c", "echo ready; read line") as sleeper, \
            started(*enter, PIDPROF, "--cgroup", group, "--every", "1h", *FOLDED, stderr=subprocess.PIPE) as profiler:
        await_ticks(profiler, 10)
        join(group / "workers", sleeper)
        await_adoption(profiler, sleeper.pid)
        finish(profiler)
    assert pids_in(next(Path().glob("p.*")).read_text()) == {sleeper.pid}


def test_a_dormant_process_is_seen_to_wake_and_to_end():
    program = service("heap_orders.c")
    with contextlib.ExitStack() as fleet:
        idle = [fleet.enter_context(running(program)) for _ in range(40)]
        with sampling("--name", f"^{program.name}$", "-o", "p.pb.gz") as profiler:
            await_ticks(profiler, 30)
            idle[0].kill()
            before = int(thread_files(idle[1].pid, "schedstat")[idle[1].pid].split()[0])
            order(idle[1], "t")
            await_ticks(profiler, 100)
            used_us = (int(thread_files(idle[1].pid, "schedstat")[idle[1].pid].split()[0]) - before) / 1000
            finish(profiler)
    cpu, wall = (Stacks.parse(pidprof("report", "--threads", "--by", by, "-f", "folded", "p.pb.gz").stdout)
                 for by in ("cpu", "wall"))
    ended, woken, *others = (f"[process {process.pid} {program.name}]" for process in idle)
    assert cpu.weight(woken) == pytest.approx(used_us, rel=0.02) and cpu.share(woken, "touch") > 80
    assert {wall.weight(name, "read") for name in others} == {wall.weight(others[0])}
    assert wall.weight(ended) < 0.7 * wall.weight(others[0])


def test_descriptors_stay_flat_while_processes_come_and_go():
    program = service("dozers.c")

    def descriptors_after_a_generation():
        with contextlib.ExitStack() as generation:
            for process in [generation.enter_context(running(program, 2)) for _ in range(5)]:
                await_adoption(profiler, process.pid)
        await_ticks(profiler, 30)
        return min(len(os.listdir(f"/proc/{profiler.pid}/fd")) for _ in range(50))

    with sampling("--every", "100ms", "--keep", 1, "--name", f"^{program.name}$", "-o", "p.folded",
                  stderr=subprocess.DEVNULL) as profiler:
        first, *_, last = (descriptors_after_a_generation() for _ in range(4))
        profiler.send_signal(signal.SIGINT)
    assert last < first + 5
