"""When it happened: parts of a capture, traces, stalls, and the flight recorder."""

import gzip
import json
import re
import select
import signal
import sys
from pathlib import Path

import pytest

from support import (PATIENCE, Stacks, await_ticks, build, finish, need, order, pidprof, refusal, run, running,
                     sampling, wait_until)


def event_loop():
    return running(build("event_loop.c"))


def capture(target, *events, options=()):
    with sampling(*options, "-o", "p.pb.gz", target.pid) as profiler:
        for event in events:
            await_ticks(profiler, 60)
            order(target, event)
        await_ticks(profiler, 60)
        finish(profiler)


def folded(*options, of="p.pb.gz"):
    return Stacks.parse(pidprof("report", "-f", "folded", *options, of).stdout)


def stalls(of="p.pb.gz"):
    """(start in seconds, length in milliseconds, stack)"""
    table = pidprof("report", of).stdout.partition("Longest stalls")[2]
    rows = re.findall(r"^ +([\d.]+) s +>? *([\d.]+) (m?)s +\d+ +\S+ +(.*)$", table, re.M)
    return [(float(start), float(length) * (1 if milli else 1000), stack) for start, length, milli, stack in rows]


def events_named(name):
    events = json.loads(pidprof("report", "-f", "trace", "p.pb.gz").stdout)["traceEvents"]
    return [event for event in events if event["ph"] == "X" and event["name"] == name]


@pytest.mark.alone
@pytest.mark.parametrize("engine", ["ptrace", "auto"])
def test_one_stall_is_told_from_sixty_jobs(engine):
    with event_loop() as target:
        capture(target, "jobs", "stall", "nap", options=["--engine", engine])
    found = sorted(stall for stall in stalls() if stall[1] > 200)
    assert [length for _, length, _ in found] == pytest.approx([600, 600], abs=60)
    assert found[0][2].startswith("event_loop → handle → compact")
    assert found[1][2].startswith("event_loop → handle → nap")
    [compact] = events_named("compact")
    assert (compact["ts"] / 1e3, compact["dur"] / 1e3) == pytest.approx((found[0][0] * 1e3, 600), abs=60)
    start = found[0][0]
    assert folded("--from", start + 0.1, "--to", start + 0.5).share("compact") > 99
    assert folded("--by", "wall", "--from", start - 0.2, "--to", start + 0.2).total() == pytest.approx(400e3, rel=0.03)
    before = folded("--to", start - 0.05)
    assert before.weight("small_job") and not before.weight("compact")


@pytest.mark.quick
@pytest.mark.parametrize("column", ["cpu", "wall"])
def test_the_parts_add_up_to_the_whole(column):
    with event_loop() as target:
        capture(target, "jobs")
    whole, parts = folded("--by", column), folded("--by", column, "--to", "400ms")
    pidprof("report", "--from", 0.4, "-o", "late.pb.gz", "p.pb.gz")
    parts.update(folded("--by", column, "--to", 0.1, of="late.pb.gz"))
    parts.update(folded("--by", column, "--from", 0.1, of="late.pb.gz"))
    assert parts.total() == pytest.approx(whole.total(), rel=0.001)
    # A part's wall time is fitted to its length, which moves a little between stacks.
    assert parts.share("small_job") == pytest.approx(whole.share("small_job"), abs=0.1 if column == "cpu" else 5)
    assert folded("--by", column, "--from", 0, "--to", "1h") == whole


def test_speedscope_is_in_the_order_of_time():
    with event_loop() as target:
        capture(target, "nap", "stall", "nap")
    saved = json.loads(pidprof("report", "--by", "wall", "-f", "speedscope", "p.pb.gz").stdout)
    names, [thread] = [frame["name"] for frame in saved["shared"]["frames"]], saved["profiles"]
    marks = "".join(names[frame][0] for stack in thread["samples"] for frame in stack
                    if names[frame] in ("nap", "compact"))
    assert re.fullmatch("n+c+n+", marks)
    assert sum(thread["weights"]) / 1000 == pytest.approx(folded("--by", "wall").total(), abs=20)


def test_intervals_meet_when_they_are_merged():
    with event_loop() as target, sampling("--every", "200ms", "-o", "part.pb.gz", target.pid) as profiler:
        await_ticks(profiler, 60)
        order(target, "nap")
        await_ticks(profiler, 60)
        finish(profiler)
    pidprof("report", "-o", "p.pb.gz", *Path().glob("part*"))
    assert len(events_named("nap")) == 1 and "→ nap →" in stalls()[0][2]


def test_pprof_passes_over_the_axis_and_a_profile_without_one_is_refused():
    with event_loop() as target:
        capture(target, "jobs")
    with open("plain.pb.gz", "wb") as plain:
        run(need("go"), "tool", "pprof", "-symbolize=none", "-proto", "p.pb.gz", stdout=plain, timeout=300)
    assert folded(of="plain.pb.gz").total() == pytest.approx(folded().total(), abs=20)
    assert "does not say when" in refusal("report", "--to", 1, "plain.pb.gz")
    assert "does not say when" in refusal("report", "--to", 1, "p.pb.gz", "plain.pb.gz")
    assert "needs to know when" in refusal("report", "-f", "trace", "plain.pb.gz", status=64)
    assert "ends after" in refusal("report", "--from", "1h", "p.pb.gz")
    assert "is an input" in refusal("report", "--to", 1, "-o", "p.pb.gz", "p.pb.gz", status=64)
    assert b"pidprof.format=1" in gzip.decompress(Path("p.pb.gz").read_bytes())


# CPython 3.11 specializes the call after a few rounds, which changes the native frames below it.
IDLE_LOOP = """
import os, select
def wait():
    select.select([], [], [], 0.05)
for _ in range(16):
    wait()
os.execvp("sleep", ["sleep", "0.4"])
"""


def test_an_idle_loop_that_execs_has_no_stall():
    pidprof("-o", "p.pb.gz", "--", sys.executable, "-I", "-S", "-c", IDLE_LOOP)
    assert folded("--by", "wall").weight("select") > 600e3
    assert not [stall for stall in stalls() if stall[1] > 250]


@pytest.mark.alone
def test_a_thread_that_is_seldom_read_has_no_stall_for_that():
    """Each of them works for microseconds, but one reading of it stands until the next."""
    with running(build("dozers.c"), 600) as target:
        with recorder(target, "--rate", 50, "--trigger", "stall=60ms") as profiler:
            assert select.select([profiler.stderr], [], [], PATIENCE)[0], "no warning comes"
            await_ticks(profiler, 200)
            assert re.search(r"stalls of under [\d.]+ m?s may be missed", finish(profiler))
        assert not caught()
        pidprof("--rate", 50, "-d", 3, "-o", "p.pb.gz", target.pid)
    assert not stalls()
    assert re.search(r"stalls of under [\d.]+ m?s may have been missed", pidprof("report", "p.pb.gz").stdout)


def caught():
    return sorted(Path("caught").glob("*.pb.gz"), key=lambda path: path.stat().st_mtime_ns)


def recorder(target, *options):
    return sampling("--last", "2s", "--output-dir", "caught", *options, target.pid)


@pytest.mark.alone
def test_a_stall_gives_one_set_of_files_and_short_jobs_none():
    with event_loop() as target, recorder(target, "--trigger", "stall=300ms") as profiler:
        await_ticks(profiler, 150)
        order(target, "jobs")
        await_ticks(profiler, 300)
        assert not caught()
        order(target, "stall")
        wait_until(caught, "the trigger")
        await_ticks(profiler, 100)
        assert re.search(rf"thread {target.pid} stalled for [56]\d\d ms", finish(profiler))
    [saved] = caught()
    kept = folded("--by", "wall", of=saved)
    assert kept.weight("compact") == pytest.approx(600e3, rel=0.1) and 2e6 <= kept.total() <= 2.7e6


@pytest.mark.parametrize("trigger, event, reason", [
    ("cpu=20%", "spin", "CPU use reached"), ("RSS = 48M", "grow", "resident memory reached"),
    ("stall=900ms", "spin", "has been stalled")])
def test_a_lasting_event_fires_once(trigger, event, reason):
    with event_loop() as target, recorder(target, "--trigger", trigger) as profiler:
        await_ticks(profiler, 100)
        order(target, event)
        wait_until(caught, "the trigger")
        await_ticks(profiler, 250)
        finish(profiler)
    [saved] = caught()
    assert re.search(f"written because .*{reason}", pidprof("report", saved).stdout)


def test_sigusr1_writes_and_keep_bounds_the_sets():
    with event_loop() as target, recorder(target, "--trigger", "rss=1T", "--keep", 2) as profiler:
        for _ in range(3):
            profiler.send_signal(signal.SIGUSR1)
            wait_until(lambda: ".pb.gz" in profiler.stderr.readline(), "a set of files")
        finish(profiler)
    assert len(caught()) == 2


def test_without_a_trigger_the_last_part_is_written_at_the_end():
    with event_loop() as target:
        pidprof("--last", "200ms", "-d", 1, "--output-dir", "caught", target.pid)
        assert "nothing was written" in pidprof("--trigger", "rss=1T", "-d", 0.1, target.pid).stderr
    [saved] = caught()
    assert 200e3 <= folded("--by", "wall", of=saved).total() < 900e3


@pytest.mark.parametrize("arguments, words", [
    ("--trigger slow=1 1", "no trigger"), ("--trigger cpu=lots 1", "no CPU level"), ("--trigger stall=5ms 1", "--rate"),
    ("--trigger stall=5s --last 1s 1", "--last"), ("--last 1s --every 1s 1", "one or the other"),
    ("--trigger rss=1G --trigger rss=2G 1", "each kind once"), ("report --from 2 --to 1 p.pb.gz", "is empty")])
def test_misuse(arguments, words):
    assert words in refusal(*arguments.split(), status=64)
