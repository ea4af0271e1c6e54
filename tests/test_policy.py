"""Grouping memory into components."""

import json
import os
import re
import resource
import signal
from pathlib import Path

import pytest

from profiles import folded, save
from support import PIDPROF, ROOT, Stacks, build, finish, need, order, pidprof, refusal, run, running, sampling

MIB = 1 << 20


def policy(*rules, prefix=""):
    Path("policy.json").write_text(prefix + json.dumps({"components": ["a", "b"], "rules": rules}))
    return "--policy", "policy.json"


def rule(name="a", allocator="malloc", **patterns):
    return {"name": name, "allocator": allocator, **patterns}


@pytest.fixture
def saved():
    with running(build("heap_orders.c")) as target, sampling("heap", "-o", "p.pb.gz", target.pid) as profiler:
        order(target, "l")
        finish(profiler)
    return "p.pb.gz"


def test_which_rule_wins(saved):
    def wins(*rules, **options):
        return folded(*policy(*rules, **options), "--component", "a", saved).weight("leak") == pytest.approx(8 * MIB)

    assert wins(rule(stackfunction=".*leak main .*")), "names go innermost first"
    assert not wins(rule(stackfunction="leak")), "the whole text must match"
    assert not wins(rule("b"), rule()), "the first rule wins"
    assert wins(rule("b", "mmap"), rule()), "the allocator must match"
    assert not wins(rule(stackfunction=".*leak.*", stacksourcefile=".*other.*")), "all patterns must match"
    assert wins(rule(stacktrace=r"(?:\w+\s)*?main.*")), "Python's spellings"
    assert wins(rule(), prefix="\ufeff"), "a byte order mark"


def heap_of(*stacks):
    return save("p.pb.gz", [(stack, [1]) for stack in stacks], columns=[("inuse_space", "bytes")])


def test_a_long_counted_repeat_is_cheap():
    saved = heap_of(["a" * 1000 + "x"], ["a" * 1000])
    done = run(need("time"), "-f", "%M", "-o", "peak", PIDPROF, "report", *policy(rule(stackfunction=".{0,30000}x")),
               "--component", "a", "-f", "folded", saved)
    assert Stacks.parse(done.stdout) == {("a" * 1000 + "x",): 1}
    assert int(Path("peak").read_text()) < 100 * 1024


def test_gaps_in_a_deep_stack_are_not_too_costly():
    deep = ["std::vector::grow", "std::allocator::allocate"] * 1000
    options = policy(rule(stackfunction=".*std::.*alloc.*std::.*[Mm]ain"))
    assert [stack[0] for stack in folded(*options, "--component", "a", heap_of(["main", *deep], deep))] == ["main"]


def test_a_rule_that_is_too_costly_is_an_error():
    assert "the pattern '(a+)+$' is too costly" in refusal(
        "report", *policy(rule(stackfunction="(a+)+$")), heap_of(["a" * 100 + "!"]),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (5, 5)))


@pytest.mark.parametrize("series", [[], ["--every", "1h", "-d", "1ms"]], ids=["once", "series"])
def test_a_rule_that_is_too_costly_loses_no_capture(series):
    options = policy(rule(allocator="unhooked", mappedpathname=r"(.+)+\d{9}"))
    with running(build("heap_orders.c", name="a" * 50)) as target:
        done = pidprof("maps", *options, *series, target.pid, status=1, env={**os.environ, "TMPDIR": os.getcwd()})
    assert "too costly" in done.stderr
    assert any("a" * 50 in frame for stack in folded(*Path().rglob("*.pb.gz")) for frame in stack)


def test_components_over_time():
    options = policy(rule(stackfunction=".*leak.*"))
    with running(build("heap_orders.c")) as target:
        with sampling("heap", *options, "--every", "1h", "-o", "p.folded", target.pid) as profiler:
            for total in 8, 16:
                order(target, "l")
                profiler.send_signal(signal.SIGUSR1)
                row = next(line for line in profiler.stdout if line.endswith(" a\n"))
                assert re.search(rf"\b{total}\.0+ MiB", row)


def test_the_example_policy_on_maps():
    with running(build("heap_orders.c")) as target:
        pidprof("maps", "--policy", ROOT / "examples/policy.json", "--component", "code", "-o", "p.folded", target.pid)
    assert {stack[-1].split()[1][2] for stack in Stacks.read("p.folded")} == {"x"}


@pytest.mark.parametrize("fault, cause", [({"allocator": "brk"}, "not an allocator"), ({"name": "c"}, "components"),
                                          ({"stackfunction": "("}, "stackfunction"), ({"stack": "f"}, "not a key"),
                                          ({"stackfunction": "(?<a)"}, "stackfunction"),
                                          ({"stackfunction": ["f"]}, "not a string")])
def test_a_faulty_policy_names_file_rule_and_cause(fault, cause):
    message = refusal("report", *policy(rule(), rule(**fault)), ROOT / "tests/data/format-1.pb.gz")
    assert "policy.json" in message and "rule 2" in message and cause in message
