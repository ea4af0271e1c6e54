"""What report makes of other tools' files."""

import ctypes.util
import gzip
import os
import re
from pathlib import Path

import pytest

from profiles import folded, report, save, server, table
from support import need, refusal, run

TEXT = b"main;f(int, char) 12\nmain;run (app.py:3) 5\nmain;f(int, char) 1\n"


@pytest.mark.parametrize("unit, value", [
    ("microseconds", 3_000_000), ("milliseconds", 3000), ("ms", 3000), ("Seconds", 3), ("ns", 3 * 10 ** 9),
    ("\u00b5s", 3_000_000), ("usec", 3_000_000)])
def test_time_units(unit, value):
    saved = save("p.pb.gz", [(["main"], [value])], columns=[("cpu", unit)])
    other = save("other.pb.gz", [(["main"], [10 ** 9])], columns=[("cpu", "nanoseconds")])
    assert table(saved, other)["main"]["self_cpu_ns"] == str(4 * 10 ** 9)


def test_other_units():
    assert folded(save("p", [(["main"], [3])], columns=[("space", "kilobytes")])) == {("main",): 3072}
    assert "are in 'cycles'" in report(save("p", [(["main"], [3])], columns=[("cpu", "cycles")]))
    assert "too large" in refusal("report", save("p", [(["main"], [2 ** 40])], columns=[("cpu", "hours")]))


@pytest.mark.parametrize("content", [
    TEXT, TEXT.rstrip(), TEXT.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + TEXT, b"\n" + TEXT.replace(b"\n", b" \n\n"),
    gzip.compress(TEXT), TEXT.replace(b"\n", b".0\n"), b"# austin: 3.6\n" + TEXT.replace(b") ", b")\t"),
    TEXT.replace(b"\n", b"\r"), b"#note\n#\r\n" + TEXT],
    ids="plain unfinished crlf bom blanks gzip floats comment cr bare_comment".split())
def test_folded_stacks(content):
    Path("in").write_bytes(content)
    assert folded("in") == {("main", "f(int, char)"): 13, ("main", "run (app.py:3)"): 5}


def test_fractions_are_kept():
    text = "a;b 0.25\na;c 1.5e1\n"
    assert folded("-", input=text) == {("a", "b"): 250, ("a", "c"): 15_000}
    assert "counted in thousandths" in report("-", input=text)


def test_its_own_folded_stacks_come_back():
    report("-o", "p.folded", server())
    assert folded("p.folded") == folded(server())
    assert folded("p.folded", "p.folded").total() == 2_000_000


@pytest.mark.parametrize("content, cause", [
    (TEXT + b"\nmain;cut", "line 5"), (TEXT + b"a nan\n", "line 4"), (b"a -1\n", "negative"),
    (b"a;b 1,000\n", "line 1"), (b"a 1e99999\n", "too large"), (TEXT.decode().encode("utf-16"), "iconv")])
def test_bad_folded_stacks(content, cause):
    Path("in").write_bytes(content)
    assert cause in refusal("report", "in")


@pytest.mark.parametrize("kind, library, variable, path", [
    ("CPU", "profiler", "CPUPROFILE", "old"), ("heap", "tcmalloc", "HEAPPROFILE", "old.0001.heap")])
def test_a_legacy_file_is_named_with_a_command_that_converts_it(kind, library, variable, path):
    need("google-pprof")
    program = need("awk")
    run(program, "BEGIN { for (i = 0; i < 3000000; i++) kept[i % 100] = i }",
        env={**os.environ, "LD_PRELOAD": ctypes.util.find_library(library), variable: "old",
             "CPUPROFILE_FREQUENCY": "1000"})
    command = re.search(f"a {kind} profile in gperftools.* with: go (.*)", refusal("report", path))[1]
    run("sh", "-c", f"{need('go')} " + command.replace("PROGRAM", program).replace("FILE", path))
    assert folded("p.pb.gz").total() > 0
