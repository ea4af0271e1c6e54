"""Outputs in folders that other users can write to: their links and FIFOs are not used, and one's own are."""

import os
import signal
import stat
import threading
import time
from pathlib import Path

import pytest

from support import PATIENCE, Stacks, await_ticks, build, pidprof, refusal, running, sampling

STRANGER = 54321


@pytest.fixture
def target(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("SUDO_UID", raising=False)
    with running(build("split.c")) as process:
        yield process


@pytest.fixture
def private():
    """A folder that must stay as it is."""
    os.mkdir("private")
    Path("private/file").write_text("precious")
    yield Path("private").absolute()
    assert os.listdir("private") == ["file"] and Path("private/file").read_text() == "precious"


def give_away(path):
    if os.geteuid():
        pytest.skip("making another user's file takes root")
    os.lchown(path, STRANGER, STRANGER)


def plant(path, leading_to):
    os.symlink(leading_to, path)
    give_away(path)


def capture(target, *options, **more):
    return pidprof("-d", "100ms", "-r", 1000, *options, target.pid, **more)


def end_in_failure(profiler):
    profiler.terminate()
    _, messages = profiler.communicate(timeout=PATIENCE)
    assert profiler.returncode == 1
    return messages


@pytest.mark.parametrize("options", [
    ["-o", "file.stats"], ["-o", "folder/p.stats"], ["-o", "own.stats"], ["-o", "dangling.stats"],
    ["--output-dir", "folder"], ["--output-dir", "folder/new/"], ["--every", "1h", "-o", "folder/p.stats"]],
    ids=" ".join)
def test_another_users_link_is_refused(target, private, options):
    plant("file.stats", private / "file")
    plant("dangling.stats", private / "new")
    plant("folder", private)
    os.symlink("file.stats", "own.stats")
    message = refusal("-d", "50ms", *options, target.pid)
    assert "is a symbolic link that another user could have planted" in message and str(STRANGER) in message


def test_another_users_fifo_is_refused(target):
    os.mkfifo("p.stats")
    give_away("p.stats")
    assert "p.stats is a FIFO that another user" in refusal("-d", "50ms", "-o", "p.stats", target.pid, timeout=10)


def test_a_hard_link_to_ones_own_link_is_refused_in_a_public_folder(target, private):
    os.mkdir("public")
    os.chmod("public", 0o1777)
    os.symlink(private / "file", "own")
    os.link("own", "public/p.stats", follow_symlinks=False)
    assert "could have planted" in refusal("-d", "50ms", "-o", "public/p.stats", target.pid)


def test_a_link_planted_during_the_capture_is_refused(target, private):
    with sampling("-o", "p.stats", target.pid) as profiler:
        plant("p.stats", private / "file")
        assert "could have planted" in end_in_failure(profiler)


def test_a_folder_swapped_for_a_link_is_not_written_to(target, private):
    with sampling("--output-dir", "out", target.pid) as profiler:
        os.rename("out", "moved")
        plant("out", private)
        assert "could have planted" in end_in_failure(profiler)


def test_keep_does_not_delete_through_a_link(target, private):
    os.mkdir("out")
    with sampling("--every", "1h", "--keep", 1, "-o", "out/p.stats", target.pid) as profiler:
        profiler.send_signal(signal.SIGUSR1)
        first = Path(profiler.stderr.readline().split()[-1])
        bystander = private / first.name
        bystander.touch()
        os.rename("out", "moved")
        plant("out", private)
        await_ticks(profiler, 10)
        end_in_failure(profiler)
    bystander.unlink()


@pytest.mark.parametrize("kind", ["link", "FIFO"])
def test_a_default_name_taken_at_the_last_moment_is_not_opened(target, private, kind):
    shim = build("plant_at_fsync.c", "-shared", "-fPIC", name="shim.so")
    environment = dict(os.environ, LD_PRELOAD=str(shim), ASAN_OPTIONS="verify_asan_link_order=0")
    stamps = [time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() + ahead)) for ahead in range(PATIENCE)]
    os.mkdir("out")
    os.mkdir("waiting")
    for stamp in stamps:
        path = f"waiting/split.{target.pid}.{stamp}.pb.gz"
        os.symlink(private / "file", path) if kind == "link" else os.mkfifo(path)
    saved = capture(target, "--output-dir", "out", env=environment, timeout=10).stderr.split()[-1]
    assert not os.listdir("waiting") and stat.S_ISREG(os.lstat(saved).st_mode)
    assert "burn" in pidprof("report", saved).stdout


def test_another_users_file_does_not_make_the_output_public(target):
    Path("p.stats").touch()
    os.chmod("p.stats", 0o666)
    give_away("p.stats")
    capture(target, "-o", "p.stats", umask=0o077)
    assert stat.S_IMODE(os.stat("p.stats").st_mode) == 0o600


def test_ones_own_links_are_followed(target):
    os.mkdir("real")
    os.symlink("real", "folder")
    os.symlink("folder/../folder/old", "p.folded")
    Path("real/old").touch(0o640)
    capture(target, "-o", "p.folded")
    assert Path("p.folded").is_symlink() and Stacks.read("real/old").weight("burn")
    assert stat.S_IMODE(os.stat("real/old").st_mode) == 0o640
    capture(target, "--output-dir", "folder/a/b")
    assert len(os.listdir("real/a/b")) == 3


def test_the_link_of_the_user_who_ran_sudo_is_followed(target):
    Path("real").touch()
    plant("p.folded", "real")
    capture(target, "-o", "p.folded", env=dict(os.environ, SUDO_UID=str(STRANGER)))
    assert Stacks.read("real").weight("burn")


def test_a_loop_of_links_is_refused(target):
    os.symlink("p.stats", "p.stats")
    assert "Too many levels" in refusal("-o", "p.stats", target.pid)


def test_devices_descriptors_and_ones_own_fifo_are_written_in_place(target):
    def folded(name, **options):
        return capture(target, "-f", "folded", "-o", name, **options)

    folded("/dev/null")
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)
    assert "burn" in folded("/dev/stdout").stdout and "burn" in folded("/dev/fd/1").stdout
    with open("named", "w") as named, open(os.memfd_create("nameless")) as nameless:
        for file in named, nameless:
            folded(f"/dev/fd/{file.fileno()}", pass_fds=[file.fileno()])
        assert "burn" in Path("named").read_text() and "burn" in nameless.read()
    os.mkfifo("fifo")
    texts = []
    reader = threading.Thread(target=lambda: texts.append(Path("fifo").read_text()), daemon=True)
    reader.start()
    folded("fifo")
    reader.join(PATIENCE)
    assert "burn" in texts[0]
