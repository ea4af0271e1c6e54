"""Names come from the file that is mapped, wherever it now is, and never from another."""

import os
import random
import re
import shutil
import struct
import sys
import tempfile
from pathlib import Path

import pytest

from support import (PIDPROF, Stacks, await_ticks, build, finish, need, nudge, order, pidprof, record, run, running,
                     sampling, started, wait_until)
from test_stacks import CHAIN, assert_whole, await_call, every_way, stacks_in, staying

NOBODY = ["--reuid=65534", "--regid=65534", "--clear-groups"]
NO_INLINES = "main;outer;inner;stay"
UNNAMED = r"(chain\+0x[0-9a-f]+;){4}"


def plugin(name, local, *flags):
    return build("plugin.c", "-shared", "-fPIC", f"-DLOCAL={local}", *flags, name=name)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run(need("readelf"), "-n", program).stdout)[1]


def split_debug(program, debug, *options):
    Path(debug).parent.mkdir(parents=True, exist_ok=True)
    run(need("objcopy"), "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", *options, program)


def unshare(*options):
    command = [need("unshare"), *(["-r"] if os.geteuid() else []), *options]
    if run(*command, "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    return command


@pytest.fixture(params=["root", "ordinary user"])
def user(request, monkeypatch):
    """The words that run a command as the user, in a folder that the user can read and that holds pidprof."""
    if request.param == "root" and os.geteuid():
        pytest.skip("only root can use map_files")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        monkeypatch.chdir(folder)
        shutil.copy(PIDPROF, "pidprof")
        yield [] if request.param == "root" or os.geteuid() else [need("setpriv"), *NOBODY]


def stack_for(user, pid):
    def sampled():
        folded = run(*user, "./pidprof", "-d", "50ms", "--by", "wall", "-f", "folded", "-o", "-", pid).stdout
        return [stack for stack, _ in Stacks.parse(folded).most_common() if not stack[0].startswith("[un")]
    return ";".join(wait_until(sampled, "a sample")[0])


@every_way
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-no-pie"), ("gcc", "-static"), ("gcc", "-static-pie"), ("gcc", "-Wl,--build-id=none"),
    ("clang", "-fuse-ld=lld"), ("clang", "-fuse-ld=lld -no-pie"), ("musl-gcc", "-pie"), ("musl-gcc", "-static")])
def test_ways_of_linking(compiler, flags, how):
    if "lld" in flags:
        need("ld.lld")
    assert_whole(stacks_in(build("chain.c", *flags.split(), compiler=compiler), how=how), CHAIN)


def test_path_with_spaces_and_the_deleted_mark(user):
    Path("a folder").mkdir()
    library = plugin("a folder/my lib.so (deleted)", "original")
    with staying(*user, build("plugin_host.c", name="a folder/my host"), library) as target:
        assert_whole([stack_for(user, target.pid)], "main;plugin_enter;original;stay")


@pytest.mark.parametrize("ids", ["sha1", "none"])
@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_files_changed_on_disk(user, change, ids):
    flag = f"-Wl,--build-id={ids}"
    host, library = build("plugin_host.c", flag), plugin("plugin.so", "original", flag)
    with staying(*user, host, library) as target:
        host.unlink()
        library.unlink()
        if change == "replaced":
            build("chain.c", flag, name=host)
            plugin(library, "impostor", flag)
        stack = stack_for(user, target.pid)
    # Without map_files only the loaded part of the library is left, which has no local names.
    assert re.match(r"_start;.*;main;plugin_enter;(original|plugin.so\+0x\w+);stay;", stack)
    assert "original" in stack or user or os.geteuid()


def test_library_written_over_during_a_capture():
    library, other = plugin("plugin.so", "original"), plugin("other.so", "impostor")
    with staying(build("plugin_host.c"), library) as target:
        with sampling("--by", "wall", "-o", "out.folded", target.pid) as profiler:
            with library.open("r+b") as file:
                file.write(other.read_bytes())
            finish(profiler)
    stacks = Stacks.read("out.folded")
    assert stacks.weight("main", "stay") and not stacks.weight("impostor")


def test_mount_and_pid_namespace(user):
    inside, outside = plugin("inside.so", "original"), plugin("plugin.so", "impostor")
    command = [*user, need("unshare"), "-r", "--mount", "--pid", "--fork"]
    if run(*command, "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    with staying(*command, "sh", "-c", 'mount --bind "$1" "$2" && exec "$0" "$2"',
                 build("plugin_host.c"), inside, outside, how="run") as parent:
        pid = run(need("pgrep"), "-P", parent.pid).stdout.strip()
        assert_whole([stack_for(user, pid)], "main;plugin_enter;original;stay")


def test_chroot(user):
    Path("jail").mkdir()
    plugin("jail/plugin.so", "original")
    if run(*user, need("unshare"), "-r", "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    with staying(*user, "unshare", "-r", build("plugin_host.c"), "/plugin.so", JAIL="jail") as target:
        assert_whole([stack_for(user, target.pid)], "main;plugin_enter;original;stay")


@pytest.mark.parametrize("ids", ["sha1", "none"])
def test_two_libraries_in_turn_at_one_address(ids):
    libraries = [plugin(f"{name}.so", f"in_{name}", f"-Wl,--build-id={ids}") for name in ("one", "two")]
    places = set()
    with staying(build("plugin_host.c"), *libraries, libraries[0]) as target:
        with sampling("--by", "wall", "-o", "out.folded", target.pid) as profiler:
            for library in libraries:
                maps = Path(f"/proc/{target.pid}/maps").read_text()
                places.add(re.search(rf"(\w+)-.*{library.name}", maps)[1])
                await_ticks(profiler, 20)
                nudge(target)
                assert target.stdout.readline() == "ready\n"
                await_call(target.pid, "read")
            finish(profiler)
    if len(places) > 1:
        pytest.skip("the loader did not reuse the address")
    stacks = Stacks.read("out.folded")
    assert stacks.weight("main", "plugin_enter", "in_one", "stay")
    assert stacks.weight("main", "plugin_enter", "in_two", "stay")


def test_a_running_thread_that_swaps_libraries():
    libraries = [plugin(f"{name}.so", f"in_{name}") for name in ("one", "two")]
    with running(build("plugin_swapper.c"), *libraries) as target:
        stacks = record(target.pid, seconds=1, rate=2000)
    assert stacks.share("via_one", "in_one") > 25 and stacks.share("via_two", "in_two") > 25
    assert stacks.share("via_one", "in_two") + stacks.share("via_two", "in_one") < 5


def test_a_library_that_comes_back_to_its_place_is_known_again():
    with running(build("plugin_reloader.c"), plugin("plugin.so", "inside")) as target:
        with sampling("-r", 500, "--by", "wall", "-o", "p.folded", target.pid) as profiler:
            order(target, "")
            finish(profiler)
    stacks = Stacks.read("p.folded")
    assert stacks.weight("main", "inside", "nap") > 0.75 * stacks.weight("nap") / 2


def test_stripped_program_has_one_name_for_each_function():
    stacks = stacks_in(build("chain.c", "-s"), how="run")
    assert all(re.search(UNNAMED, stack + ";") and "[truncated]" not in stack for stack in stacks)
    assert len({name for stack in stacks for name in stack.split(";") if name.startswith("chain+")}) <= 7


def test_dynamic_symbols():
    (stack,) = stacks_in(build("plugin_host.c"), plugin("plugin.so", "original", "-s"))
    assert re.search(r";main;plugin_enter;plugin.so\+0x\w+;stay;", stack)


@pytest.mark.parametrize("ids", ["sha1", "none"])
@pytest.mark.parametrize("place", ["chain.debug", ".debug/chain.debug"])
def test_debuglink(place, ids):
    program = build("chain.c", f"-Wl,--build-id={ids}")
    split_debug(program, place, f"--add-gnu-debuglink={place}")
    assert_whole(stacks_in(program), CHAIN)
    split_debug(build("vla.c", f"-Wl,--build-id={ids}"), place)
    assert re.search(UNNAMED, stacks_in(program).pop())


def test_debuglink_to_a_fifo():
    program = build("chain.c")
    split_debug(program, "chain.debug", "--add-gnu-debuglink=chain.debug")
    os.unlink("chain.debug")
    os.mkfifo("chain.debug")
    assert re.search(UNNAMED, stacks_in(program).pop())


def test_build_id_folder_of_the_target():
    if not Path("/usr/lib/debug").is_dir():
        pytest.skip("there is no /usr/lib/debug to mount over")
    program = build("chain.c", "-Wl,--build-id")
    name = build_id(program)
    split_debug(program, f"debug/.build-id/{name[:2]}/{name[2:]}.debug")
    assert_whole(stacks_in(*unshare("--mount"), "sh", "-c", "mount --bind debug /usr/lib/debug && exec ./chain"), CHAIN)


def test_minidebuginfo():
    program = build("chain.c", "-g0")
    split_debug(program, "mini")
    run(need("xz"), "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert_whole(stacks_in(program), NO_INLINES)


def test_debuginfod_only_when_asked():
    need("debuginfod-find")
    program = build("chain.c", "-Wl,--build-id")
    split_debug(program, f"served/buildid/{build_id(program)}/debuginfo")
    with open("requests", "w") as log, \
            started(sys.executable, "-u", "-m", "http.server", "-b", "127.0.0.1", "-d", "served", 0,
                    stderr=log) as server, staying(program) as target:
        port = re.search(r"port (\d+)", server.stdout.readline())[1]
        variables = {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
                     "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache")}
        assert "folded_in" not in pidprof("dump", target.pid, env=variables).stdout
        assert not Path("requests").read_text()
        assert "folded_in" in pidprof("dump", "--debuginfod", target.pid, env=variables).stdout


def test_corrupt_tables():
    """The loader reads none of these sections, so the target runs whatever they hold."""
    program = build("chain.c")
    sound = program.read_bytes()
    table = run(need("readelf"), "-SW", program).stdout
    spans = [(int(start, 16), int(size, 16)) for start, size in
             re.findall(r"\.(?:eh_frame|debug_|symtab|strtab|shstrtab)\S* +\w+ +\w+ (\w+) (\w+)", table)]
    headers, = struct.unpack_from("<Q", sound, 0x28)
    spans.append((headers, len(sound) - headers))
    for seed in range(int(os.environ.get("CORRUPTIONS", 30))):
        dice, spoilt = random.Random(seed), bytearray(sound)
        for start, size in dice.sample(spans, 3):
            for _ in range(1 + size // 40):
                spoilt[start + dice.randrange(size)] = dice.choice([0, 0xff, 0x80, dice.randrange(256)])
        copy = Path(f"spoilt{seed}").absolute()
        copy.write_bytes(spoilt)
        copy.chmod(0o755)
        with staying(copy) as target:
            assert re.search(r"\n +\w*read\w* +libc", pidprof("dump", target.pid).stdout), seed
