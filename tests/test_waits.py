"""dump says what each thread waits for and who holds that, and names deadlocks: only true ones."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from support import (TARGETS, build, delaying, need, pidprof, record, refusal, run, running, state, thread_files,
                     wait_until)
from test_refusals import as_user, public  # noqa: F401 (a fixture)

STRIPPED_STATIC = ["-static", "-s"]


def dump(*arguments):
    return json.loads(pidprof("dump", "-f", "json", *arguments).stdout)


def threads_of(found):
    return {thread["name"]: thread for process in found["processes"] for thread in process["threads"]}


def await_rest(*pids):
    """Until no thread has run between two readings, and all sleep."""
    def reading():
        return [(thread_files(pid, "schedstat"), "running\n" in thread_files(pid, "syscall").values()) for pid in pids]

    def at_rest():
        first = reading()
        return first == reading() and not any(runs for _, runs in first)
    wait_until(at_rest, "the target to block")


def settled_dump(pid, *options):
    await_rest(pid)
    return dump(*options, pid)


def assert_cycle(found):
    threads = threads_of(found)
    left, right = threads["left"], threads["right"]
    assert (left["waits_for"]["holder"], right["waits_for"]["holder"]) == (right["tid"], left["tid"])
    assert found["deadlocks"] == [[left["tid"], right["tid"]]]
    return threads


@pytest.mark.parametrize("flags", [[], STRIPPED_STATIC], ids=["plain", "stripped_static"])
@pytest.mark.parametrize("kind", ["normal", "recursive", "errorcheck", "robust", "shared", "inheriting", "rwlock",
                                  "join"])
def test_a_cycle_through_each_kind_of_lock(kind, flags):
    with running(build("lock_waits.c", *flags), f"{kind} cycle") as target:
        threads = assert_cycle(settled_dump(target.pid))
    wait = threads["left"]["waits_for"]
    assert wait["kind"] == ("rwlock" if kind == "rwlock" else "mutex")
    assert wait.get("name") == (None if flags else "table_lock" if kind == "rwlock" else "second_lock")
    assert threads["bystander"]["waits_for"]["holder"] == threads["right" if kind == "rwlock" else "left"]["tid"]


@pytest.mark.parametrize("kind", ["recursive", "errorcheck", "robust", "errorcheck join"])
def test_musl_where_it_records_an_owner(kind):
    with running(build("lock_waits.c", compiler="musl-gcc"), f"{kind} cycle") as target:
        assert assert_cycle(settled_dump(target.pid))["left"]["waits_for"]["name"] == "second_lock"


def test_musl_where_it_records_none():
    with running(build("lock_waits.c", compiler="musl-gcc"), "normal cycle") as target:
        found = settled_dump(target.pid)
    wait = threads_of(found)["left"]["waits_for"]
    assert (wait["kind"], wait["name"]) == ("mutex", "second_lock") and "holder" not in wait and not found["deadlocks"]


@pytest.mark.quick
def test_the_deadlock_comes_first_in_words():
    with running(build("lock_waits.c"), "normal cycle") as target:
        await_rest(target.pid)
        text = pidprof("dump", target.pid).stdout
    assert text.splitlines()[1:3] == [
        'Deadlock: "left" waits for mutex second_lock, held by "right",',
        '          which waits for mutex first_lock, held by "left". 1 more thread waits behind them.']
    assert re.findall(r'^Thread \d+ "(\w+)"', text, re.M) == ["left", "right", "bystander", "lock_waits"]


def test_a_thread_that_is_stopped_for_its_registers_keeps_its_holder():
    with running(build("lock_waits.c", "-O0"), "normal cycle") as target:
        for _ in range(20):
            assert_cycle(settled_dump(target.pid))


def test_a_cycle_through_the_gil():
    script = """
import ctypes, threading
keeping_gil, releasing_gil, mutex = ctypes.PyDLL(None), ctypes.CDLL(None), ctypes.create_string_buffer(64)
locked = threading.Event()
def right():
    releasing_gil.pthread_mutex_lock(mutex)
    locked.set()
    while True:
        pass
def left():
    locked.wait()
    print("ready", flush=True)
    keeping_gil.pthread_mutex_lock(mutex)
for body in left, right:
    threading.Thread(target=body, name=body.__name__).start()
"""
    with running("/usr/bin/python3", "-c", script) as target:
        threads = assert_cycle(wait_until(lambda: (found := dump(target.pid))["deadlocks"] and found, "the deadlock"))
    assert threads["right"]["waits_for"]["kind"] == "GIL"


def test_python_locks_and_locals_in_a_core_file():
    script = """
import threading
def take_both(first, second, order):
    with first:
        both_hold.wait()
        second.acquire()
a, b, both_hold = threading.RLock(), threading.RLock(), threading.Barrier(3)
threading.Thread(target=take_both, args=(a, b, "/orders/7"), name="left").start()
threading.Thread(target=take_both, args=(b, a, 8), name="right").start()
both_hold.wait()
print("ready", flush=True)
"""
    with running("/usr/bin/python3", "-c", script) as target:
        await_rest(target.pid)
        run(need("gcore"), "-o", "core", target.pid)
    threads = assert_cycle(dump("--locals", "--core", f"core.{target.pid}"))
    assert [frame["locals"]["order"] for frame in threads["left"]["frames"] if frame["function"] == "take_both"] == \
        ["'/orders/7'"]


def test_a_woken_thread_waits_for_the_mutex_though_libc_has_no_debug_file():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc, "libc.so.6")
    with running(build("lock_waits.c"), "woken", env={**os.environ, "LD_LIBRARY_PATH": os.getcwd()}) as target:
        assert assert_cycle(settled_dump(target.pid))["left"]["waits_for"]["name"] == "guard"


@pytest.mark.parametrize("contained", [False, True])
def test_the_owner_of_a_lock_in_shared_memory_is_believed_only_outside_containers(contained):
    if contained and os.geteuid():
        pytest.skip("a PID namespace takes root")
    with running(*["unshare", "--pid", "--fork"] * contained, build("lock_waits.c"), "shared with child") as target:
        def child_of(pid):
            return int(thread_files(pid, "children")[pid])
        parent = child_of(target.pid) if contained else target.pid
        wait = settled_dump(parent)["processes"][0]["threads"][0]["waits_for"]
        assert wait.get("holder") == (None if contained else child_of(parent))


def test_a_pipe_that_a_hidden_process_may_write_has_no_holder(public):  # noqa: F811
    reading, writing = os.pipe()
    script = f"import os, signal\nif not os.fork(): signal.pause()\nos.close({writing})\n" \
             f"print('ready', flush=True)\nos.read({reading}, 1)"
    with running(*as_user(), "/usr/bin/python3", "-c", script, pass_fds=(reading, writing)) as target:
        await_rest(target.pid)
        found = json.loads(run(*as_user(), public, "dump", "-f", "json", target.pid).stdout)
    os.close(reading)
    os.close(writing)
    wait = found["processes"][0]["threads"][0]["waits_for"]
    assert "holder" not in wait and wait["detail"].startswith("at least 1 process")


def test_ids_in_a_container_are_translated():
    if os.geteuid():
        pytest.skip("a PID namespace takes root")
    with running(need("unshare"), "--pid", "--fork", "--mount-proc", build("lock_waits.c"),
                 "normal cycle") as outer:
        assert_cycle(settled_dump(int(thread_files(outer.pid, "children")[outer.pid])))


def test_a_cycle_with_a_timeout_is_no_deadlock():
    with running(build("lock_waits.c"), "timed") as target:
        found = settled_dump(target.pid)
    wait = threads_of(found)["left"]["waits_for"]
    assert not found["deadlocks"] and wait["holder"] == threads_of(found)["right"]["tid"]
    assert 900 < wait["seconds_left"] <= 1000


@pytest.mark.parametrize("flags", [[], STRIPPED_STATIC], ids=["plain", "stripped_static"])
def test_other_waits(flags):
    with running(build("lock_waits.c", *flags), "others") as target:
        found, text = settled_dump(target.pid), pidprof("dump", target.pid).stdout
    threads = threads_of(found)
    waits = {name: thread["waits_for"] for name, thread in threads.items()}
    assert found["deadlocks"] == [[threads["twice"]["tid"]]] and "which it holds itself" in text
    assert waits["consumer"]["kind"] == "condition variable" and "3 threads:" in text
    assert waits["indexer"]["detail"] == "held by 1 reader" and "holder" not in waits["indexer"]
    assert "has ended" in waits["bystander"]["detail"] and "holder" not in waits["bystander"]
    assert (waits["printer"]["kind"], waits["printer"]["holder"]) == ("stdio lock", target.pid)
    if flags:
        assert all(frame["address"].startswith("0x") for frame in threads["twice"]["frames"])
    else:
        assert (waits["consumer"]["name"], waits["ticket_taker"]["kind"]) == ("has_work", "semaphore")


def test_a_busy_healthy_process_has_no_deadlock():
    with running(build("lock_waits.c"), "healthy") as target:
        dumps = [dump(target.pid) for _ in range(150)]
    assert not any(found["deadlocks"] for found in dumps)
    assert any(thread.get("waits_for", {}).get("kind") == "mutex"
               for found in dumps for thread in found["processes"][0]["threads"])


def blocked_on_child(scene):
    return running("/usr/bin/python3", TARGETS / "descriptor_waits.py", scene)


@pytest.mark.parametrize("scene, kind, name", [
    ("pipe", "pipe", r"\[\d+\]"), ("any_child", "child", ""), ("flock", "file lock", ".*/spool"),
    ("writer_without_main_thread", "pipe", r"\[\d+\]"),
    ("posix_lock", "file lock", ".*/spool"), ("description_lock", "file lock", ".*/spool"),
    ("tcp", "socket", r"TCP 127.0.0.1:\d+ to 127.0.0.1:\d+"), ("unix", "socket", "Unix unnamed to shop.sock")])
def test_a_wait_for_another_process(scene, kind, name):
    with blocked_on_child(scene) as target:
        child = int(target.stdout.readline())
        await_rest(target.pid, child)
        found = dump("-s", target.pid)
    (wait,) = [process["threads"][0]["waits_for"] for process in found["processes"] if process["pid"] == target.pid]
    assert (wait["kind"], wait["holder"]) == (kind, child) and re.fullmatch(name, wait.get("name", ""))
    assert not found["deadlocks"] and wait.get("timeout_seconds") == (500 if scene == "tcp" else None)


def test_a_search_for_holders_that_runs_out_of_time_says_so():
    with blocked_on_child("pipe") as target:
        await_rest(target.pid, int(target.stdout.readline()))
        done = pidprof("dump", "-f", "json", target.pid, env=delaying("descriptor", 2600))
    wait = json.loads(done.stdout)["processes"][0]["threads"][0]["waits_for"]
    assert wait["kind"] == "pipe" and "holder" not in wait and "holders may be missing" in done.stderr


def test_a_pipe_with_two_writers_has_no_holder():
    with blocked_on_child("forgotten_end") as target:
        child = int(target.stdout.readline())
        wait = settled_dump(target.pid)["processes"][0]["threads"][0]["waits_for"]
    assert "holder" not in wait and set(re.findall(r"\d+", wait["detail"])) == {"2", str(target.pid), str(child)}


def test_a_cycle_through_processes_needs_them_all_in_view():
    with blocked_on_child("unread_output") as target:
        child = int(target.stdout.readline())
        await_rest(target.pid, child)
        assert not dump(target.pid)["deadlocks"]
        assert [sorted(cycle) for cycle in dump("-s", target.pid)["deadlocks"]] == [sorted([target.pid, child])]
        assert "waits for full pipe" in pidprof("dump", "-s", target.pid).stdout.split("\n\n")[0]


@pytest.mark.parametrize("options, deadlocks", [("", 1), ("-w 500", 0)])
def test_a_file_lock_with_an_alarm_is_no_deadlock(options, deadlocks):
    with running("bash", "-c", f"exec 8>spool; flock 8; echo ready; flock {options} spool true; :") as shell:
        wait_until(lambda: threads_of(dump("-s", shell.pid)).get("flock", {}).get("waits_for", {}).get("holder")
                   == shell.pid, "the wait")
        assert len(settled_dump(shell.pid, "-s")["deadlocks"]) == deadlocks


def test_a_timeout_outlasts_job_control():
    with running(build("lock_waits.c"), "timed") as target:
        await_rest(target.pid)
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: all(") T " in text for text in thread_files(target.pid, "stat").values()), "the stop")
        target.send_signal(signal.SIGCONT)
        assert threads_of(settled_dump(target.pid))["left"]["waits_for"]["seconds_left"] > 900


def test_an_epoll_set_and_its_timeout():
    with blocked_on_child("epoll") as target:
        await_rest(target.pid)
        assert re.search(r"waits for epoll set \(descriptor \d+\), 7 descriptors; timeout 250 s",
                         pidprof("dump", target.pid).stdout)


def test_titles_of_child_processes():
    with running("bash", "-c", '(exec -a "shop: worker 3" "$0" others); :', build("lock_waits.c")) as parent:
        assert '\n  shop: worker 3 others\n' in pidprof("dump", "-s", parent.pid).stdout
        assert "shop: worker 3 others" in [process["title"] for process in dump("-s", parent.pid)["processes"]]


def test_choosing_threads_keeps_the_deadlock():
    with running(build("lock_waits.c"), "normal cycle") as target:
        found = settled_dump(target.pid, "--thread", "^by")
        assert list(threads_of(dump("--thread", target.pid, target.pid))) == ["lock_waits"]
        assert "no thread matches" in pidprof("dump", "--thread", "absent", target.pid).stderr
    assert list(threads_of(found)) == ["bystander"] and len(found["deadlocks"]) == 1


def test_files_and_formats():
    with running(build("lock_waits.c"), "normal cycle") as target:
        await_rest(target.pid)
        assert not pidprof("dump", "-o", "d.json", "-o", "d.txt", target.pid).stdout
        assert "Deadlock" in pidprof("dump", "-o", "absent/d.txt", target.pid, status=1).stdout
        assert "give text or json" in refusal("dump", "-f", "svg", target.pid, status=64)
        assert state(target.pid) == "S"
    assert_cycle(json.loads(Path("d.json").read_text()))
    assert "Deadlock" in Path("d.txt").read_text()


def test_a_wall_profile_names_the_lock_or_the_file():
    with running(build("lock_waits.c"), "normal cycle") as target:
        await_rest(target.pid)
        pidprof("-d", "0.1", "-o", "p.pb.gz", target.pid)
        assert record(target.pid, "--by", "wall", "--focus", "[waiting in read]", seconds=0.1).share("main") == 100
        assert record(target.pid, "--by", "wall", "--ignore", "waiting in futex", seconds=0.1).share("main") == 100
        assert record(target.pid, "--by", "wall", "--focus", "waiting.*second_lock", seconds=0.1).share("left") == 100
    leaves = re.findall(r";\[waiting in (.*)\] ", pidprof("report", "--lines", "-f", "folded", "p.pb.gz").stdout)
    assert sorted(leaves) == ["futex on first_lock", "futex on first_lock", "futex on second_lock", "read on pipe"]
