"""A disk that fills, or any other output that fails, does not lose the capture."""

import contextlib
import itertools
import os
import re
import resource
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from interpreters import DEBIAN
from support import PATIENCE, Stacks, build, need, pidprof, running, sampling, started


@pytest.fixture(autouse=True)
def spare(monkeypatch):
    os.mkdir("spare")
    monkeypatch.setenv("TMPDIR", os.path.abspath("spare"))
    return Path("spare").absolute()


@pytest.fixture
def target():
    with running(build("split.c")) as process:
        yield process


@pytest.fixture
def disk():
    """A small file system, mounted in a namespace of its own."""
    os.mkdir("disk")
    mount = [need("unshare"), "--mount", "sh", "-c", "mount -t tmpfs -o size=1m x disk && echo ready && exec cat"]
    with started(*mount, stderr=subprocess.DEVNULL) as holder:
        if holder.stdout.readline() != "ready\n":
            pytest.skip("mounting a small file system takes root")
        yield Path(f"/proc/{holder.pid}/cwd/disk")


def fill(disk):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(2 << 20))


def saved_in(messages):
    return [Path(path) for path in re.findall(r"saved the whole profile as (\S+) instead", messages)]


def end_in_failure(profiler):
    profiler.terminate()
    printed, messages = profiler.communicate(timeout=PATIENCE)
    assert profiler.returncode == 1, messages
    return printed, messages


def await_line(profiler, words):
    for line in itertools.islice(profiler.stderr, 10):
        if words in line:
            return line
    pytest.fail(f"pidprof did not say '{words}'")


@pytest.mark.parametrize("command, name", [
    (["record"], None), (["record"], "p.pb.gz"), (["record", "--focus", "half"], "p.html"), (["top"], "p.folded")])
def test_a_disk_that_fills_during_the_capture(target, disk, spare, command, name):
    with sampling(*command, "--output-dir", disk, *(["-o", name] if name else []), target.pid) as profiler:
        fill(disk)
        printed, messages = end_in_failure(profiler)
    [saved] = saved_in(messages)
    assert "No space left" in messages and "Samples:" in printed and os.listdir(disk) == ["filler"]
    assert list(spare.iterdir()) == [saved] and stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert Stacks.parse(pidprof("report", "--by", "wall", "-f", "folded", saved).stdout).weight("pause")


@pytest.mark.parametrize("command, mark", [(["heap", "-d", 0.1], "Command:"), (["objects"], "dict"),
                                           (["maps"], "[stack]")], ids=["heap", "objects", "maps"])
def test_memory_profiles_are_saved_too(command, mark):
    with running(DEBIAN, "-uc", "print('ready'); input()") as target:
        done = pidprof(*command, "--limit", 1000, "-f", "csv", "-o", "/dev/full", target.pid, status=1)
    [saved] = saved_in(done.stderr)
    assert mark in done.stdout and mark in pidprof("report", saved).stdout


@pytest.mark.parametrize("command", [["record", "-d", 0.1, "-o", "-"], ["top", "--every", "100ms"], ["maps"],
                                     ["maps", "--every", "100ms", "-d", "100ms"]], ids=str)
def test_statistics_go_to_standard_error_if_standard_output_fails(target, command):
    with open("/dev/full", "w") as full:
        messages = pidprof(*command, target.pid, stdout=full, status=1).stderr
    assert "Command:" in messages and "Command:" in pidprof("report", saved_in(messages)[0]).stdout


def test_statistics_do_not_spoil_a_format_on_standard_output(target):
    done = pidprof("-d", 0.3, "-r", 1000, "-f", "folded", "-o", "-", "-o", "/dev/full", target.pid, status=1)
    assert Stacks.parse(done.stdout).weight("burn") and "Samples:" in done.stderr


@pytest.mark.parametrize("options, copies", [([], 0), (["--focus", "half"], 1)])
def test_only_a_whole_profile_makes_a_copy_needless(target, spare, options, copies):
    done = pidprof("-d", 0.1, *options, "-f", "csv", "-o", "p.pb.gz", "-o", "/dev/full", target.pid, status=1)
    assert len(os.listdir(spare)) == copies and "Samples:" in done.stdout


def test_a_full_temporary_directory_is_passed_over(target, disk, monkeypatch):
    fill(disk)
    monkeypatch.setenv("TMPDIR", str(disk))
    [saved] = saved_in(pidprof("-d", 0.1, "-f", "csv", "-o", "/dev/full", target.pid, status=1).stderr)
    saved.unlink()
    assert str(saved.parent) in ("/var/tmp", "/tmp", "/dev/shm")


def test_with_no_room_anywhere_the_statistics_are_printed_in_full(target):
    done = pidprof("-d", 0.2, "-r", 500, "-o", "p.pb.gz", target.pid, status=1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert "either" in done.stderr and "-> burn" in done.stdout


def test_a_series_keeps_few_copies_and_returns_to_its_disk(target, disk, spare):
    def close_interval(words):
        profiler.send_signal(signal.SIGUSR1)
        return await_line(profiler, words)

    with sampling("--every", "1h", "--keep", 2, "-o", disk / "p.pb.gz", target.pid) as profiler:
        good = Path(close_interval("wrote").split()[-1])
        fill(disk)
        copies = [saved_in(close_interval("saved the whole"))[0] for _ in range(4)]
        assert good.exists()
        (disk / "filler").unlink()
        close_interval("wrote")
        end_in_failure(profiler)
    assert set(spare.iterdir()) == set(copies[-2:]) and len(os.listdir(disk)) == 2


def test_keep_also_drops_incomplete_sets(target, spare):
    os.mkdir("doomed")
    with sampling("--every", "100ms", "--keep", 2, "-o", "p.csv", "-o", "doomed/p.csv", target.pid,
                  stdout=subprocess.DEVNULL) as profiler:
        os.rename("doomed", "moved")
        for _ in range(6):
            await_line(profiler, "saved the whole")
        end_in_failure(profiler)
    assert len(list(Path().glob("p.*.csv"))) <= 4 and len(os.listdir(spare)) == 2


def test_without_keep_the_copies_are_still_bounded(target, spare):
    os.mkdir("doomed")
    with sampling("--every", "1h", "-o", "doomed/p.csv", target.pid, stdout=subprocess.DEVNULL) as profiler:
        os.rename("doomed", "moved")
        for _ in range(100):
            profiler.send_signal(signal.SIGUSR1)
            await_line(profiler, "saved the whole")
        assert "deleted" in end_in_failure(profiler)[1]
    assert len(os.listdir(spare)) == 100
