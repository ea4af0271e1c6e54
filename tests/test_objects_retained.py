"""pidprof objects on Python: who holds how much, core files, and where the rest of the memory is."""

import collections
import contextlib
import csv
import json
import os
import re
from pathlib import Path

import pytest

from interpreters import DEBIAN, pythons
from support import TARGETS, Stacks, need, need_module, pidprof, running
from test_core import gcore
from test_objects import answer, every_build, retainers, table

MIB = 1 << 20
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30}


@contextlib.contextmanager
def owners(python, scene, **options):
    """The target, and the bytes that it expects each of its globals to hold."""
    with running(python, "-B", TARGETS / "census_owners.py", scene, **options) as process:
        yield process, json.loads(process.stdout.readline())


def retained(*source):
    return Stacks.parse(pidprof("objects", "--retained", "-f", "folded", "-o", "-", *source).stdout)


def short(path):
    return re.sub(r"__main__\.|\w+\.<locals>\.", "", " > ".join(path))


def check_totals(paths, truth):
    held = collections.Counter()
    for path, size in paths.items():
        held[short(path[:1])] += size
    assert truth and {name: held[name] for name in truth} == pytest.approx(truth, rel=0.01)


@pytest.mark.parametrize("python", pythons("3.10", "debian", "3.12", "3.13", "3.15", "3.14t"))
def test_a_global_holds_what_tracemalloc_says_that_it_cost(python):
    with owners(python, "sizes") as (process, truth):
        check_totals(retained(process.pid), truth)


@pytest.mark.parametrize("where", ["debian", "NumPy 2"])
def test_numpy_arrays_own_their_buffers_and_their_objects(where):
    need_module("numpy")
    with owners(DEBIAN if where == "debian" else need(where), "numpy_arrays") as (process, truth):
        paths, labels = retained(process.pid), retainers(process, "Label")
    check_totals(paths, truth)
    assert paths["__main__.TEXTS", "numpy.ndarray", "bytes"] == sum(33 + 2000 + number for number in range(500))
    assert {short(path[:-1]): count for path, count in labels.items()} == {
        "UNHELD > list": 101,
        "OBJECTS > numpy.ndarray": 102,
        "COLUMNS > numpy.ndarray": 104,
        "SLICE > numpy.ndarray > numpy.ndarray": 105,
        "PACKED > numpy.ndarray": 600,
        "ALIGNED > numpy.ndarray": 600,
    }


@pytest.mark.parametrize("where", ["debian", "greenlet 3", "greenlet on 3.10"])
def test_suspended_greenlets_hold_their_variables(where):
    need_module("gevent")
    with owners(DEBIAN if where == "debian" else need(where), "greenlets") as (process, _):
        labels = retainers(process, "Label")
    assert {re.sub(" > (list_iterator|frame)", "", short(path[:-1])): count for path, count in labels.items()} == {
        "WORKERS > list > greenlet.greenlet's local pending in serve() > list": 2 * 101,
        "WORKERS > list > greenlet.greenlet's local reply in respond() > list": 2 * 102,
        "local pending in serve() > list": 103,
        "local reply in respond() > list": 104,
        "running loop() > list": 105,
    }


def test_greenlets_of_an_unknown_release_get_a_note():
    need_module("gevent")
    script = "import greenlet, target; greenlet.__version__ = '9.0'; greenlet.getcurrent(); target.stay()"
    with running(DEBIAN, "-B", "-c", script, cwd=TARGETS) as process:
        assert "greenlets could not be read" in pidprof("objects", "--retained", process.pid).stdout


def check_sharing(paths):
    """In 2.7 the order of the globals, and so which of two holders is named, is that of their hashes."""
    blobs = {short(path[:-1]).replace("RIGHT", "LEFT"): size // 100000 for path, size in paths.items()
             if path[-1] in ("bytes", "str") and size > 100000 and size % 100000 < 100}
    assert blobs == {
        "ALONE > list": 1,
        "DIAMOND > Holder > list": 2,
        "[several holders] > LEFT and others > list": 4,
        "RING > Holder.second": 8,
        "local own in wait()": 16,
    }


@every_build
def test_each_object_is_under_what_alone_keeps_it(python):
    with owners(python, "sharing") as (process, _):
        paths, types = retained(process.pid), table(pidprof("objects", "-f", "csv", "-o", "-", process.pid).stdout)
    check_sharing(paths)
    total = sum(size for _, size in types.values())
    assert sum(paths.values()) == pytest.approx(total, rel=0.002)
    assert paths.weight("[nothing reachable]") < total / 20


@pytest.mark.parametrize("python", pythons("2.7", "debian", "3.14t"))
def test_a_core_file_gives_what_the_process_did(python):
    # gcore would write out the gigabyte that mimalloc reserves, and the 64 MiB of each thread's arena.
    small = {"MIMALLOC_ARENA_RESERVE": "32MiB", "MALLOC_ARENA_MAX": "1"}
    with owners(python, "sharing", env={**os.environ, **small}) as (process, _):
        core = gcore(process)
        live = pidprof("objects", "-f", "csv", "-o", "-", process.pid).stdout
    assert table(pidprof("objects", "-f", "csv", "-o", "-", "--core", core).stdout) == table(live)
    check_sharing(retained("--core", core))
    assert "that is in the core file" in " ".join(pidprof("objects", "--core", core).stdout.split())


def amounts(text):
    """The sizes in the notes, each by the words that follow it."""
    notes = " ".join(text.partition("this explains")[2].partition("share  type")[0].split())
    return {words.strip(): float(number) * UNITS[unit]
            for number, unit, words in re.findall(r"([\d.]+) (B|KiB|MiB|GiB)((?: [a-z]+){1,3})", notes)}


def resident_bytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


@pytest.mark.parametrize("python", pythons("2.7", "debian", "3.15", "3.14t"))
def test_the_census_says_where_the_rest_of_the_memory_is(python):
    with owners(python, "explained") as (process, _):
        text, resident = pidprof("objects", process.pid).stdout, resident_bytes(process.pid)
    said = amounts(text)
    assert said.pop("that is resident") == pytest.approx(resident, rel=0.02)
    assert 40e6 < said["of the"] < 48e6
    assert 30 * MIB < said["in other blocks"] < 34 * MIB
    assert 20 * MIB < said["of stacks"] < 24 * MIB
    assert sum(said.values()) == pytest.approx(resident, rel=0.03)


def test_pages_that_were_never_touched_explain_nothing():
    with owners(DEBIAN, "untouched") as (process, _):
        said = amounts(pidprof("objects", process.pid).stdout)
    assert said["of the objects"] == pytest.approx(200 * MIB, rel=0.02) and said["of the"] < 8 * MIB


def allocators(process):
    rows = csv.DictReader(pidprof("maps", "--allocators", "-f", "csv", "-o", "-", process.pid).stdout.splitlines())
    return {row["name"]: row for row in rows}


@pytest.mark.parametrize("python", pythons("3.6", "3.9", "debian", "3.15"))
def test_pymalloc_is_split_as_python_says(python):
    with open("stats", "w") as stats, owners(python, "thinned", stderr=stats) as (process, _):
        rows, text = allocators(process), pidprof("maps", "--allocators", process.pid).stdout

    def stated(what):
        return int(re.search(what + r".*= *([\d,]+)", Path("stats").read_text())[1].replace(",", ""))

    assert int(rows["pymalloc in use"]["self_resident"]) == pytest.approx(stated("bytes in allocated blocks"), rel=0.02)
    # Python counts the pools that it has yet to touch.
    assert int(rows["pymalloc free"]["self_size"]) == pytest.approx(
        stated("bytes in available blocks") + stated("unused pools"), rel=0.02)
    assert "fragmentation" in text


@pytest.mark.parametrize("python", pythons("3.13t", "3.14t", "3.15"))
def test_mimalloc_is_split(python):
    with owners(python, "kibibytes", env={**os.environ, "PYTHONMALLOC": "mimalloc"}) as (process, _):
        before = allocators(process)
        assert answer(process) == "ready\n"
        after = allocators(process)
    (used_before, free_before), (used, free) = (
        [int(rows[f"mimalloc {use}"]["self_resident"]) for use in ("in use", "free")] for rows in (before, after))
    assert used - used_before == pytest.approx(10000 << 10, rel=0.02)
    assert 30000 << 10 <= free <= 1.02 * (30000 << 10) + free_before
    assert "mimalloc unread" not in after
