"""pidprof report: converting, merging, comparing and filtering, and bad input."""

import gzip
import os
import re
import resource
import shutil
import zlib
from pathlib import Path

import pytest

from profiles import FORMAT_1, MS, encode, field, folded, message, report, save, server, table, timed
from support import PIDPROF, ROOT, build, need, pidprof, refusal, run, running

ENDINGS = "stats dot folded pstats callgrind speedscope.json csv html top-down bottom-up pb.gz".split()


def leaves(*arguments):
    """Milliseconds by innermost function."""
    return {name: int(row["self_cpu_ns"]) // MS for name, row in table(*arguments).items() if row["self_cpu_ns"] != "0"}


def tree(*arguments):
    """The lines under the heading, with single spaces."""
    return [" ".join(line.split()) for line in report(*arguments).rpartition("  function\n")[2].splitlines()]


@pytest.mark.parametrize("options", [[], ["--threads", "--lines", "--by", "wall"]])
def test_report_writes_what_the_capture_wrote(options):
    outputs = [word for ending in ENDINGS for word in ("-o", f"p.{ending}")]
    with running(build("split.c")) as target:
        pidprof("-d", "0.3", "-r", "500", "--output-dir", "live", *options, *outputs, target.pid)
    os.remove("split")
    report("--output-dir", "later", *options, *outputs, "live/p.pb.gz")
    for ending in ENDINGS:
        assert Path(f"later/p.{ending}").read_bytes() == Path(f"live/p.{ending}").read_bytes(), ending


def test_the_default_saved_profile_is_not_filtered():
    with running(build("split.c")) as target:
        pidprof("-d", "0.2", "--thread", "dozer", target.pid)
    assert folded("--by", "wall", *Path().glob("*.pb.gz")).weight("main")


@pytest.mark.quick
def test_format_1_stays_readable():
    start = ("_start", "__libc_start_main", "__libc_start_call_main", "main")
    assert folded(FORMAT_1) == {(*start, "fifth", "burn"): 249068, (*start, *["half"] * 6, "burn"): 557912,
                                (*start, "three_tenths", "burn"): 189291}
    assert folded("--by", "wall", "--threads", "--thread", "dozer", FORMAT_1) == {
        ("[process 806 split]", "[thread 807 dozer]", "clone3", "start_thread", "sleeper", "pause",
         "[waiting in pause]"): 1_000_000}
    text = report(FORMAT_1)
    for line in ["Command:   ./split", "100 Hz of 100 asked; 100 ticks", "mean 38.1 us, worst 85.5 us, in 100 stops",
                 "split  ./split.c:13"]:
        assert line in text


def test_another_tools_comment_becomes_a_note():
    assert "Note:      pidprof.odd\n" in report(save("p.pb.gz", [], comments=["pidprof.odd", "pidprof.later=1"]))


def test_gzip_is_optional_and_standard_input_is_read():
    Path("plain").write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    for path in "plain", FORMAT_1:
        with open(path) as file:
            assert report(path) == report("-", stdin=file) == report(FORMAT_1)


def test_go_profiles():
    run(build("own_profiles.go"))
    total = re.search(r"of (\d+)ns total", run("go", "tool", "pprof", "-top", "-unit=ns", "cpu.pprof").stdout)
    cpu = folded("cpu.pprof")
    assert cpu.total() * 1000 == int(total[1]) and cpu.weight("main.main", "main.spin")
    assert folded("heap.pprof").weight("main.hoard") == pytest.approx(8 << 20, rel=0.01)
    blocks = folded("--by", "count", "heap.pprof").weight("main.hoard")  # the runtime may add a few of its own
    assert 8 <= blocks < 16 and folded("--by", "count", "heap.pprof", "heap.pprof").weight("main.hoard") == 2 * blocks
    for name in "cpu.pprof", "heap.pprof":
        report(*(word for ending in ENDINGS for word in ("-o", f"p.{ending}")), name)
        assert folded("p.pb.gz") == folded(name)
    assert "heap.pprof: its values" in refusal("report", "cpu.pprof", "heap.pprof")


def test_merge():
    other = save("other.pb.gz", [(["main", "serve", "parse"], [7 * MS, 5 * MS, 1]), (["new"], [MS, MS, 1])],
                 columns=[("wall", "nanoseconds"), ("cpu", "nanoseconds"), ("samples", "count")])
    report("-o", "all.pb.gz", server(), other, server())
    assert leaves("all.pb.gz") == {"parse": 605, "lex": 700, "render": 200, "compress": 500, "new": 1}
    assert "Duration:  3.00 s" in report("all.pb.gz")
    assert folded(other, server()) == folded(server(), other)


@pytest.fixture
def change():
    """The total stays the same, as it does for any process that keeps a core busy."""
    return "--base", server("old.pb.gz"), server("new.pb.gz", parse=380, render=20)


def test_difference(change):
    assert leaves(*change) == {"parse": 80, "render": -80}
    assert folded(*change) == {("main", "serve", "parse"): 80_000, ("main", "serve", "render"): -80_000}
    assert re.search(r"-80.0 ms +-8.0% .* render", report(*change))
    assert r"render\n-80.0 ms (-8.0%)" in report("-f", "dot", *change)
    report("-o", "change.pb.gz", *change)
    assert report("change.pb.gz") == report(*change)
    assert "cannot be compared again" in refusal("report", "--base", "old.pb.gz", "change.pb.gz")


def test_a_tree_shows_changes_that_cancel_out(change):
    assert tree("-f", "top-down", *change) == [
        "0 0.0% . + main", "0 0.0% . serve", "80.0 ms 8.0% 8.0% + parse", "-80.0 ms -8.0% -8.0% + render"]


def test_the_graph_shows_time_that_moved_into_a_caller():
    old, new = save("old.pb.gz", [timed("outer;inner", 500)]), save("new.pb.gz", [timed("outer", 500)])
    assert r"self 100.0%" in report("-f", "dot", "--base", old, new)


def test_a_profile_minus_itself():
    assert not folded("--base", FORMAT_1, FORMAT_1) and not tree("-f", "top-down", "--base", FORMAT_1, FORMAT_1)


def test_a_base_of_another_length_is_pointed_out():
    assert "not scaled" in report("--base", save("long.pb.gz", [timed("main", 900)], seconds=5), server())


@pytest.mark.parametrize("name", ["pstats", "callgrind", "speedscope"])
def test_formats_that_cannot_hold_a_difference(change, name):
    assert "cannot hold a difference" in refusal("report", "-f", name, *change, status=64)


@pytest.mark.parametrize("options, expected", [
    (["--focus", "^parse$"], {"parse": 300, "lex": 200}),
    (["--focus", "walk", "--focus", "compress"], {"lex": 150, "compress": 250}),
    (["--ignore", "lex|work"], {"parse": 300, "render": 100}),
    (["--focus", "serve", "--ignore", "parse"], {"render": 100, "lex": 150}),
    (["--thread", "^work"], {"compress": 250}),
    (["--thread", "2"], {"compress": 250}),
    (["--thread", "3", "--thread", "2"], {"compress": 250}),
    (["--thread", "22"], {})])
def test_filters(options, expected):
    assert leaves(*options, server()) == expected
    report("-o", "kept.pb.gz", *options, server())
    assert leaves("kept.pb.gz") == expected


def test_a_filter_takes_a_name_as_it_is_shown():
    saved = save("p.pb.gz", [timed("run (app.py)", 100), timed("[truncated]", 200)])
    assert leaves("--focus", "run (app.py)", saved) == {"run (app.py)": 100}


@pytest.mark.parametrize("pattern, expected", [
    (r"\d", ["sha256"]), (r"^[a-z\d]+$", ["sha256", "reread"]), ("(?i)^SHA", ["sha256"]), (r"\<read\>", ["io::read"]),
    ("operator++", ["operator+", "operator++"]), (r"^gr\w+$", ["grüß"]), ("^gr..$", ["grüß"]),
    (r"\\xff", [r"bad\xff"]), ("\udcff|^io", ["io::read"])], ids=ascii)
def test_patterns(pattern, expected):
    names = ["sha256", "io::read", "reread", "operator+", "operator++", "grüß", "bad?"]
    Path("p.pb").write_bytes(encode([timed([name], 1) for name in names]).replace(b"bad?", b"bad\xff"))
    assert sorted(leaves("--focus", pattern, "p.pb")) == sorted(expected)


@pytest.mark.parametrize("option", ["--focus", "--ignore", "--thread"])
def test_a_pattern_that_is_too_costly_is_an_error(option):
    name = "a" * 100 + "!"
    saved = save("p.pb.gz", [timed([name], 1, thread=name)])
    assert "the pattern '(a+)+$' is too costly" in refusal(
        "report", option, "(a+)+$", saved, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (5, 5)))


def test_a_filter_says_what_it_kept():
    assert "keeps 50.0% of the CPU time" in report("--focus", "parse", server())
    assert "keeps no sample" in pidprof("report", "--focus", "PARSE", server()).stderr


def test_sort_and_limit():
    assert list(table("--limit", 3, server())) == ["main", "serve", "parse"]
    assert list(table("--limit", 3, "--sort", "self", server())) == ["lex", "parse", "compress"]
    assert "... and 7 more" in report("--limit", 2, server())


def test_trees():
    assert tree("-f", "top-down", "--limit", 6, server()) == [
        "750 ms 75.0% . + main", "750 ms 75.0% . | serve", "500 ms 50.0% 30.0% | + parse",
        "200 ms 20.0% . | | parse", "200 ms 20.0% 20.0% | | lex", "250 ms 25.0% 10.0% | + render", "... and more"]
    assert tree("-f", "bottom-up", "--node-threshold", 26, server()) == [
        "350 ms 35.0% + lex", "300 ms 30.0% + parse", "300 ms 30.0% serve", "300 ms 30.0% main"]


def test_a_very_deep_stack():
    saved = save("deep.pb.gz", [timed(["down"] * 100_000, 100)])
    report(*(word for ending in ENDINGS for word in ("-o", f"p.{ending}")), saved)
    assert folded("p.pb.gz") == {("down",) * 100_000: 100_000}


def test_a_location_with_no_name_shows_its_module_and_offset():
    Path("p").write_bytes(encode([], columns=[("cpu", "count")]) + field(6, b"/lib/libx.so") + field(2, message(1, 5))
                          + field(3, message(1, 0x1000, 0x2000, 0x100, 3)) + field(4, message(1, 1, 0x1010)))
    assert folded("p") == {("libx.so+0x110",): 5}


GOOD = encode([(["main"], [1])], columns=[("cpu", "count")])
PACKED = gzip.compress(GOOD)
BAD = {
    "empty": (b"", "is empty"),
    "empty gzip": (gzip.compress(b""), "is empty"),
    "text": (b"main;work\n", "not a pprof profile"),
    "gzipped text": (gzip.compress(b"hello\n"), "not a pprof profile"),
    "program": (b"\x7fELF\2\1\1" + bytes(100), "not a pprof profile"),
    "cut gzip": (PACKED[:-12], "truncated"),
    "cut message": (GOOD[:-2], "truncated"),
    "checksum": (PACKED[:-8] + bytes(8), "corrupt"),
    "location": (GOOD + field(2, message(9, 1)), "location 9 is referred to but missing"),
    "function": (GOOD + field(4, message(2, 0, 0, message(9))), "function 9 is referred to but missing"),
    "mapping": (GOOD + field(4, message(2, 9)), "mapping 9 is referred to but missing"),
    "string": (GOOD + field(5, message(2, 99)), "string 99 is referred to but missing"),
    "id twice": (GOOD + field(5, message(1, 1)), "function 1 is defined twice"),
    "id zero": (GOOD + field(4, b""), "reserved id"),
    "values": (GOOD + field(2, message(1, b"\1\1")), "wrong number of values"),
    "overflow": (GOOD + field(2, message(1, 2 ** 62)), "too large"),
    "columns": (encode([], columns=[(f"c{n}", "count") for n in range(17)]), "limit of 16"),
    "version": (encode([], comments=["pidprof.format=2"]), "format version 2"),
    "inlining": (GOOD + field(4, field(1, 2) + field(4, message(1)) * 5000) + field(2, message(b"\2" * 5000, 1)),
                 "expand past the limit"),
}


@pytest.mark.parametrize("kind", BAD)
def test_bad_input(kind):
    content, cause = BAD[kind]
    Path("bad").write_bytes(content)
    for inputs in ["bad"], [FORMAT_1, "bad"], ["--base", "bad", FORMAT_1]:
        said = refusal("report", "-o", "out.stats", *inputs)
        assert said.startswith("pidprof: bad: ") and cause in said
    assert os.listdir() == ["bad"]


@pytest.mark.parametrize("path, cause", [("missing", "No such file"), (".", "Is a directory")])
def test_unreadable_input(path, cause):
    assert re.match(f"pidprof: {path}: .*{cause}", refusal("report", path))


def test_profiles_that_cannot_merge():
    heap = save("heap.pb.gz", [], columns=[("inuse_space", "bytes")])
    for inputs in [server(), heap], ["--base", heap, server()]:
        assert re.match(r"pidprof: heap.pb.gz: .*inuse_space/bytes.*cpu/nanoseconds", refusal("report", *inputs))
    large = save("large.pb.gz", [(["main"], [1, 2 ** 62, 1])])
    assert "too large" in refusal("report", large, large)


def test_a_file_that_inflates_past_the_limit():
    packer = zlib.compressobj(wbits=31)
    first, mebibyte = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    Path("huge").write_bytes(first + mebibyte * 8192)
    assert "huge: it inflates past the limit of 256 MiB" in refusal(
        "report", "huge", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (10, 10)))


@pytest.mark.parametrize("options, cause", [
    (["--focus", "("], "not a valid regular expression"), (["--ignore", "[z-a]"], "not a valid regular expression"),
    (["--thread", "*a"], "'*a' is not a valid"), (["--limit", "0"], "not a limit"), (["--sort", "x"], "cannot sort"),
    (["--by", "bytes"], "one of samples, cpu, wall")])
def test_bad_usage(options, cause):
    assert cause in refusal("report", *options, FORMAT_1, status=64)


def test_no_input():
    assert "no profile was given" in refusal("report", status=64)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_write_that_fails_midway_keeps_the_old_file(ending):
    Path(f"p.{ending}").write_text("earlier")
    assert f"cannot write p.{ending}" in refusal(
        "report", "-o", f"p.{ending}", FORMAT_1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert os.listdir() == [f"p.{ending}"] and Path(f"p.{ending}").read_text() == "earlier"


def test_a_full_disk():
    os.mkdir("small")
    shutil.copy(FORMAT_1, "p.pb.gz")
    private, mount = [need("unshare"), "--map-root-user", "--mount", "sh", "-c"], "mount -t tmpfs -o size=12k x small"
    if run(*private, mount, status=None).returncode:
        pytest.skip("cannot mount a small file system")
    done = run(*private, f'{mount} && echo earlier >small/p.html && ! "$0" report -o small/p.html p.pb.gz && '
               "ls -A small && cat small/p.html", PIDPROF)
    assert "No space left" in done.stderr and done.stdout == "p.html\nearlier\n"


def test_a_full_standard_output():
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output" in refusal("report", FORMAT_1, stdout=full)


@pytest.mark.parametrize("options, cause", [
    (["--focus", "nothing", "-o", "./p.pb.gz"], "is an input"),
    (["-f", "stats", "-o", "p.pb.gz"], "is an input"),
    (["--policy", ROOT / "examples/policy.json"], "groups memory")])
def test_senseless_requests_are_refused_and_lose_nothing(options, cause):
    saved = (ROOT / "tests/data/format-1.pb.gz").read_bytes()
    Path("p.pb.gz").write_bytes(saved)
    assert cause in refusal("report", *options, "p.pb.gz", status=64)
    assert Path("p.pb.gz").read_bytes() == saved


def test_a_base_is_never_replaced():
    shutil.copy(FORMAT_1, "old.pb.gz")
    for command in ["report", FORMAT_1], ["record", os.getpid()]:
        assert "is an input" in refusal(*command, "--base", "old.pb.gz", "-o", "./old.pb.gz", status=64)


def test_a_closed_standard_output():
    assert "Bad file descriptor" in refusal("report", FORMAT_1, preexec_fn=lambda: os.close(1))
