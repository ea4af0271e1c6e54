"""Long captures: --every, SIGUSR1 and --keep."""

import gzip
import re
import signal
from pathlib import Path

import pytest

from profiles import folded, server
from support import PATIENCE, PIDPROF, await_ticks, build, finish, pidprof, refusal, running, sampling, started


@pytest.fixture
def target():
    with running(build("split.c")) as process:
        yield process


def written(messages):
    return re.findall(r"wrote (.*\.pb\.gz)", messages)


def next_saved(profiler):
    """Waits until pidprof says that it has written a saved profile, and gives the name."""
    return next(name for line in profiler.stderr for name in written(line))


def checkpoint(profiler):
    await_ticks(profiler, 10)
    profiler.send_signal(signal.SIGUSR1)
    return next_saved(profiler)


def dozed(*paths):
    """The wall time, in seconds, of the thread that only sleeps."""
    return folded("--by", "wall", "--thread", "dozer", *paths).total() / 1e6


def test_intervals_leave_no_gap_and_no_overlap(target):
    parts = written(pidprof("--every", "250ms", "-d", "1", "--output-dir", "parts", target.pid).stderr)
    assert 2 <= len(parts) <= 4 and len(list(Path("parts").iterdir())) == 3 * len(parts)
    assert all(re.fullmatch(rf"parts/split\.{target.pid}\.\d{{8}}T\d{{6}}Z(_\d+)?\.pb\.gz", part) for part in parts)
    duration = re.search(r"Duration: +([\d.]+) s", pidprof("report", *parts).stdout)
    assert dozed(*parts) == pytest.approx(float(duration[1]), abs=0.02) and float(duration[1]) >= 1


def test_named_outputs_get_the_time_before_their_ending(target):
    with sampling("--every", "1h", "-o", "p.speedscope.json", "-o", "p.pb.gz", target.pid) as profiler:
        first = checkpoint(profiler)
        finish(profiler)
    assert len(list(Path().glob("p.*Z*.pb.gz"))) == 2 and Path(first.replace("pb.gz", "speedscope.json")).exists()


def test_sigusr1_writes_all_so_far_and_goes_on(target):
    with sampling("-o", "p.pb.gz", target.pid) as profiler:
        first, second = (dozed(checkpoint(profiler)) for _ in range(2))
        await_ticks(profiler, 10)
        finish(profiler)
    assert 0 < first < second < dozed("p.pb.gz")


def test_sigusr1_never_replaces_a_default_file(target):
    with sampling(target.pid) as profiler:
        checkpoint(profiler)
        checkpoint(profiler)
        finish(profiler)
    assert len(list(Path().glob("*.pb.gz"))) == 3


def test_keep_drops_only_the_oldest_sets_of_this_run(target):
    earlier = Path(server(f"split.{target.pid}.20200101T000000Z.pb.gz"))
    with sampling("--every", "1h", "--keep", 2, "-r", 1000, target.pid) as profiler:
        names = [checkpoint(profiler) for _ in range(5)]
        names += written(finish(profiler))
    assert len(set(names)) == 6, "a name was used again"
    assert {path.name for path in Path().glob("*.pb.gz")} == {earlier.name, *names[-2:]}
    assert len(list(Path().glob("*.stats"))) == len(list(Path().glob("*.dot"))) == 2


def test_a_killed_capture_leaves_whole_files(target):
    with sampling("--every", "100ms", target.pid) as profiler:
        names = [next_saved(profiler) for _ in range(3)]
        profiler.kill()
        profiler.wait()
    assert all(gzip.decompress(path.read_bytes()) for path in Path().glob("*.pb.gz"))
    assert dozed(*names) > 0.2 and target.poll() is None


def test_the_end_of_the_target_closes_the_interval(target):
    with sampling("--every", "1h", target.pid) as profiler:
        target.kill()
        assert dozed(*written(finish(profiler, how=None))) > 0


@pytest.mark.parametrize("options, cause", [(["--every", "often"], "not a duration"), (["--keep", "0"], "from 1")])
def test_bad_usage(options, cause):
    assert cause in refusal(*options, 2 ** 31 - 1, status=64)


@pytest.mark.parametrize("command", [["record", "-f", "folded"], ["heap", "-o", "-"], ["maps"], ["top"]])
def test_a_series_ends_when_its_only_reader_does(target, command):
    with started(PIDPROF, *command, "--every", "100ms", target.pid) as profiler:
        assert profiler.stdout.readline()
        profiler.stdout.close()
        assert profiler.wait(PATIENCE) == 0
