"""Stacks and names of code that was moved, split, made at run time or run on a fiber."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from support import TARGETS, build, need, pidprof, record, run, running
from test_stacks import CHAIN, assert_whole, stacks_in, staying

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
