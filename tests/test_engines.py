"""Both engines give true CPU shares, auto chooses between them, and what neither can place has a row of its own."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import (PIDPROF, Stacks, await_cpu, await_ticks, build, finish, need, nudge, order, pidprof,
                     real_cpus_only, record, refusal, run, running, sampling, started, state, thread_files, wait_until)
from test_refusals import as_user, public  # noqa: F401 (a fixture)
from test_stacks import await_call

pytestmark = pytest.mark.alone
both_engines = pytest.mark.parametrize("engine", ["ptrace", "perf"])
SAVE = ["-o", "p.stats", "-o", "p.folded"]


def need_perf_events(*prefix, program=PIDPROF, kernel=False):
    done = run(*prefix, program, "--engine", "perf", "-o", "-", "--", "sleep", "0.01", status=None)
    if "perf events are refused" in done.stderr or (kernel and "user time only" in done.stdout):
        pytest.skip("perf events are not allowed here")


def need_engine(engine):
    if engine == "perf":
        need_perf_events(kernel=True)
    elif run(need("chrt"), "--fifo", 1, "true", status=None).returncode:
        pytest.skip("real-time scheduling is not allowed here")


def header(title, text=None):
    return re.search(rf"^{title}: +(.*)", text or Path("p.stats").read_text(), re.M)[1]


def saved_stacks(by):
    return Stacks.parse(pidprof("report", "--by", by, "-f", "folded", "p.pb.gz").stdout)


def answer(target):
    nudge(target)
    return float(target.stdout.readline())


def capture_beside_perf(target, *command):
    """Also gives the share of work in perf's samples, kernel time included. Both tools run at once, since on a virtual
    machine the cost of a context switch drifts from second to second. perf can unwind the vDSO only from its cache."""
    need_perf_events(kernel=True)
    perf = [need("perf"), "--buildid-dir", Path("perf-cache").resolve()]
    run(*perf, "record", "-q", "-e", "cpu-clock", "-F", 4999, "--call-graph", "dwarf,512", "-p", target.pid,
        "-o", "perf.data", "--", *command, *SAVE, target.pid)
    samples = run(*perf, "script", "-i", "perf.data", "--no-inline", "-F", "tid,ip,sym").stdout.strip().split("\n\n")
    return Stacks.read("p.folded"), 100 * sum(" work\n" in sample + "\n" for sample in samples) / len(samples)


def on_one_cpu():
    """Two threads that wake each other have other shares on one CPU than on two, and the scheduler may use either."""
    return [need("taskset"), "-c", min(os.sched_getaffinity(0))]


def share_of_steady_work(engine, cpu_ms, *flags):
    """By pidprof, and by the target's own clock."""
    with running(build("burst_phases.c", *flags)) as target:
        with sampling("--engine", engine, "-r", 1000, *SAVE, target.pid) as profiler:
            answer(target)
            await_cpu(target.pid, cpu_ms, all_threads=True)
            truth = answer(target)
            finish(profiler)
    return Stacks.read("p.folded").share("work_steadily"), truth


def stops_of(pid):
    """For threads that never wait."""
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", text, re.M)[1])
               for text in thread_files(pid, "status").values())


@pytest.mark.parametrize("way", ["relay", 16, 60])
def test_perf_events_give_short_bursts_the_share_that_perf_gives(way):
    need_engine("perf")
    with running(*on_one_cpu() if way == "relay" else [], build("short_bursts.c"), way) as target:
        stacks, truth = capture_beside_perf(target, PIDPROF, "--engine", "perf", "-d", 3, "-r", 5000)
    assert header("Engine").startswith("perf, as asked")
    assert stacks.share("work") == pytest.approx(truth, abs=8)
    assert stacks.share("[unsampled]") < 3


@pytest.mark.parametrize("way, work_us, seconds", [
    ("relay", 30, 3), ("served", 30, 10), (16, 30, 24), (60, 30, 10), (60, 14, 20)])
def test_stops_give_short_bursts_the_share_that_their_own_clocks_give(way, work_us, seconds):
    """perf cannot tell: it sets a timer at each context switch, which under some hypervisors takes half as long
    as the work. The sleepers leave their CPUs idle, so much of their time goes on waking."""
    need_engine("ptrace")
    program = build("short_bursts.c", f"-DWORK_NS={work_us}000")
    with running(*on_one_cpu() if way == "relay" else [], program, "timed", way) as target:
        answer(target)
        pidprof("--engine", "ptrace", "-d", seconds, "-r", 1000, *SAVE, target.pid)
        truth = answer(target)
    stacks = Stacks.read("p.folded")
    assert header("Engine").startswith("ptrace, as asked")
    assert stacks.share("work") == pytest.approx(truth, abs=7)
    assert stacks.share("[unsampled]") < 3


@real_cpus_only("no emulated burst is brief")
@both_engines
def test_steady_work_does_not_get_the_waking_time_of_another_phase(engine):
    """The first millisecond of steady work still counts with the phase before, so the phases are long."""
    need_engine(engine)
    share, truth = share_of_steady_work(engine, 1600, "-DSTEADY_MS=800")
    assert share == pytest.approx(truth, abs=4)


@real_cpus_only("no emulated burst is brief")
@pytest.mark.parametrize("rounds", [1000, 50000])
def test_a_brief_job_does_not_get_the_waking_time_around_it(rounds):
    """Probes may see a tenth to a half of the wakings, and the job would then be 20 to 30 points too high."""
    need_engine("ptrace")
    share, truth = share_of_steady_work("ptrace", 2500, "-DSTEADY_MS=5", "-DWAKINGS=200", f"-DBURST_ROUNDS={rounds}")
    assert share == pytest.approx(truth, abs=10)


@both_engines
def test_the_wall_time_of_short_bursts_covers_their_cpu_time(engine):
    need_engine(engine)
    with running(build("short_bursts.c"), 60) as target:
        pidprof("--engine", engine, "-d", 1, "-r", 1000, "-o", "p.pb.gz", target.pid)
    cpu, wall = saved_stacks("cpu"), saved_stacks("wall")
    assert cpu.weight("work") * 0.98 <= wall.weight("work")
    assert wall.weight("doze") + wall.weight("[unsampled]") + wall.weight("[unplaced]") == pytest.approx(60e6, rel=0.01)


@both_engines
@pytest.mark.parametrize("work_us, noted", [(2, True), (2000, False)])
def test_bursts_too_brief_for_samples_to_see_their_waking_are_noted(engine, work_us, noted):
    need_engine(engine)
    with running(*on_one_cpu(), build("short_bursts.c", f"-DWORK_NS={1000 * work_us}"), "relay") as target:
        pidprof("--engine", engine, "-d", 1, *SAVE, "-o", "p.dot", target.pid)
    assert ("the CPU share of waiting calls is uncertain" in " ".join(Path("p.stats").read_text().split())) == noted
    assert ("among those bursts may be overstated" in Path("p.dot").read_text()) == noted


@both_engines
def test_stop_all_counts_the_wall_time_of_bursts_once(engine):
    need_engine(engine)
    with running(build("short_bursts.c", "-DWORK_NS=2000000"), 1) as target:
        pidprof("--engine", engine, "--stop-all", "-d", 2, "-r", 500, "-o", "p.pb.gz", target.pid)
    wall = saved_stacks("wall")
    running_us = wall.weight("work") - wall.weight("work", "[waiting for CPU]")
    assert running_us == pytest.approx(saved_stacks("cpu").weight("work"), rel=0.3)


@pytest.mark.parametrize("rate, noted", [(10000, True), (20, False)])
def test_stops_that_slow_the_target_are_noted(rate, noted):
    with running(*on_one_cpu(), build("crowded_cpu.c")) as target:
        pidprof("--stop-all", "-d", 2, "-r", rate, *SAVE, target.pid)
    assert ("which slowed the target" in " ".join(Path("p.stats").read_text().split())) == noted


@real_cpus_only("an emulated sampler is costly at any rate")
@pytest.mark.parametrize("rate, noted", [(3000, True), (20, False)])
def test_taking_the_cpu_from_a_busy_target_is_noted(rate, noted):
    """Perf events stop nothing, so the note on stops cannot stand in."""
    need_perf_events()
    with running(*on_one_cpu(), build("rhythms.c"), *["bursts"] * 8) as target:
        run(*on_one_cpu(), PIDPROF, "--engine", "perf", "-d", 2, "-r", rate, *SAVE, target.pid)
    assert ("a tenth as much CPU time" in Path("p.stats").read_text()) == noted


def test_perf_stops_nothing_and_keeps_both_clocks():
    need_perf_events()
    with running(build("split.c", "-fno-omit-frame-pointer")) as target:
        wait_until(lambda: sorted(text.rpartition(")")[2][1] for text in thread_files(target.pid, "stat").values())
                   == ["R", "S"], "the sleeper")
        before = stops_of(target.pid)
        pidprof("--engine", "perf", "-d", 2, "-r", 1000, *SAVE, "-o", "p.pb.gz", target.pid)
        assert stops_of(target.pid) == before
    for name, truth in {"half": 50, "three_tenths": 30, "fifth": 20}.items():
        assert Stacks.read("p.folded").share("_start", "main", name, "burn") == pytest.approx(truth, abs=5)
    wall = saved_stacks("wall")
    assert wall.weight("main") == pytest.approx(2e6, rel=0.02) and wall.total() == pytest.approx(4e6, rel=0.01)
    assert header("Engine", pidprof("report", "p.pb.gz").stdout) == header("Engine")
    assert header("Pause").startswith("none")


def test_perf_is_not_in_step_with_periodic_work():
    need_perf_events()
    with running(build("rhythms.c"), "periodic") as target:
        stacks = record(target.pid, "--engine", "perf", seconds=2, rate=500)
        assert stacks.share("first") == pytest.approx(answer(target), abs=6)


@pytest.mark.parametrize("depth, whole", [(2000, True), (20000, False)])
def test_perf_copies_more_for_a_deep_stack_and_marks_one_that_is_too_deep(depth, whole):
    need_perf_events()
    with running(build("deep_recursion.c"), depth, env={**os.environ, "STAY": "spin"}) as target:
        stacks = record(target.pid, "--engine", "perf")
    assert stacks.share("main" if whole else "[truncated]", "descend", "stay") > 97


def test_perf_samples_thousands_of_threads_that_each_run_little():
    need_perf_events(kernel=True)
    with running(build("dozers.c"), 2000) as target:
        assert record(target.pid, "--engine", "perf", seconds=2, rate=100).share("doze") > 90


def test_perf_follows_new_threads():
    need_perf_events(kernel=True)
    with running(build("jobs.c")) as target:
        stacks = record(target.pid, "--engine", "perf", seconds=2, rate=5000)
    assert stacks.share("small") == pytest.approx(50, abs=7) and stacks.share("large") == pytest.approx(50, abs=7)


def test_perf_does_not_sample_each_new_thread_at_the_same_point():
    need_perf_events(kernel=True)
    with running(build("request_threads.c")) as target:
        stacks = record(target.pid, "--engine", "perf", seconds=1.5, rate=100)
    assert [stacks.share(part) for part in ("parse", "query", "reply")] == [pytest.approx(33, abs=5)] * 3


def test_perf_misses_no_child_that_starts_while_its_events_are_opened():
    need_perf_events()
    for _ in range(8):
        pidprof("--engine", "perf", "-s", *SAVE, "--", "sh", "-c", 'timeout 0.3 "$0"; true', build("split.c"))
        assert Stacks.read("p.folded").share("burn") > 50


def test_a_wait_for_a_cpu_goes_to_the_call_that_gave_it_up():
    with running(*on_one_cpu(), build("preempted.c")) as target:
        stacks = record(target.pid, "--engine", "ptrace", "--by", "wall", seconds=6, rate=200)
        assert 100 * stacks.weight("give_way") / stacks.weight("worker") == pytest.approx(answer(target), abs=12)


def test_perf_gives_each_interval_its_own_samples():
    need_perf_events()
    with running(build("split.c")) as target:
        pidprof("--engine", "perf", "-r", 1000, "-d", "0.9", "--every", "300ms", "-o", "part.stats", target.pid)
    parts = [path.read_text() for path in Path().glob("part*.stats")]
    assert len(parts) >= 3 and sum(int(re.search(r"(\d+) ticks", text)[1]) for text in parts) in range(890, 902)
    assert all(" half " in text for text in parts if int(re.search(r"(\d+) ticks", text)[1]) > 50)


def test_lost_records_are_counted():
    need_perf_events()
    with running(build("split.c")) as target, sampling("--engine", "perf", "-r", 5000, *SAVE, target.pid) as profiler:
        def used():
            return int(thread_files(target.pid, "schedstat")[target.pid].split()[0])
        profiler.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(profiler.pid) == "T", "pidprof to stop")
        before = used()
        wait_until(lambda: used() > before + 1e9, "a second of CPU time")
        profiler.send_signal(signal.SIGCONT)
        await_ticks(profiler, 10)
        finish(profiler)
    assert int(re.search(r"(\d+) records lost", header("Engine"))[1]) > 2000


def test_python_keeps_its_frames_under_perf():
    need_perf_events()
    script = "def spin():\n    while True: pass\nprint('ready', flush=True)\nspin()"
    with running("/usr/bin/python3", "-c", script) as target:
        pidprof("--engine", "perf", "-d", "0.3", *SAVE, target.pid)
    assert Stacks.read("p.folded").share("spin (<string>)") > 95 and "stops for Python" in header("Engine")


def test_perf_follows_an_exec():
    need_perf_events()
    with running("sh", "-c", 'echo ready; read line; exec "$0"', build("split.c", "-no-pie")) as target:
        with sampling("--engine", "perf", "-r", 1000, *SAVE, target.pid) as profiler:
            order(target, "")
            await_ticks(profiler, 100)
            finish(profiler)
    assert Stacks.read("p.folded").share("_start", "main", "burn") > 80


@both_engines
def test_short_lived_children_add_up(engine):
    need_engine(engine)
    script = "for i in $(seq 150); do awk 'BEGIN { for (i = 0; i < 1000 * '$i'; i++) s += i }'; done; times >&2"
    done = pidprof("--engine", engine, "-s", "-r", 1000, *SAVE, "--", "bash", "-c", script)
    truth = sum(60 * int(minutes) + float(seconds) for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", done.stderr))
    assert Stacks.read("p.folded").total() / 1e6 == pytest.approx(truth, abs=0.05)
    assert Stacks.read("p.folded").share("[short-lived children]") < 50


def test_a_child_that_ended_before_the_capture_does_not_count():
    script = ("import os, sys\nif not os.fork():\n    sum(range(30000000))\n    os._exit(0)\n"
              "os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)\n"
              "for line in 'ab':\n    print('ready', flush=True)\n    input()\n    line == 'a' and os.wait()")
    with running("/usr/bin/python3", "-c", script) as target:
        with sampling("-s", "--by", "cpu", *SAVE, target.pid) as profiler:
            order(target, "")
            finish(profiler)
    assert Stacks.read("p.folded").total() < 50_000


def test_an_ending_capture_leaves_no_late_thread_stopped():
    """On a crowded CPU a stop comes long after the request, and so often after the signal."""
    def stopped():
        return {tid for tid, text in thread_files(target.pid, "stat").items() if text.rpartition(")")[2][1] == "t"}

    with running(*on_one_cpu(), build("spinners.c"), "with calls", 6) as target:
        for _ in range(25):
            with sampling("--engine", "ptrace", "-r", 300, *SAVE, target.pid) as profiler:
                await_ticks(profiler, 30)
                profiler.send_signal(signal.SIGINT)
                while profiler.poll() is None:
                    if held := stopped():
                        time.sleep(0.1)
                        assert not held & stopped()


def test_auto_stays_with_ptrace_for_steady_work():
    with running(build("split.c")) as target:
        assert header("Engine", pidprof("-d", "0.3", "-o", "-", target.pid).stdout).startswith("ptrace, since")


def light_load():
    """On two CPUs a displaced thread may move before its stop, which is another reason for perf events."""
    return running(*on_one_cpu(), build("short_bursts.c", "-DPAUSE_US=300"), "served")


def has_perf_events(profiler):
    return "[perf_event]" in run("ls", "-l", f"/proc/{profiler.pid}/fd", status=None).stdout


@real_cpus_only("no emulated burst is brief")
def test_auto_uses_perf_events_for_a_light_load_of_brief_bursts():
    need_engine("ptrace")
    need_engine("perf")
    with light_load() as target:
        pidprof("-d", 2, "-r", 1000, *SAVE, "-o", "p.pb.gz", target.pid)
    assert header("Engine").startswith("perf, since stops understate the waits of a lightly loaded target")
    # Stops take the first samples.
    stacks = Stacks.read("p.folded")
    assert stacks.share("relay", "work") > 30 and stacks.share("relay") + stacks.share("[unplaced]") > 99
    assert saved_stacks("wall").total() == pytest.approx(4e6, rel=0.01)


@real_cpus_only("no emulated burst is brief")
def test_auto_goes_back_to_stops_when_a_light_load_grows():
    need_engine("ptrace")
    need_engine("perf")
    with light_load() as target:
        with sampling("-r", 500, *SAVE, target.pid) as profiler:
            wait_until(lambda: has_perf_events(profiler), "the turn to perf events")
            nudge(target)
            wait_until(lambda: not has_perf_events(profiler), "the turn back")
            await_cpu(target.pid, 1000)
            steady_us = int(thread_files(target.pid, "schedstat")[target.pid].split()[0]) / 1000
            finish(profiler)
    assert header("Engine").startswith("ptrace, since the load grew; perf events took earlier samples")
    assert Stacks.read("p.folded").weight("main", "spinner") == pytest.approx(steady_us, rel=0.1)


@pytest.mark.parametrize("way, work_us, pause_us", [("relay", 30, 0), (16, 30, 0), ("served", 500, 5000)],
                         ids=["saturated", "sleepers", "long bursts"])
def test_auto_stays_with_ptrace_for_other_bursts(way, work_us, pause_us):
    """At this rate stops cut a long burst into brief timeslices."""
    need_engine("ptrace")
    with running(build("short_bursts.c", f"-DWORK_NS={work_us}000", f"-DPAUSE_US={pause_us}"), way) as target:
        pidprof("-d", 1, "-r", 3000, *SAVE, target.pid)
    # On two CPUs displaced threads may move before their stops, which is a reason of its own.
    assert re.match("ptrace, since nothing called|.* threads moved on before a stop", header("Engine"))


@real_cpus_only("an emulated call is not brief")
def test_auto_uses_perf_events_while_short_lived_threads_make_calls():
    """Stops gave such calls over ten times their share."""
    need_engine("ptrace")
    need_engine("perf")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    with running(build("short_lives.c")) as target, sampling("-r", 500, *SAVE, target.pid) as profiler:
        wait_until(lambda: has_perf_events(profiler), "the turn to perf events")
        await_ticks(profiler, 1000)
        nudge(target)
        wait_until(lambda: not has_perf_events(profiler), "the turn back")
        await_ticks(profiler, 10)
        finish(profiler)
    assert header("Engine").startswith("ptrace, since no more short-lived threads came; perf events took earlier")
    stacks = Stacks.read("p.folded")
    assert 0 < stacks.weight("job", "getppid") < stacks.weight("job") / 10


@real_cpus_only("an emulated call is not brief")
def test_stops_overstate_the_calls_of_short_lived_threads_only_with_a_note():
    with running(build("short_lives.c")) as target:
        pidprof("--engine", "ptrace", "-d", 1, "-r", 500, *SAVE, target.pid)
    share = Stacks.read("p.folded").share("getppid")
    assert share < 10 or "brief calls may be overstated" in " ".join(Path("p.stats").read_text().split())


@contextlib.contextmanager
def calls_out_of_reach(why):
    """Gives a target that no probe may displace, and the command that runs pidprof."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    if why == "real-time":
        need_engine("ptrace")
    with running(*on_one_cpu(), build("rhythms.c"), "calls") as target:
        if why == "real-time":
            os.sched_setscheduler(int(os.listdir(f"/proc/{target.pid}/task")[1]), os.SCHED_FIFO, os.sched_param(10))
        yield target, [need("taskset"), "-c", cpus[1], PIDPROF] if why == "affinity" else [PIDPROF]


@real_cpus_only("an emulated call is not brief")
@pytest.mark.parametrize("why", ["affinity", "real-time"])
@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_a_thread_that_cannot_be_probed_is_not_blamed_for_its_next_call(engine, why):
    """Stops find it in the call nearly every time."""
    if engine == "auto":
        need_engine("perf")
    with calls_out_of_reach(why) as (target, command):
        run(*command, "--engine", engine, "-d", 1, "-r", 500, "--thread", "worker", "-o", "p.pb.gz", *SAVE, target.pid)
    cpu = saved_stacks("cpu")
    assert cpu.share("quick_call") < 25 and saved_stacks("wall").share("quick_call") < 25
    if engine == "auto":
        assert cpu.share("calls") > 90 and header("Engine").startswith("perf, since threads moved on")
    else:
        assert cpu.share("calls") + cpu.share("[unplaced]") > 99
        assert ("taskset" in Path("p.stats").read_text()) == (why == "affinity")


@real_cpus_only("an emulated call is not brief")
def test_unplaced_python_keeps_its_gil_time():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    script = "import os\nprint('ready', flush=True)\nwhile True: os.getppid()"
    with running(*on_one_cpu(), "/usr/bin/python3", "-c", script) as target:
        run(need("taskset"), "-c", cpus[1], PIDPROF, "-d", 1, "-o", "p.pb.gz", target.pid)
    assert saved_stacks("gil").total() == pytest.approx(saved_stacks("wall").total(), rel=0.05)


@real_cpus_only("an emulated call is not brief")
def test_the_stacks_of_one_instant_are_kept_even_at_a_call():
    with calls_out_of_reach("affinity") as (target, command):
        assert all(re.search(r"\bcalls\b", run(*command, "dump", target.pid).stdout) for _ in range(5))
        run(*command, "--stop-all", "--by", "wall", "-d", 1, "--thread", "worker", *SAVE, target.pid)
    wall = Stacks.read("p.folded")
    assert wall.share("calls") > 90
    assert wall.share("quick_call") < 25 or "calls may be overstated" in " ".join(Path("p.stats").read_text().split())


def test_auto_leaves_a_call_that_stops_cut_short_alone():
    need_perf_events()
    with running(build("kernel_work.c"), "random") as target:
        pidprof("-d", "0.5", "-r", 1000, *SAVE, target.pid)
        assert answer(target) <= 1
    assert "perf, since the target makes calls that a stop can disturb" in header("Engine")


def test_without_privilege_auto_turns_to_perf_and_system_time_has_a_row(public):  # noqa: F811
    need_perf_events(*as_user(), program=public)
    # Its own clocks judge, because perf events change the shares, and perf's not just as pidprof's do.
    with running(*as_user(), *on_one_cpu(), build("short_bursts.c"), "timed", "relay") as target:
        with started(*as_user(), public, "-r", 1000, *SAVE, target.pid, stderr=subprocess.PIPE) as profiler:
            wait_until(lambda: has_perf_events(profiler), "the turn to perf events")
            answer(target)
            await_cpu(max(thread_files(target.pid, "comm")), 1500)
            truth = answer(target)
            finish(profiler)
    stacks = Stacks.read("p.folded")
    assert "perf, since stops would miss short bursts" in header("Engine")
    assert stacks.share("work") == pytest.approx(truth, abs=8)
    if "user time only" in header("Engine"):
        assert stacks.share("[system time]") > 3 and stacks.share("read") < 3


@pytest.mark.parametrize("engine, rank", [("auto", 1), ("ptrace", 1), ("ptrace", 20)])
def test_a_real_time_thread_among_others_is_not_blamed_for_its_sleep(engine, rank):
    need_engine("ptrace")
    if engine == "auto":
        need_engine("perf")
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    on_two_cpus = [need("taskset"), "-c", f"{cpus[0]},{cpus[1]}"]
    with running(*on_two_cpus, build("rhythms.c"), "bursts", "calls", "calls") as target:
        tid = int(os.listdir(f"/proc/{target.pid}/task")[1])
        os.sched_setscheduler(tid, os.SCHED_FIFO, os.sched_param(10))
        run("chrt", "--fifo", rank, PIDPROF, "--engine", engine, "-d", 3, "-r", 1000, "--thread", tid, *SAVE,
            target.pid)
        truth = answer(target)
    stacks, is_misled = Stacks.read("p.folded"), (engine, rank) == ("ptrace", 1)
    assert stacks.share("usleep") < 10
    assert ("outrank them" in Path("p.stats").read_text()) == is_misled
    assert header("Engine").startswith("perf") == (engine == "auto")
    if not is_misled:
        first, second = stacks.weight("first"), stacks.weight("second")
        assert 100 * first / (first + second) == pytest.approx(truth, abs=6)


def test_a_real_time_thread_on_a_cpu_of_its_own_calls_for_nothing():
    need_engine("ptrace")
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    with running(*on_one_cpu(), build("rhythms.c"), "bursts", "calls") as target:
        tid = int(os.listdir(f"/proc/{target.pid}/task")[1])
        os.sched_setaffinity(tid, {cpus[1]})
        os.sched_setscheduler(tid, os.SCHED_FIFO, os.sched_param(10))
        pidprof("-d", 1, "-r", 500, *SAVE, target.pid)
    assert "real-time threads" not in " ".join(Path("p.stats").read_text().split())


@real_cpus_only("an emulated system call is not quick")
def test_a_quick_system_call_has_the_same_share_with_every_cpu_busy():
    def share(threads):
        with running(build("rhythms.c"), *["calls"] * threads) as target:
            return record(target.pid, "--engine", "ptrace", seconds=2, rate=1000).share("quick_call")
    need_engine("ptrace")
    usual = share(1)
    assert usual and share(len(os.sched_getaffinity(0))) == pytest.approx(usual, abs=5)


@pytest.mark.parametrize("mode", [[], ["--stop-all"]], ids=["each", "stop-all"])
def test_a_system_call_that_puts_off_a_stop_gets_all_its_time(mode):
    need_engine("ptrace")
    with running(build("long_calls.c"), 3) as target:
        pidprof("--engine", "ptrace", *mode, "-d", 3, "-r", 1000, "-o", "p.pb.gz", target.pid)
        truth = answer(target)
    cpu, wall = saved_stacks("cpu"), saved_stacks("wall")
    assert cpu.share("populate") == pytest.approx(truth, abs=6)
    awake = wall.weight("worker") - wall.weight("usleep")
    assert 100 * wall.weight("populate") / awake == pytest.approx(truth, abs=10)


@real_cpus_only("under emulation every waking of the sampler is late")
def test_a_system_call_that_keeps_the_sampler_waiting_gets_all_its_time():
    need_engine("ptrace")
    with running(build("long_calls.c"), "poll") as target:
        stacks = record(target.pid, "--engine", "ptrace", seconds=15, rate=1000)
        assert stacks.share("poll_many") == pytest.approx(answer(target), abs=6)


def test_a_system_call_that_outlasts_an_interval_is_not_given_to_other_code():
    need_engine("ptrace")
    with running(build("long_calls.c"), 300) as target:
        with sampling("--engine", "ptrace", "--every", "100ms", "-o", "part.folded", target.pid) as profiler:
            wait_until(lambda: sum("populate" in path.read_text() for path in Path().glob("part*.folded")) >= 10,
                       "the ends of ten calls")
            finish(profiler)
        truth = answer(target)
    stacks = Stacks.parse("".join(path.read_text() for path in Path().glob("part*.folded")))
    assert stacks.share("[unplaced]") > 10
    assert stacks.share("[unplaced]") + stacks.share("populate") == pytest.approx(truth, abs=15)


def test_a_late_turn_to_user_time_is_dated(public):  # noqa: F811
    need_perf_events(*as_user(), program=public)
    began = time.monotonic()
    script = "import os, sys; print('ready', flush=True); input(); os.execv(sys.argv[1], sys.argv[1:])"
    with running(*as_user(), "/usr/bin/python3", "-c", script, build("short_bursts.c"), 4) as target:
        with started(*as_user(), public, "-r", 100, *SAVE, target.pid, stderr=subprocess.PIPE) as profiler:
            await_ticks(profiler, 50)
            nudge(target)
            wait_until(lambda: has_perf_events(profiler), "the turn to perf events")
            finish(profiler)
    if "user time only" not in header("Engine"):
        pytest.skip("perf events may sample the kernel here")
    turn = float(re.search(r"user time only after (\S+) s of the capture", header("Engine"))[1])
    assert 0.1 <= turn <= time.monotonic() - began + 0.05


def test_long_bursts_are_not_taken_for_short_ones(public):  # noqa: F811
    with running(*as_user(), build("short_bursts.c", "-DWORK_NS=20000000"), 1) as target:
        run(*as_user(), public, "-d", 1, "-r", 1000, *SAVE, target.pid)
    assert "short bursts" not in header("Engine") and Stacks.read("p.folded").share("work") > 90


def test_with_no_privilege_and_no_perf_events_the_wait_is_not_blamed(public):  # noqa: F811
    wrapper = build("no_ptrace.c", "-DDENIED=SYS_perf_event_open")
    # Its own clocks judge, because perf takes a sample that falls due in a switch some way into the next burst.
    with running(*as_user(), *on_one_cpu(), build("short_bursts.c"), "timed", "relay") as target:
        answer(target)
        run(*as_user(), wrapper, public, "-d", 2, "-r", 500, *SAVE, target.pid)
        truth = answer(target)
    stacks = Stacks.read("p.folded")
    assert "ptrace, since perf events cannot be used" in header("Engine")
    assert stacks.share("[unplaced: run as root]") > 0 and "perf_event_paranoid" in Path("p.stats").read_text()
    assert sum(stacks.share(call) for call in ("read", "write", "cpu_time_if_timed")) < 100 - truth + 5
    unplaced = stacks.share("[unplaced: run as root]")
    assert truth - unplaced - 7 < stacks.share("work") < truth + 7


def test_perf_that_is_asked_for_and_refused_starts_nothing():
    done = run(build("no_ptrace.c", "-DDENIED=SYS_perf_event_open"), PIDPROF, "--engine", "perf", "--", "touch", "ran",
               status=1)
    assert "CAP_PERFMON" in done.stderr and not Path("ran").exists()


def test_too_few_descriptors_for_perf_events_stop_no_thread():
    need_perf_events()
    with running(build("dozers.c"), 100) as target:
        done = run(need("prlimit"), "--nofile=64:64", PIDPROF, "--engine", "perf", "-d", 1, "-o", "-", target.pid,
                   status=1)
    assert "raise ulimit -n" in done.stderr and not done.stdout


def test_an_unknown_engine():
    assert "give auto, ptrace or perf" in refusal("--engine", "bpf", 1, status=64)


def test_the_header_gives_system_time_and_page_faults():
    def faults(pid):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[7])

    with running(build("kernel_work.c"), "faults") as target:
        before = faults(target.pid)
        pidprof("-d", "0.9", *SAVE, target.pid)
        all_faults = faults(target.pid) - before
    user, system, minor = re.match(r"user ([\d.]+).*system ([\d.]+) ms; page faults: (\d+) minor",
                                   header("Usage")).groups()
    assert float(system) > float(user) and all_faults / 3 < int(minor) <= all_faults


def test_kernel_frames_of_running_and_blocked_threads():
    need_perf_events(kernel=True)
    with running(build("kernel_work.c"), "faults") as target:
        pidprof("--kernel", "-d", "0.5", "-r", 1000, "-o", "p.pb.gz", target.pid)
    cpu, wall = saved_stacks("cpu"), saved_stacks("wall")
    assert cpu.share("touch_pages", "handle_mm_fault_[k]") > 15
    assert wall.share("main", "read", "vfs_read_[k]") == pytest.approx(50, abs=2)


def test_dump_shows_kernel_frames():
    need_perf_events(kernel=True)
    with running(build("kernel_work.c"), "random") as target:
        wait_until(lambda: state(target.pid) == "S", "the main thread to wait")
        wait_until(lambda: re.search(r"getrandom_\[k\].*draw_random",
                                     pidprof("dump", "--kernel", target.pid).stdout, re.S),
                   "a dump at which the thread has a CPU")
        assert "vfs_read_[k]" in pidprof("dump", "--kernel", target.pid).stdout


@pytest.mark.parametrize("command", [["dump"], ["-d", "0.1", "-o", "p.folded"]], ids=["dump", "record"])
def test_kernel_frames_without_privilege_say_what_is_needed(public, command):  # noqa: F811
    with running(*as_user(), build("split.c")) as target:
        done = run(*as_user(), public, *command, "--kernel", target.pid)
    assert re.search("no kernel frames; .* need root", done.stderr)


def test_dump_shows_no_more_running_threads_than_cpus():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    with running(need("taskset"), "-c", ",".join(map(str, cpus)), build("spinners.c"), 16) as target:
        await_call(target.pid, "read")
        for _ in range(5):
            headings = re.findall(r"(?:Thread \d+ \S+:|(\d+) threads:.*?\n ) (running|waiting for CPU)\n",
                                  pidprof("dump", target.pid).stdout, re.S)
            states = [shown for count, shown in headings for _ in range(int(count or 1))]
            assert len(states) == 16 and states.count("running") <= len(cpus)


@pytest.mark.parametrize("threads", [1, 16])
def test_a_very_short_capture_uses_no_more_than_the_cpus(threads):
    with running(build("spinners.c"), threads) as target:
        for _ in range(10):
            shown = float(re.search(r"([\d.]+)% of a core", pidprof("-d", "1ms", "-o", "-", target.pid).stdout)[1])
            assert shown <= 100 * min(threads, len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("command", ["dump", "maps", "objects", "heap -d 0.1"])
def test_children_that_are_left_out_are_noted(command):
    def printed(*arguments):
        done = pidprof(*command.split(), *arguments)
        return done.stdout + done.stderr

    with running("sh", "-c", '"$0" & wait', build("split.c")) as parent, running(build("split.c")) as alone:
        assert "1 child process is left out; add -s" in printed(parent.pid)
        assert "add -s" not in printed("-s", parent.pid) + printed(alone.pid)


def test_an_idle_parent_of_busy_children_suggests_subprocesses():
    with running("sh", "-c", '"$0" & wait', build("split.c")) as parent:
        assert "add -s" in pidprof("-d", "0.3", "-o", "p.folded", parent.pid).stderr
        assert "add -s" not in pidprof("-s", "-d", "0.3", "-o", "p.folded", parent.pid).stderr
    with started("sleep", "inf", stdout=subprocess.DEVNULL) as alone:
        assert "add -s" not in pidprof("-d", "0.3", "-o", "p.folded", alone.pid).stderr
