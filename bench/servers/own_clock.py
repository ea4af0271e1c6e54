"""A server's own measure of the CPU time in its waits, where perf's is in doubt."""

import os
import sys
from pathlib import Path

from ..measure import TARGETS, build

WAIT = "epoll_wait (libc.so.6)"
TOTAL = Path("waited")


def time_waits() -> None:
    """Of a server that is yet to start in the current folder."""
    TOTAL.write_bytes(bytes(8))
    TOTAL.chmod(0o666)


def server_environment() -> dict[str, str]:
    if not TOTAL.exists():
        return dict(os.environ)
    return {**os.environ, "LD_PRELOAD": str(build(TARGETS / "timed_wait.c", "-shared", "-fPIC"))}


def waited_seconds() -> float:
    """0 for a server whose waits are not timed."""
    return int.from_bytes(TOTAL.read_bytes(), sys.byteorder, signed=True) / 1e9 if TOTAL.exists() else 0
