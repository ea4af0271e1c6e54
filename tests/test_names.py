"""Stacks and names of code that was moved, split, made at run time or run on a fiber."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from support import (TARGETS, Stacks, await_ticks, build, finish, need, order, pidprof, record, run, running,
                     sampling, wait_until)
from test_stacks import CHAIN, assert_whole, perf_map_of, stacks_in, staying

PAGE = 4096
boost = pytest.mark.needs("Boost.Context")


@pytest.mark.parametrize("memory", ["anonymous", "memfd"])
@pytest.mark.parametrize("what, flags", [("a page", []), ("all", []), ("header", ["-no-pie"]),
                                         ("header and all", ["-no-pie", "-Wl,-z,noseparate-code"])], ids=str)
def test_moved_code(what, flags, memory):
    assert_whole(stacks_in(build("moved_code.c", *flags), what, memory), "main;outer;inner;stay")


def test_other_code_in_the_place_of_a_programs_does_not_get_its_names():
    assert_whole(stacks_in(build("moved_code.c"), "a page", "replaced", how="pause"), "main;[generated code];stay")


def move_program_headers(path, loaded):
    """Puts them at the end of the file; if `loaded`, in a segment of their own."""
    load, headers_themselves, header = 1, 6, struct.Struct("<IIQQQQQQ")
    data = bytearray(path.read_bytes())
    (offset,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    segments = [list(each) for each in header.iter_unpack(data[offset:offset + count * header.size])]
    at = (max(len(data), *(each[3] + each[6] for each in segments)) // PAGE + 1) * PAGE
    if loaded:
        place = [at, at, at, *2 * [(count + 1) * header.size]]
        last = max(index for index, each in enumerate(segments) if each[0] == load)
        segments.insert(last + 1, [load, 4, *place, PAGE])
        next(each for each in segments if each[0] == headers_themselves)[2:7] = place
    struct.pack_into("<Q", data, 32, at)
    struct.pack_into("<H", data, 56, len(segments))
    path.write_bytes(data.ljust(at, b"\0") + b"".join(header.pack(*each) for each in segments))
    return path


def test_program_headers_at_the_end_of_a_program():
    assert_whole(stacks_in(move_program_headers(build("chain.c"), loaded=True)), CHAIN)


def test_program_headers_that_a_library_does_not_load():
    library = build("chain.c", "-shared", "-fPIC", name="libchain.so")
    Path("empty.c").write_text("")
    program = build(Path("empty.c").absolute(), library)
    move_program_headers(library, loaded=False)
    assert_whole(stacks_in(program), CHAIN)


def build_split(compiler="gcc", *flags):
    """In two units, so that the one that runs is first in no section. The pieces stay in objects/."""
    Path("objects").mkdir(exist_ok=True)
    Path("first.c").write_text("int unused(int n) { for (int i = n; i; i--) n *= n + i; return n; }")
    for source in Path("first.c"), TARGETS / "chain.c":
        run(need(compiler), "-O2", "-g", "-gsplit-dwarf", *flags, "-c", source, "-o", f"objects/{source.stem}.o")
    run("gcc", "objects/first.o", "objects/chain.o", "-o", "chain")
    return Path("chain").absolute()


def dump_of(program):
    with staying(program) as target:
        done = pidprof("dump", target.pid)
    return done.stdout + done.stderr


def assert_inlined_call_has_its_lines(program):
    lines = [line.partition("/* line of ")[2][:-3] for line in (TARGETS / "chain.c").read_text().splitlines()]
    text = dump_of(program)
    assert re.search(rf"folded_in +chain +\S*chain.c:{lines.index('folded_in') + 1} +\(inlined\)\n"
                     rf".*outer +chain +\S*chain.c:{lines.index('outer') + 1}\n", text), text
    assert "split DWARF" not in text


@pytest.mark.parametrize("options", ["gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -gz", "clang -gdwarf-4", "clang -gdwarf-5",
                                     "clang -gsplit-dwarf=single", "clang -fsplit-dwarf-inlining"])
def test_split_dwarf(options):
    assert_inlined_call_has_its_lines(build_split(*options.split()))


@pytest.mark.parametrize("compiler, flag, packer", [("gcc", "-gdwarf-4", "dwp"), ("clang", "-gdwarf-5", "llvm-dwp")])
def test_split_dwarf_in_a_package(compiler, flag, packer):
    program = build_split(compiler, flag)
    run(need(packer), "objects/first.dwo", "objects/chain.dwo", "-o", "chain.dwp")
    shutil.rmtree("objects")
    assert_inlined_call_has_its_lines(program)


def test_split_dwarf_that_was_moved_with_its_program():
    program = build_split()
    os.rename("objects/chain.dwo", "chain.dwo")
    assert_inlined_call_has_its_lines(program)


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: shutil.copy("objects/first.dwo", path)],
                         ids=["a pipe", "another unit"])
def test_split_dwarf_that_is_not_the_units_is_not_used(make):
    program = build_split()
    os.unlink("objects/chain.dwo")
    make("objects/chain.dwo")
    text = dump_of(program)
    assert "outer" in text and "folded_in" not in text and "split DWARF of chain is missing" in text


@pytest.mark.parametrize("changes, names", [
    ("+one +two +one", "one two one"), ("=one =two =one", "one two one"), ("=one =one +two", "one one two"),
    ("- =two +six", "two two six"), ("+one +two -", "one two [generated"), ("=one - =six", "one six six")])
def test_a_sample_keeps_the_name_of_its_time(changes, names):
    changes = changes.split()
    with running(build("renamed_code.c")) as target, perf_map_of(target):
        order(target, changes[0])
        with sampling("--engine", "ptrace", "--by", "wall", "-r", 500, "-o", "p.folded", target.pid) as profiler:
            for change in changes[1:]:
                await_ticks(profiler, 40)
                order(target, change)
            await_ticks(profiler, 40)
            finish(profiler)
    steps = "first", "second", "third"
    seen = {(stack[stack.index(step) - 1].split()[0], step)
            for stack in Stacks.read("p.folded") for step in steps if step in stack}
    assert seen == set(zip(names.split(), steps))


def skip_under_yama():
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.geteuid() and yama.exists() and int(yama.read_text()):
        pytest.skip("Yama forbids attaching, and this runtime cannot permit it")


def profile_of(target):
    """Its stacks, and its advice on generated code if it has any."""
    pidprof("-d", 0.5, "-r", 1000, "-o", "p.folded", "-o", "p.stats", target.pid)
    advice = re.search(r"to name .*generated code.*", Path("p.stats").read_text())
    return Stacks.read("p.folded"), advice and advice[0]


def test_the_advice_for_node_names_its_code():
    skip_under_yama()
    script = """function hot(n) { let x = 0; while (n--) x += Math.sqrt(n); return x }
                console.log("ready"); for (;;) globalThis.sink = hot(1e6)"""
    with running(need("node"), "-e", script) as target:
        advice = wait_until(lambda: profile_of(target)[1], "advice")
        assert advice in pidprof("dump", target.pid).stderr
    options = " ".join(re.findall(r"--[\w-]+", advice))
    with running("node", "-e", script, env={**os.environ, "NODE_OPTIONS": options}) as target, perf_map_of(target):
        stacks, advice = profile_of(target)
    assert not advice and stacks.share("[generated code]") < 10
    assert any(frame.startswith("JS:") for stack in stacks for frame in stack)


def test_the_advice_for_java_names_its_code():
    skip_under_yama()
    need("jcmd")
    run(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", ".", TARGETS / "Hot.java")
    flag = "-XX:+PreserveFramePointer"
    # main would otherwise be compiled after some seconds, perhaps just after the map has been written.
    settled = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Hot::main"]
    with running(need("java"), flag, *settled, "-XX:-UsePerfData", "Hot") as target, perf_map_of(target):
        stacks, advice = profile_of(target)
        assert stacks.share("[generated code]") > 50 and flag in advice
        run(*re.search(r"`(jcmd .*)`", advice)[1].replace("PID", str(target.pid)).split())
        Path(f"/tmp/.java_pid{target.pid}").unlink(missing_ok=True)
        stacks, advice = profile_of(target)
    assert not advice and any("Hot.hot" in frame for stack in stacks for frame in stack)
    assert stacks.share("[generated code]") < 20 and stacks.share("[truncated]") < 20


def test_other_generated_code_gets_no_advice():
    with staying(build("generated_code.c"), how="run") as target:
        stacks, advice = profile_of(target)
    assert stacks.weight("[generated code]") and not advice


def boost_fiber():
    return build("boost_fiber.cc", "-lboost_context", compiler="g++")


@boost
@pytest.mark.parametrize("how", ["run", "epoll_wait"])
@pytest.mark.parametrize("filler", [0, 0x70])
def test_a_boost_fiber_starts_at_its_entry(filler, how):
    for stack in stacks_in(boost_fiber(), filler, how=how):
        assert stack.startswith("make_fcontext;") and ";in_fiber;stay" in stack


def test_a_null_return_address_ends_a_fiber():
    assert all(stack.startswith("in_fiber;stay") for stack in stacks_in(build("own_fiber.c")))


@pytest.mark.parametrize("make, root, switch", [
    pytest.param(boost_fiber, "make_fcontext", "jump_fcontext", marks=boost),
    (lambda: build("own_fiber.c"), "in_fiber", "transfer")], ids=["Boost", "own"])
def test_a_switch_of_fibers_has_a_caller(make, root, switch):
    with running(make(), 0x70) as target:
        stacks = record(target.pid)
    assert stacks.weight("_start", "main", switch) and stacks.weight("in_fiber", switch)
    assert {stack[0] for stack in stacks} - {"[unsampled]", "[unplaced]"} == {"_start", root}
