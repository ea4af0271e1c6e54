"""pidprof's own files and memory: over a long run, when files change under it, and under ulimit."""

import contextlib
import itertools
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from interpreters import DEBIAN
from profiles import folded
from support import (PIDPROF, TARGETS, Stacks, await_ticks, build, delaying, finish, need, order, pidprof, run,
                     running, sampling, wait_until)

LIBRARY = ["-shared", "-fPIC"]
SANITIZED = b"__asan_init" in Path(PIDPROF).read_bytes()
# The sanitizer would otherwise hold on to what is freed.
PROMPT_FREE = {**os.environ, "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"}


def opened_by(profiler):
    paths = []
    for link in Path(f"/proc/{profiler.pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            paths.append(os.readlink(link))
    return paths


def held_by(profiler):
    return Path(f"/proc/{profiler.pid}/maps").read_text().splitlines() + opened_by(profiler)


def await_release(profiler):
    deadline = time.monotonic() + 5
    while pinned := [path for path in held_by(profiler) if "/gone-" in path]:
        assert time.monotonic() < deadline and profiler.poll() is None, pinned
        time.sleep(0.02)


def disposable(kind):
    for name in ["even", "odd"] * (kind != "code"):
        build("brief_work.c", f"-DWORK={name}_work", *LIBRARY * (kind == "libraries"), name=name)
    return running(DEBIAN, TARGETS / "disposable.py", kind)


def assert_own_names(stacks, more_than=20):
    """Ids and addresses have been reused, but no module has got the names of an earlier one."""
    pairs = {pair for stack in stacks for pair in re.findall(r"gone-(\d+).*;(even|odd)_work", ";".join(stack))}
    assert not [(number, name) for number, name in pairs if name != ["even", "odd"][int(number) % 2]]
    assert len(pairs) > more_than


@pytest.mark.parametrize("kind", ["programs", "libraries"])
@pytest.mark.parametrize("command", [["record"], ["record", "--every", "1h"], ["top", "--every", "1h"]], ids=" ".join)
def test_deleted_files_are_let_go_and_keep_their_names(kind, command):
    with disposable(kind) as target, sampling(*command, "-s", "-r", 500, "-o", "p.pb.gz", target.pid) as profiler:
        descriptors = []
        for _ in range(3):
            order(target, 15)
            await_release(profiler)
            # A module that stays is opened for unwinding, and again for naming when a sample first falls in it.
            paths = opened_by(profiler)
            staying = [path for path in paths if path.startswith("/usr/")]
            assert all(staying.count(path) <= 2 for path in staying)
            descriptors.append(len(paths) - len(staying))
        finish(profiler)
    assert descriptors[-1] <= descriptors[0] + 3
    saved, = Path().glob("*.pb.gz")
    stacks = folded(saved, "--by", "samples", "--threads")
    assert stacks.weight("main", "even_work", "burn") > 40 and stacks.weight("main", "odd_work", "burn") > 40
    assert_own_names(stacks)


@pytest.mark.parametrize("step", ["seize", "unwind"])
def test_a_late_sampler_does_not_name_one_library_after_another(step):
    with disposable("libraries") as target:
        with sampling("--engine", "ptrace", "-r", 500, "--by", "samples", "-o", "p.folded", target.pid,
                      env=delaying(step, 8)) as profiler:
            order(target, 120)
            finish(profiler)
    assert_own_names(Stacks.read("p.folded"), more_than=5)


def test_heap_lets_go_of_unloaded_libraries():
    with disposable("libraries") as target:
        with sampling("heap", "--by", "allocated", "-o", "p.folded", target.pid) as profiler:
            for _ in range(2):
                order(target, 20)
                await_release(profiler)
            finish(profiler)
    stacks = Stacks.read("p.folded")
    assert all(stacks.share("libraries (disposable.py)", "main", work) > 20 for work in ["even_work", "odd_work"])
    assert_own_names(stacks)


def resident_mib(process):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def test_ever_new_python_code_is_let_go():
    with disposable("code") as target, sampling("-r", 500, "-o", "p.folded", target.pid, env=PROMPT_FREE) as profiler:
        sizes = []
        for _ in range(3):
            order(target, 100)
            await_ticks(profiler, 1200)
            sizes.append(resident_mib(profiler))
        finish(profiler)
    assert sizes[-1] < sizes[0] + 25, sizes
    stacks = Stacks.read("p.folded")
    # Each piece of code starts on a line of its own, and so is a function of its own.
    pieces = {name for stack in stacks for name in stack if re.fullmatch(r"fresh \(made.py:\d+\)", name)}
    assert sum(stacks.share("<module> (disposable.py)", "code (disposable.py)", name) for name in pieces) > 60


def split_library(kind):
    """Builds plugin.so, and returns the file that holds that kind of its information."""
    tables = ["-fno-asynchronous-unwind-tables"] * (kind == "debug_frame")
    build("many_functions.c", *LIBRARY, *tables, "-DPADDING=" + "x" * 4000, name="plugin.so")
    if kind in ("module", "debug_frame"):
        return Path("plugin.so")
    run("objcopy", "--only-keep-debug", "plugin.so", "plugin.debug")
    if kind == "dwz":
        shutil.copy("plugin.debug", "twin.debug")
        run(need("dwz"), "-m", Path("shared.debug").absolute(), "plugin.debug", "twin.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=plugin.debug", "plugin.so")
    return Path("shared.debug" if kind == "dwz" else "plugin.debug")


@pytest.mark.parametrize("kind", ["debug", "dwz", "module", "debug_frame"])
def test_a_file_that_keeps_being_written_over(kind):
    victim = split_library(kind)
    whole = victim.read_bytes()
    # What the target has mapped is spared, or it would die of SIGBUS itself.
    loads = re.findall(r"LOAD +(\w+) +\w+ +\w+ +(\w+)", run("readelf", "-lW", "plugin.so").stdout)
    spared = max(int(start, 16) + int(size, 16) for start, size in loads) + 4096 if victim.suffix == ".so" else 0
    with running(build("plugin_host.c", "-ldl"), "./plugin.so") as target:
        with sampling("-r", 500, "--every", "1h", "--by", "samples", "-o", "-", "-f", "folded", target.pid,
                      stdout=open("out", "w")) as profiler, open(victim, "r+b", buffering=0) as file:
            def write_interval():
                before = Path("out").stat().st_size
                await_ticks(profiler, 20)
                profiler.send_signal(signal.SIGUSR1)
                return lambda: Path("out").stat().st_size > before or profiler.poll()

            wait_until(write_interval(), "an interval")
            for turn in range(4):
                file.truncate(spared)
                written = write_interval()
                while not written():
                    if turn % 2:
                        os.pwrite(file.fileno(), whole[spared:], spared)
                        file.truncate(spared)
                os.pwrite(file.fileno(), whole[spared:], spared)
                wait_until(write_interval(), "an interval")
            settled = Path("out").stat().st_size
            wait_until(write_interval(), "an interval")
            messages = finish(profiler)
    assert "plugin.so or its debug file was written over" in messages
    text = Path("out").read_text()
    for line in text.splitlines():
        frames = line.rpartition(" ")[0].split(";")
        numbers = {frame[-3:] for frame in frames if frame.startswith(("outer_", "inner_"))}
        assert len(numbers) <= 1, line
        assert all(re.fullmatch(r"(outer|inner)_\d{3}|plugin\.so\+0x\w+|main|plugin_enter|_.*|\[.*\]", frame)
                   for frame in frames), line
    assert re.search(r"main;plugin_enter;outer_(\d+);inner_\1 ", text[settled:]), "the names did not come back"


def limited(limit, *arguments):
    return run(need("prlimit"), limit, PIDPROF, *arguments, status=None)


COMMANDS = {
    "dump": (["dump"], "stay (target.py)"),
    "record": (["-d", "50ms", "--by", "wall", "-f", "folded", "-o", "-"], "stay (target.py)"),
    "top": (["top", "-d", "50ms", "--by", "wall", "-f", "folded", "-o", "-"], "stay (target.py)"),
    "objects": (["objects"], "dict"),
    "heap": (["heap", "-d", "50ms", "-f", "stats", "-o", "-"], "estimated from"),
    "maps": (["maps"], "python3"),
}


def sweep(command, limits, remedy):
    arguments, expected = COMMANDS[command]
    statuses = set()
    with running(DEBIAN, "-c", "import target; target.stay()", cwd=TARGETS) as target:
        for limit in limits:
            done = limited(limit, *arguments, target.pid)
            if done.returncode == 127 and not statuses:
                continue  # the dynamic linker could not start it
            statuses.add(done.returncode)
            if done.returncode:
                assert done.returncode == 1 and done.stderr.count("\n") == 1, (limit, done)
                assert re.search(remedy, done.stderr), (limit, done)
            else:
                assert expected in done.stdout, (limit, done)
    assert statuses == {0, 1}


@pytest.mark.parametrize("command", COMMANDS)
def test_any_limit_on_descriptors(command):
    sweep(command, [f"--nofile={count}" for count in [6, 8, 12, 16, 24, *range(30, 36), 48]], "raise ulimit -n")


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer cannot run with a limit on its address space")
@pytest.mark.parametrize("command", COMMANDS)
def test_any_limit_on_address_space(command):
    limits = [f"--as={megabytes << 20}" for megabytes in itertools.chain(range(8, 48, 2), [64, 400])]
    sweep(command, limits, "raise .*ulimit -v|free some first")


def test_more_libraries_and_threads_than_descriptors():
    library = build("plugin.c", *LIBRARY)
    for number in range(100):
        shutil.copy(library, f"{number}.so")
    script = """
import ctypes, threading, target
libraries = [ctypes.CDLL(f"./{number}.so") for number in range(100)]
arrived = threading.Barrier(101)
wait = ctypes.CFUNCTYPE(None)(lambda: (arrived.wait(), threading.Event().wait()))
for library in libraries:
    target.start_thread(lambda library=library: library.plugin_enter(wait))
arrived.wait()
target.stay()"""
    with running(DEBIAN, "-c", script, env={**os.environ, "PYTHONPATH": TARGETS}) as target:
        done = limited("--nofile=40", "-d", 0.3, "--threads", "--by", "wall", "-f", "folded", "-o", "-", target.pid)
    stacks = Stacks.parse(done.stdout)
    assert not done.stderr and stacks.share("Thread.run (threading.py)", "plugin_enter", "plugin_local") > 95


def test_more_processes_than_descriptors():
    script = "import os, signal, target\nfor _ in range(60): os.fork() or signal.pause()\ntarget.stay()"
    with running(DEBIAN, "-c", script, cwd=TARGETS) as target:
        done = limited("--nofile=48", "dump", "-s", target.pid)
        assert done.returncode == 0 and "stay (target.py)" in done.stdout
        assert "some child processes were left out" in done.stderr and "raise ulimit -n" in done.stderr
        assert not pidprof("dump", "-s", target.pid).stderr


def test_the_descriptor_table_does_not_grow_while_threads_are_sampled():
    """Each time that it does, the kernel stalls the sampler for 10 ms or more."""
    sizes = set()
    for threads in 1, 300:
        with running(build("short_bursts.c"), threads) as target, sampling("-o", "p.stats", target.pid) as profiler:
            sizes.add(re.search(r"FDSize:\s*(\d+)", Path(f"/proc/{profiler.pid}/status").read_text())[1])
    assert len(sizes) == 1
