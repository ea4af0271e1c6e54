"""Python stacks, on each interpreter that is installed."""

import contextlib
import os
import pstats
import re
import shutil
import struct
from pathlib import Path

import pytest

import tools
from interpreters import DEBIAN, PYTHONS, candidates, describe, is_free_threaded, pythons, version_of
from support import (ARM64, PAUSE, READ, ROOT, TARGETS, Stacks, await_ticks, build, finish, need, nudge, pidprof,
                     record, run, running, sampling, thread_files, wait_until)

every_python = pytest.mark.parametrize("python", PYTHONS)
some_pythons = pytest.mark.parametrize("python", pythons("debian", "2.7", "3.10", "3.14"))

LAYERS = ["<module>", "outer", "Shelf.__init__", "Shelf.ordered", "weigh", "produce"]
READ_INPUT = READ + "0x0 "
WIDER_MUTEXES = 16 if ARM64 else 0  # the GIL has two


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PYTHONPATH", str(TARGETS))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


def await_call(pid, call):
    wait_until(lambda: thread_files(pid, "syscall")[pid].startswith(call), "the target to block")


@contextlib.contextmanager
def blocked(*command, **options):
    with running(*command, **options) as target:
        await_call(target.pid, READ_INPUT)
        yield target


def stack_of(pid, *options):
    [stack] = record(pid, "--by", "wall", *options, seconds=0.05)
    return stack


def view(*options):
    return Stacks.parse(pidprof("report", "-f", "folded", *options, "saved.pb.gz").stdout)


def is_python(frame):
    return frame.endswith((".py)", ">)"))


def layers(python):
    """The Python frames of layers.py."""
    names = LAYERS if version_of(python) >= (3, 11) else [name.rpartition(".")[2] for name in LAYERS]
    return (*(f"{name} (layers.py)" for name in names), "stay (target.py)")


def config(python, name):
    return run(python, "-c", f"import sysconfig; print(sysconfig.get_config_var('{name}'))").stdout.strip()


def need_development_files(python):
    if python == DEBIAN:
        tools.install("libpython")


def paragraphs(dump):
    return dump.split("\n\n")


@every_python
def test_python_frames_lie_among_native_ones(python):
    with blocked(python, TARGETS / "layers.py") as target:
        pidprof("-d", 0.05, "-o", "saved.pb.gz", target.pid)
    [mixed], [pure], [native] = view(), view("--frames", "python"), view("--frames", "native")
    assert pure == layers(python) == tuple(filter(is_python, mixed))
    assert mixed[0] == pure[0] and "read" in mixed[-1]
    between = mixed[mixed.index(pure[3]) + 1:mixed.index(pure[4])]
    assert any("sorted" in frame for frame in between), mixed
    assert set(mixed[:mixed.index(pure[-1])]) - set(between) <= set(pure), mixed
    assert not any(map(is_python, native)) and native[0] == "_start" and set(between) <= set(native)
    assert any("PyEval_EvalFrame" in frame for frame in native)


@every_python
def test_lines(python):
    source = (TARGETS / "layers.py").read_text().splitlines()
    lines = {line.partition("# in ")[2]: number for number, line in enumerate(source, 1)}
    with blocked(python, TARGETS / "layers.py") as target:
        dump = pidprof("dump", target.pid).stdout
    shown = re.findall(r"^ +(?:Shelf\.)?(\S+) .*/layers\.py:(\d+)$", dump, re.M)
    assert {name: int(number) for name, number in shown} == {name: lines[name] for name in lines if name}, dump


@every_python
def test_names_of_each_width(python):
    names = ["plain"] if version_of(python) < (3,) else ["größe", "测量", "𠮷"]
    source = "from target import stay\n"
    for name, callee in zip(names, [*names[1:], "stay"]):
        source += f"def {name}():\n    {callee}()\n"
    Path("übung.py").write_text(f"{source}{names[0]}()\n")
    with blocked(python, "übung.py") as target:
        assert stack_of(target.pid, "--frames", "python")[1:-1] == tuple(f"{name} (übung.py)" for name in names)


@every_python
@pytest.mark.parametrize("how, depth", [("direct", 100), ("direct", 5000), ("through_c", 300)])
def test_recursion(python, how, depth):
    with blocked(python, TARGETS / "descent.py", depth, how) as target:
        stack = stack_of(target.pid, "--frames", "python")
    assert (stack[0], stack[-1]) == ("<module> (descent.py)", "stay (target.py)")
    count, markers = stack.count(f"{how} (descent.py)"), {frame for frame in stack if not is_python(frame)}
    assert (count == depth and not markers) or (100 < count <= depth and len(markers) == 1 and depth > 100)
    assert "[truncated]" not in markers


@every_python
def test_dump_names_threads_and_marks_the_gil(python):
    def have_begun():
        """start() returns before a thread has its name or its function, and it needs the GIL for both."""
        threads = paragraphs(pidprof("dump", target.pid).stdout)
        asleep = [text for text in threads if re.search("nanosleep|select", text)]
        return all(any(f" {name} " in text for text in asleep) for name in ("want", "doze"))

    def dump_once_settled():
        threads = paragraphs(pidprof("dump", target.pid).stdout)
        wanter = [text for text in threads if '"wanter"' in text]
        return (is_free_threaded(python) or "GIL" in wanter[0]) and threads

    with blocked(python, TARGETS / "staff.py") as target:
        wait_until(have_begun, "the threads to sleep")
        nudge(target)
        await_call(target.pid, PAUSE)
        threads = wait_until(dump_once_settled, "a thread to want the GIL")
    [hog], [wanter], [dozer] = ([text for text in threads if f" {name} " in text] for name in ("hog", "want", "doze"))
    [native] = [text for text in threads if text.startswith("Thread") and ".py" not in text]
    assert '"MainThread"' in hog and '"a name longer than the kernel\'s größe"' in dozer
    assert "pause" in native and "GIL" not in native + dozer
    if is_free_threaded(python):
        assert "GIL" not in hog + wanter
    else:
        assert re.search("hold.* the GIL", hog) and re.search("wait.* the GIL", wanter)


def test_the_gil_of_a_python_from_before_3_7_4():
    early = [path for path in candidates()
             if describe(path) == (3, 7, 0) and re.fullmatch(r"Python 3\.7\.[0-3]\n", run(path, "-V").stdout)]
    test_dump_names_threads_and_marks_the_gil(early[0] if early else need("Python 3.7.3"))


def dump_of_imitation(*flags, compiler="gcc"):
    with blocked(build("python_imitation.c", "-rdynamic", *flags, compiler=compiler)) as target:
        return pidprof("dump", target.pid)


@pytest.mark.parametrize("size, holder_at", [(1424, 1392), (1520, 1480)])
def test_the_size_of_the_runtime_tells_where_3_7_has_its_gil(size, holder_at):
    flags = f"-DRUNTIME_BYTES={size + WIDER_MUTEXES}", f"-DHOLDER_AT={holder_at + WIDER_MUTEXES}"
    assert "holds the GIL" in dump_of_imitation(*flags).stdout


def test_an_unknown_3_7_gets_a_notice():
    done = dump_of_imitation("-DRUNTIME_BYTES=1600", "-DHOLDER_AT=1480")
    assert "does not know this build of Python 3.7" in done.stderr and "GIL" not in done.stdout


@pytest.mark.parametrize("flags", [[], ["-DSECOND_THREAD"], ["-DOLD_MUSL"]], ids=["alone", "threads", "old"])
def test_a_blocked_thread_is_matched_to_its_state_on_musl(flags):
    assert dump_of_imitation(*flags, compiler="musl-gcc").stdout.count("holds the GIL") == 1


@some_pythons
def test_work_in_c_is_shown_and_holds_no_gil(python):
    with running(python, TARGETS / "squeeze.py") as target:
        with sampling("-r", 500, "-o", "saved.pb.gz", target.pid) as profiler:
            await_ticks(profiler, 400)
            finish(profiler)
    cpu, gil = view("--threads"), view("--by", "gil")
    assert cpu.share("squeeze (squeeze.py)", "deflate") > 10
    assert all("squeezer" in stack[1] for stack in cpu if "deflate" in stack)
    assert gil.share("compute (squeeze.py)") > 80 and not gil.weight("deflate")


def false_calls(stack, version):
    """In churn.py a function's name says who calls it."""
    names = [frame.split()[0] for frame in stack if is_python(frame)]
    for caller, callee in zip([None, *names], names):
        expected = callee.rpartition("_")[0] or "<module>" if callee.startswith("run") else caller
        # Up to 3.8 throw() passes over a generator that delegates, in Python's own tracebacks too.
        if version <= (3, 8) and (caller, callee) == ("run_delegates", "run_delegates_outer_inner"):
            continue
        if caller != expected and (caller or stack[0] != "[truncated]"):
            yield caller, callee
    for frame in stack:
        if re.match(r"run_fleeting_(\d)\S* \(fleeting(?!\1)", frame):
            yield frame


@every_python
def test_no_call_that_never_happened(python):
    with running(python, TARGETS / "churn.py") as target:
        with sampling("-r", 5000, "-o", "saved.pb.gz", target.pid) as profiler:
            await_ticks(profiler, 4000)
            finish(profiler)
    pure, mixed = view("--frames", "python", "--by", "wall"), view("--by", "wall")
    assert not [";".join(stack) for stack in pure + mixed if any(false_calls(stack, version_of(python)))]
    # 3.9 itself cuts the chain of frames during throw().
    cpu = view("--ignore", "gen_throw") if version_of(python) == (3, 9) else view()
    assert cpu.share("run (churn.py)") > 90 and cpu.share("[truncated]") < 5
    assert any("fleeting" in stack[-1] for stack in pure)
    # Native code leads to Python only where the target asks it to.
    for stack in (stack for stack in mixed if stack[0] != "[truncated]"):
        last = max((at for at, frame in enumerate(stack) if is_python(frame)), default=0)
        if "run_sorts_key (churn.py)" in stack:
            assert any("sorted" in frame for frame in stack[:last]), stack
        if "run_fleeting" in stack[last] and stack[last][13].isdigit():
            assert all(map(is_python, stack[1:last])), stack


@pytest.mark.parametrize("python", pythons("debian", "3.9", "3.10", "3.11", "3.12", "3.15"))
def test_throw_into_a_generator_that_delegates(python):
    Path("throw.py").write_text("from target import stay\n"
                                "def inner():\n    try: yield\n    finally: stay()\n"
                                "def outer(): yield from inner()\n"
                                "generator = outer(); next(generator); generator.throw(KeyError)\n")
    with blocked(python, "throw.py") as target:
        stack = stack_of(target.pid)
    assert stack[0] == ("[truncated]" if version_of(python) == (3, 9) else "<module> (throw.py)")
    assert tuple(filter(is_python, stack))[-3:] == ("outer (throw.py)", "inner (throw.py)", "stay (target.py)")
    assert all("read" in frame for frame in stack[stack.index("inner (throw.py)") + 2:]), stack


@pytest.mark.parametrize("python", pythons("debian", "2.7", "3.8", "3.12"))
@pytest.mark.parametrize("linking", ["shared", "static"])
def test_embedded(python, linking):
    need_development_files(python)
    name = config(python, "LDLIBRARY" if linking == "shared" else "LIBRARY")
    library = Path(config(python, "LIBPL" if linking == "static" or python == DEBIAN else "LIBDIR")) / name
    if not library.exists() or (library.suffix == ".a") != (linking == "static"):
        pytest.skip(f"{python} has no {linking} library")
    libraries = " ".join(config(python, name) for name in ("LIBS", "SYSLIBS", "MODLIBS")).split()
    host = build("python_host.c", "-no-pie", "-rdynamic", library, f"-Wl,-rpath,{library.parent}",
                 *(word for word in libraries if word.startswith("-l")))
    with blocked(host, TARGETS / "layers.py", env={**os.environ, "PYTHONHOME": config(python, "prefix")}) as target:
        stack = stack_of(target.pid)
    assert tuple(filter(is_python, stack)) == layers(python)
    assert stack.index("main") < stack.index("host_request") < stack.index("<module> (layers.py)")


def own_copy(python):
    """Copies the file that holds the interpreter. Gives the copy, and a command that runs it."""
    maps = run(python, "-c", "print(open('/proc/self/maps').read())").stdout
    library = re.search(r"/\S*/libpython\S*", maps)
    copy = Path(shutil.copy(library[0] if library else python, ".")).absolute()
    return copy, ["env", f"PYTHONHOME={config(python, 'prefix')}",
                  *([f"LD_PRELOAD={copy}", python] if library else [copy])]


@some_pythons
def test_deleted_interpreter(python):
    copy, command = own_copy(python)
    with blocked(*command, TARGETS / "layers.py") as target:
        copy.unlink()
        assert f"{copy} (deleted)" in Path(f"/proc/{target.pid}/maps").read_text()
        assert stack_of(target.pid, "--frames", "python") == layers(python)


@some_pythons
def test_mount_and_pid_namespace(python):
    unshare = [need("unshare"), *(["-r"] if os.geteuid() else []), "--mount", "--pid", "--fork"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    copy, command = own_copy(python)
    inside = copy.rename("inside")
    shutil.copy(need("true"), copy)
    with running(*unshare, "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', inside, copy, *command,
                 TARGETS / "layers.py") as parent:
        pid = int(run(need("pgrep"), "-P", parent.pid).stdout)
        await_call(pid, READ_INPUT)
        assert stack_of(pid, "--frames", "python") == layers(python)
        assert '"MainThread"' in pidprof("dump", pid).stdout


@every_python
def test_from_its_start(python):
    with sampling("-r", 1000, "-o", "saved.pb.gz", "--", python, TARGETS / "layers.py") as profiler:
        assert profiler.stdout.readline() == "ready\n"
        await_ticks(profiler, 50)
        finish(profiler, None)
    assert view("--by", "wall").weight(*layers(python))


@every_python
def test_forked_child(python):
    with blocked(python, "-W", "ignore", TARGETS / "forks.py") as target:
        with sampling("-s", "-r", 500, "-o", "saved.pb.gz", target.pid) as profiler:
            nudge(target)
            assert target.stdout.readline() == "ready\n"
            await_ticks(profiler, 300)
            finish(profiler)
    stacks = view("--frames", "python")
    assert stacks.weight("fork (forks.py)", "in_child (forks.py)")
    assert stacks.weight("fork (forks.py)", "in_parent (forks.py)")


def claiming_version(version):
    """The command of a copy of Debian's Python that gives another version."""
    copy, command = own_copy(DEBIAN)
    symbol = re.search(r"^(\w+) . Py_Version$", run(need("nm"), "-D", copy).stdout, re.M)
    if not symbol:
        pytest.skip("this Python has no Py_Version")
    address = int(symbol[1], 16)
    segments = re.findall(r"LOAD +(\w+) (\w+)", run(need("readelf"), "-lW", copy).stdout)
    start, offset = max((int(start, 16), int(offset, 16)) for offset, start in segments if int(start, 16) <= address)
    with open(copy, "r+b") as file:
        file.seek(address - start + offset)
        file.write(struct.pack("<Q", version))
    return command


def test_an_unknown_version_is_left_out_of_a_census_of_several():
    with blocked(*claiming_version(0x036300f0), TARGETS / "layers.py") as unknown, \
            blocked(DEBIAN, TARGETS / "layers.py") as known:
        census = pidprof("objects", "--threads", unknown.pid, known.pid).stdout
        assert "Python 3.99" in pidprof("objects", unknown.pid, status=1).stderr
    assert re.search(r"1 of the processes could not be read.*Python\s+3.99", census, re.S) and "dict" in census


@pytest.mark.parametrize("version, named", [(0x036300f0, "Python 3.99"), (0x030b00a1, "pre-release of Python 3.11")])
def test_unknown_version_gets_a_notice_and_native_frames(version, named):
    with blocked(*claiming_version(version), TARGETS / "layers.py") as target:
        for done in pidprof("dump", target.pid), pidprof("-d", 0.05, "-f", "folded", "-o", "-", target.pid):
            assert done.stderr.count(named) == 1
            assert "_PyEval_EvalFrameDefault" in done.stdout and "(layers.py)" not in done.stdout


@pytest.fixture
def default_pstats():
    shutil.copy(TARGETS / "layers.py", "übung.py")
    with blocked(DEBIAN, "übung.py") as target:
        pidprof("-d", 0.05, target.pid)
    [path] = Path().glob("*.pstats")
    return path


def test_pstats_is_a_default_file(default_pstats):
    stats = pstats.Stats(str(default_pstats)).stats
    [(key, figures)] = [item for item in stats.items() if item[0][2] == "outer"]
    assert key[1] == (TARGETS / "layers.py").read_text().splitlines().index("def outer():") + 1
    assert figures[2] == 0 < figures[3] and [caller[2] for caller in figures[4]] == ["<module>"]


@pytest.mark.parametrize("python", pythons("2.7", "3.6", "3.15"))
def test_pstats_loads_in_other_pythons(python, default_pstats):
    script = "import pstats, sys; pstats.Stats(sys.argv[1]).sort_stats('cumulative').print_stats().print_callers()"
    assert "(weigh)" in run(python, "-c", script, default_pstats).stdout


@pytest.mark.parametrize("reader, options", [("gprof2dot", ["-f", "pstats"]),
                                             ("pyprof2calltree", ["-o", "/dev/stdout", "-i"])])
def test_pstats_loads_in_readers(reader, options, default_pstats):
    assert "weigh" in run(need(reader), *options, default_pstats).stdout


@every_python
def test_layouts_agree_with_the_headers(python):
    need_development_files(python)
    if not (Path(config(python, "INCLUDEPY")) / "Python.h").exists():
        pytest.skip(f"{python} has no headers")

    def entries(text):
        """Without what the target publishes, which may change in a patch release."""
        for entry in re.findall(r"^{$.*?^},$", text, re.M | re.S):
            published = re.findall(r"struct layout, (\w+)", entry)
            yield [line for line in entry.splitlines() if not any(f".{name} =" in line for name in published)]

    printed = run(ROOT / "scripts" / "python-layouts", python).stdout
    moved = "gil_size|runtime_size|runtime_current_thread" + "|interpreter_size" * (version_of(python) >= (3, 12))
    [probed] = entries(re.sub(rf"({moved}) = (\d+)", lambda it: f"{it[1]} = {int(it[2]) - WIDER_MUTEXES}", printed))
    assert probed in list(entries((ROOT / "src/runtimes/python/layouts.inc").read_text()))
