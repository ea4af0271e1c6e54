"""The commands that the manual shows work, on the programs that it names."""

import os
import re
from pathlib import Path

import pytest

from support import PIDPROF, ROOT, build, need, run, running

EXAMPLES = ROOT / "examples"
PAGES = {
    "cpu.md": lambda: [build("split.c")],
    "files.md": lambda: [build("split.c")],
    "filters.md": lambda: [build("split.c")],
    "formats.md": lambda: [build("split.c")],
    "hangs.md": lambda: [build("deadlock.c")],
    "memory.md": lambda: [build(EXAMPLES / "shop.cc", compiler="g++")],
    "python.md": lambda: ["/usr/bin/python3", EXAMPLES / "service.py"],
    "python-memory.md": lambda: ["/usr/bin/python3", EXAMPLES / "shop.py"],
}


def commands_of(page):
    """For process $PID, and with no capture longer than a second."""
    text = (ROOT / "docs" / page).read_text()
    shown = r"^ {4}\$ (.*)$|^(?: {4})?(pidprof (?:-|report |top |objects ).*)$|^`(pidprof -d [^`]*)`"
    for command in re.findall(shown, text, re.M):
        line = re.sub(r" \d{4,}$", " $PID", "".join(command))
        yield re.sub(r"--every \d+s", "--every 300ms", re.sub(r"-d \d+s? ", "-d 1 ", line))


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_page(page):
    need("dot")
    Path("examples").symlink_to(EXAMPLES)
    commands = list(commands_of(page))
    assert commands
    with running(*PAGES[page]()) as target:
        environment = {**os.environ, "PID": str(target.pid), "PATH": f"{Path(PIDPROF).parent}:{os.environ['PATH']}"}
        for command in commands:
            done = run(need("bash"), "-o", "pipefail", "-c", f"{command}; exit $?", env=environment)
            assert done.stdout or "wrote" in done.stderr, command
