"""What the tests share: building targets, running them and pidprof, and reading the results."""

import collections
import contextlib
import hashlib
import os
import platform
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import tools

ROOT = tools.ROOT
TARGETS = ROOT / "tests" / "targets"
COMPILED = ROOT / "build" / "targets"
PIDPROF = os.path.abspath(os.environ.get("PIDPROF", ROOT / "build" / "pidprof"))
ARM64 = platform.machine() == "aarch64"
EMULATED = "QEMU TCG" in Path("/proc/cpuinfo").read_text() or Path("/proc/device-tree/fw-cfg@9020000").exists()
PATIENCE = 60
# How /proc/PID/syscall begins for a thread in each of libc's functions, and what pidprof calls that.
READ, PAUSE, FUTEX, EPOLL_WAIT = ("63 ", "73 ", "98 ", "22 ") if ARM64 else ("0 ", "34 ", "202 ", ("232 ", "281 "))
PAUSE_CALL = "ppoll" if ARM64 else "pause"


def real_cpus_only(reason):
    return pytest.mark.skipif(EMULATED, reason=reason)


def x86_64_only(reason):
    return pytest.mark.skipif(ARM64, reason=reason)


def words(command):
    return [str(word) for word in command]


def need(program):
    """The program's path; skips the test if it is missing and cannot be installed."""
    installer = tools.DOWNLOADS[program][1][0] if program in tools.DOWNLOADS else None
    return tools.find(program) or pytest.skip(
        f"{program} is not installed" + (f"; scripts/test installs it if {installer} is on PATH" if installer else ""))


def need_module(name):
    tools.install(name.partition(".")[0])
    return pytest.importorskip(name)


def run(*command, status=0, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(words(command), stderr=subprocess.PIPE, text=True, errors="replace",
                          timeout=options.pop("timeout", PATIENCE), **options)
    assert status is None or done.returncode == status, f"{words(command)} gave {done.returncode}: {done.stderr}"
    return done


def pidprof(*arguments, **options):
    return run(PIDPROF, *arguments, **options)


def fingerprint(command):
    """Changes with the command, the files that it names, and the targets' headers."""
    digest = hashlib.sha256(repr(command).encode())
    for path in [*map(Path, command), *sorted(TARGETS.glob("*.h"))]:
        if os.path.isfile(path):
            digest.update(repr((path.stat().st_size, path.stat().st_mtime_ns)).encode())
    return digest.hexdigest()


def compile_command(source, flags, compiler):
    """The words before and after the output's name, since Go takes no option after a file."""
    if source.suffix == ".go":
        return [need("go" if compiler == "gcc" else compiler), "build", *flags, "-o"], [source]
    if source.suffix == ".rs":
        return [need("rustc"), "-O", "-g", *flags, source, "-o"], []
    return [need(compiler), "-O2", "-g", "-pthread", source, *flags, "-o"], []


def build(source, *flags, compiler="gcc", name=None):
    """Puts a compiled file of tests/targets into the test's folder. Tests may change it, so each gets a copy."""
    tools.install("libc's symbols")
    output = Path(name or Path(source).stem).absolute()
    before, after = compile_command(TARGETS / source, flags, compiler)
    compiled = COMPILED / fingerprint(words(before + after))
    if compiled.exists():
        output.unlink(missing_ok=True)
        shutil.copy(compiled, output)
        return output
    uses_cgo = b'import "C"' in (TARGETS / source).read_bytes()
    go_settings = {"CGO_ENABLED": "1", "CC": "gcc"} if uses_cgo else {"CGO_ENABLED": "0"}
    run(*before, output, *after, env={**os.environ, **go_settings}, timeout=5 * PATIENCE)
    # The checkout may be read-only.
    with contextlib.suppress(OSError):
        COMPILED.mkdir(parents=True, exist_ok=True)
        os.rename(shutil.copy(output, f"{compiled}.{os.getpid()}"), compiled)
    return output


@contextlib.contextmanager
def started(*command, **options):
    """Runs a command in a process group of its own, which is killed on leaving."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "process_group": 0, **options}
    with subprocess.Popen(words(command), text=True, errors="replace", **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def running(*command, **options):
    """Starts a target and waits until it says that it is ready."""
    with started(*command, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.002)
    return result


def thread_files(pid, name):
    """The text of /proc/PID/task/*/NAME, by thread id."""
    texts = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            texts[int(task.name)] = (task / name).read_text(errors="replace")
    return texts


def ticks_of(profiler):
    """Grows as a running pidprof ticks: the times its sampler has been given a CPU."""
    assert profiler.poll() is None, f"pidprof ended by itself: {profiler.stderr and profiler.stderr.read()}"
    schedstats = thread_files(profiler.pid, "schedstat")
    return sum(int(schedstats.get(tid, "0 0 0").split()[2])
               for tid, name in thread_files(profiler.pid, "comm").items() if "sampler" in name)


def await_ticks(profiler, count):
    # The thread takes its name once it is set up, and the timeslices before that are no ticks.
    wait_until(lambda: ticks_of(profiler), "pidprof's sampler to start")
    goal = ticks_of(profiler) + count
    # An emulated machine may need more than PATIENCE for them all.
    while (ticks := ticks_of(profiler)) < goal:
        wait_until(lambda: ticks_of(profiler) >= min(goal, ticks + 1000), "pidprof to sample")


def await_cpu(pid, milliseconds, all_threads=False):
    """Until the main thread, or all together, have run for that much longer."""
    def cpu_ns():
        totals = {tid: int(text.split()[0]) for tid, text in thread_files(pid, "schedstat").items()}
        return sum(totals.values()) if all_threads else totals[pid]
    goal = cpu_ns() + milliseconds * 1000000
    wait_until(lambda: cpu_ns() >= goal, "the target to run")


@contextlib.contextmanager
def sampling(*arguments, **options):
    """Starts pidprof and waits until it is sampling."""
    with started(PIDPROF, *arguments, **{"stderr": subprocess.PIPE, **options}) as profiler:
        await_ticks(profiler, 10)
        yield profiler


def finish(profiler, how=signal.SIGINT):
    """Ends a capture, with a signal unless that is None, and returns its messages."""
    if how:
        profiler.send_signal(how)
    _, messages = profiler.communicate(timeout=PATIENCE)
    assert profiler.returncode == 0, messages
    return messages


def nudge(target):
    target.stdin.write("\n")
    target.stdin.flush()


def order(target, line):
    """Gives a target a line, and waits until it is ready again."""
    print(line, file=target.stdin, flush=True)
    assert target.stdout.readline() == "ready\n"


def verdict(target):
    """The exit status of a target that checks itself until it is nudged."""
    with contextlib.suppress(BrokenPipeError):
        os.write(target.stdin.fileno(), b"\n")
    return target.wait(PATIENCE)


def preloading(shim, **variables):
    """An environment for pidprof."""
    return dict(os.environ, LD_PRELOAD=str(shim), ASAN_OPTIONS="verify_asan_link_order=0",
                **{name: str(value) for name, value in variables.items()})


def delaying(step, ms):
    return preloading(build("delay_calls.c", "-shared", "-fPIC"), DELAY_BEFORE=step, DELAY_MS=ms)


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()[0]


def private_bytes(pid):
    usage = dict(line.split()[:2] for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return int(usage["Private_Dirty:"]) << 10


class Stacks(collections.Counter):
    """Weights by stack, each a tuple of names from the root."""

    @classmethod
    def parse(cls, folded):
        stacks = cls()
        for line in folded.splitlines():
            frames, _, weight = line.rpartition(" ")
            stacks[tuple(frames.split(";"))] += int(weight)
        return stacks

    @classmethod
    def read(cls, path):
        return cls.parse(Path(path).read_text())

    def weight(self, *names):
        """Of the stacks that hold these names in this order."""
        def holds(stack):
            frames = iter(stack)
            return all(name in frames for name in names)
        return sum(weight for stack, weight in self.items() if holds(stack))

    def share(self, *names):
        assert self, "the profile is empty"
        return 100 * self.weight(*names) / self.total()


def record(pid, *options, seconds=0.5, rate=500):
    return Stacks.parse(pidprof("-d", seconds, "-r", rate, "-f", "folded", "-o", "-", *options, pid).stdout)


def refusal(*arguments, status=1, **options):
    """The one line with which pidprof refuses."""
    done = pidprof(*arguments, status=status, **options)
    assert not done.stdout and done.stderr.startswith("pidprof: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr
