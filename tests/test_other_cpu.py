"""A core file or a profile reads the same on either CPU. scripts/test-vm arm64 runs this before the virtual machine,
in it and after it, with a folder that they share: each CPU leaves its files there, with what it reads in them."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from support import ARM64, build, pidprof, running
from test_core import core_of  # noqa: F401 (a fixture)
from test_no_harm_calls import core_files  # noqa: F401 (a fixture)

EXCHANGE = Path(os.environ.get("PIDPROF_EXCHANGE", ""))
OTHER_CPU = "x86_64" if ARM64 else "aarch64"
SCRIPT = """
import threading, time
class Order: pass
def hold(lock, orders=[Order() for _ in range(500)], note="caf\\xe9"):
    lock.acquire()
    print("ready", flush=True)
    time.sleep(1000)
hold(threading.Lock())
"""
# The native program is static, and Python's native frames are left out, since only one CPU has libc's debug file.
CORE = ["--core", "core", "--root", "root"]
READINGS = {
    "native": [["dump", "-f", "json", *CORE], ["maps", "-f", "folded", *CORE], ["objects", "-f", "folded", *CORE],
               ["report", "--lines", "--threads", "--by", "wall", "-f", "folded", "p.pb.gz"], ["report", "p.pb.gz"]],
    "python": [["dump", "--frames", "python", "--locals", *CORE], ["objects", "-f", "folded", *CORE]],
}

pytestmark = [pytest.mark.skipif("PIDPROF_EXCHANGE" not in os.environ, reason="scripts/test-vm arm64 runs this"),
              pytest.mark.parametrize("scene", READINGS)]


def read(folder, scene):
    return "".join(pidprof(*arguments, cwd=folder).stdout for arguments in READINGS[scene])


@pytest.mark.parametrize("core_of", ["kernel"], indirect=True)
def test_own_files_are_read_and_left(core_of, scene):  # noqa: F811
    folder = EXCHANGE / platform.machine() / scene
    folder.mkdir(parents=True)
    command = [build("deadlock.c", "-static")] if scene == "native" else ["/usr/bin/python3", "-c", SCRIPT]
    shutil.copy(core_of(*command), folder / "core")
    for path in set(re.findall(r" r-xp .* (/.*)", core_of.maps)):
        copy = folder / "root" / path[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    with running(*command) as target:
        pidprof("-d", "50ms", "-o", folder / "p.pb.gz", target.pid)
    text = read(folder, scene)
    (folder / "text").write_text(text)
    assert all(name in text for name in (["audit", "ledger"] if scene == "native" else ["café", "Order"])), text


def test_the_other_cpus_files_read_the_same(scene):
    folder = EXCHANGE / OTHER_CPU / scene
    if not folder.exists():
        pytest.skip(f"no files were left on {OTHER_CPU}")
    assert read(folder, scene) == (folder / "text").read_text()
