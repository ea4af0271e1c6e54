"""A server's own measure of the CPU time in its waits, where perf's is in doubt."""

import os
import sys
from pathlib import Path

from ..measure import TARGETS, build

WAIT = "epoll_wait (libc.so.6)"
TOTAL = Path("waited")


def timed_environment() -> dict[str, str]:
    """For a server that starts in the current folder."""
    TOTAL.write_bytes(bytes(8))
    TOTAL.chmod(0o666)
    return {**os.environ, "LD_PRELOAD": str(build(TARGETS / "timed_wait.c", "-shared", "-fPIC"))}


def waited_seconds() -> float:
    """0 for a server that was started without that environment."""
    return int.from_bytes(TOTAL.read_bytes(), sys.byteorder, signed=True) / 1e9 if TOTAL.exists() else 0
