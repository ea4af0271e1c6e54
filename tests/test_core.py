"""dump and maps read the kernel's and gcore's core files, and never take a wrong file for the right one."""

import gzip
import json
import os
import random
import shutil
import signal
import struct
import types
from pathlib import Path

import pytest

from support import PATIENCE, Stacks, build, need, nudge, pidprof, refusal, run, running, thread_files, wait_until
from test_no_harm_calls import core_files  # noqa: F401

SEGMENT = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_NOTE = 1, 4


def await_blocked(target):
    wait_until(lambda: all(call.split()[0].isdigit() for call in thread_files(target.pid, "syscall").values()),
               "every thread to block")


def gcore(target):
    await_blocked(target)
    run(need("gcore"), "-o", "gcore", target.pid, env={**os.environ, "DEBUGINFOD_URLS": ""})
    return Path(f"gcore.{target.pid}")


def await_core(target):
    assert target.wait(PATIENCE) < 0
    (core,) = Path("cores").iterdir()
    return core


@pytest.fixture
def crash(request):
    """Runs fatal.c to its crash, and gives the kernel's core."""
    options = request.getfixturevalue("core_files")

    def crash(how, *flags):
        with running(build("fatal.c", *flags), how, **options) as target:
            await_blocked(target)
            nudge(target)
            return await_core(target)
    return crash


@pytest.fixture(params=["kernel", "gcore"])
def core_of(request):
    """Gives a core of a command once it is ready, and the ids that its threads had."""
    options = request.getfixturevalue("core_files") if request.param == "kernel" else {}

    def core_of(*command, keeps=None):
        with running(*command, **options) as target:
            await_blocked(target)
            core_of.names = {name.strip(): tid for tid, name in thread_files(target.pid, "comm").items()}
            core_of.maps = Path(f"/proc/{target.pid}/maps").read_text()
            if keeps is not None:
                Path(f"/proc/{target.pid}/coredump_filter").write_text(hex(keeps))
            if request.param == "gcore":
                return gcore(target)
            target.send_signal(signal.SIGABRT)
            return await_core(target)
    core_of.writer = request.param
    return core_of


def dump(core, *options):
    return json.loads(pidprof("dump", "-f", "json", "--core", core, *options).stdout)


def threads(found):
    (process,) = found["processes"]
    return process["threads"]


def functions(thread):
    return [frame["function"] for frame in thread["frames"]]


def all_functions(found):
    return {name for thread in threads(found) for name in functions(thread)}


def culprit(found):
    (thread,) = [thread for thread in threads(found) if "fatal_signal" in thread]
    return thread


def in_order(thread, *names):
    frames = iter(functions(thread))
    return all(name in frames for name in names)


def segments(core):
    with open(core, "rb") as file:
        header = file.read(64)
        file.seek(struct.unpack_from("<Q", header, 32)[0])
        return list(SEGMENT.iter_unpack(file.read(SEGMENT.size * struct.unpack_from("<H", header, 56)[0])))


def patch(core, offset, data):
    with open(core, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("flags", [[], ["-static"], ["-no-pie"], ["-Wl,--build-id=none"]], ids=str)
def test_a_deadlock_with_its_stacks(core_of, flags):
    program = build("deadlock.c", *flags)
    found = dump(core_of(program, "two words", "x" * 100))
    by_id = {thread["tid"]: thread for thread in threads(found)}
    audit, transfer = core_of.names["audit"], core_of.names["transfer"]
    assert len(by_id) == 6 and not found.get("notes") and "[truncated]" not in all_functions(found)
    assert found["processes"][0]["title"] == f"{program} two words {'x' * 100}"
    assert [sorted(cycle) for cycle in found["deadlocks"]] == [sorted([audit, transfer])]
    assert in_order(by_id[audit], "audit", "start_thread")
    assert (by_id[audit]["state"], by_id[audit]["syscall"]) == ("sleeping", "futex")
    assert (by_id[audit]["waits_for"]["name"], by_id[audit]["waits_for"]["holder"]) == ("accounts", transfer)
    fatal = [thread["fatal_signal"] for thread in by_id.values() if "fatal_signal" in thread]
    assert fatal == (["SIGABRT"] if core_of.writer == "kernel" else [])


def test_a_stripped_program_is_unwound_to_its_root(core_of):
    found = dump(core_of(build("deadlock.c", "-s")))
    assert len(found["deadlocks"]) == 1 and not {"[truncated]", "audit"} & all_functions(found)
    assert any(name.startswith("deadlock+0x") for name in all_functions(found))


def test_python_frames_and_thread_names(core_of):
    Path("waits.py").write_text("import threading\n"
                                "def serve():\n"
                                "    print('ready', flush=True)\n"
                                "    input()\n"
                                "worker = threading.Thread(target=serve, name='worker')\n"
                                "worker.start()\n"
                                "worker.join()\n")
    main, worker = threads(dump(core_of("/usr/bin/python3", Path("waits.py").absolute())))
    assert worker["name"] == "worker"
    assert [frame["line"] for frame in worker["frames"] if frame["function"] == "serve"] == [4]
    assert "<module>" in functions(main) and "serve" not in functions(main)


@pytest.mark.parametrize("how, fatal, inner", [
    ("store", "SIGSEGV", []),
    ("abort", "SIGABRT", ["abort"]),
    ("handled", "SIGABRT", ["abort", "on_crash"]),
    ("overflow", "SIGSEGV", ["recurse", "[frames omitted]", "recurse"]),
    ("handled-overflow", "SIGABRT", ["on_crash", "recurse", "[frames omitted]"]),
    ("call", "SIGSEGV", []),
    ("sparse", "SIGSEGV", []),
])
def test_the_fatal_signal_and_its_thread(crash, how, fatal, inner):
    found = dump(crash(how))
    thread = culprit(found)
    assert thread["fatal_signal"] == fatal and thread["tid"] != found["processes"][0]["pid"]
    assert thread["state"] == "running" and "syscall" not in thread
    assert in_order(thread, *inner, "misbehave", "culprit", "start_thread")
    assert ("jumped to 0x0," in str(found.get("notes"))) == (how == "call")


def test_a_crash_in_the_vdso(crash):
    thread = culprit(dump(crash("vdso")))
    assert thread["frames"][0]["module"] == "[vdso]" and in_order(thread, "misbehave", "culprit")


def test_a_signal_that_only_stopped_gdb_is_not_fatal():
    run(need("gdb"), "-nx", "-batch", "-ex", "run", "-ex", "gcore stopped", "--args", build("fatal.c"), "handled",
        input="\n", env={**os.environ, "DEBUGINFOD_URLS": ""})
    found = dump("stopped")
    assert "misbehave" in all_functions(found) and not any("fatal_signal" in thread for thread in threads(found))


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=str)
@pytest.mark.parametrize("fate", ["removed", "rebuilt", "fifo"])
def test_another_file_gives_no_names_and_root_finds_the_right_one(core_of, flags, fate):
    program = build("deadlock.c", *flags)
    core = core_of(program)
    kept = Path("root", *program.parts[1:])
    kept.parent.mkdir(parents=True)
    program.rename(kept)
    if fate == "rebuilt":
        build("deadlock.c", *flags, "-Daudit=fraud", "-Dtransfer=withdraw")
    elif fate == "fifo":
        os.mkfifo(program)
    found = dump(core)
    assert [note for note in found["notes"] if note.startswith(f"{program} ") and "--root" in note]
    own = {frame["function"] for thread in threads(found) for frame in thread["frames"]
           if frame.get("module") == "deadlock"}
    assert own and all(name.startswith("deadlock+0x") for name in own)
    if flags:
        shutil.copytree("root", "copy")
    found = dump(core, "--root", "copy" if flags else "root")
    assert "audit" in all_functions(found) and not found.get("notes")


def test_a_core_without_first_pages_trusts_no_file(core_of):
    found = dump(core_of(build("deadlock.c"), keeps=0x3))
    assert "coredump_filter" in str(found["notes"]) and all_functions(found) == {"[truncated]"}


def test_a_core_with_all_the_code_needs_no_program(core_of):
    program = build("deadlock.c", "-rdynamic")
    core = core_of(program, keeps=0x3f)
    program.unlink()
    assert "main" in all_functions(dump(core)) and "[truncated]" not in all_functions(dump(core))


def test_more_segments_than_the_header_can_count(crash):
    core = crash("store")
    extra = [(PT_LOAD, 4, 0, (1 << 32) + 8192 * i, 0, 0, 4096, 4096) for i in range(70000)]
    table, end, before = extra + segments(core)[::-1], core.stat().st_size, dump(core)
    patch(core, end, struct.pack("<44xI16x", len(table)) + b"".join(SEGMENT.pack(*each) for each in table))
    patch(core, 32, struct.pack("<QQ", end + 64, end))
    patch(core, 56, struct.pack("<HHH", 0xffff, 64, 1))
    assert dump(core) == before
    assert len(sizes(core, "size")) == len(table) - 1


def test_a_forged_crowd_of_deep_stacks_is_cut_off(crash):
    core = crash("overflow")
    table, end = segments(core), core.stat().st_size
    assert table[0][0] == PT_NOTE
    notes = core.read_bytes()[table[0][2]:][:table[0][5]]
    first = notes[:20 + struct.unpack_from("<I", notes, 4)[0]]
    notes += b"".join(first[:52] + struct.pack("<i", (1 << 24) + i) + first[56:] for i in range(50000))
    patch(core, end, notes)
    patch(core, 64, SEGMENT.pack(PT_NOTE, 0, end, 0, 0, len(notes), 0, 4))
    done = pidprof("dump", "--core", core)
    assert "50002 threads" in done.stdout and "misbehave" in done.stdout and "threads have none" in done.stderr


def test_gcore_from_outside_a_pid_namespace():
    unshare = [need("unshare"), "--user", "--map-root-user", "--pid", "--fork"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("PID namespaces are not allowed here")
    with running(*unshare, build("deadlock.c")) as parent:
        target = types.SimpleNamespace(pid=int(thread_files(parent.pid, "children")[parent.pid]))
        found = dump(gcore(target))
        assert {thread["tid"] for thread in threads(found)} == set(thread_files(target.pid, "comm"))
    locked = [thread["tid"] for thread in threads(found) if {"audit", "transfer"} & set(functions(thread))]
    assert [sorted(cycle) for cycle in found["deadlocks"]] == [sorted(locked)]


def sizes(core, column):
    rows = Stacks.parse(pidprof("maps", "--core", core, "--by", column, "-f", "folded", "-o", "-").stdout)
    return {int(name.split()[0], 16): (kind, size) for (kind, name), size in rows.items()}


def test_maps_agree_with_proc(core_of):
    program = build("deadlock.c")
    core = core_of(program)
    shown = sizes(core, "size")
    live = {int(line.split("-")[0], 16): line.split() for line in core_of.maps.splitlines()}
    files = {start for start, fields in live.items() if fields[-1].startswith("/")}
    assert files <= set(shown) <= set(live) and (core_of.writer == "gcore" or set(shown) == set(live))
    for start, (kind, size) in shown.items():
        assert start + size == int(live[start][0].split("-")[1], 16)
        assert start not in files or kind == live[start][-1]
    assert [kind for kind, _ in shown.values()].count("stacks") == 6
    dumped = sum(segment[5] for segment in segments(core) if segment[0] == PT_LOAD)
    assert sum(size for _, size in sizes(core, "dumped").values()) == dumped
    assert "one of size, dumped" in refusal("maps", "--core", core, "--by", "resident", status=64)


def test_a_truncated_core_gives_what_it_has(crash):
    core = crash("store")
    (notes,) = [segment for segment in segments(core) if segment[0] == PT_NOTE]
    os.truncate(core, core.stat().st_size // 2)
    found = dump(core)
    assert "truncated" in found["notes"][0] and len(threads(found)) == 2
    assert functions(culprit(found)) == ["misbehave", "[truncated]"]
    assert "truncated" in pidprof("maps", "--core", core).stdout
    for size in notes[2] + 10, 100, 30:
        os.truncate(core, size)
        assert "truncated" in refusal("dump", "--core", core)
    os.truncate(core, 0)
    assert "empty" in refusal("dump", "--core", core)


def test_damage_to_a_real_core_gives_a_dump_or_a_refusal(crash):
    core = crash("handled")
    parts = [(0, 2048), *((segment[2], min(segment[5], 2048)) for segment in segments(core) if segment[5])]
    chance, whole, statuses = random.Random(1), core.read_bytes(), set()
    for _ in range(30):
        places = [start + chance.randrange(size) for start, size in parts[:2] * 4 + parts]
        for place in places:
            patch(core, place, chance.randbytes(1))
        statuses.add(pidprof("dump", "--core", core, status=None).returncode)
        for place in places:
            patch(core, place, whole[place:place + 1])
    assert 0 in statuses and statuses <= {0, 1}


@pytest.mark.parametrize("command", ["dump", "maps"])
def test_what_is_no_core_of_ours_is_refused(command):
    header = bytearray(build("deadlock.c").read_bytes()[:4096])
    header[16] = 4
    Path("arm").write_bytes(header[:18] + b"\x28" + header[19:])
    Path("narrow").write_bytes(header[:4] + b"\x01" + header[5:])
    Path("core.gz").write_bytes(gzip.compress(header))
    Path("core.zst").write_bytes(b"\x28\xb5\x2f\xfd" + bytes(100))
    Path("text").write_text("Segmentation fault\n")
    os.mkfifo("fifo")
    for name, words in {"arm": "another kind of CPU", "narrow": "32-bit", "core.gz": "gzip -dc", ".": "directory",
                        "core.zst": "zstd -dc", "text": "not a core", "deadlock": "a program or library",
                        "fifo": "not a regular file", "absent": "No such file"}.items():
        assert words in refusal(command, "--core", name)


@pytest.mark.parametrize("arguments, words", [
    ("dump --core c 2147483647", "both a PID and --core"), ("dump --core c -s", "--subprocesses needs"),
    ("dump --core c --kernel", "--kernel needs"), ("maps --core c --every 1", "--every needs"),
    ("dump --root . 2147483647", "add --core"), ("dump --core c -o ./c", "is the core file"),
])
def test_bad_usage(arguments, words):
    Path("c").write_text("kept")
    assert words in refusal(*arguments.split(), status=64)
