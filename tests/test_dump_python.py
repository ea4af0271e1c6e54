"""What `dump` says of Python's locks and variables, on each interpreter that is installed."""

import contextlib
import json
from pathlib import Path

import pytest

from interpreters import PYTHONS, is_free_threaded, version_of
from support import FUTEX, PAUSE, READ, TARGETS, nudge, pidprof, real_cpus_only, running, thread_files, wait_until

pytestmark = pytest.mark.parametrize("python", PYTHONS)

reads_many_values = real_cpus_only("an emulated CPU reads few values in the time that a thread is given")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


def dump(pid, *options):
    found = json.loads(pidprof("dump", "-f", "json", *options, pid).stdout)
    return {thread["name"]: thread for thread in found["processes"][0]["threads"]}, found["deadlocks"]


def await_rest(pid):
    """A thread that waits for the GIL wakes every few milliseconds, and one that is given it runs."""
    def look():
        return thread_files(pid, "schedstat"), thread_files(pid, "syscall")

    history = []

    def is_at_rest():
        history.append(look())
        return history[-10:] == history[-1:] * 10 and all(
            call.startswith((FUTEX, READ)) for call in history[-1][1].values())

    wait_until(is_at_rest, "every thread to block")


@contextlib.contextmanager
def at_rest(python, script, scene):
    with running(python, TARGETS / script, scene) as target:
        await_rest(target.pid)
        yield target


def waits_in(python, scene):
    """The kind, name and holder's name for each thread that waits for a lock; and the deadlocks."""
    with at_rest(python, "python_locks.py", scene) as target:
        threads, deadlocks = dump(target.pid)
    names = {thread["tid"]: name for name, thread in threads.items()}
    waits = {name: thread["waits_for"] for name, thread in threads.items() if thread.get("syscall") == "futex"}
    return ({name: (wait["kind"], wait.get("name"), names.get(wait.get("holder"), wait.get("holder")))
             for name, wait in waits.items()}, [sorted(names[tid] for tid in cycle) for cycle in deadlocks])


def test_two_rlocks_make_a_deadlock(python):
    assert waits_in(python, "cycle") == (
        {"transfer": ("RLock", "journal_lock", "audit"), "audit": ("RLock", "accounts_lock", "transfer")},
        [["audit", "transfer"]])


@pytest.mark.parametrize("scene", ["plain_cycle", "cycle"])
def test_only_locks_without_holders_leave_a_deadlock_in_doubt(python, scene):
    with at_rest(python, "python_locks.py", scene) as target:
        done = pidprof("dump", target.pid)
    assert ("may be deadlocked" in done.stderr, "Deadlock:" in done.stdout) == (scene != "cycle", scene == "cycle")


def test_each_kind_of_lock_has_its_name_and_holder(python):
    assert waits_in(python, "kinds") == ({
        "pure": ("RLock", "pure_lock", "MainThread"),
        "simple": ("Queue", "simple_jobs", None),
        "global": ("Lock", "plain_lock", None),
        "attribute": ("RLock", "self.guard", "MainThread"),
        "slot": ("Lock", "slotted.latch", None),
        "cell": ("Lock", "private", None),
        "nameless": ("RLock", None, "MainThread"),
        "orphaned": ("RLock", "journal_lock", None),
        "event": ("Event", "finished", None),
        "condition": ("Condition", "changed", None),
        "queue": ("Queue", "jobs", None),
        "semaphore": ("Semaphore", "seats", None),
        "join": ("join", None, "sleeper"),
    }, [])


def test_an_exit_that_waits_for_a_thread_names_it(python):
    assert waits_in(python, "shutdown") == ({"MainThread": ("join", None, "lingerer")}, [])


def test_a_wait_with_a_timeout_is_no_deadlock(python):
    if version_of(python) == (2, 7):
        pytest.skip("2.7's locks take no timeout")
    assert waits_in(python, "timed") == (
        {"patient": ("RLock", "accounts_lock", "impatient"), "impatient": ("RLock", "journal_lock", "patient")}, [])


def test_the_global_import_lock_has_its_holder(python):
    assert waits_in(python, "global_import") == ({"importer": ("import lock", None, "MainThread")}, [])


def test_a_module_that_is_being_imported_has_its_importer(python):
    module = None if version_of(python) == (2, 7) else "slow_module"
    assert waits_in(python, "module_import") == ({"second": ("import lock", module, "first")}, [])


def test_the_gil_has_its_holder(python):
    if is_free_threaded(python):
        pytest.skip("it has no GIL")
    with running(python, TARGETS / "python_locks.py", "gil") as target:
        wait_until(lambda: thread_files(target.pid, "syscall")[target.pid].startswith(PAUSE), "the GIL to be kept")

        def starved_wait():
            """It wakes every few milliseconds, and no holder is named while a thread moves."""
            wait = dump(target.pid)[0].get("starved", {}).get("waits_for", {})
            return "holder" in wait and wait

        wait = wait_until(starved_wait, "a wait for the GIL")
    assert (wait["kind"], wait["holder"]) == ("GIL", target.pid)


def frames_of(pid, function, *options):
    """The variables of each call of a function in the main thread."""
    frames = dump(pid, "--locals", *options)[0]["MainThread"]["frames"]
    return [frame.get("locals", {}) for frame in frames if frame["function"].rpartition(".")[2] == function]


def rounds(python, scene, count):
    with at_rest(python, "python_values.py", scene) as target:
        for _ in range(count):
            yield frames_of(target.pid, "holder")[0]
            nudge(target)
            assert target.stdout.readline() == "ready\n"
            await_rest(target.pid)


@reads_many_values
def test_random_values_are_shown_as_repr_shows_them(python):
    for values in rounds(python, "seeded", 6):
        assert len(values) > 10 and values == json.loads(Path("expected.json").read_text())


@reads_many_values
def test_damaged_objects_are_harmless(python):
    texts = []
    for values in rounds(python, "damaged", 12):
        assert values.pop("sound") == "'sound'" and len(values) == 8
        texts += values.values()
    assert all(text.startswith("[") and len(text) < 4000 and "\x1b" not in text for text in texts)
    assert any("<unreadable>" in text for text in texts)


@reads_many_values
def test_objects_cells_and_large_values(python):
    with at_rest(python, "python_values.py", "shapes") as target:
        [values], [outer], [inner] = (frames_of(target.pid, name) for name in ("shapes", "outer", "inner"))
        assert "/orders" not in pidprof("dump", "-f", "json", target.pid).stdout
        assert frames_of(target.pid, "shapes", "--frames", "python") == [values]
    assert inner == {"argument": "2", "local": "'cell'"}
    assert outer.pop("inner").startswith("<function ") and outer == {**inner, "plain": "'plain'"}
    assert values.pop("request").startswith("<__main__.Request method='GET' path='/orders/7731' field")
    assert values.pop("environ").startswith("{'PATH_INFO': '/orders/7731', 'HTTP_")
    expected = {
        "point": "<__main__.Point x=1.5>", "name": "<__main__.Name 'n'>", "huge": "<int of 5001 bits>",
        "counts": "<collections.defaultdict {'a': 1}>", "long_text": f"'{'x' * 256}'...", "deep": "[[[[...]]]]",
        "long_list": f"[{', '.join(map(str, range(16)))}, ...]", "a_class": "<class '__main__.Point'>",
        "a_module": "<module json>", "a_function": "<function hold>", "deleted": None}
    assert {name: values.get(name) for name in expected} == expected


@reads_many_values
def test_each_call_of_a_recursion_has_its_own_values(python):
    with at_rest(python, "python_values.py", "recursion") as target:
        depths = [values["depth"] for values in frames_of(target.pid, "recurse") if values]
    read = [int(depth) for depth in depths if depth != "<not read>"]
    assert 50 < len(read) <= 256 and read == list(range(600, 600 - len(read), -1))


def test_a_running_thread_is_read_at_one_instant(python):
    with running(python, TARGETS / "python_values.py", "running") as target:
        seen = [values for _ in range(10) for values in frames_of(target.pid, "running") if "before" in values]
    assert len(seen) >= 5
    assert all(int(values["after"]) - int(values["before"]) in (0, 1) for values in seen), seen


def test_containers_that_another_thread_changes_are_harmless(python):
    with running(python, TARGETS / "python_values.py", "changing") as target:
        texts = {values["shared"] for _ in range(10) for values in frames_of(target.pid, "changing")}
    assert len(texts) > 1 and all(text.startswith("[") and len(text) < 4000 for text in texts)
