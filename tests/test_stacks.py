"""Stacks are whole and rightly named, however the code was built and wherever the thread is."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from support import (EPOLL_WAIT, PAUSE, READ, TARGETS, await_cpu, build, need, pidprof, record, run, running, state,
                     thread_files, wait_until, x86_64_only)

SYSTEM_CALLS = {"read": READ, "pause": PAUSE, "epoll_wait": EPOLL_WAIT}
CHAIN = "main;outer;folded_in;inner;stay"
FRAME_POINTERS = "-fno-omit-frame-pointer"
every_way = pytest.mark.parametrize("how", ["run", "read", "epoll_wait"])


def await_call(pid, name):
    wait_until(lambda: thread_files(pid, "syscall")[pid].startswith(SYSTEM_CALLS[name]), name)


@contextlib.contextmanager
def staying(*command, how="read", **variables):
    """Starts a target that uses stay.h, and waits until it is where it will stay."""
    with running(*command, env={**os.environ, "STAY": how, **variables}) as target:
        if how in SYSTEM_CALLS:
            await_call(target.pid, how)
        yield target


def stacks_of(pid, *options, seconds=0.05):
    """The distinct stacks, as text from the root. Markers of state at the leaf are left off."""
    def sampled():
        return [stack for stack in record(pid, "--by", "wall", *options, seconds=seconds)
                if stack[0] != "[unsampled]"]
    return {re.sub(r";\[[^;]*\]$", "", ";".join(stack)) for stack in wait_until(sampled, "a sample")}


def stacks_in(*command, how="read"):
    with staying(*command, how=how) as target:
        return stacks_of(target.pid)


def assert_whole(stacks, calls):
    for stack in stacks:
        assert f";{calls};" in f";{stack};" and "[truncated]" not in stack


@every_way
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", FRAME_POINTERS])
def test_optimised_code(compiler, flag, how):
    assert_whole(stacks_in(build("chain.c", flag, compiler=compiler), how=how), CHAIN)


@every_way
@pytest.mark.parametrize("flags", [["-g"], ["-g0", FRAME_POINTERS], ["-g0"]], ids=" ".join)
def test_code_without_eh_frame(flags, how):
    stacks = stacks_in(build("chain.c", "-fno-asynchronous-unwind-tables", *flags), how=how)
    assert_whole(stacks, CHAIN if flags == ["-g"] else "main;outer;inner;stay")


@pytest.mark.parametrize("compiler, flag", [("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("gcc", "-gz"),
                                            ("gcc", "-flto"), ("clang", "-gdwarf-5")])
def test_files_and_lines(compiler, flag):
    with staying(build("chain.c", flag, compiler=compiler)) as target:
        text = pidprof("dump", target.pid).stdout
    lines = [line.partition("/* line of ")[2][:-3] for line in (TARGETS / "chain.c").read_text().splitlines()]
    assert re.search(rf"folded_in +chain +\S*chain.c:{lines.index('folded_in') + 1} +\(inlined\)\n"
                     rf" +outer +chain +\S*chain.c:{lines.index('outer') + 1}\n", text), text


@every_way
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("size", [100, 200000])
def test_variable_length_array(compiler, size, how):
    assert_whole(stacks_in(build("vla.c", compiler=compiler), size, how=how), "main;outer;with_array;stay")


@pytest.mark.parametrize("how", ["run", "pause", "read"])
def test_return_addresses_left_in_an_array_are_not_believed(how):
    with staying(build("vla.c"), 4000, "stale", how=how) as target:
        stacks = stacks_of(target.pid, seconds=0.3)
    assert all("with_array;stay" in stack and "long_gone" not in stack for stack in stacks)
    if how != "read":
        assert_whole(stacks, "main;outer;with_array;stay")
        assert all(stack.startswith("_start;") for stack in stacks)


@every_way
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_huge_frames(compiler, how):
    assert_whole(stacks_in(build("huge_frame.c", compiler=compiler), how=how), "main;huge;aligned;stay")


def test_vdso():
    with staying(build("chain.c"), how="clock") as target:
        def seen_in_vdso():
            stacks = stacks_of(target.pid, seconds=0.2)
            assert_whole(stacks, CHAIN)
            return any(re.search(";clock_gettime;__(vdso|kernel)_clock_gettime", stack) for stack in stacks)
        wait_until(seen_in_vdso, "a sample in the vDSO")


@every_way
@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("arguments", [[], ["alternate"]], ids=["same stack", "alternate stack"])
def test_signal_handler(compiler, arguments, how):
    stacks = stacks_in(build("in_handler.c", compiler=compiler), *arguments, how=how)
    assert_whole(stacks, "main;interrupted;raise")
    assert_whole(stacks, "handler;stay")


def test_a_thread_of_musls_is_whole():
    with running(build("split.c", compiler="musl-gcc")) as target:
        stacks = stacks_of(target.pid, seconds=0.2)
    assert any(";sleeper;" in stack for stack in stacks) and not any("[truncated]" in stack for stack in stacks)


@every_way
def test_fiber(how):
    assert_whole(stacks_in(build("in_fiber.c"), how=how), "fiber;inner;stay")


@every_way
def test_deep_recursion_keeps_both_ends(how):
    program = build("deep_recursion.c")
    assert_whole(stacks_in(program, 1000, how=how), "main;" + "descend;" * 1000 + "stay")
    stacks = stacks_in(program, 10000, how=how)
    for calls in "main;descend", "descend;[frames omitted];descend", "descend;stay":
        assert_whole(stacks, calls)


@pytest.mark.parametrize("depth", [3000, 20000])
def test_a_deep_stack_that_changes_gets_no_false_caller(depth):
    with running(build("tides.c"), depth) as target:
        stacks = record(target.pid, seconds=1)
    assert stacks.weight("main", "deep", "[frames omitted]", "descend") and not stacks.weight("shallow", "descend")
    assert stacks.share("[truncated]") < 5


def test_deep_stacks_of_other_shapes_in_turn_are_whole():
    with running(build("shapeshifter.c")) as target:
        stacks = record(target.pid, seconds=1)
    assert stacks.share("main") > 97 and all(stacks.weight("main", name) for name in ("narrow", "wider", "widest"))


@every_way
@pytest.mark.parametrize("arguments", [
    [], pytest.param(["cyclic"], marks=x86_64_only("gcc's tables for arm64 do not follow frame pointers"))
], ids=["wild", "cyclic"])
def test_corrupt_stack_keeps_what_is_known(arguments, how):
    for stack in stacks_in(build("corrupt_stack.c", FRAME_POINTERS), *arguments, how=how):
        assert re.match(r"\[truncated\];(outer;){0,2}spoiler;stay", stack)


@contextlib.contextmanager
def perf_map_of(target):
    path = Path(f"/tmp/perf-{target.pid}.map")
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("how", ["run", "pause"])
@pytest.mark.parametrize("names", [[], ["made at run time"]], ids=["unnamed", "perf map"])
def test_generated_code(names, how):
    with staying(build("generated_code.c"), *names, how=how) as target, perf_map_of(target):
        stacks = stacks_of(target.pid, seconds=0.3)
    assert_whole(stacks, f"main;{names[0] if names else '[generated code]'};stay")
    assert all(stack.startswith("_start;") for stack in stacks)


def test_perf_map_of_an_earlier_process_is_ignored():
    with staying(build("generated_code.c"), "stale", how="pause") as target, perf_map_of(target) as path:
        os.utime(path, (0, 0))
        assert_whole(stacks_of(target.pid), "main;[generated code];stay")


def test_node():
    script = """function hot(n) { let x = 0; while (n--) x += Math.sqrt(n); return x }
                function caller() { for (;;) globalThis.sink = hot(1e6) }
                console.log("ready"); caller()"""
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.geteuid() and yama.exists() and int(yama.read_text()):
        pytest.skip("Yama forbids attaching, and node cannot permit it")
    with running(need("node"), "--perf-basic-prof", "--no-turbo-inlining", "-e", script) as target, \
            perf_map_of(target):
        wait_until(lambda: any(re.match(r"_start;.*;node::Start;.*;JS:.hot ", stack)
                               for stack in stacks_of(target.pid, seconds=0.2)), "a whole stack in hot")


@pytest.mark.parametrize("flags", ["", "-s -w"], ids=["with symbols", "stripped"])
def test_go(flags):
    with running(build("goroutine.go", f"-ldflags={flags}")) as target:
        stacks = record(target.pid)
    assert stacks.share("runtime.goexit", "runtime.main", "main.main", "main.part", "main.inner") > 80, stacks
    assert stacks.share("[truncated]") < 20, stacks


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_cpp_names(compiler, debug):
    inlined = "shop::Cart<int>::add;" if debug == "-g" else ""
    (stack,) = stacks_in(build("mangled.cc", debug, compiler=compiler))
    assert (f";main;(anonymous namespace)::hidden;shop::Cart<int>::operator();{inlined}"
            "shop::lengthy<std::integer_sequence<int, 0, 1, 2,") in stack


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names(flags):
    (stack,) = stacks_in(build("mangled.rs", *flags))
    assert re.match(r"_start;.*;mangled::main;mangled::shop::visit;<?mangled::shop::Cart>?::wait;", stack)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_inlined_lambdas_are_told_apart(compiler):
    with running(build("lambdas.cc", compiler=compiler)) as target:
        assert len({stack[-2] for stack in record(target.pid) if stack[-1] == "burn"}) == 2


def test_split_function_is_one_frame():
    program = build("split_function.c")
    if "halved.part" not in run(need("nm"), program).stdout:
        pytest.skip("this gcc did not split the function")
    assert_whole(stacks_in(program), "main;outer;halved;stay")


def test_read_is_one_frame():
    (stack,) = stacks_in(build("chain.c"))
    assert re.search(r";stay;await_nudge;read(;\w*syscall_cancel\w*)*$", stack)


@pytest.mark.parametrize("how", ["run", "read"])
@pytest.mark.parametrize("source, arguments", [("chain.c", []), ("vla.c", [5000]), ("deep_recursion.c", [50]),
                                               ("in_handler.c", ["alternate"])])
def test_agrees_with_stock_libunwind(source, arguments, how):
    reference = build("stock_unwind.c", "-lunwind-ptrace", "-lunwind-generic")
    program = build(source)
    with staying(program, *arguments, how=how) as target:
        if how == "run":
            # Until then it may be in a stub of the PLT, which libunwind names after a neighbour.
            await_cpu(target.pid, 5)
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(target.pid) == "T", "the stop")
        text = pidprof("dump", target.pid).stdout
        theirs = run(reference, target.pid).stdout.splitlines()
    ours = []
    for line in text.splitlines():
        if line.startswith("    ") and "(inlined)" not in line:
            repeats = re.search(r"\((\d+) times\)", line)
            ours += [line.split()[:2]] * (int(repeats[1]) if repeats else 1)
    assert len(ours) == len(theirs), (text, theirs)
    assert not [name for name, module in ours if name.startswith("[vdso]+")]
    # libunwind reads no debug files, so it names libc's frames after whatever is exported nearby.
    own = [(name, other) for (name, module), other in zip(ours, theirs) if module == program.name]
    assert len(own) >= 4 and all(name == other for name, other in own), (text, theirs)
