"""Each format, read by its real reader, gives the same self and cumulative figures."""

import collections
import json
import os
import re
import sys
from pathlib import Path

import pytest

from profiles import FORMAT_1, HOSTILE, MS, folded, report, save, server, table, timed
from support import build, need, need_module, pidprof, run, running


def python2():
    root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return next(root.glob("versions/2.7*/bin/python"), None) or need("python2.7")


def add_up(stacks):
    """Self and cumulative weights by name."""
    own, cumulative = collections.Counter(), collections.Counter()
    for stack, weight in stacks:
        own[stack[-1]] += weight
        cumulative.update(dict.fromkeys(stack, weight))
    return {name: (own[name], cumulative[name]) for name in cumulative}


# A reader takes a saved profile and gives {name: (self, cumulative)}, in nanoseconds of CPU time.

def read_csv(saved):
    return {name: (int(row["self_cpu_ns"]), int(row["cumulative_cpu_ns"])) for name, row in table(saved).items()}


def read_folded(saved):
    return add_up((stack, 1000 * weight) for stack, weight in folded(saved).items())


def read_pprof(saved):
    report("-o", "p.pb.gz", saved)
    top = run(need("go"), "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", "p.pb.gz").stdout
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*?)(?: \(\S*inline\))?$", top, re.M)
    return {name: (int(own), int(cumulative)) for own, cumulative, name in rows}


def read_pstats(saved, python=sys.executable):
    report("-o", "p.pstats", saved)
    printed = run(python, "-c", "import json, pstats; s = pstats.Stats('p.pstats').sort_stats('cumulative');"
                  "s.print_stats().print_callers().print_callees();"
                  "print(json.dumps([(k[2], v[2], v[3]) for k, v in s.stats.items()]))").stdout
    return {re.sub(r"^<(\S+)( \S+)?>$", r"\1", name): (own * 1e9, cumulative * 1e9)
            for name, own, cumulative in json.loads(printed.splitlines()[-1]) if name != "<all threads>"}


def read_pstats_2(saved):
    return read_pstats(saved, python2())


def annotate(path, *options):
    done = run(need("callgrind_annotate"), "--threshold=100", "--auto=no", *options, path)
    assert not done.stderr
    rows = re.findall(r"^ *([\d,]+) (?:\( ?[\d.]+%\))? +[^: ]*:(.*?)(?: \[[^]]*\])?$", done.stdout, re.M)
    return {name: int(cost.replace(",", "")) for cost, name in rows if "all threads" not in name}


def read_callgrind(saved):
    report("-o", "callgrind.out.1", saved)
    own = annotate("callgrind.out.1")
    return {name: (1000 * own.get(name, 0), 1000 * cumulative)
            for name, cumulative in annotate("callgrind.out.1", "--inclusive=yes").items()}


def read_speedscope(saved):
    jsonschema = need_module("jsonschema")
    schema = Path(need("speedscope"))
    file = json.loads(report("-f", "speedscope", saved))
    jsonschema.validate(file, json.loads(schema.read_text()))
    assert file["activeProfileIndex"] < len(file["profiles"])
    assert all(sum(one["weights"]) == one["endValue"] and one["unit"] == "nanoseconds" for one in file["profiles"])
    return add_up(([file["shared"]["frames"][at]["name"] for at in stack], weight)
                  for one in file["profiles"] for stack, weight in zip(one["samples"], one["weights"], strict=True))


READERS = [read_csv, read_folded, read_pprof, read_pstats, read_pstats_2, read_callgrind, read_speedscope]


def assert_agree(figures, expected, slack=1):
    figures, expected = ({name: pair for name, pair in both.items() if pair[1]} for both in (figures, expected))
    assert figures.keys() == expected.keys()
    for name, pair in expected.items():
        assert figures[name] == pytest.approx(pair, abs=slack), name


@pytest.mark.parametrize("read", READERS)
def test_known_figures(read):
    expected = {"main": (0, 750), "serve": (0, 750), "parse": (300, 500), "lex": (350, 350), "render": (100, 250),
                "walk": (0, 150), "work": (0, 250), "compress": (250, 250)}
    assert_agree(read(server()), {name: (own * MS, cumulative * MS) for name, (own, cumulative) in expected.items()})


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capture")
    with running(build("split.c", name=folder / "split")) as target:
        pidprof("-d", "0.5", "-r", "500", "--by", "cpu", "-o", folder / "p.pb.gz", target.pid)
    return folder / "p.pb.gz"


@pytest.mark.parametrize("read", READERS[1:])
def test_a_capture_has_the_same_figures_everywhere(read, capture):
    # Folded and callgrind round each line to a microsecond.
    assert_agree(read(capture), read_csv(capture), slack=10_000)


@pytest.mark.parametrize("read", READERS)
def test_hostile_names_lose_nothing(read):
    figures = read(save("hostile.pb.gz", [timed(["main", name], 100) for name in HOSTILE]))
    assert sorted(round(own / MS) for own, _ in figures.values()) == [0] + [100] * len(HOSTILE)


@pytest.mark.parametrize("read", READERS)
def test_a_profile_with_no_samples(read):
    assert not read(save("none.pb.gz", [], seconds=0))


def test_pprof_sees_labels_lines_and_the_build_id():
    report("-o", "p.pb.gz", FORMAT_1)
    raw = run(need("go"), "tool", "pprof", "-raw", "p.pb.gz").stdout
    for pattern in ["cpu/nanoseconds\\[dflt\\] wall/nanoseconds", r"thread:\[dozer\]", r"wait:\[pause\]", r"tid:\[807",
                    r"three_tenths \S*split\.c:\d+", r"/opt/example/split [0-9a-f]{40} \[FN\]"]:
        assert re.search(pattern, raw), pattern


def test_pprof_reads_a_difference():
    report("--base", server("old.pb.gz"), "-o", "change.pb.gz", server(parse=500))
    top = run(need("go"), "tool", "pprof", "-top", "-unit=ms", "change.pb.gz").stdout
    assert re.search(r"200ms +20.00% .* parse", top)


def test_gprof2dot():
    report("-o", "p.pstats", server())
    graph = run(need("gprof2dot"), "-f", "pstats", "p.pstats").stdout
    assert r"parse\n50.00%\n(30.00%)" in graph and r"compress\n25.00%\n(25.00%)" in graph


def test_pyprof2calltree():
    report("-o", "p.pstats", server())
    run(need("pyprof2calltree"), "-i", "p.pstats", "-o", "converted")
    own = {name: round(ns / MS) for name, ns in annotate("converted").items() if ns}
    assert own == {"parse": 300, "lex": 350, "render": 100, "compress": 250}


def test_no_cell_is_a_formula():
    saved = save("p.pb.gz", [([name], [1]) for name in HOSTILE], columns=[("=x", "count")])
    rows = table(saved)
    assert len(rows) == len(HOSTILE) and "'=HYPERLINK(\"x\")" in rows
    cells = [cell for row in rows.values() for pair in row.items() for cell in pair]
    assert not [cell for cell in cells if cell.strip().startswith(("=", "+", "-", "@"))]


def test_speedscope_has_a_profile_for_each_thread():
    file = json.loads(report("-f", "speedscope", "--by", "wall", server()))
    assert [one["name"].split()[0] for one in file["profiles"]] == ["main", "worker", "dozer"]
    assert file["activeProfileIndex"] == 2
