"""asyncio tasks, Tornado coroutines and greenlets, in dump and in record --tasks. Goroutines are in test_go.py."""

import json
import re
from pathlib import Path

import pytest

from interpreters import DEBIAN, VERSIONS, pythons, version_of
from support import (TARGETS, Stacks, finish, need, need_module, order, pidprof, private_bytes, record,
                     run, running, sampling, wait_until)
from test_core import gcore

PYTHONS_3 = pythons("debian", *VERSIONS[1:])
GREENLET_PYTHONS = ["debian", "greenlet 3", "greenlet on 3.10"]


def asyncio_scene(python, *arguments):
    return running(python, "-W", "ignore", TARGETS / "asyncio_tasks.py", *arguments)


def greenlet_scene(where, *arguments):
    need_module("gevent")
    return running(DEBIAN if where == "debian" else need(where), "-W", "ignore", TARGETS / "greenlets.py", *arguments)


def dump(*arguments):
    return json.loads(pidprof("dump", "-f", "json", *arguments).stdout)


def tasks_of(*arguments):
    return {task["id"]: task for task in dump(*arguments)["processes"][0].get("tasks", [])}


def short(name):
    """The same in every version: "sleep" for "asyncio.sleep (tasks.py)"."""
    return name.partition(" (")[0].rpartition(".")[2]


def places(task):
    return [[short(frame["function"]), frame["line"]] for frame in task["frames"]]


def root(task):
    return short(task["frames"][-1]["function"])


def truth():
    return json.loads(Path("truth.json").read_text())


def awaited_roots(tasks):
    """By the outermost function of each task that waits for others, those of the others."""
    return {root(task): sorted(root(tasks[other["id"]]) for other in task["waits_for"]["tasks"])
            for task in tasks.values() if task.get("waits_for", {}).get("tasks")}


def shortened(stacks):
    result = Stacks()
    for stack, weight in stacks.items():
        result[tuple(map(short, stack))] += weight
    return result


def check_shapes(tasks, python):
    assert tasks.keys() == truth().keys()
    for address, chain in truth().items():
        # Python cannot see into an asynchronous generator.
        hidden = ["sleep", "query", "rows"] if root(tasks[address]) == "iterate" else []
        found = [place for place in places(tasks[address]) if place[0] != "__await__" or place in chain]
        assert [name for name, _ in found[:len(found) - len(chain)] if name != "__iter__"] == hidden
        assert found[-len(chain):] == chain
    assert awaited_roots(tasks) == {
        "directly": ["load_user"], "by_gather": ["query", "query"], "by_wait": ["query"], "by_wait_for": ["query"],
        "by_shield": ["query"], "each_other": ["each_other"],
        **({"by_group": ["query"]} if version_of(python) >= (3, 11) else {})}
    for task in tasks.values():
        for other in task.get("awaited_by", []):
            assert task["id"] in [awaited["id"] for awaited in tasks[other["id"]]["waits_for"]["tasks"]]
    [late] = [task for task in tasks.values() if task["state"] != "awaiting"]
    assert (late["state"], root(late)) == ("ready", "load_user")
    if version_of(python) >= (3, 8):
        assert late["name"] == "l\xe4te\\x1b"
        assert all(re.fullmatch(r"Task-\d+", task["name"]) for task in tasks.values() if task is not late)


@pytest.mark.parametrize("kind", ["C", "pure"])
@pytest.mark.parametrize("python", PYTHONS_3)
def test_asyncio_tasks_are_as_python_sees_them(python, kind):
    with asyncio_scene(python, "shapes", kind) as target:
        tasks = tasks_of("--locals", target.pid)
    check_shapes(tasks, python)
    values = [frame.get("locals") for task in tasks.values() for frame in task["frames"]]
    assert {"user_id": "7731"} in values and {"table": "'other loop'"} in values


@pytest.mark.parametrize("python", pythons("3.6", "debian"))
def test_tasks_in_python_on_futures_in_c(python):
    with asyncio_scene(python, "shapes", "mixed") as target:
        check_shapes(tasks_of(target.pid), python)


def test_uvloop():
    need_module("uvloop")
    with asyncio_scene(DEBIAN, "shapes", "uvloop") as target:
        check_shapes(tasks_of(target.pid), DEBIAN)


def test_uvloop_coroutines_have_their_names():
    need_module("uvloop")
    with asyncio_scene(DEBIAN, "receiving", "uvloop") as target:
        [task] = tasks_of(target.pid).values()
    assert [short(frame["function"]) for frame in task["frames"]] == ["sock_recv", "receive"]


@pytest.mark.parametrize("cython", ["cython3", "Cython 3"])
def test_an_asynchronous_generator_in_cython(cython):
    run(need(cython), "-3", TARGETS / "compiled_coroutines.pyx", "-o", "compiled.c")
    include = run(DEBIAN, "-c", "import sysconfig; print(sysconfig.get_paths()['include'])").stdout.strip()
    run(need("gcc"), "-w", "-shared", "-fPIC", f"-I{include}", "compiled.c", "-o", "compiled_coroutines.so")
    with asyncio_scene(DEBIAN, "compiled") as target:
        [task] = tasks_of(target.pid).values()
    assert [short(frame["function"]) for frame in task["frames"]] == ["sleep", "query", "rows", "iterate"]


def test_a_core_file_has_tasks():
    with asyncio_scene(DEBIAN, "shapes") as target:
        core = gcore(target)
    check_shapes(tasks_of("--core", core), DEBIAN)
    with greenlet_scene("debian", "shapes") as target:
        live, core = tasks_of(target.pid), gcore(target)
    assert len(live) == 3 and tasks_of("--core", core) == live


def test_the_largest_group_comes_first_and_after_the_threads():
    with asyncio_scene(DEBIAN, "shapes") as target:
        text = pidprof("dump", target.pid).stdout
    sizes = [int(size) for size in re.findall(r"^(\d+) asyncio tasks?: ", text, re.M)]
    assert sum(sizes) == len(truth()) and sizes == sorted(sizes, reverse=True) and sizes[0] > 1
    assert text.rindex("\nThread ") < text.index(" asyncio task")
    assert '1 asyncio task: "Task-4"\n  awaiting "Task-17", "Task-18"\n    by_gather' in text


def test_each_task_has_the_whole_duration_under_its_awaiters():
    with asyncio_scene(DEBIAN, "shapes") as target:
        header = pidprof("--tasks", "-d", 0.3, "--by", "wall", "-o", "wall.folded", "-o", "-", target.pid).stdout
        assert not any("query" in stack for stack in shortened(record(target.pid, "--by", "wall", seconds=0.1)))
    stacks = shortened(Stacks.read("wall.folded"))
    one = stacks[("[asyncio tasks]", "directly", "[awaiting]")]
    assert one == pytest.approx(stacks.weight("shapes"), rel=0.1)
    assert stacks[("[asyncio tasks]", "directly", "load_user", "query", "sleep", "[awaiting]")] == one
    assert stacks[("[asyncio tasks]", "by_gather", "query", "sleep", "[awaiting]")] == pytest.approx(2 * one, abs=2)
    assert stacks.weight("[asyncio tasks]") == pytest.approx(len(truth()) * one, rel=0.001)
    assert re.search(r"^Tasks: ", header, re.M)


@pytest.mark.parametrize("python, kind", [*[pytest.param(*each.values, "C", id=each.id, marks=each.marks)
                                            for each in PYTHONS_3], (DEBIAN, "pure")])
def test_a_running_task_stands_under_its_awaiters(python, kind):
    with asyncio_scene(python, "computing", kind) as target:
        stacks = shortened(record(target.pid, "--tasks", "--by", "wall", seconds=0.2))
        tasks = tasks_of(target.pid)
    assert stacks.weight("compute") == stacks.weight("run_forever", "request", "handle", "compute") > 0
    [running_task] = [task for task in tasks.values() if task["state"] == "running"]
    assert (running_task["tid"], root(running_task)) == (target.pid, "compute")
    assert awaited_roots(tasks) == {"request": ["handle"], "handle": ["compute"]}


def mixtures(stacks):
    return [stack for stack in stacks if len({name.partition("_")[0] for name in stack} & {"left", "right"}) == 2]


@pytest.mark.parametrize("python", pythons("3.8", "debian", "3.14"))
def test_a_torn_task_is_never_shown(python):
    with asyncio_scene(python, "changing") as target:
        stacks = shortened(record(target.pid, "--tasks", "--by", "wall", seconds=1, rate=5000))
    assert stacks.weight("[asyncio tasks]", "alternate", "left") and not mixtures(stacks)
    # However the list changes, the task that stays is always found.
    assert stacks.weight("load_user") == pytest.approx(stacks.weight("run_forever"), rel=0.05)


@pytest.mark.alone
def test_short_tasks_get_their_share():
    with asyncio_scene(DEBIAN, "succession") as target:
        stacks = shortened(record(target.pid, "--tasks", "--by", "wall", seconds=2, rate=100))
    parents = stacks[("[asyncio tasks]", "one_after_another", "[awaiting]")]
    assert stacks.weight("[asyncio tasks]", "brief") == pytest.approx(parents, rel=0.06)


def test_a_torn_greenlet_is_never_shown():
    with greenlet_scene("debian", "changing") as target:
        stacks = shortened(record(target.pid, "--tasks", "--by", "wall", seconds=1))
    assert stacks.weight("[greenlets]", "alternate", "left", "left_leaf") and not mixtures(stacks)


def test_a_large_heap_does_not_slow_the_rounds():
    with greenlet_scene("debian", "large_heap") as target:
        header = pidprof("--tasks", "-d", 1, "--by", "wall", "-o", "wall.folded", "-o", "-", target.pid).stdout
    stacks = shortened(Stacks.read("wall.folded"))
    assert stacks.weight("[greenlets]", "load_user") == pytest.approx(stacks.weight("large_heap"), rel=0.05)
    assert float(re.search(r"^Tasks: +sampled at (\S+) Hz", header, re.M)[1]) >= 10


def await_rounds(profiler, count):
    """The main thread sleeps between them."""
    def sleeps():
        return int(re.search(r"^voluntary_ctxt_switches:\s(\d+)", Path(f"/proc/{profiler.pid}/status").read_text(),
                             re.M)[1])
    goal = sleeps() + count
    wait_until(lambda: sleeps() >= goal, "pidprof to read tasks")


def test_greenlets_in_new_memory_count_once():
    with greenlet_scene("debian", "burst") as target:
        with sampling("--tasks", "--by", "wall", "-r", 100, "-o", "wall.folded", target.pid) as profiler:
            await_rounds(profiler, 10)
            order(target, "")
            await_rounds(profiler, 50)
            finish(profiler)
    stacks = shortened(Stacks.read("wall.folded"))
    assert stacks[("[greenlets]", "query", "[suspended]")] == pytest.approx(100 * stacks.weight("stay"), rel=0.2)


@pytest.mark.parametrize("python", pythons("debian", "3.14"))
def test_ten_thousand_tasks(python):
    with asyncio_scene(python, "crowd") as target:
        assert '\n10000 asyncio tasks: "Task-1", "Task-2", ' in pidprof("dump", target.pid).stdout


@pytest.mark.parametrize("where", GREENLET_PYTHONS)
def test_greenlets_are_as_python_sees_them(where):
    with greenlet_scene(where, "shapes") as target:
        tasks = tasks_of("--locals", target.pid)
        order(target, "")
        assert {address: places(task) for address, task in tasks.items()} == truth()
        assert tasks_of("--locals", target.pid) == tasks
    assert "worker" in [task.get("name") for task in tasks.values()]
    assert {"user_id": "7731"} in [frame.get("locals") for task in tasks.values() for frame in task["frames"]]


@pytest.mark.parametrize("library", ["gevent", "eventlet"])
@pytest.mark.parametrize("where", GREENLET_PYTHONS[:2])
def test_gevent_and_eventlet(where, library):
    need_module(library)
    with greenlet_scene(where, "library", library) as target:
        def waiting():
            return [root(task) for task in tasks_of(target.pid).values() if "serve" in dict(places(task))]
        assert "<module>" in wait_until(lambda: len(found := waiting()) == 31 and found, "the greenlets to sleep")


def test_an_unknown_greenlet_gets_a_note():
    need_module("gevent")
    script = "import greenlet, target; greenlet.__version__ = '9.0'; target.stay()"
    with running(DEBIAN, "-B", "-c", script, cwd=TARGETS) as target:
        done = pidprof("dump", target.pid)
    assert "does not know the structures of greenlet 9.0" in done.stdout + done.stderr


def test_the_search_for_greenlets_leaves_a_forked_worker_shared():
    need_module("gevent")
    with running(DEBIAN, TARGETS / "forked_worker.py", "gevent", "asyncio") as target:
        worker = int(target.stdout.readline())
        before = private_bytes(worker)
        pidprof("dump", worker)
        assert private_bytes(worker) - before < 1 << 20


def test_tornado():
    need_module("tornado")
    with running(DEBIAN, TARGETS / "tornado_coroutines.py") as target:
        tasks = tasks_of(target.pid)
    assert len(tasks) == 5 and {task["kind"] for task in tasks.values()} == {"tornado"}
    assert awaited_roots(tasks) == {"main": ["request"], "request": ["load_user", "query"], "load_user": ["query"]}
    with running(DEBIAN, TARGETS / "tornado_coroutines.py", "compute") as target:
        stacks = shortened(record(target.pid, "--tasks", seconds=0.2))
    assert stacks.weight("compute") == stacks.weight("main", "request", "load_user", "compute") > 0
