"""pidprof maps."""

import re
from pathlib import Path

import pytest

from support import Stacks, build, order, pidprof, running, started


def maps(pid, *options):
    return Stacks.parse(pidprof("maps", "-f", "folded", *options, pid).stdout)


def kernel_bytes(pid, field):
    return 1024 * sum(map(int, re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/smaps").read_text(), re.M)))


@pytest.mark.parametrize("value, field", [("size", "Size"), ("resident", "Rss"), ("swapped", "Swap")])
def test_totals_are_the_kernels(value, field):
    with running(build("heap_orders.c")) as target:
        order(target, "t")
        assert maps(target.pid, "--by", value).total() == pytest.approx(kernel_bytes(target.pid, field), rel=0.01)


@pytest.mark.quick
def test_kinds():
    program = build("deadlock.c")
    with running(program) as target:
        sizes = maps(target.pid, "--by", "size")
    assert sizes.weight(str(program)) and sizes.weight("heap")
    assert len([stack for stack in sizes if stack[0] == "stacks" and " rw" in stack[1]]) == 6


def test_stacks_whose_guards_are_inside_them():
    if not Path("/sys/kernel/mm/transparent_hugepage").exists():
        pytest.skip("without huge pages the kernel does not mark stacks")
    with started(build("inner_guards.c")) as target:
        if not target.stdout.readline() and target.wait() == 77:
            pytest.skip("MADV_GUARD_INSTALL needs Linux 6.13")
        sizes = maps(target.pid, "--by", "size")
    assert sum(size for stack, size in sizes.items() if stack[1].endswith("thread stack")) == 2 << 20
    assert sizes.weight("anonymous") >= 64 << 20


def test_base_shows_what_was_written_since():
    with running(build("heap_orders.c")) as target:
        pidprof("maps", "-o", "before.pb.gz", target.pid)
        order(target, "t")
        assert maps(target.pid, "--base", "before.pb.gz").weight("heap") == pytest.approx(64 << 20, rel=0.05)


def test_every_writes_a_file_each_time():
    with running(build("heap_orders.c")) as target:
        pidprof("maps", "--every", "1", "-d", "2", "-o", "m.folded", target.pid)
    files = list(Path().glob("m.*.folded"))
    assert len(files) >= 2 and all(Stacks.read(path).weight("heap") for path in files)


def test_a_leak_is_seen_though_its_mappings_move():
    source = ("import time\nprint('ready', flush=True)\nkept = []\n"
              "while True: kept.append(b'.' * 200000); time.sleep(0.01)")
    # Otherwise the threshold rises with what Python has freed, and the blocks may come from the heap.
    with running("env", "MALLOC_MMAP_THRESHOLD_=131072", "/usr/bin/python3", "-c", source) as target:
        printed = pidprof("maps", "--every", "1", "-d", "2", target.pid).stdout
    assert re.search(r"in 2 of 2  anonymous$", printed, re.M)


def test_threads_gives_a_total_for_each_process():
    with running(build("heap_orders.c")) as target:
        printed = pidprof("maps", "--threads", target.pid).stdout
    assert re.search(rf" process\n.* 100.0% .*{target.pid}", printed)


def test_a_merge_says_that_it_sums():
    with running(build("heap_orders.c")) as target:
        pidprof("maps", "-o", "m.pb.gz", target.pid)
    assert "use --base" in pidprof("report", "m.pb.gz", "m.pb.gz").stdout


def test_an_output_folder_gets_the_default_files():
    with running(build("heap_orders.c")) as target:
        pidprof("maps", "--every", "200ms", "-d", "1", "--keep", 2, "--output-dir", "sets", target.pid)
    assert sorted(path.suffix for path in Path("sets").iterdir()) == [".dot", ".dot", ".gz", ".gz", ".stats", ".stats"]


def test_a_series_starts_from_its_base():
    with running(build("heap_orders.c")) as target:
        pidprof("maps", "-o", "base.pb.gz", target.pid)
        printed = pidprof("maps", "--base", "base.pb.gz", "--every", "100ms", "-d", "0.1", target.pid).stdout
    assert "Change:" in printed and "Total:" not in printed
