"""The files that a capture writes, and what it does with bad input."""

import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from support import Stacks, await_cpu, build, need, pidprof, record, refusal, run, running, sampling


@pytest.fixture
def target():
    with running(build("split.c")) as process:
        yield process


def test_default_files_never_replace_earlier_ones(target):
    for _ in range(3):
        printed = pidprof("-d", "200ms", "-r", 1000, "--output-dir", "a/b", target.pid).stdout
    assert "burn" in printed
    for ending in "stats", "dot":
        assert len(list(Path("a/b").glob(f"split.{target.pid}.*.{ending}"))) == 3


@pytest.mark.quick
def test_statistics(target):
    text = pidprof("-d", "0.5", "-r", "500", "-o", "-", target.pid).stdout
    for pattern in [r"Command: +\S+split", r"Duration: +500 ms", r"of 500 asked; \d+ ticks, \d+ missed ticks",
                    r"Samples: +\d+, with 0 truncated", r"Pause: +mean .*, worst ", "samples, not calls",
                    r"three_tenths +split +\S*split\.c:\d+", r"<- three_tenths", r"-> burn",
                    rf"{target.pid} +\d+ +dozer", "sleeping in pause"]:
        assert re.search(pattern, text), pattern
    assert max(float(share) for share in re.findall(r"([\d.]+)%", text.partition("Functions")[2])) <= 100


def test_lines_tell_call_sites_apart(target):
    lines = {frame for stack in record(target.pid, "--lines") for frame in stack if frame.startswith("half (")}
    assert len(lines) >= 2 and all(re.fullmatch(r"half \(split\.c:\d+\)", line) for line in lines)


def test_graphviz_reads_and_draws_the_graph(target):
    need("dot")
    pidprof("-d", "0.3", "-r", "500", "-o", "g.dot", "-o", "g.svg", "-o", "G.PNG", "-o", "g.pdf", target.pid)
    assert "three_tenths" in run("dot", "-Tplain", "g.dot").stdout and "three_tenths" in Path("g.svg").read_text()
    assert Path("G.PNG").read_bytes().startswith(b"\x89PNG") and Path("g.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("options, most", [(["--node-count", "3"], 3), (["--node-threshold", "75%"], 5)])
def test_graph_limits(target, options, most):
    graph = pidprof("-d", "0.3", "-r", "500", "-f", "dot", *options, target.pid).stdout
    assert 0 < len(re.findall(r"^\tn\d+ \[", graph, re.M)) <= most and "Left out" in graph


def test_boxes_of_one_name_show_their_sources():
    halves = [build("twins.c", "-c", f"-DCALLER={name}", name=f"{name}.o") for name in ("often", "seldom")]
    with running(build("twins.c", *halves)) as twins:
        graph = pidprof("-d", "0.3", "-r", "500", "-f", "dot", twins.pid).stdout
    assert "helper\\noften:" in graph and "helper\\nseldom:" in graph and "main\\ntwins.c" not in graph


def test_a_hostile_name_stays_text():
    with running(build("split.c"), "../\x1b[2J\";\n<b>\\") as target:
        done = pidprof("-d", "0.2", "--threads", "--output-dir", "out", target.pid)
        stacks = record(target.pid, "--threads", seconds=0.2)
    assert "\x1b" not in done.stdout + done.stderr and "\\x1b[2J" in done.stdout
    assert all(stack[2] in ("_start", "[unsampled]") for stack in stacks if stack[1].endswith("\\]"))
    assert "<b>" not in run(need("dot"), "-Tsvg", *Path("out").glob("*.dot")).stdout


@pytest.mark.parametrize("arguments, cause", [
    (["-d", "soon"], "not a duration"), (["-d", "0"], "out of range"), (["-d", "-1"], "not a duration"),
    (["-d", "1,5"], "not a duration"), (["-r", "0"], "not a rate"), (["-r", "10001"], "not a rate"),
    (["-f", "xml"], "unknown format"), (["-o", "out.xml"], "unknown format"), (["--by", "speed"], "one of"),
    (["--node-count", "0"], "not a node count"), (["nginx"], "neither a PID")])
def test_bad_usage(arguments, cause):
    assert cause in refusal(*arguments, os.getpid(), status=64)


@pytest.mark.parametrize("command", [[], ["dump"]])
def test_help_is_also_a_command(command):
    assert pidprof("help", *command).stdout == pidprof(*command, "--help").stdout


def test_a_capture_shorter_than_a_tick_claims_no_more_than_its_rate():
    assert "10 Hz of 10 asked; 1 tick" in pidprof("-r", 10, "-d", "5ms", "-o", "-", os.getpid()).stdout


def test_no_such_process():
    assert "no such process" in refusal(2 ** 31 - 1)


@pytest.mark.parametrize("name", ["missing/p.stats", "/proc/p.stats", "folder.stats"])
def test_an_unwritable_output_is_refused_before_sampling(target, name):
    os.mkdir("folder.stats")
    assert f"cannot write {name}" in refusal("-o", name, target.pid)


def test_missing_graphviz_is_refused_before_sampling(target):
    assert "install graphviz" in refusal("-o", "p.svg", target.pid, env={"PATH": "/nowhere"})


def test_one_failed_output_does_not_cost_the_others(target, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    os.mkdir("doomed")
    with sampling("-o", "doomed/p.stats", "-o", "p.folded", target.pid) as profiler:
        await_cpu(target.pid, 200)
        shutil.rmtree("doomed")
        profiler.terminate()
        assert profiler.wait() == 1 and "cannot write doomed/p.stats" in profiler.stderr.read()
    assert Stacks.read("p.folded").weight("burn")


def test_a_failed_write_keeps_the_old_file(target):
    os.mkdir("out")
    Path("out/p.stats").write_text("earlier")
    pidprof("-d", "0.1", "-o", "out/p.stats", target.pid, status=1, stdout=subprocess.DEVNULL,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert os.listdir("out") == ["p.stats"] and Path("out/p.stats").read_text() == "earlier"
