"""Different functions of one name stay apart, and one function stays one row."""

import json
import os
import pstats
import re
import shutil
from pathlib import Path

import pytest

from interpreters import DEBIAN
from profiles import folded, report, table
from support import TARGETS, need, pidprof, run, running

WITH_TARGETS = dict(os.environ, PYTHONPATH=str(TARGETS))
VIEWS = "def index(rounds):\n    for _ in range(rounds):\n        pass\n"
SHOP = """import orders.views, users.views, target
def order(): orders.views.index(10000)
def user(): users.views.index(30000)
first = lambda: order()
second = lambda: user()
def serve():
    target.ready()
    while True: {calls}
serve()
"""
SPIN = "for (volatile long i = 0; i < 300000; i++);"
UNIT = """#include "{header}"
static __attribute__((noipa)) void work(void) {{ {spin} }}
void via_{name}(void) {{ work(); shared(); }}
"""
MAIN = '#include "target.h"\nvoid via_a(void), via_b(void);\nint main(void) { for (ready();; via_b()) via_a(); }\n'
PYTHON_NAMES = {"index (orders/views.py)", "index (users/views.py)", "<lambda> (shop.py:4)", "<lambda> (shop.py:5)"}
C_NAMES = {"work (a/util.c)", "work (b/util.c)"}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def capture(name, *command):
    with running(*command, env=WITH_TARGETS) as target:
        pidprof("-d", "0.4", "-r", "1000", "-o", f"{name}.pb.gz", target.pid)
    return f"{name}.pb.gz"


def write_shop(folder, calls="first(); second()", top=""):
    for package in "orders", "users":
        write(f"{folder}/{package}/views.py", top + VIEWS)
    write(f"{folder}/shop.py", top + SHOP.format(calls=calls))
    return DEBIAN, "-B", Path(folder, "shop.py").absolute()


def python_profile(folder, **options):
    return capture(folder, *write_shop(folder, **options))


def write_units(folder, top=""):
    """Each unit reaches the header by another path."""
    write(f"{folder}/include/shared.h",
          f"{top}static inline __attribute__((always_inline)) void shared(void) {{ {SPIN} }}\n")
    for name, header in ("a", "../include/shared.h"), ("b", "shared.h"):
        write(f"{folder}/{name}/util.c", top + UNIT.format(header=header, name=name, spin=SPIN))
    write(f"{folder}/main.c", top + MAIN)
    return Path(folder).absolute()


def gcc(*words, **options):
    run(need("gcc"), "-O1", "-g", "-pthread", f"-I{TARGETS}", *words, **options)


def c_profile(folder, top="", program="app"):
    root = write_units(folder, top)
    gcc("-c", root / "a/util.c", "-o", root / "a.o")
    gcc("-c", "-I../include", "../b/util.c", "-o", root / "b.o", cwd=root / "a")
    gcc(root / "main.c", root / "a.o", root / "b.o", "-o", root / program)
    return capture(folder, root / program)


def names_in(stacks, pattern="index|<lambda>|work"):
    return {name for stack in stacks for name in stack if re.match(pattern, name)}


@pytest.mark.parametrize("make, names", [(python_profile, PYTHON_NAMES), (c_profile, C_NAMES)], ids=["python", "c"])
def test_every_format_keeps_them_apart(make, names):
    saved = make("v1")
    assert names_in(folded(saved)) == names
    assert names <= set(table(saved))
    assert names <= {frame["name"] for frame in json.loads(report("-f", "speedscope", saved))["shared"]["frames"]}
    for kind in "stats", "top-down", "bottom-up", "callgrind", "html":
        text = report("-f", kind, saved)
        assert all(name.removeprefix("<lambda>") in text for name in names), kind
    labels = "".join(re.findall(r'label="(.*?)", tooltip', report("-f", "dot", saved)))
    assert all(re.search(r"\((.*)\)", name)[1] in labels for name in names)
    report("-o", "p.pstats", saved)
    assert sum(key[2] in ("index", "<lambda>", "work") for key in pstats.Stats("p.pstats").stats) == len(names)


def test_each_gets_its_own_time():
    stacks = folded(python_profile("v1"))
    assert stacks.weight("order (shop.py)", "index (orders/views.py)") == stacks.weight("index (orders/views.py)") > 0
    assert stacks.weight("user (shop.py)", "index (users/views.py)") == stacks.weight("index (users/views.py)") > 0


def test_lines_keep_the_path():
    assert {"work (a/util.c:2)", "work (b/util.c:2)"} == names_in(folded("--lines", c_profile("v1")))


def test_patterns_match_the_plain_name_or_ask_for_a_place():
    saved = c_profile("v1")
    assert names_in(folded("--focus", "^work$", saved)) == C_NAMES
    assert names_in(folded("--ignore", "util", saved)) == C_NAMES
    for pattern in "work (a/util.c)", "a/util", r"work \(a":
        assert names_in(folded("--focus", pattern, saved)) == {"work (a/util.c)"}


def test_a_header_reached_by_two_paths_is_one_file():
    saved = c_profile("v1")
    stacks = folded(saved)
    assert stacks.weight("via_a", "shared") and stacks.weight("via_b", "shared")
    assert report("-f", "csv", saved).count('\n"shared') == 1


@pytest.mark.parametrize("files, flags", [(["a/liba.so", "b/libb.so"], []), (["a/plugin.so", "b/plugin.so"], ["-g0"])])
def test_one_name_in_two_modules(files, flags):
    root = write_units("v1")
    for file in files:
        gcc(*flags, "-shared", "-fPIC", "-Iinclude", f"{file[0]}/util.c", "-o", file, cwd=root)
    gcc(root / "main.c", *(root / file for file in files), "-o", "app")
    stacks = folded(capture("v1", "./app"))
    for file in files:
        name = f"work ({file if flags else Path(file).name})"
        assert stacks.weight(f"via_{file[0]}", name) == stacks.weight(name) > 0
    assert names_in(stacks, "shared") == (set() if flags else {"shared"})


@pytest.mark.parametrize("how", [[], ["--base"]], ids=["merge", "base"])
def test_a_python_program_that_was_moved_and_edited(how):
    new, old = python_profile("v2"), python_profile("v1", top="\n")
    stacks = folded(new, *how, old)
    assert names_in(stacks) == PYTHON_NAMES
    assert names_in(stacks, "serve|<module>") == {"serve (shop.py)", "<module> (shop.py)"}


@pytest.mark.parametrize("how, program", [([], "app"), (["--base"], "app.old")], ids=["merge", "base"])
def test_a_c_program_that_was_moved_and_rebuilt(how, program):
    new, old = c_profile("v2"), c_profile("v1", top="\n\n\n", program=program)
    rows = [line.split('"')[1] for line in report("-f", "csv", new, *how, old).splitlines()[1:]]
    assert sorted(row for row in rows if re.match("work|shared|main|via", row)) == [
        "main", "shared", "via_a", "via_b", *sorted(C_NAMES)]


def test_profiles_that_each_saw_only_one_of_them():
    old = shutil.move(python_profile("v1", calls="first()"), "old.pb.gz")
    new = python_profile("v1", calls="second()")
    assert names_in(folded(new, old)) == PYTHON_NAMES
    change = folded(new, "--base", old)
    assert change.weight("index (orders/views.py)") < 0 < change.weight("index (users/views.py)")


def test_dump_shows_which_one_a_thread_is_in():
    for package in "orders", "users":
        write(f"{package}/views.py", "def index(arrived, never):\n    arrived.release() or never.acquire()\n")
    write("shop.py", """import threading, orders.views, users.views, target
arrived = threading.Semaphore(0)
for views in orders.views, users.views:
    threading.Thread(target=views.index, args=(arrived, threading.Semaphore(0))).start()
    arrived.acquire()
target.ready()
""")
    with running(DEBIAN, "-B", "shop.py", env=WITH_TARGETS) as target:
        text = pidprof("dump", "--frames", "python", target.pid).stdout
    assert sorted(re.findall(r"index \(views.py\) .*/(\w+)/views.py:2", text)) == ["orders", "users"]
