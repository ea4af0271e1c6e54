"""Views that reach the user's code: --hide, --show, --names and folded chains."""

import contextlib
import json
import os
import pty
import re
from pathlib import Path

import pytest

from profiles import encode, field, folded, message, report, save, server, table, timed
from support import PIDPROF, Stacks, build, need, pidprof, refusal, run, running, started

LONG = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
TEMPLATES = {f"only<{LONG}>::run": "only<>::run", "box<int, pool<int> >::get": "box<int, pool<> >::get",
             "box<long, pool<long> >::get": "box<long, pool<> >::get", "operator<<": "operator<<",
             f"std::operator<< <{LONG} >": "std::operator<< <>",
             f"map<{LONG}, {LONG}, a<b<c<d<int> > > > >::at": "map<>::at #1",
             f"map<{LONG}, {LONG}, a<b<c<d<long> > > > >::at": "map<>::at #2"}


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, started(PIDPROF, *arguments, stdout=theirs) as process:
        os.close(theirs)
        text = b""
        with contextlib.suppress(OSError):
            while chunk := screen.read(4096):
                text += chunk
        assert process.wait() == 0
    return text.decode().replace("\r", "")


def test_hidden_frames_give_their_time_to_their_callers():
    assert folded("--hide", "^(serve|lex|walk)$", "--hide", "work|compress", server()) == {
        ("main", "parse"): 300_000, ("main", "parse", "parse"): 200_000, ("main", "render"): 100_000,
        ("main", "render", "render"): 150_000, ("[hidden]",): 250_000}
    assert "hidden by --hide 'lex'" in report("--hide", "lex", server())
    assert "every frame is hidden" in pidprof("report", "--show", "nothing", server()).stderr


def test_focus_sees_hidden_frames_and_a_gap_stays_marked():
    saved = save("p.pb.gz", [timed("[truncated];a;b", 1), timed("[truncated];b", 2), timed("a;c", 4)])
    assert folded("--focus", "b", "--hide", "b|truncated", saved) == {
        ("[truncated]", "a"): 1000, ("[truncated]", "[hidden]"): 2000}


def test_hiding_by_function_path_and_module_in_a_real_capture():
    with running(build("split.c", name="prog")) as target:
        pidprof("-d", 0.4, "-r", 1000, "--hide", "^main$", "--output-dir", "out", target.pid)
        live = pidprof("top", "-d", 0.3, "-r", 1000, "--by", "wall", "--hide", "^burn$", target.pid).stdout
    assert " half " in live and " burn " not in live
    [saved], [stats] = Path("out").glob("*.pb.gz"), Path("out").glob("*.stats")
    assert "main" in table(saved) and not re.search(r"\d  main ", stats.read_text())
    assert {row["module"] for row in table("--show", "^prog$", saved).values()} == {"prog"}
    assert set(table("--show", r"targets/split\.c", saved)) - {"[hidden]"} == {"main", "half", "three_tenths", "fifth"}

    # fifth is inlined into main.
    hiding = "--hide", "^main$|^burn$"
    report(*hiding, "-o", "own.pb.gz", saved)
    for by in "cpu", "wall":
        assert folded("--by", by, "own.pb.gz") == folded("--by", by, *hiding, saved)
    for column in "self_cpu_ns", "self_wall_ns":
        assert len({sum(int(row[column]) for row in table(path).values()) for path in (saved, "own.pb.gz")}) == 1
    part = "--by", "wall", "--to", 0.2
    assert folded(*part, "own.pb.gz").share("half") == pytest.approx(folded(*part, saved).share("half"), abs=1)
    events = json.loads(report("-f", "trace", "own.pb.gz"))["traceEvents"]
    assert {"half", "main"} & {event["name"] for event in events} == {"half"}
    top = run(need("go"), "tool", "pprof", "-top", "own.pb.gz").stdout
    assert re.search(" fifth$", top, re.M) and not re.search(" main$", top, re.M)
    assert "is an input" in refusal("report", *hiding, "-o", saved, saved, status=64)


def test_showing_a_python_file_and_hiding_a_bare_name():
    Path("shop.py").write_text("import json\ndef inner(): json.dumps(list(range(999)))\ndef outer(): inner()\n"
                               "print('ready', flush=True)\nwhile True: outer()\n")
    with running("/usr/bin/python3", "shop.py") as target:
        pidprof("-d", 0.2, "-r", 500, "-o", "p.pb.gz", target.pid)
    own = table("--show", r"shop\.py", "--hide", "^outer$", "p.pb.gz")
    assert {name for name in own if name[0] != "["} == {"<module> (shop.py)", "inner (shop.py)"}
    # A large file is read piece by piece, and a stripped one adds nothing.
    assert folded("--debug-files", "/usr/bin/python3", "p.pb.gz") == folded("p.pb.gz")


def test_the_heap_format_leaves_out_hidden_addresses():
    """Three locations of one function each, at 0x10, 0x20 and 0x30."""
    columns = [("inuse_space", "bytes"), ("alloc_space", "bytes")]
    places = b"".join(field(4, message(10 + n, 0, 16 * n, message(n))) for n in (1, 2, 3))
    Path("p.pb").write_bytes(encode([(["c", "b", "a"], [0, 0])], columns=columns) + places
                             + field(2, message(bytes([11, 12, 13]), bytes([5, 5]))))
    assert "1: 5 [ 1: 5] @ 0x11 0x31\n" in report("-f", "heap", "--hide", "^b$", "p.pb")


def test_short_names_keep_functions_apart():
    saved = save("p.pb.gz", [timed([name], 10 + n) for n, name in enumerate(TEMPLATES)])
    assert folded("--names", "short", saved) == {(name,): 1000 * (10 + n) for n, name in enumerate(TEMPLATES.values())}
    assert list(table("--names", "short", "--focus", "d<long", saved)) == ["map<>::at #2"]
    assert set(table(saved)) == set(TEMPLATES) and LONG in report(saved)
    assert LONG not in on_terminal("report", saved) and LONG not in on_terminal("report", "-f", "top-down", saved)
    assert all(name in on_terminal("report", "--names", "full", saved) for name in TEMPLATES)
    assert 'label="only<>' in report("-f", "dot", saved)
    assert 'label="only<std' in report("-f", "dot", "--names", "full", saved)
    report("--names", "short", "-o", "again.pb.gz", saved)
    assert set(table("again.pb.gz")) == set(TEMPLATES)
    assert "short or full" in refusal("report", "--names", "tiny", saved, status=64)


def test_a_terminal_folds_a_chain_and_a_pipe_does_not():
    chain = [f"layer{n}" for n in range(30, 0, -1)]
    saved = save("p.pb.gz", [timed([*chain, "parse"], 600), timed([*chain, "render"], 400)])
    shown = on_terminal("report", saved).partition("Functions by self")[0]
    assert re.findall(r"layer\d+|parse|render", shown) == "layer30 layer4 layer3 layer2 layer1 parse render".split()
    assert "... 26 more, down to layer4 at 100%" in shown.replace("100.0%", "100%")
    for text in report(saved), on_terminal("report", "--limit", 40, saved):
        assert all(f" {name} " in text for name in chain)


def test_a_fold_keeps_a_program_that_has_no_debug_information():
    build("split.c", name="prog")
    run(need("objcopy"), "--strip-debug", "prog")
    with running("./prog") as target:
        pidprof("-d", 0.3, "-o", "p.pb.gz", target.pid)
    assert re.search(r"\. +main +prog", on_terminal("report", "p.pb.gz"))


def test_frames_of_no_known_origin_are_not_folded():
    Path("p.folded").write_text(";".join(f"layer{n}" for n in range(30)) + " 5\n")
    shown = on_terminal("report", "p.folded")
    assert "layer10" in shown and "more, down to" not in shown


def test_equal_totals_alone_make_no_chain():
    saved = save("p.pb.gz", [timed([f"job{n}", "work"], 100) for n in range(10)])
    assert "more, down to" not in on_terminal("report", saved)


def test_frames_are_named_afterwards():
    objcopy = need("objcopy")
    build("split.c", "-Wl,--build-id", name="prog")
    os.mkdir("debug")
    run(objcopy, "--only-keep-debug", "prog", "debug/prog.debug")
    run(objcopy, "--strip-all", "prog", "debug/prog")
    run(objcopy, "--strip-all", "prog")
    with running("./prog") as target:
        pidprof("-d", 0.4, "-r", 1000, "-o", "p.pb.gz", target.pid)
    os.remove("prog")
    before = folded("p.pb.gz")
    assert not before.weight("half")
    for path in "debug/prog.debug", "debug":
        named = folded("--debug-files", path, "p.pb.gz")
        assert named.weight("main", "half", "burn") and named.weight("main", "fifth", "burn")
        assert named.total() == pytest.approx(before.total(), abs=len(before))
    assert folded("--debug-files", "debug", "--base", "p.pb.gz", "p.pb.gz") == Stacks()
    report("--debug-files", "debug", "-o", "named.pb.gz", "p.pb.gz")
    assert folded("--from", 0.1, "named.pb.gz").weight("half") and "after the capture" in report("named.pb.gz")

    other = build("split.c", "-Wl,--build-id=0x0123456789abcdef", name="other")
    assert folded("--debug-files", other, "p.pb.gz") == before
    said = report("--debug-files", other, "p.pb.gz")
    build_id = re.search(r"no debug file names prog, whose build id is (\w+)", said)[1]
    report("--debug-files", other, "-o", "tried.pb.gz", "p.pb.gz")
    assert "no debug file names prog" not in report("--debug-files", "debug", "tried.pb.gz")
    os.renames("debug/prog.debug", f"tree/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    assert folded("--debug-files", "tree", "p.pb.gz") == named
    assert "no ELF file" in refusal("report", "--debug-files", "p.pb.gz", "p.pb.gz")
    assert "No such file" in refusal("report", "--debug-files", "missing", "p.pb.gz")
