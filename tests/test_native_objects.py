"""objects and maps --allocators on native heaps: counts against the truth, leaks, holders, and hard targets."""

import contextlib
import csv
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import tools
from support import (PIDPROF, Stacks, build, need, nudge, order, pidprof, refusal, running, started, state,
                     thread_files, verdict, wait_until)
from test_core import await_blocked, gcore
from test_objects import census, table
from test_own_code import on_terminal

COUNT = 4000
# GLIBCS adds the library folders of other releases, separated by colons.
GLIBCS = ["glibc", "glibc 2.28", *filter(None, os.environ.get("GLIBCS", "").split(":"))]
ALLOCATORS = [*GLIBCS, "static", "jemalloc", "jemalloc 5.2"]
ROUNDED_BY_JEMALLOC = {40: 48, 104: 112, 888: 896, 1000: 1024, 200: 192, 440: 448, 504: 512}


def preloading(library):
    tools.install(library.partition(".")[0].partition("_")[0])
    return {"LD_PRELOAD": library}


def blocks_command(allocator):
    """The words that run blocks.c, and its variables."""
    if allocator == "glibc 2.28":
        libraries = Path(need(allocator)).parent
        root = libraries.parent
        return [build("blocks.c", f"--sysroot={root}", f"-B{root}/usr/lib64", "-ldl", f"-Wl,-rpath,{libraries}",
                      f"-Wl,--dynamic-linker={libraries}/ld-linux-x86-64.so.2")], {}
    if allocator.startswith("/"):
        return [f"{allocator}/ld-linux-x86-64.so.2", "--library-path", allocator, build("blocks.c")], {}
    if allocator == "static":
        return [build("blocks.c", "-static", "-s")], {}
    variables = {} if allocator == "glibc" else preloading(
        "libjemalloc.so.2" if allocator == "jemalloc" else need(allocator))
    return [build("blocks.c")], variables


@contextlib.contextmanager
def unset_scene(scene, allocator="glibc", **more):
    command, variables = blocks_command(allocator)
    with running(*command, scene, env={**os.environ, **variables, **more}) as target:
        yield target


@contextlib.contextmanager
def scene_of(scene, allocator="glibc", **variables):
    with unset_scene(scene, allocator, **variables) as target:
        order(target, "")
        yield target


def sized(size, allocator, kind="data"):
    return f"[{kind}, {ROUNDED_BY_JEMALLOC[size] if 'jemalloc' in allocator else size} bytes]"


def counts(*arguments):
    found = table(pidprof("objects", "-f", "csv", "-o", "-", *arguments).stdout)
    return {name: count for name, (count, _) in found.items()}


def paths(*arguments):
    return Stacks.parse(pidprof("objects", "--by", "count", "-f", "folded", "-o", "-", *arguments).stdout)


@pytest.mark.parametrize("scene, allocator", [*(("planted", each) for each in ALLOCATORS), ("blocked_break", "glibc")])
def test_live_blocks_are_counted_and_cached_ones_are_not(scene, allocator):
    with unset_scene(scene, allocator) as target:
        before = counts(target.pid)
        order(target, "")
        after = counts(target.pid)
    expected = {**{sized(size, allocator): 4 * COUNT for size in (40, 104, 888, 1000)},
                sized(200, allocator, "text"): COUNT, "[data, 64 to 128 KiB]": 800, "[data, 256 to 512 KiB]": 3,
                "[data, 2 to 4 MiB]": 3}
    grown = {name: count - before.get(name, 0) for name, count in after.items()}
    # A chunk is given out whole if the rest would be too small to be one, so a few are 16 bytes larger.
    for name in list(grown):
        smaller = re.sub(r"\d+(?= bytes)", lambda size: str(int(size[0]) - 16), name)
        if smaller != name and smaller in expected and "jemalloc" not in allocator:
            grown[smaller] += grown.pop(name)
    assert {name: grown.get(name) for name in expected} == expected and "[unread]" not in after


def by_use(*arguments):
    uses = Stacks()
    for stack, size in Stacks.parse(pidprof("maps", "-f", "folded", "-o", "-", *arguments).stdout).items():
        uses[stack[-1]] += size
    return uses


@pytest.mark.parametrize("allocator", [*GLIBCS, "jemalloc"])
def test_in_use_and_free_are_the_allocators_own_figures(allocator):
    with scene_of("planted", allocator) as target:
        nudge(target)
        used, free = map(int, target.stdout.readline().split())
        await_blocked(target)
        uses = by_use("--allocators", "--by", "size", target.pid)
        assert uses.total() == by_use("--by", "size", target.pid).total()
        assert by_use("--allocators", target.pid).total() == by_use(target.pid).total()
        assert re.search(r"malloc arena 1 → \w+ in use", pidprof("maps", "--allocators", target.pid).stdout)
    if allocator == "jemalloc":
        assert uses["jemalloc in use"] == pytest.approx(used, rel=0.02) and "malloc in use" not in uses
    else:
        assert (uses["malloc in use"], uses["malloc free"]) == pytest.approx((used, free), rel=0.02)


@pytest.mark.parametrize("scene, allocator, words", [
    ("full", "glibc", "live data"), ("fragmented", "glibc", "fragmentation.*malloc_trim"),
    ("small_holes", "glibc", "fragmentation.*malloc_trim"), ("shared", "glibc", "shared memory. 16.0 MiB"),
    ("unreturned", "glibc", "not returned.*malloc_trim"), ("unreturned", "jemalloc", "not returned.*MALLOC_CONF")])
def test_the_report_ends_with_the_cause(scene, allocator, words):
    with scene_of(scene, allocator, MALLOC_CONF="dirty_decay_ms:-1") as target:
        text = pidprof("maps", "--allocators", "-o", "-", "-o", "saved.pb.gz", target.pid).stdout
    assert re.match(f"In short: .*{words}", text.splitlines()[-1])
    assert pidprof("report", "saved.pb.gz").stdout.splitlines()[-1] == text.splitlines()[-1]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_lost_blocks_are_listed_and_held_ones_are_not(allocator):
    with scene_of("leaking", allocator) as target:
        done = pidprof("objects", "--unreachable", "-f", "csv", "-o", "-", target.pid)
    lost = table(done.stdout)
    assert lost[sized(504, allocator)][0] == 1000 and sized(440, allocator) not in lost
    assert re.search(r"holding process \d+ for about \d+ ms", done.stderr)


@pytest.mark.parametrize("scene", ["held", "held_by_end", "nested_stacks", "forked"])
def test_a_process_without_leaks_is_told_so(scene):
    with scene_of(scene) as target:
        await_blocked(target)
        assert "no block is lost" in pidprof("objects", "--unreachable", "-s", target.pid).stdout


def test_a_trend_of_no_leaks_goes_on():
    with scene_of("held") as target:
        await_blocked(target)
        with started(PIDPROF, "objects", "--unreachable", "--every", "100ms", target.pid) as profiler:
            text = ""
            while text.count("no block is lost") < 3 and (line := profiler.stdout.readline()):
                text += line
    assert text.count("no block is lost") == 3 and "Functions by" not in text


def test_a_saved_census_of_no_leaks_is_still_a_census():
    with scene_of("held") as target:
        await_blocked(target)
        pidprof("objects", "--unreachable", "-o", "p.pb.gz", target.pid)
    for profiles in ["p.pb.gz"], ["p.pb.gz", "p.pb.gz"], ["--base", "p.pb.gz", "p.pb.gz"]:
        text = pidprof("report", "-o", "-", *profiles).stdout
        assert "no block is lost" in text and "Functions by" not in text


def test_no_leaks_are_compared_with_the_paths_of_some():
    for scene in "held", "leaking":
        with scene_of(scene) as target:
            await_blocked(target)
            pidprof("objects", "--unreachable", "--retained", "-o", f"{scene}.pb.gz", target.pid)

    def total(*profiles):
        return Stacks.parse(pidprof("report", "-f", "folded", *profiles).stdout).total()
    assert total("leaking.pb.gz") > 0
    for base, later, sign in ("held", "leaking", ""), ("leaking", "held", "-"):
        rows = pidprof("report", "-f", "csv", "--base", f"{base}.pb.gz", f"{later}.pb.gz").stdout.splitlines()
        assert sum(int(row["self_bytes"]) for row in csv.DictReader(rows)) == int(f"{sign}{total('leaking.pb.gz')}")


def test_the_memory_that_heap_leaves_raises_no_doubt_about_leaks():
    with scene_of("leaking") as target:
        pidprof("heap", "-d", "0.1", "-o", "p.folded", target.pid)
        assert "memfd:pidprof" in Path(f"/proc/{target.pid}/maps").read_text()
        assert "was not searched" not in pidprof("objects", "--unreachable", target.pid).stdout


def test_a_type_without_leaks_clears_no_other():
    with scene_of("leaking") as target:
        text = pidprof("objects", "--unreachable", "--retainers", "Order", target.pid).stdout
    assert "no lost block has the type 'Order'" in text and "no block is lost" not in text


@pytest.mark.parametrize("allocator", GLIBCS)
def test_the_stacks_of_exited_threads_hide_no_leak(allocator):
    with scene_of("exited_threads", allocator) as target:
        wait_until(lambda: len(thread_files(target.pid, "stat")) == 1, "the threads to exit")
        assert counts("--unreachable", target.pid) == {"[data, 504 bytes]": 2000}


def test_shared_pages_that_the_process_lacks_are_left_alone_with_a_note():
    with scene_of("shared") as target:
        assert "was not searched" in pidprof("objects", "--unreachable", target.pid).stdout
        mapping = Path(f"/proc/{target.pid}/smaps").read_text().partition("/dev/zero")[2]
        assert re.search(r"Rss: +(\d+)", mapping)[1] == "16380"


def test_an_exec_during_the_census_is_told():
    with scene_of("execs") as target:
        await_blocked(target)
        with started(PIDPROF, "objects", "--unreachable", target.pid, stderr=subprocess.PIPE) as profiler:
            # The long timeout keeps it waiting for a safe moment.
            assert "holding" in profiler.stderr.readline()
            target.send_signal(signal.SIGUSR1)
            assert "called exec" in profiler.stderr.read() and profiler.wait() == 1


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_busy_process_loses_only_what_it_has_lost(allocator):
    with scene_of("busy", allocator) as target:
        for _ in range(8):
            assert set(counts("--unreachable", target.pid)) <= {sized(504, allocator), "[data, 520 bytes]"}
        assert counts(target.pid)[sized(1000, allocator)] == COUNT
        assert verdict(nudged(target)) == 0


@pytest.mark.parametrize("allocator", ["jemalloc", "jemalloc 5.2"])
def test_blocks_on_their_way_into_a_cache_are_not_lost(allocator):
    with scene_of("refilling", allocator) as target:
        assert counts(target.pid)["[data, 256 bytes]"] > 1 and not counts("--unreachable", target.pid)


def test_a_block_that_is_still_being_allocated_is_not_lost():
    with scene_of("allocating", "jemalloc") as target:
        assert list(counts("--unreachable", target.pid).values()) == [1]


def test_a_record_that_a_sleeping_thread_still_has_holds_nothing():
    with scene_of("stale_record", "jemalloc") as target:
        wait_until(lambda: "sleeper" in pidprof("dump", target.pid).stdout, "the thread to sleep")
        await_blocked(target)
        assert list(counts("--unreachable", target.pid).values()) == [2]


def test_lost_blocks_on_the_old_list_of_an_empty_bin_are_found():
    # Before 5.3 the first bin has the cache's own address, which any call may leave in a register.
    with scene_of("emptied_cache", "jemalloc") as target:
        assert counts("--unreachable", target.pid) == {"[data, 8 bytes]": 10}


def nudged(target):
    nudge(target)
    return target


def test_the_hold_disturbs_no_timed_wait():
    with scene_of("short_waits") as target:
        pidprof("objects", "--unreachable", target.pid)
        assert verdict(nudged(target)) == 0


def test_a_long_timeout_is_begun_afresh_only_on_request():
    with scene_of("long_wait") as target:
        await_blocked(target)
        assert "--despite-timeouts" in pidprof("objects", "--unreachable", target.pid, status=1).stderr
        assert "came late once" in pidprof("objects", "--unreachable", "--despite-timeouts", target.pid).stdout
        assert verdict(nudged(target)) == 0


def test_a_stopped_process_stays_stopped():
    with scene_of("leaking") as target:
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(target.pid) == "T", "the target to stop")
        assert counts("--unreachable", target.pid)["[data, 504 bytes]"] == 1000
        wait_until(lambda: state(target.pid) == "T", "the target to be stopped still")


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_core_file_gives_what_the_process_gives(allocator):
    with scene_of("leaking", allocator) as target:
        core = gcore(target)
        for options in [], ["--unreachable"]:
            assert counts(*options, "--core", core) == counts(*options, target.pid)
        live, dumped = (by_use("--allocators", "--by", "size", *each) for each in ([target.pid], ["--core", core]))
    assert {use: size for use, size in live.items() if "in use" in use}.items() <= dumped.items()
    os.truncate(core, core.stat().st_size // 2)
    assert "truncated" in refusal("objects", "--unreachable", "--core", core)


@pytest.mark.parametrize("seed", [3, 100, 20000])
def test_a_corrupt_heap_gives_a_note_and_partial_figures(seed):
    with scene_of("scribbled", SEED=str(seed)) as target:
        for options in [], ["--retained"], ["--unreachable"]:
            assert "could not be walked" in pidprof("objects", *options, target.pid, timeout=30).stdout
        assert "malloc unread" in by_use("--allocators", "--by", "size", target.pid)
        assert 4 * COUNT - 3 * seed <= counts(target.pid)["[data, 888 bytes]"] <= 4 * COUNT


def test_a_corrupt_arena_leaves_the_main_one():
    with scene_of("broken_arena") as target:
        found = census(target)
    assert found["[data, 888 bytes]"][0] in (COUNT, 2 * COUNT, 3 * COUNT) and found["[unread]"][1] > 888 * COUNT


def classes(*flags, compiler="g++", **variables):
    return running(build("classes.cc", *flags, compiler=compiler), env={**os.environ, **variables})


CLASSES = {"shop::Order": 3000, "shop::Order[]": 3, "shop::Refund": 100, "shop::Shared": 100, "shop::Shelf": 2,
           "shop::Box<std::vector<int, std::allocator<int> > >": 100, "(anonymous namespace)::Local": 100,
           "shop::Box<long>": 500, "shop::Box<char>": 1}


@pytest.mark.parametrize("compiler, flags", [
    pytest.param("g++", "-s", marks=pytest.mark.quick), ("g++", "-no-pie -s"), ("g++", "-static -s"),
    ("g++", "-fno-rtti"), ("clang++", "-s")])
def test_objects_go_by_their_class(compiler, flags):
    with classes(*flags.split(), compiler=compiler) as target:
        found = counts(target.pid)
    assert {name: count for name, count in found.items() if name[0] != "["} == CLASSES
    assert found["[data with shop::Order at +24]"] == 7


def test_growth_and_policies():
    rules = [{"name": "boxes", "allocator": "malloc", "typeinfo": "shop::Box<.*"}]
    Path("policy.json").write_text(json.dumps({"components": ["boxes"], "rules": rules}))
    with classes() as target:
        pidprof("objects", "-o", "before.pb.gz", target.pid)
        order(target, "")
        assert counts("--base", "before.pb.gz", target.pid)["shop::Order"] == 1000
        assert sum(counts("--policy", "policy.json", "--component", "boxes", target.pid).values()) == 601
        text = pidprof("objects", target.pid).stdout
    assert re.search(r"this explains [\d.]+ .iB of the [\d.]+ MiB that is resident; the rest is .* of code", text)


def test_objects_of_make_shared_go_by_their_own_class():
    with running(build("shared_objects.cc", compiler="g++")) as target:
        await_blocked(target)
        shown = on_terminal("objects", target.pid)
        listed = re.search(r" 300 .*%  (std::.*<shop::Session, .*>)", shown)[1]
        for name in listed, "Session", "shop::Session":
            found = paths("--retainers", name, target.pid)
            assert found.weight("sessions") == found.total() == 300
        assert paths("--retainers", "Entry<int, long>", target.pid).total() == 100
        assert "no object has the type" in refusal("objects", "--retainers", "long", target.pid)


def test_holders_are_named():
    with classes() as target:
        await_blocked(target)
        orders, on_stack = (paths("--retainers", name, target.pid) for name in ("Order", "Box<char>"))
        retained, everything = paths("--retained", target.pid), census(target)
        text = pidprof("objects", "--retained", target.pid).stdout
    assert orders.weight("orders", "shop::Order") == orders.total() == 3000
    assert on_stack == {(f"[stack of thread {target.pid}]", "shop::Box<char>"): 1}
    assert retained.total() == sum(count for count, _ in everything.values())
    assert retained.weight("orders") == 6000 and retained.weight("others", "shop::Refund") == 100
    assert retained.weight("[several holders]", "shop::Box<long>") == 500
    assert re.search(r" holder\n +6000 .* orders\n", text)


def test_another_allocator_is_named_and_scanned():
    with classes(**preloading("libtcmalloc_minimal.so.4")) as target:
        found = paths(target.pid)
        assert "cannot walk the allocator in libtcmalloc" in pidprof("objects", target.pid).stdout
        assert "libtcmalloc" in pidprof("maps", "--allocators", target.pid).stdout
        assert "libtcmalloc" in refusal("objects", "--retained", target.pid)
    assert found["[scan for vtables]", "shop::Refund"] == 100 and ("[scan for vtables]", "shop::Audited") not in found


def test_musl_is_named():
    with running(build("split.c", compiler="musl-gcc")) as target:
        assert "musl's malloc" in refusal("objects", target.pid)


def test_misuse():
    assert "--no-pause" in refusal("objects", "--unreachable", "--no-pause", os.getpid(), status=64)
