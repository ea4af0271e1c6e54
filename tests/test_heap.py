"""What pidprof heap counts, and who can read it."""

import json
import os
import re
import struct
from pathlib import Path

import pytest

from interpreters import DEBIAN
from support import (EMULATED, TARGETS, Stacks, await_ticks, build, finish, need, order, pidprof, refusal, run, running,
                     sampling, wait_until)

MIB = 1 << 20
WAYS = ("malloc calloc realloc memalign aligned_alloc posix_memalign new mmap mremap partial_munmap "
        "variable thread nothrow_new aligned_new aligned_nothrow_new valloc pvalloc shmat").split()
OUTPUTS = ("-o", "p.folded", "-o", "p.pb.gz", "-o", "p.stats")


def capture(*command, orders=("",), interval="128K", **options):
    # Under emulation the orders outlast the burst in which pidprof keeps to the interval.
    fixed = ["--fixed-interval"] if EMULATED else []
    with running(*command, **options) as target:
        with sampling("heap", "--sample-interval", interval, *fixed, *OUTPUTS, target.pid) as profiler:
            for line in orders:
                order(target, line)
                await_ticks(profiler, 20)
            finish(profiler)
    return Stacks.read("p.folded")


def report(*options):
    return Stacks.parse(pidprof("report", "-f", "folded", *options, "p.pb.gz").stdout)


def every_function(*flags):
    return build("heap_functions.cc", *flags, compiler="g++")


def weight(stacks, name):
    return sum(size for stack, size in stacks.items() if any(frame.startswith(name) for frame in stack))


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,now,-z,relro"], ["-fno-plt"], ["-fno-pie", "-no-pie"],
                                   pytest.param(["-Wl,--no-as-needed", "-l:libjemalloc.so.2"],
                                                marks=pytest.mark.needs("libjemalloc"))], ids=str)
def test_each_way_of_allocating_is_counted_once(flags):
    stacks = capture(every_function(*flags))
    assert {way: weight(stacks, f"by_{way}") for way in WAYS} == dict.fromkeys(WAYS, 8 * MIB)
    assert weight(stacks, "freed") == weight(stacks, "detached") == 0
    assert weight(stacks, "small_blocks") == pytest.approx(64 * MIB, rel=0.25)


def test_the_other_values_and_the_notes():
    capture(every_function())
    assert weight(report("--by", "allocated"), "freed") == 16 * MIB
    assert weight(report("--by", "allocated"), "detached") == 8 * MIB
    assert weight(report("--by", "count"), "small_blocks") == pytest.approx(65536, rel=0.25)
    committed = report("--by", "committed")
    assert weight(committed, "half_written") == pytest.approx(32 * MIB, rel=0.01)
    assert weight(committed, "by_mmap") == 0
    text = Path("p.stats").read_text()
    assert "before the attach" in text and "expected error" in text and "exceed" not in text
    assert "C++ types" not in text and "Processes" not in text


@pytest.mark.parametrize("flag", ["-s", "-fno-rtti"])
def test_live_blocks_get_their_types(flag):
    stacks = capture(build("heap_classes.cc", flag, compiler="g++"), interval="16K")
    table = re.search(r"C\+\+ types by .*?type\n(.*?)\n\n", Path("p.stats").read_text(), re.S)[1]
    assert re.findall(r"^ +(\S+ \S+) .*%  (.*)", table, re.M) == [
        ("8.00 MiB", name) for name in ("Cart", "Item[]", "shop::Session", "[no vtable]")], table
    rules = [{"name": "sessions", "allocator": "malloc", "typeinfo": "shop::.*"}]
    Path("p.json").write_text(json.dumps({"version": "POLICY_DEEP_4", "components": ["sessions"], "rules": rules}))
    assert report("--policy", "p.json", "--component", "sessions").total() == 8 * MIB == stacks.total() / 4


def test_musl():
    assert capture(build("heap_orders.c", compiler="musl-gcc"), orders="ll").weight("main", "leak") == 16 * MIB


def test_an_earlier_captures_interval_does_not_carry_over():
    with running(build("heap_orders.c")) as target:
        for interval in "1G", "128K":
            with sampling("heap", "--sample-interval", interval, *OUTPUTS, target.pid) as profiler:
                order(target, "l")
                finish(profiler)
    assert Stacks.read("p.folded").weight("leak") == 8 * MIB


def noted_size(pattern):
    """The size that follows the pattern in the statistics."""
    number, unit = re.search(pattern + r" ([\d.]+) (\w+)", Path("p.stats").read_text()).groups()
    return float(number) * 1024 ** ["B", "KiB", "MiB", "GiB"].index(unit)


def throttling(pid):
    """Whether pidprof is holding samples back, and its interval: from the start of struct stub_shared."""
    start = re.search(r"^(\w+)-\w+ rw-s .*pidprof", Path(f"/proc/{pid}/maps").read_text(), re.M)[1]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        every_mapping, interval = struct.unpack("=8xI12xQ", os.pread(memory.fileno(), 32, int(start, 16)))
    return not every_mapping, interval


def test_with_no_live_sample_a_bound_is_given():
    assert not capture(build("heap_orders.c"), orders=[""], interval="1M")
    assert noted_size("expected error of the live bytes is") == MIB
    assert noted_size("live blocks come to under") == 3 * MIB


def test_a_leak_after_a_burst_is_found_and_the_widening_is_told():
    with (running(build("heap_orders.c")) as target,
          sampling("heap", "--sample-interval", "128K", *OUTPUTS, target.pid) as profiler):
        order(target, "b")
        assert throttling(target.pid)[1] > 19 * MIB
        # Any sooner, the leak itself would widen the interval again, and be known only roughly.
        wait_until(lambda: throttling(target.pid) == (False, 128 << 10), "the throttle to recover")
        order(target, "s")
        messages = finish(profiler)
    stacks = Stacks.read("p.folded")
    assert stacks.weight("leak_slowly") == pytest.approx(19 * MIB, rel=0.4)
    assert "widened from 128" in messages and "--fixed-interval" in messages
    assert noted_size("expected error of the live bytes is") >= noted_size("to as much as") > 19 * MIB


def test_a_fixed_interval_finds_a_slow_leak_under_load():
    with (running(build("heap_orders.c")) as target,
          sampling("heap", "--sample-interval", "8K", "--fixed-interval", *OUTPUTS, target.pid) as profiler):
        order(target, "b")
        order(target, "c")
        finish(profiler)
    assert Stacks.read("p.folded").weight("leak_slowly") == pytest.approx(2 * MIB, rel=0.3)
    assert "widened" not in Path("p.stats").read_text()
    assert noted_size("expected error of the live bytes is") < 0.1 * 2 * MIB


@pytest.mark.quick
def test_a_library_loaded_later():
    build("heap_orders.c", "-shared", "-fPIC", name="library.so")
    assert capture(build("heap_orders.c"), orders="dpp").weight("main", "leak") == 16 * MIB


def test_missed_frees_are_pointed_out():
    capture(build("heap_orders.c", "-O0"), orders="f", interval="8K")
    assert "pointer saved before the attach" in Path("p.stats").read_text()


def test_exec_ends_the_capture_with_what_was_live():
    with running(build("heap_orders.c")) as target, sampling("heap", *OUTPUTS, target.pid) as profiler:
        order(target, "l")
        order(target, "x")
        finish(profiler, None)
        order(target, "l")
    assert Stacks.read("p.folded").weight("leak") == pytest.approx(8 * MIB)
    assert "called exec" in Path("p.stats").read_text()


def test_python_frames_appear():
    source = ("from target import stay\ndef leak(): return [bytes(100000) for _ in range(640)]\n"
              "stay(); kept = leak(); stay()")
    stacks = capture(DEBIAN, "-B", "-c", source, env=dict(os.environ, PYTHONPATH=str(TARGETS)))
    assert stacks.weight("leak (<string>)") == pytest.approx(64e6, rel=0.2)


@pytest.mark.parametrize("reader", [["google-pprof", "--text", "--show_bytes"],
                                    ["go", "tool", "pprof", "-top", "-unit=B"]], ids=str)
def test_legacy_text_from_a_saved_profile(reader):
    program = every_function()
    total = capture(program).total()
    pidprof("report", "-o", "p.heap", "p.pb.gz")
    printed = run(need(reader[0]), *reader[1:], program, "p.heap").stdout
    assert "small_blocks" in printed and re.search(rf"\b{total} ?B", printed)


@pytest.mark.parametrize("ending", ["dot", "html", "csv", "callgrind", "speedscope.json", "pstats", "top-down"])
def test_other_formats(ending):
    capture(every_function())
    pidprof("report", "-o", f"p.{ending}", "p.pb.gz")
    assert b"small_blocks" in Path(f"p.{ending}").read_bytes()


def test_without_hooks_growth_is_shown_as_growth():
    with running(build("heap_orders.c")) as target, sampling("heap", "--no-hooks", *OUTPUTS, target.pid) as profiler:
        order(target, "t")
        finish(profiler)
    assert Stacks.read("p.folded").weight("touch") == pytest.approx(64 * MIB, rel=0.3)
    assert "not what is still in use" in Path("p.stats").read_text()
    assert "only allocations" in refusal("report", "-o", "p.heap", "p.pb.gz", status=64)
