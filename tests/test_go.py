"""Go programs: names, stacks across the runtime's switches, and goroutines, which are compared with Go's own list."""

import collections
import json
import os
import re
import time
from pathlib import Path

import pytest

from support import (ARM64, EMULATED, PAUSE_CALL, Stacks, build, finish, need, order, pidprof, real_cpus_only, record,
                     run, running, sampling, started, state, wait_until, x86_64_only)
from test_core import gcore
from test_engines import need_perf_events
from test_stacks import perf_map_of

STRIPPED, PIE = "-ldflags=-s -w", "-buildmode=pie"
OLD, NEW = "go", "Go 1.26"
both_versions = pytest.mark.parametrize("go", [OLD, NEW], ids=["Debian's", "1.26"])
both_engines = pytest.mark.parametrize("engine", ["ptrace", "perf"])


def scene(name, go=OLD):
    return running(build("goroutines.go", STRIPPED, compiler=go), name)


def dump(*arguments):
    return json.loads(pidprof("dump", "-f", "json", *arguments).stdout)


def tasks(found):
    return found["processes"][0]["tasks"]


def functions(holder):
    return [frame["function"] for frame in holder["frames"]]


def within(found, function):
    return [task for task in tasks(found) if function in functions(task)]


def dump_once_waiting(target, function, count):
    """A goroutine can only say that it is about to wait."""
    def settled():
        found = dump(target.pid)
        busy = [task for task in tasks(found) if task["state"] in ("running", "runnable")]
        return not busy and len(within(found, function)) == count and found
    return wait_until(settled, "the goroutines to wait")


def is_shown_by_go(function):
    """Its tracebacks leave out the runtime, and the wrapper that a go statement's arguments need."""
    return not re.search(r"^runtime\.|\.gowrap\d+$", function)


def listed_by_go(target):
    """By id, a state and the function, file and line of each frame; but not the one that makes the list."""
    order(target, "")
    listed = {}
    for text in Path("truth.txt").read_text().split("\n\n")[1:]:
        number, reason = re.match(r"goroutine (\d+) \[([^],]+)", text).groups()
        frames = re.findall(r"^(\S+)\(.*\)\n\t(.+):(\d+)", text, re.MULTILINE)
        listed[number] = reason, [(name, file, int(line)) for name, file, line in frames if is_shown_by_go(name)]
    return listed


def assert_as_go_lists(found, listed):
    assert listed
    ours = {task["id"]: task for task in tasks(found)}
    for number, (reason, frames) in listed.items():
        shown = [(frame["function"], frame["file"], frame["line"]) for frame in ours[number]["frames"]
                 if is_shown_by_go(frame["function"])]
        # Go 1.19 names that wrapper as it does any closure.
        if len(shown) == len(frames) + 1 and re.search(r"\.func\d+$", shown[-1][0]):
            shown.pop()
        assert (ours[number]["state"], shown) == (reason, frames)
        assert functions(ours[number])[-1] == "runtime.goexit"


@pytest.mark.parametrize("go, flags", [(OLD, []), (OLD, [STRIPPED]), (NEW, [STRIPPED])],
                         ids=["with symbols", "stripped", "1.26, stripped"])
def test_goroutines_are_as_go_lists_them(go, flags):
    with running(build("goroutines.go", *flags, compiler=go), "waits") as target:
        found = dump_once_waiting(target, "main.query", 30)
        listed = listed_by_go(target)
    assert len(listed) == 45 and not found["notes"]
    assert_as_go_lists(found, listed)
    inlined = [frame["function"] for frame in within(found, "main.serve")[0]["frames"] if frame.get("inlined")]
    assert inlined == ["main.query", "main.loadUser"]
    (reader,) = within(found, "main.readPipe")
    (thread,) = [thread for thread in found["processes"][0]["threads"] if "main.readPipe" in functions(thread)]
    assert reader["tid"] == thread["tid"]


def test_a_server_under_load():
    with running(build("http_server.go", STRIPPED)) as target:
        dumps = [dump(target.pid) for _ in range(5)]
        listed = listed_by_go(target)
    hung = {number: entry for number, entry in listed.items() if any(name == "main.hang" for name, _, _ in entry[1])}
    assert len(hung) == 20
    assert_as_go_lists(dumps[-1], hung)
    for found in dumps:
        assert all(functions(task)[-1:] == ["runtime.goexit"] for task in tasks(found) if task["state"] != "running")


@real_cpus_only("the core does not fit in the virtual machine's memory")
def test_goroutines_in_a_core_file():
    with scene("waits") as target:
        dump_once_waiting(target, "main.query", 30)
        core = gcore(target)
        listed = listed_by_go(target)
    found = dump("--core", core)
    assert_as_go_lists(found, listed)
    assert within(found, "main.readPipe")[0]["tid"]


@both_versions
def test_a_goroutine_that_moves_on_is_never_a_mix_of_two_moments(go):
    with scene("alternate", go) as target:
        pidprof("--tasks", "-d", 1, "-r", 2000, "-o", "p.pb.gz", target.pid)
    paths = collections.defaultdict(set)
    for trace in run(need("go"), "tool", "pprof", "-traces", "p.pb.gz").stdout.split("-+-"):
        if label := re.search(r"state: +(chan .*)", trace):
            paths[label[1]].add(tuple(re.findall(r"main\.\w+(?:Inner|Outer)", trace)))
    assert paths == {"chan send": {("main.sendInner", "main.sendOuter")},
                     "chan receive": {("main.receiveInner", "main.receiveOuter")}}


@pytest.mark.alone
@both_versions
def test_the_time_of_a_goroutine_counts_once_whether_it_has_a_thread_or_not(go):
    with running(build("goroutines.go", STRIPPED, compiler=go), "compute", env={"GOMAXPROCS": "1"}) as target:
        stacks = record(target.pid, "--tasks", "--by", "wall", seconds=1)
    one = stacks.weight("main.main", "bufio.(*Scanner).Scan")
    assert stacks.weight("main.compute") / one == pytest.approx(3, abs=0.3), stacks
    assert stacks.weight("[goroutines]", "main.compute", "runtime.asyncPreempt") / one == pytest.approx(2, abs=0.3)


def await_rounds(profiler, count):
    """The main thread takes them, and sleeps after each."""
    def sleeps():
        status = Path(f"/proc/{profiler.pid}/status").read_text()
        return int(re.search(r"\bvoluntary_ctxt_switches:\s*(\d+)", status)[1])
    goal = sleeps() + count
    wait_until(lambda: sleeps() >= goal, "rounds of tasks")


@x86_64_only("the target writes x86-64 code")
def test_a_goroutine_s_generated_code_keeps_the_name_of_its_time():
    with scene("generated") as target, perf_map_of(target) as path:
        path.write_text("10000000 8 one\n")
        dump_once_waiting(target, "main.park", 1)
        with sampling("--tasks", "--by", "wall", "-r", 500, "-o", "p.folded", target.pid) as profiler:
            await_rounds(profiler, 10)
            with path.open("a") as lines:
                lines.write("10000000 8 two\n")
            await_rounds(profiler, 10)
            finish(profiler)
    callers = {stack[stack.index("main.park") - 1] for stack in Stacks.read("p.folded") if "main.park" in stack}
    assert callers == {"one", "two"}


@pytest.mark.alone
def test_ten_thousand_goroutines():
    with scene("10000") as target:
        dump_once_waiting(target, "main.query", 10000)
        began = time.monotonic()
        text = pidprof("dump", target.pid).stdout
        assert EMULATED or time.monotonic() - began < 0.5
    assert re.search(r"\n10000 goroutines: .* and 9996 more\n  sleep\n", text)


def test_deep_stacks_say_what_is_left_out():
    with scene("deep") as target:
        found = dump_once_waiting(target, "main.consume", 2)
    stacks = [functions(task) for task in within(found, "main.consume")]
    assert all("[frames omitted]" in stack for stack in stacks)
    assert sorted(stack[-1] for stack in stacks) == ["[truncated]", "runtime.goexit"]


@pytest.mark.parametrize("known, unknown, why", [(b"\x0catomicstatus", b"\x0catomicstatux", "structures"),
                                                 (b"runtime.allgadd\0", b"runtime.allgadx\0", "list of them")],
                         ids=["a field", "a function"])
def test_an_unknown_runtime_gets_a_note(known, unknown, why):
    program = build("goroutines.go", STRIPPED, compiler=OLD)
    program.write_bytes(program.read_bytes().replace(known, unknown))
    with running(program, "waits") as target:
        found = dump(target.pid)
    (note,) = found["notes"]
    assert "goroutines are not shown" in note and why in note and not found["processes"][0].get("tasks")


def test_a_program_that_is_still_being_loaded_gets_no_such_note():
    os.mkfifo("never.so")
    with started(build("calls_c.go", STRIPPED, PIE, compiler=NEW), env={"LD_PRELOAD": "./never.so"}) as target:
        wait_until(lambda: state(target.pid) == "S", "the dynamic linker to wait for the library")
        found = dump(target.pid)
    assert not found["notes"] and not found["processes"][0].get("tasks")


@both_versions
@both_engines
def test_the_collectors_work_stands_under_the_goroutine_that_does_it(go, engine):
    if engine == "perf":
        need_perf_events()
    if ARM64 and (go, engine) == (OLD, "perf"):
        pytest.skip("on arm64 this Go ends the chain of frame pointers at a switch of stacks")
    with scene("allocate", go) as target:
        stacks = record(target.pid, "--engine", engine, seconds=0.7)
    assert stacks.share("runtime.goexit", "main.allocate", "runtime.mallocgc", "runtime.systemstack") > 0, stacks
    assert stacks.share("runtime.goexit", "runtime.systemstack") > 10, stacks
    assert stacks.share("[truncated]") < 3, stacks
    callers = {stack[stack.index("runtime.systemstack") - 1] for stack in stacks
               if any(name.startswith("runtime.gcBgMarkWorker.func") for name in stack[3:])}
    assert callers == {"[frames omitted]" if (go, engine) == (OLD, "perf") else "runtime.gcBgMarkWorker"}


@both_versions
def test_moving_a_stack_stands_under_the_function_that_outgrew_it(go):
    with scene("grow", go) as target:
        stacks = record(target.pid, "--engine", "ptrace", seconds=5 if EMULATED else 0.5)
    moving = stacks.weight("runtime.copystack")
    assert stacks.weight("runtime.goexit", "main.grow", "runtime.morestack", "runtime.copystack") > 0.9 * moving > 0


def test_perf_events_say_when_they_lose_the_goroutine():
    need_perf_events()
    with scene("grow", NEW) as target:
        pidprof("--engine", "perf", "-d", 0.3, "-r", 500, "-o", "p.stats", "-o", "p.folded", target.pid)
    assert "back to their goroutines" in Path("p.stats").read_text()
    assert {stack[0] for stack in Stacks.read("p.folded") if "runtime.copystack" in stack} == {"[truncated]"}


@pytest.mark.parametrize("go, flags", [(OLD, []), (NEW, [STRIPPED, PIE])], ids=["with symbols", "1.26, stripped PIE"])
def test_calls_into_c_and_back(go, flags):
    with running(build("calls_c.go", *flags, compiler=go)) as target:
        stacks = record(target.pid, "--engine", "ptrace", seconds=3 if EMULATED else 0.3)

        def in_c():
            found = dump(target.pid)
            paused = [thread for thread in found["processes"][0]["threads"] if thread.get("syscall") == PAUSE_CALL]
            return paused and within(found, "time.Sleep") and (found, *paused)
        found, paused = wait_until(in_c, "the goroutines to wait")
    into_c = "runtime.goexit", "main.main", "main.computeInC", "runtime.cgocall", "runtime.asmcgocall"
    if EMULATED:
        # The system calls of Go's scheduler then cost nearly as much as the work.
        assert stacks.weight(*into_c) == stacks.weight("runtime.asmcgocall") > 0
    else:
        assert stacks.share(*into_c) > 80
    assert functions(paused)[-5:] == ["runtime.asmcgocall", "runtime.cgocall", "main._Cfunc_wait_in_c", "main.waitInC",
                                      "runtime.goexit"]
    assert [(task["state"], task["tid"]) for task in within(found, "main.waitInC")] == [("syscall", paused["tid"])]
    (called_back,) = within(found, "main.calledBack")
    assert functions(called_back)[-2:] == ["main.callBack", "runtime.goexit"]
