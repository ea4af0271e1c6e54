"""What pidprof costs as a service, and whether that stays flat while processes come and go."""

import collections
import contextlib
import http.server
import os
import re
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .measure import PIDPROF, TARGETS, Row, build, cpu_seconds, peak_mib, read_line, started

PROCESSES, SERVICES, INTERVALS = 50, 10, 1000


class Ingest(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextlib.contextmanager
def server() -> Iterator[str]:
    with http.server.HTTPServer(("127.0.0.1", 0), Ingest) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{mock.server_port}"
        mock.shutdown()


def services() -> tuple[list[Path], str]:
    """Programs with different names, and a pattern that matches only them."""
    program, prefix = build(TARGETS / "service.c"), f"svc{os.getpid()}"
    return [Path(shutil.copy(program, f"{prefix}_{i}")).absolute() for i in range(SERVICES)], f"^{prefix}_"


def cost_rows(url: str, wakes: int) -> Iterator[Row]:
    programs, pattern = services()
    with contextlib.ExitStack() as fleet:
        for i in range(PROCESSES):
            read_line(fleet.enter_context(started([programs[i % SERVICES], wakes])))
        with started([PIDPROF, "--name", pattern, "-r", 19, "--every", "15s", "--push", url]) as agent:
            time.sleep(17)
            before = cpu_seconds(agent.pid)
            time.sleep(30)
            what = f"{PROCESSES} processes that wake {wakes} times a second"
            yield Row(f"CPU, with curl's, for {what}", 100 * (cpu_seconds(agent.pid) - before) / 30, 1, "%", "budget")
            yield Row(f"memory for {what}", peak_mib(agent.pid), 95, "MiB", "budget")


def holdings(pid: int) -> tuple[float, float]:
    """MiB of anonymous memory, and the fewest descriptors in a few counts, since each push opens some."""
    counts = []
    for _ in range(10):
        counts.append(len(os.listdir(f"/proc/{pid}/fd")))
        time.sleep(0.03)
    return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024, min(counts)


def churn_rows(url: str, command: str) -> Iterator[Row]:
    """Ten processes run, and one is replaced at each interval."""
    programs, pattern = services()
    living: collections.deque[contextlib.ExitStack] = collections.deque()
    readings = []
    with started([PIDPROF, command, "--name", pattern, "--every", "100ms", "--push", url]) as agent:
        for interval in range(1, INTERVALS + 1):
            living.append(contextlib.ExitStack())
            living[-1].enter_context(started([programs[interval % SERVICES], 10]))
            if len(living) > SERVICES:
                living.popleft().close()
            time.sleep(0.1)
            if interval in (INTERVALS // 5, INTERVALS):
                time.sleep(1)
                readings.append(holdings(agent.pid))
    for process in living:
        process.close()
    early, late = readings
    yield Row(f"{command}'s memory after {INTERVALS} intervals", late[0], early[0], "MiB", "after a fifth")
    yield Row(f"{command}'s descriptors after {INTERVALS} intervals", late[1], early[1], "", "after a fifth")


def rows() -> Iterator[Row]:
    with server() as url:
        for wakes in 0, 1, 10:
            yield from cost_rows(url, wakes)
        for command in "record", "heap":
            yield from churn_rows(url, command)
