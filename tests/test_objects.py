"""pidprof objects: counts and sizes against the truth, growth, retainers, and targets that make it hard."""

import csv
import json
import os
import re
import signal
from pathlib import Path

import pytest

from interpreters import DEBIAN, VERSIONS, is_free_threaded, pythons, version_of
from support import (PIDPROF, TARGETS, Stacks, build, finish, need, nudge, pidprof, private_bytes, refusal, run,
                     running, started, state, wait_until)

every_python = pytest.mark.parametrize("python", pythons("debian", *VERSIONS))
every_build = pytest.mark.parametrize("python", pythons("debian", *VERSIONS, "3.13t"))
KEPT = 50000


def target(python, script, *arguments, **variables):
    return running(python, "-B", "-S", TARGETS / f"census_{script}.py", *arguments, env={**os.environ, **variables})


def table(text):
    """(count, bytes) by type, from CSV."""
    return {row["name"]: (int(row["self_count"]), int(row["self_bytes"])) for row in csv.DictReader(text.splitlines())}


def census(process, *options):
    return table(pidprof("objects", "-f", "csv", "-o", "-", *options, process.pid).stdout)


def retainers(process, kind, *options):
    return Stacks.parse(pidprof("objects", "--retainers", kind, "--by", "count", "-f", "folded", "-o", "-", *options,
                                process.pid).stdout)


def answer(process):
    nudge(process)
    return process.stdout.readline()


def check_planted(python, how, *options, **variables):
    """There are 500 objects of each form, so that one wrong byte in any form shows."""
    with target(python, "planted", how, **variables) as process:
        before = census(process, *options)
        truth = json.loads(answer(process))
        assert process.stdout.readline() == "ready\n"
        after = census(process, *options)
    wrong = {}
    for name, (count, size) in truth.items():
        found = [new - old for new, old in zip(after.get(name, (0, 0)), before.get(name, (0, 0)))]
        if abs(found[0] - count) > 10 or abs(found[1] - size) >= 500:
            wrong[name] = f"{found}, not {[count, size]}"
    assert not wrong, str(wrong)


@every_build
def test_counts_and_sizes_are_those_of_getsizeof(python):
    check_planted(python, "kept")


@every_python
def test_references_leaked_by_c_are_counted(python):
    check_planted(python, "leaked")


@pytest.mark.parametrize("python", pythons("debian", *(version for version in VERSIONS if not version.endswith("t"))))
def test_objects_are_found_without_pools(python):
    check_planted(python, "kept", PYTHONMALLOC="malloc")


@pytest.mark.parametrize("python", pythons("3.7", "debian", "3.14t"))
def test_objects_are_found_behind_the_debugging_hooks(python):
    check_planted(python, "leaked", PYTHONMALLOC="debug")


@pytest.mark.parametrize("python", pythons("3.7", "debian", "3.15"))
def test_frozen_objects_are_counted(python):
    check_planted(python, "frozen")


@pytest.mark.parametrize("python", pythons("2.7", "debian", "3.15", "3.14t"))
def test_no_pause_is_as_exact_for_a_blocked_target(python):
    check_planted(python, "kept", "--no-pause")


@every_python
@pytest.mark.parametrize("scene", ["busy", "collecting", "finalizing"])
def test_a_target_at_work(python, scene):
    with target(python, "lively", scene) as process:
        for way in [], [], ["--no-pause"]:
            found = census(process, *way)
            assert found["__main__.Kept"][0] == KEPT
            if scene == "finalizing":
                assert found["__main__.Passing"][0] == 1000
            elif not way:
                assert found.get("__main__.Passing", (0, 0))[0] <= 3000
        assert state(process.pid) in "RS"


def peak_bytes(*arguments):
    run(need("time"), "-f", "%M", "-o", "peak", PIDPROF, *arguments)
    return int(Path("peak").read_text()) << 10


def test_a_large_target_is_not_copied():
    with target(DEBIAN, "lively", "large") as process:
        peak = peak_bytes("objects", "-o", "large.csv", "-o", "large.txt", process.pid)
        paths = retainers(process, "bytes", "--memory-limit", "16M")
    found = table(Path("large.csv").read_text())
    assert found["__main__.Kept"][0] == KEPT and KEPT <= found["bytes"][0] < KEPT + 5000
    assert "--memory-limit" in Path("large.txt").read_text()
    assert paths["__main__.KEPT", "list", "__main__.Kept.payload", "bytes"] == KEPT
    assert peak < found["bytes"][1] / 3


def test_a_short_machine_is_spared():
    if b"__asan_init" in Path(PIDPROF).read_bytes():
        pytest.skip("AddressSanitizer cannot run with a limit on its address space")
    with target(DEBIAN, "lively", "large") as process:
        def census_within(megabytes, **options):
            return run(need("prlimit"), f"--as={megabytes << 20}", PIDPROF, "objects", process.pid, **options)
        assert "that the machine can spare" in census_within(400).stdout
        assert "free some first" in census_within(70, status=1).stderr


@pytest.mark.parametrize("python", pythons("debian", "3.14t"))
def test_the_waits_of_a_target_are_undisturbed(python):
    with target(python, "lively", "waiting") as process:
        for _ in range(20):
            census(process)
        assert answer(process) == "0\n"


@pytest.mark.parametrize("python", pythons("debian", "3.14t"))
def test_a_stopped_target_stays_stopped(python):
    with target(python, "lively", "collecting") as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(process.pid) == "T", "the target to stop")
        assert census(process)["__main__.Kept"][0] == KEPT
        wait_until(lambda: state(process.pid) == "T", "the target to be stopped still")


def read_table(profiler):
    """The first row of the next table."""
    for line in profiler.stdout:
        if line.endswith("share  type\n"):
            return profiler.stdout.readline()
    pytest.fail("pidprof ended by itself")


def test_every_shows_growth_first_and_names_steady_growers():
    with target(DEBIAN, "lively", "growing") as process, started(
            PIDPROF, "objects", "--every", "1h", process.pid) as profiler:
        read_table(profiler)
        leaders = []
        for _ in range(4):
            answer(process)
            profiler.send_signal(signal.SIGUSR1)
            leaders.append(read_table(profiler).split())
        profiler.send_signal(signal.SIGINT)
        steady = profiler.stdout.read().partition("Grew steadily over 4 intervals:\n")[2]
        assert profiler.wait() == 0
    assert [(row[0], row[-1]) for row in leaders] == [("+20000", "__main__.Passing"), ("+5000", "__main__.Leak")] * 2
    assert re.findall(r"in 4 of 4  __main__\.(\w+)", steady) == ["Leak", "Drip"] and "Passing" not in steady


def test_steady_growers_obey_the_limit():
    with target(DEBIAN, "lively", "growing") as process, started(
            PIDPROF, "objects", "--every", "1h", "--limit", "1", process.pid) as profiler:
        read_table(profiler)
        for _ in range(4):
            answer(process)
            profiler.send_signal(signal.SIGUSR1)
            read_table(profiler)
        profiler.send_signal(signal.SIGINT)
        first, rest = profiler.stdout.read().partition("Grew steadily over 4 intervals:\n")[2].splitlines()
    assert first.endswith("__main__.Leak") and re.fullmatch(r" +\.\.\. \d+ more", rest)


def test_every_ends_well_when_the_target_exits():
    with target(DEBIAN, "lively", "idle") as process, started(
            PIDPROF, "objects", "--every", "100ms", process.pid) as profiler:
        read_table(profiler)
        process.kill()
        finish(profiler, None)


@pytest.mark.parametrize("python", pythons("2.7", "debian"))
def test_subprocesses_are_summed(python):
    with target(python, "lively", "forking") as process:
        alone, tree = census(process), census(process, "-s")
    assert alone["__main__.Kept"][0] == KEPT and "__main__.Leak" not in alone
    assert (tree["__main__.Kept"][0], tree["__main__.Leak"][0]) == (3 * KEPT, 2000)


@pytest.mark.quick
def test_a_census_is_saved_converted_and_compared():
    with target(DEBIAN, "lively", "growing") as process:
        pidprof("objects", "-o", "before.pb.gz", "-o", "before.csv", "-o", "before.html", process.pid)
        answer(process)
        pidprof("objects", "-o", "after.pb.gz", process.pid)
        text = pidprof("objects", process.pid).stdout
    assert pidprof("report", "-f", "csv", "before.pb.gz").stdout == Path("before.csv").read_text()
    assert "__main__.Kept" in Path("before.html").read_text()
    change = table(pidprof("report", "-f", "csv", "--base", "before.pb.gz", "after.pb.gz").stdout)
    assert change["__main__.Leak"][0] == 5000 and change.get("__main__.Kept", (0, 0)) == (0, 0)
    total = sum(count for count, _ in table(pidprof("report", "-f", "csv", "after.pb.gz").stdout).values())
    assert f"count {total}," in text and re.search(r" type\n +50000 .* __main__.Kept\n", text)


@every_build
def test_retainers_name_each_way_of_holding(python):
    with target(python, "holders") as process:
        paths = retainers(process, "Order")
    assert {path[-1] for path in paths} == {"__main__.Order"}
    chain = {path: count for path, count in paths.items() if path[0] == "__main__.CHAIN"}
    assert sum(chain.values()) == 115 and len(chain) <= 3
    closure = "func_closure" if version_of(python) == (2, 7) else "__closure__"
    found = {" > ".join(path[:-1]).replace("__main__.", "").replace(closure, "closure"): count
             for path, count in paths.items() if path not in chain}
    assert {re.sub(r" > list_?iterator|(\.gi_frame)? > frame", "", path): count for path, count in found.items()} == {
        "cache.ORDERS > list": 101,
        "Registry.known > list": 102,
        "local pending in wait_with_orders() > list": 103,
        "SHOP > Shop.basket > list": 104,
        "SHELF > Shelf.stock > list": 105,
        "CLASSIC > Classic.items > list": 106,
        "QUEUES > dict['urgent'] > list": 107,
        "RECENT > collections.deque": 108,
        "CALLBACK > function.closure > tuple > cell > list": 109,
        "UNIQUE > set": 110,
        "PAIR > frozenset": 2,
        "BY_SESSION > dict": 112,
        "BY_ADDRESS > dict > list": 113,
        "running loop_over_orders() > list": 116,
        "TASK > generator > list": 114,
        "[nothing reachable]": 1111,
    }


def test_retainers_as_text_and_as_a_graph():
    with target(DEBIAN, "holders") as process:
        text = pidprof("objects", "--retainers", "__main__.Order", process.pid).stdout
        pidprof("objects", "--retainers", "Order", "-o", "held.dot", process.pid)
    rows = text.partition("reference path\n")[2].splitlines()
    assert rows[0].endswith("[nothing reachable] → __main__.Order")
    assert any(row.endswith("cache.ORDERS → list → __main__.Order") for row in rows)
    picture = run(need("dot"), "-Tsvg", "held.dot").stdout
    assert "ORDERS" in picture and "basket" in picture


def test_paths_are_not_compared_with_a_census():
    with target(DEBIAN, "holders") as process:
        pidprof("objects", "-o", "before.pb.gz", process.pid)
        assert "same --retainers" in refusal("objects", "--base", "before.pb.gz", "--retainers", "Order", process.pid)


def test_no_value_is_in_the_output():
    with target(DEBIAN, "holders") as process:
        for options in [], *(["--retainers", kind] for kind in ("Order", "str", "list")):
            assert "hunter2" not in pidprof("objects", "-f", "folded", "-o", "-", *options, process.pid).stdout


@every_python
def test_corrupt_memory_is_survived(python):
    build("scribble.c", "-shared", "-fPIC", name="scribble.so")
    for seed in 10, 100, 1000:
        # mimalloc would reserve a gigabyte, which the scribbling would make resident.
        with target(python, "lively", "scribbled", seed, MIMALLOC_ARENA_RESERVE="32MiB") as process:
            with_graph = seed == 1000 and (python == DEBIAN or is_free_threaded(python))
            for options in [], ["--retainers", "Kept"], *([["--retained"]] if with_graph else []):
                done = pidprof("objects", *options, process.pid, status=None, timeout=20)
                assert done.returncode == 0 or done.returncode == 1 and done.stderr.startswith("pidprof: ")
                assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr


@pytest.mark.parametrize("options", [[], ["--retained"]])
def test_an_impossible_size_is_left_out(options):
    with target(DEBIAN, "lively", "swollen") as process:
        text = pidprof("objects", *options, process.pid).stdout
    assert " 7 objects that claim to be larger" in text and re.search(r"live bytes \d\.\d+ MiB", text)


def test_a_walk_without_end_is_given_up():
    with target(DEBIAN, "lively", "knotted") as process:
        assert "may be corrupt" in refusal("objects", "--retainers", "Kept", process.pid)


def test_an_unknown_type_is_refused():
    with target(DEBIAN, "lively", "idle") as process:
        assert "no object has the type 'ept'" in refusal("objects", "--retainers", "ept", process.pid)


@pytest.mark.parametrize("options", [["--memory-limit", "lots"], ["--memory-limit", "1K"], ["-d", "1"]])
def test_misuse(options):
    pidprof("objects", *options, os.getpid(), status=64)


@pytest.mark.parametrize("python", pythons("debian", "3.14t"))
def test_a_thread_that_cannot_be_stopped_is_admitted(python):
    with running(python, "-c", "print('ready', flush=True)\nwhile True: pass") as process:
        assert "could not be stopped" not in pidprof("objects", process.pid).stdout
        with running(build("debugger.c"), process.pid):
            assert "could not be stopped" in pidprof("objects", process.pid).stdout


@pytest.mark.parametrize("options", [[], ["--no-pause"]])
def test_a_forked_worker_goes_on_sharing_its_parents_memory(options):
    with running(DEBIAN, TARGETS / "forked_worker.py") as parent:
        worker = int(parent.stdout.readline())
        before = private_bytes(worker)
        assert table(pidprof("objects", "-f", "csv", "-o", "-", *options, worker).stdout)["str"][0] > 500000
        assert private_bytes(worker) - before < 4 << 20
