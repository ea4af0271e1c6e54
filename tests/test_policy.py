"""Grouping memory into components."""

import json
import re
import signal
from pathlib import Path

import pytest

from support import ROOT, Stacks, build, finish, order, pidprof, refusal, running, sampling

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
        folded = pidprof("report", *policy(*rules, **options), "--component", "a", "-f", "folded", saved).stdout
        return Stacks.parse(folded).weight("leak") == pytest.approx(8 * MIB)

    assert wins(rule(stackfunction=".*leak main .*")), "names go innermost first"
    assert not wins(rule(stackfunction="leak")), "the whole text must match"
    assert not wins(rule("b"), rule()), "the first rule wins"
    assert wins(rule("b", "mmap"), rule()), "the allocator must match"
    assert not wins(rule(stackfunction=".*leak.*", stacksourcefile=".*other.*")), "all patterns must match"
    assert wins(rule(stacktrace=r"(?:\w+\s)*?main.*")), "Python's spellings"
    assert wins(rule(), prefix="\ufeff"), "a byte order mark"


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
                                          ({"stackfunction": "(?!a)"}, "stackfunction"),
                                          ({"stackfunction": ["f"]}, "not a string")])
def test_a_faulty_policy_names_file_rule_and_cause(fault, cause):
    message = refusal("report", *policy(rule(), rule(**fault)), ROOT / "tests/data/format-1.pb.gz")
    assert "policy.json" in message and "rule 2" in message and cause in message
