"""pidprof top, driven through tmux as a person would drive it."""

import contextlib
import os
import re
import shlex
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import (PAUSE_CALL, PIDPROF, Stacks, await_cpu, await_ticks, build, finish, need, order, pidprof, run,
                     running, sampling, state, wait_until)


class Terminal:
    def __init__(self):
        self.socket = Path("tmux.socket").absolute()

    def tmux(self, *arguments, **options):
        return run(need("tmux"), "-f", os.devnull, "-S", self.socket, *arguments, **options).stdout

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern):
        return wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p", "-J"), re.M), pattern)

    def start_top(self, pid):
        self.keys(f"ulimit -c 0; stty -g >before; {shlex.quote(PIDPROF)} top --every 200ms {pid}", "Enter")
        self.shows(r"% .*burn")

    def restart_top(self, arguments):
        self.keys("q")
        self.assert_restored()
        self.keys(f"clear; {shlex.quote(PIDPROF)} top {arguments}", "Enter")

    def close_calls(self):
        self.keys("Escape")
        self.shows("Enter open")

    def await_keys(self):
        """Keys are obeyed in order, so a pause that shows proves that those before it were."""
        self.keys("p")
        self.shows(r"^\[paused\]")
        self.keys("p")
        self.shows("^q quit")

    def assert_restored(self):
        wait_until(lambda: self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n", "the terminal")
        self.keys("echo status=$?; stty -g | cmp - before && echo same-$((1+1))", "Enter")
        self.shows("same-2")

    def jobs(self):
        shell = self.tmux("display", "-p", "#{pane_pid}", status=None).strip()
        with contextlib.suppress(OSError):
            return [int(pid) for pid in Path(f"/proc/{shell}/task/{shell}/children").read_text().split()]
        return []

    def profiler(self):
        [pid] = self.jobs()
        return pid

    def close(self):
        """The SIGCONT that comes with a hangup can leave LeakSanitizer's check at exit spinning for ever."""
        for pid in self.jobs():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
        self.tmux("kill-server", status=None)


@pytest.fixture
def target():
    with running(build("split.c")) as process:
        yield process


@pytest.fixture
def terminal(target):
    terminal = Terminal()
    # dash leaves the terminal's modes as it finds them, so it hides nothing.
    terminal.tmux("new-session", "-d", "-x", 110, "-y", 30, "sh -i")
    try:
        terminal.start_top(target.pid)
        yield terminal
    finally:
        terminal.close()


def test_sort_clock_and_thread(terminal):
    terminal.shows(rf"dozer +sleeping in {PAUSE_CALL}")
    terminal.keys("s")
    terminal.shows(r"\*cumul\.")
    terminal.keys("c", "t", "t")
    terminal.shows(r">dozer(.|\n)*100\.0% .*sleeper")
    terminal.keys("T", "T")
    terminal.shows("wall time of all threads")


@pytest.mark.quick
def test_callers_and_callees(terminal):
    terminal.keys("Enter")
    terminal.shows(r"callers *\n(.*\n)*.*% +three_tenths")
    terminal.close_calls()


def test_pause_reset_and_save(terminal):
    terminal.keys("p")
    terminal.shows(r"\[paused\]")
    terminal.keys("w")
    terminal.shows("Saved as split")
    assert "three_tenths" in pidprof("report", *Path().glob("split.*.pb.gz")).stdout
    terminal.keys("r")
    terminal.shows(", 0 samples")
    terminal.keys("p")
    terminal.shows(r"% .*burn")


def test_any_size(terminal):
    for columns, rows in (1, 1), (12, 3), (300, 80), (40, 12):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
    terminal.shows(r"% +burn *$")


def test_figures_outlast_the_target(terminal, target):
    target.kill()
    terminal.shows(r"burn(.|\n)*\[ended\]")
    terminal.keys("q")
    terminal.assert_restored()
    terminal.shows("status=0")


@pytest.mark.parametrize("how", ["q", "C-c", "C-\\", signal.SIGTERM, signal.SIGABRT])
def test_the_terminal_is_restored(terminal, how):
    terminal.keys(how) if isinstance(how, str) else os.kill(terminal.profiler(), how)
    terminal.assert_restored()


def test_suspending_frees_the_terminal_and_the_target(terminal, target):
    profiler = terminal.profiler()
    terminal.keys("C-z")
    wait_until(lambda: state(profiler) == "T", "pidprof to stop")
    terminal.assert_restored()
    assert state(target.pid) == "R"
    terminal.keys("fg", "Enter")
    terminal.shows(r"^q quit")


def test_in_the_background_it_samples_and_leaves_the_terminal_alone(terminal):
    profiler = terminal.profiler()
    terminal.keys("C-z")
    wait_until(lambda: state(profiler) == "T", "pidprof to stop")
    terminal.keys("bg", "Enter")
    await_ticks(SimpleNamespace(pid=profiler, poll=lambda: None), 100)
    terminal.assert_restored()
    terminal.keys("fg", "Enter")
    terminal.shows(r"^q quit")
    terminal.keys("s")
    terminal.shows(r"\*cumul\.")


def test_under_timeout_in_a_script_it_prints_snapshots(terminal, target):
    terminal.keys("q")
    terminal.assert_restored()
    terminal.keys(f"clear; sh -c 'timeout 1 \"$0\" top {target.pid}; :' {shlex.quote(PIDPROF)}", "Enter")
    terminal.shows(r"UTC(.|\n)*% .*burn")


def test_a_set_duration_leaves_the_last_figures(terminal, target):
    terminal.restart_top(f"-d 0.5 {target.pid}; echo over-$((1+1))")
    terminal.shows(r"% .*burn(.|\n)*over-2")


def test_saving_takes_in_what_no_refresh_has_shown(terminal, target):
    terminal.restart_top(f"--every 1h -o saved.pb.gz {target.pid}")
    terminal.shows(r"% .*burn")
    terminal.keys("p")
    shown = int(terminal.shows(r"(\d+) samples(.|\n)*\[paused\]")[1])
    terminal.keys("p")
    await_ticks(SimpleNamespace(pid=terminal.profiler(), poll=lambda: None), 300)
    terminal.keys("w")
    terminal.shows("^Saved")
    saved = pidprof("report", "--by", "samples", "-f", "folded", "saved.pb.gz").stdout
    assert Stacks.parse(saved).total() > shown + 100


def test_a_larger_terminal_shows_the_top_again(terminal):
    terminal.tmux("resize-window", "-x", 60, "-y", 6)
    terminal.keys("PageDown")
    terminal.shows(r"function *\n(?!.*burn)")
    terminal.tmux("resize-window", "-x", 100, "-y", 40)
    terminal.shows(r"function *\n.*burn")


def test_the_selection_follows_its_function(terminal):
    with running(build("phases.c")) as phases:
        terminal.restart_top(f"--every 200ms {phases.pid}")
        terminal.shows(r"function *\n.* first ")
        terminal.keys("Up")
        terminal.await_keys()
        order(phases, "")
        terminal.shows(r"function *\n.* second ")
        terminal.keys("Enter")
        terminal.shows(r" first .*\n.*callers")


def test_notes_are_shown(terminal):
    with running("sh", "-c", '"$0" & wait', build("split.c")) as parent:
        terminal.restart_top(parent.pid)
        terminal.shows("^Note: the target's child processes")
        terminal.keys("q")
        terminal.shows("add -s")


def test_a_closed_terminal_ends_it(terminal, target):
    terminal.keys("q")
    terminal.assert_restored()
    terminal.keys("clear; export ASAN_OPTIONS=detect_leaks=0", "Enter")  # see Terminal.close
    terminal.start_top(target.pid)
    profiler = terminal.profiler()
    terminal.tmux("kill-server")

    def gone():
        with contextlib.suppress(OSError):
            return state(profiler) == "Z"
        return True
    assert wait_until(gone, "pidprof to end")


def test_without_a_terminal_it_prints_snapshots(target):
    text = pidprof("top", "--every", "200ms", "-d", "0.7", target.pid).stdout
    assert text.count("*self") >= 2 and "burn" in text and "\x1b" not in text


def test_the_last_snapshot_is_no_sliver(target):
    text = pidprof("top", "-r", 500, "--every", "200ms", "-d", "0.4", "--limit", 2, target.pid).stdout
    assert 1 <= text.count("*self") <= 2 and re.search(r"function\n.*burn.*\n.+\n\n\Z", text)


def test_an_interrupt_prints_what_there_is(target):
    with sampling("top", "--every", "1h", target.pid) as profiler:
        await_cpu(target.pid, 200)
        profiler.send_signal(signal.SIGINT)
        assert "burn" in profiler.stdout.read()
        finish(profiler, None)


def test_a_format_has_standard_output_to_itself(target):
    folded = pidprof("top", "-r", 500, "--every", "100ms", "-d", "0.3", "-f", "folded", target.pid).stdout
    assert Stacks.parse(folded).weight("main", "burn")


def test_snapshots_that_cannot_be_written_are_a_failure(target, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with open("/dev/full", "w") as full:
        assert "cannot write" in pidprof("top", "--every", "100ms", target.pid, stdout=full, status=1).stderr


def test_functions_of_one_name_open_apart(terminal):
    halves = [build("twins.c", "-c", f"-DCALLER={name}", name=f"{name}.o") for name in ("often", "seldom")]
    with running(build("twins.c", *halves)) as twins:
        terminal.restart_top(f"-r 1000 --every 200ms {twins.pid}")
        terminal.shows(r"% .*helper.*\n.*% .*helper")
        terminal.keys("p", "Down", "Enter")
        second = terminal.shows(r"callers *\n.*% +(often|seldom)")[1]
        terminal.close_calls()
        terminal.keys("Up", "Enter")
        assert terminal.shows(r"callers *\n.*% +(often|seldom)")[1] != second
