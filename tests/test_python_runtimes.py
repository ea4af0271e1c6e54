"""Python stacks through sub-interpreters, the collector, trampolines, greenlets and Cython."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import tools
from interpreters import DEBIAN, PYTHONS, pythons
from support import (READ, TARGETS, Stacks, await_cpu, await_ticks, finish, need, nudge, order, pidprof, run, running,
                     sampling, thread_files, wait_until)
from test_dump_python import await_rest


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PYTHONPATH", str(TARGETS))


def await_read(pid):
    wait_until(lambda: any(call.startswith(READ + "0x0 ") for call in thread_files(pid, "syscall").values()), "a read")


def frames_of(pid, *options):
    """Each thread's frames, from the root, by the thread's name."""
    [process] = json.loads(pidprof("dump", "-f", "json", *options, pid).stdout)["processes"]
    return {thread["name"]: thread["frames"][::-1] for thread in process["threads"]}


def dump(pid, *options):
    def name(frame):
        is_python = "file" in frame and "module" not in frame
        return f"{frame['function']} ({Path(frame['file']).name})" if is_python else frame["function"]

    return {thread: list(map(name, frames)) for thread, frames in frames_of(pid, *options).items()}


def view(*options):
    return Stacks.parse(pidprof("report", "-f", "folded", *options, "saved.pb.gz").stdout)


def save(target, ticks, *, then=lambda: None):
    with sampling("-r", 2000, "-o", "saved.pb.gz", target.pid) as profiler:
        then()
        await_ticks(profiler, ticks)
        finish(profiler)


@pytest.mark.parametrize("python", pythons("debian", "3.8", "3.10", "3.12", "3.14t", "3.15"))
def test_a_subinterpreter_s_frames_go_to_the_thread_that_runs_it(python):
    with running(python, TARGETS / "subinterpreters.py", "worker") as target:
        order(target, "")
        await_read(target.pid)
        await_rest(target.pid)
        threads = dump(target.pid, "--frames", "python")
    assert threads["borrower"][-3:] == ["host (subinterpreters.py)", *guest("guest_blocks", threads["borrower"])]
    assert "_bootstrap (threading.py)" in threads["borrower"][0]
    assert threads["MainThread"][:2] == ["<module> (subinterpreters.py)", "worker (subinterpreters.py)"]
    assert all(frame.endswith("(threading.py)") for frame in threads["MainThread"][2:]), threads


def guest(function, stack):
    """The frames of a call in the sub-interpreter. Versions differ in what they call its file."""
    file = "<script>" if any("<script>" in frame for frame in stack) else "<string>"
    return f"<module> ({file})", f"{function} ({file})"


@pytest.mark.parametrize("python", pythons("debian", "3.9", "3.13"))
def test_a_thread_that_goes_in_and_out_of_a_subinterpreter(python):
    with running(python, TARGETS / "subinterpreters.py", "visits") as target:
        save(target, 600, then=lambda: nudge(target))
    stacks = view("--frames", "python")
    outer = "<module> (subinterpreters.py)", "visits (subinterpreters.py)"
    inner = guest("guest_works", [frame for stack in stacks for frame in stack])
    inside, outside = stacks.share(*outer, *inner), stacks.share(*outer, "host_works (subinterpreters.py)")
    assert inside > 25 and outside > 25 and inside + outside > 90, stacks
    assert stacks.weight(inner[1]) == stacks.weight(*outer, *inner), stacks


@pytest.mark.parametrize("python", PYTHONS)
def test_garbage_collection_is_shown_only_on_the_thread_that_collects(python, how="allocate"):
    with running(python, TARGETS / "collecting.py", how) as target:
        threads = dump(target.pid, "--frames", "python")
    collector = threads["collector"]
    at = collector.index("[garbage collection]")
    assert collector[at - 1:at + 2:2] == [f"{how} (collecting.py)", "finalize (collecting.py)"]
    assert "bystander (collecting.py)" in threads["MainThread"]
    assert "[garbage collection]" not in threads["MainThread"]


@pytest.mark.parametrize("python", pythons("debian", "3.8"))
def test_a_requested_collection_is_shown_too(python):
    test_garbage_collection_is_shown_only_on_the_thread_that_collects(python, "request")


@pytest.mark.parametrize("python", pythons("debian"))
def test_time_in_garbage_collection_agrees_with_python_s_own_clock(python):
    Path("timed.py").write_text(
        "import gc, os, sys, time, target\n"
        "spent = [0]\n"
        "def note(phase, info): spent[0] += time.thread_time() * (1 if phase == 'stop' else -1)\n"
        "kept = [[] for _ in range(20000)]\n"
        "gc.callbacks.append(note); os.set_blocking(0, False); target.ready(); began = time.thread_time()\n"
        "while not sys.stdin.buffer.read(1):\n"
        "    gc.collect(); sum(range(50000))\n"
        "print(100 * spent[0] / (time.thread_time() - began))\n")
    with running(python, "timed.py") as target:
        save(target, 1500)
        nudge(target)
        assert view().share("[garbage collection]") == pytest.approx(float(target.stdout.readline()), abs=12)


@pytest.mark.parametrize("python", pythons("debian", "2.7", "3.13"))
def test_a_worker_forked_from_a_thread_is_named_as_a_main_thread(python):
    Path("forker.py").write_text(
        "import os, threading, target\n"
        "def fork():\n"
        "    if not os.fork():\n"
        "        target.start_thread(threading.Event().wait, 'its own')\n"
        "        target.ready(); os.write(1, b'%d\\n' % os.getpid())\n"
        "    os.read(0, 1)\n"
        "target.ready(); os.read(0, 1); threading.current_thread().name = 'renamed'\n"
        "target.start_thread(fork, 'forker').join()\n")
    with running(python, "-W", "ignore", "forker.py") as target:
        order(target, "")
        child = int(target.stdout.readline())
        assert set(dump(child)) == {"MainThread", "its own"}
        assert set(dump(target.pid)) == {"renamed", "forker"}


@pytest.mark.parametrize("python", pythons("3.12", "3.15"))
def test_perf_trampolines_do_not_show_or_break_the_stack(python):
    with running(python, TARGETS / "layers.py") as target:
        await_read(target.pid)
        plain = dump(target.pid)
    with running(python, "-X", "perf", TARGETS / "layers.py") as target:
        await_read(target.pid)
        pidprof("-d", 0.02, "-o", "saved.pb.gz", target.pid)
        Path(f"/tmp/perf-{target.pid}.map").unlink()
        assert dump(target.pid) == plain
    [mixed], [native] = view("--by", "wall"), view("--by", "wall", "--frames", "native")
    end = mixed.index("stay (target.py)") + 1
    assert list(mixed[:end]) == plain["MainThread"][:end] and native[0] == "_start"
    assert any(frame.startswith("py::weigh:") for frame in native)


every_greenlet = pytest.mark.parametrize("source, library", [
    ("Debian", "gevent"), ("Debian", "eventlet"), ("greenlet 3", "gevent"), ("greenlet on 3.10", "gevent")])


def busy_greenlets(source, library):
    if source == "Debian":
        tools.install(library)
        if run(DEBIAN, "-c", f"import {library}", status=None).returncode:
            pytest.skip(f"{library} is not installed")
    return running(DEBIAN if source == "Debian" else need(source), TARGETS / "busy_greenlets.py", library)


@every_greenlet
def test_a_first_sample_in_the_midst_of_a_switch_is_known_as_one(source, library):
    """It comes before pidprof has seen where greenlets start, and a dump has no other. One in twelve is such."""
    with busy_greenlets(source, library) as target:
        for _ in range(25):
            assert "[truncated]" not in (text := pidprof("dump", target.pid).stdout), text


@every_greenlet
def test_the_running_greenlet_s_stack_is_whole_and_its_own(source, library):
    with busy_greenlets(source, library) as target:
        save(target, 600, then=lambda: await_cpu(target.pid, 300))
    stacks = view()
    assert stacks.share("[truncated]") < 1 and stacks.share("[greenlet switch]") < 30
    computing = [stack for stack in stacks if "compute (busy_greenlets.py)" in stack and stack[0] != "[truncated]"]
    depths = set()
    for stack in computing:
        assert re.fullmatch(r"<module> .*|Greenlet\.run .*|GreenThread\.main .*", stack[0]), stack
        assert stack[1] == "serve (busy_greenlets.py)"
        calls = "".join("P" if "serve_through_c" in frame else "C" if "sorted" in frame else "" for frame in stack)
        assert re.fullmatch("P(CP)*", calls), stack
        depths.add(calls)
    assert len(depths) == 4


COMPILED = ["drive", "drive.nested", "Plain.foo_bar", "Shelf.both", "Shelf.ordered.__get__",
            "produce", "relay", "relay", "relay"]


def cythonize(version, *flags, options=()):
    """Builds compiled.pyx, and a script that blocks below its functions. Gives the command that runs that."""
    shutil.copy(TARGETS / "compiled.pyx", ".")
    run(need("cython3" if version == "0.29" else "Cython 3"), *options, "compiled.pyx")
    include = run(DEBIAN, "-c", "import sysconfig; print(sysconfig.get_paths()['include'])").stdout.strip()
    run(need("gcc"), "-w", "-shared", "-fPIC", f"-I{include}", *flags, "compiled.c", "-o", "compiled.so")
    Path("main.py").write_text("import compiled, target\n"
                               "def callback():\n    target.stay()\n"
                               "def outer(mark=42):\n    compiled.drive()\n"
                               "outer()\n")
    return DEBIAN, "main.py"


def compiled_places(pid):
    return [(frame["function"], frame.get("line", 0)) for frame in frames_of(pid)["MainThread"]
            if "module" not in frame and frame.get("file", "").endswith("compiled.pyx")]


@pytest.mark.parametrize("version, flags, options", [("0.29", ["-O0"], []), ("3", ["-O1"], []),
                                                     ("0.29", ["-O0"], ["--line-directives"])])
def test_cython_functions_have_their_own_names_and_lines(version, flags, options):
    source = (TARGETS / "compiled.pyx").read_text().splitlines()
    lines = [(line.partition("# in ")[2], number) for number, line in enumerate(source, 1) if "# in " in line]
    with running(*cythonize(version, "-g", *flags, options=options)) as target:
        await_read(target.pid)
        pure, mixed, native = (dump(target.pid, "--frames", mode)["MainThread"]
                               for mode in ("python", "mixed", "native"))
        places, with_locals = compiled_places(target.pid), pidprof("dump", "--locals", target.pid).stdout
        # A C file that is newer than the module, or that is another, says nothing of its lines.
        os.utime("compiled.c", (0, os.stat("compiled.so").st_mtime + 60))
        newer = compiled_places(target.pid)
        Path("compiled.c").write_text("\n" + Path("compiled.c").read_text())
        os.utime("compiled.c", (0, 0))
        other = compiled_places(target.pid)
    assert pure == ["<module> (main.py)", "outer (main.py)", *(f"{name} (compiled.pyx)" for name in COMPILED),
                    "callback (main.py)", "stay (target.py)"]
    assert mixed[:len(pure)] == pure
    assert "__pyx_f_8compiled_relay" in native and not any(".pyx" in frame for frame in native)
    assert set(places) == set(lines) and "mark = 42" in with_locals
    assert newer == other == (places if options else [(name, 0) for name in COMPILED])


def test_cython_without_debug_information_and_then_without_symbols():
    command = cythonize("0.29", "-O0")
    with running(*command) as target:
        assert compiled_places(target.pid) == [(name, 0) for name in COMPILED]
    run(need("strip"), "compiled.so")
    with running(*command) as target:
        assert compiled_places(target.pid) == [("drive", 0), ("Plain.foo_bar", 0), ("Shelf.both", 0)]
