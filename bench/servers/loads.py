"""Starting each server in the current folder, as its own user, and keeping it busy."""

import contextlib
import os
import pwd
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from ..measure import TARGETS, Command, cpu_seconds
from .own_clock import server_environment

HTTP_REQUEST = b"GET /index.html HTTP/1.1\r\nHost: localhost\r\n\r\n"
# A light load, for each server: CPUs idle between requests, and yet there is enough CPU time to sample.
REQUESTS_PER_SECOND = {"postgresql": 2000, "nginx": 5000, "redis": 5000, "gunicorn": 400}


class Server(NamedTuple):
    user: str
    # Takes whether to saturate it and the longest that the load may last, in seconds. Gives the main process.
    under_load: Callable[[str, bool, int], AbstractContextManager[int]]


def as_user(name: str) -> dict[str, Any]:
    """Arguments for subprocess."""
    entry = pwd.getpwnam(name)
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}


def stat_fields(pid: int | str) -> list[str]:
    """From the state on: the name before it may hold anything."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def process_tree(pid: int) -> list[int]:
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(path.parent.name)] = int(stat_fields(path.parent.name)[1])
    tree = [pid]
    for member in tree:
        tree += [child for child, parent in parents.items() if parent == member]
    return tree


def tree_cpu_seconds(pid: int) -> float:
    total = 0.0
    for member in process_tree(pid):
        with contextlib.suppress(OSError):
            total += cpu_seconds(member)
    return total


def tree_ticks(pid: int) -> tuple[int, int]:
    """The kernel's own count of user time and of system time."""
    user = system = 0
    for member in process_tree(pid):
        with contextlib.suppress(OSError):
            fields = stat_fields(member)
            user, system = user + int(fields[11]), system + int(fields[12])
    return user, system


def give_up(why: str) -> None:
    sys.exit(f"{why}:\n{Path('log').read_text()}")


def wait_until(ready: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 30
    while not ready():
        if time.monotonic() > deadline:
            give_up(f"{what} did not start")
        time.sleep(0.05)


@contextlib.contextmanager
def running(command: Command, user: str, end: int = signal.SIGTERM, **options: Any) -> Iterator[int]:
    words = [str(word) for word in command]
    with open("log", "a") as log, subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                                   stderr=log, process_group=0, **as_user(user), **options) as process:
        try:
            yield process.pid
            if process.poll() is not None:
                give_up(f"{words[0]} ended early")
        finally:
            process.send_signal(end)
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def paced(connect: Callable[[], socket.socket], requests: Sequence[bytes], rate: float, limit: int) -> Iterator[None]:
    """One client that pauses at random, so that CPUs idle between requests."""
    done, deadline = threading.Event(), time.monotonic() + limit

    def ask() -> None:
        while not done.is_set() and time.monotonic() < deadline:
            with connect() as connection, contextlib.suppress(ConnectionError):
                while not done.wait(random.expovariate(rate)) and time.monotonic() < deadline:
                    connection.sendall(random.choice(requests))
                    if not connection.recv(1 << 16):
                        break

    client = threading.Thread(target=ask)
    client.start()
    try:
        yield
        if not client.is_alive():
            give_up("the client ended early")
    finally:
        done.set()
        client.join()


@contextlib.contextmanager
def postgresql(user: str, saturated: bool, limit: int) -> Iterator[int]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
    address = ["-h", os.getcwd(), "-p", "5432", "-U", user]

    def succeeds(program: str, *words: str) -> bool:
        with open("log", "a") as log:
            return not subprocess.run([programs / program, *words], stdout=log, stderr=log, **as_user(user)).returncode

    if not succeeds("initdb", "--no-sync", "--no-locale", "-A", "trust", "data"):
        give_up("initdb failed")
    with running([programs / "postgres", "-D", "data", "-k", os.getcwd(), "-p", 5432, "-c", "listen_addresses=",
                  "-c", "fsync=off", "-c", "autovacuum=off"], user, signal.SIGINT, env=server_environment()) as pid:
        wait_until(lambda: succeeds("pg_isready", *address), "PostgreSQL")
        if not succeeds("pgbench", *address, "-i", "-q", "-s", "2", "postgres"):
            give_up("pgbench could not fill its tables")
        pace = ["-c", 8] if saturated else ["-c", 1, "-R", REQUESTS_PER_SECOND["postgresql"]]
        with running([programs / "pgbench", *address, "-n", "-S", "-T", limit, *pace, "postgres"], user):
            yield pid


@contextlib.contextmanager
def redis(user: str, saturated: bool, limit: int) -> Iterator[int]:
    def connect() -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect("redis.sock")
        return connection

    with running(["redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "", "--logfile", "redis.log"],
                 user, env=server_environment()) as pid:
        wait_until(Path("redis.sock").exists, "Redis")
        with (running(["timeout", limit, "redis-benchmark", "-s", "redis.sock", "-q", "-n", 2_000_000_000, "-P", 16,
                       "-r", 10_000, "set", "key:__rand_int__", "value"], user) if saturated else
              paced(connect, [b"SET key:%d value\r\n" % key for key in range(10_000)], REQUESTS_PER_SECOND["redis"],
                    limit)):
            yield pid


@contextlib.contextmanager
def http_load(listener: socket.socket, user: str, saturated: bool, rate: float, limit: int) -> Iterator[None]:
    host, port = listener.getsockname()

    def connect() -> socket.socket:
        return socket.create_connection((host, port), timeout=30)

    with connect() as first:
        first.sendall(HTTP_REQUEST)
        if not first.recv(1 << 16).startswith(b"HTTP/1.1 200"):
            give_up("the server refused a request")
    with (running(["wrk", "-t", 1, "-c", 16, "-d", limit, f"http://{host}:{port}/index.html"], user) if saturated else
          paced(connect, [HTTP_REQUEST], rate, limit)):
        yield


@contextlib.contextmanager
def nginx(user: str, saturated: bool, limit: int) -> Iterator[int]:
    Path("index.html").write_text("<p>A line of the page.</p>\n" * 100)
    temporary = "".join(f"{kind}_temp_path temp; " for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        Path("nginx.conf").write_text(
            f"daemon off; pid nginx.pid; error_log stderr; worker_processes 2; events {{}} http {{ {temporary}"
            f"access_log off; server {{ listen 127.0.0.1:{listener.getsockname()[1]}; root .; }} }}")
        # nginx takes over the sockets that this variable lists, so no other program can get the port first.
        with (running(["/usr/sbin/nginx", "-p", os.getcwd(), "-e", "stderr", "-c", "nginx.conf"], user,
                      pass_fds=[listener.fileno()],
                      env=server_environment() | {"NGINX": f"{listener.fileno()};"}) as pid,
              http_load(listener, user, saturated, REQUESTS_PER_SECOND["nginx"], limit)):
            yield pid


@contextlib.contextmanager
def gunicorn(user: str, saturated: bool, limit: int) -> Iterator[int]:
    Path("shop.py").write_text((TARGETS / "shop.py").read_text())
    with (socket.create_server(("127.0.0.1", 0)) as listener,
          running(["/usr/bin/gunicorn", "-w", 2, "-b", f"fd://{listener.fileno()}", "shop:application"], user,
                  pass_fds=[listener.fileno()]) as pid,
          http_load(listener, user, saturated, REQUESTS_PER_SECOND["gunicorn"], limit)):
        yield pid


SERVERS = {"postgresql": Server("postgres", postgresql), "nginx": Server("www-data", nginx),
           "redis": Server("redis", redis), "gunicorn": Server("www-data", gunicorn)}
