"""perf as the parent of a server and its client, where it hardly changes what it measures.

Attached to a process, perf stops and starts a timer at each context switch, which under a hypervisor can cost more
than the wait itself. Between processes that inherited one event the kernel leaves the timer running. That holds only
while no CPU idles, and until anything else opens an event on them.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

from ..measure import ROOT
from .captures import perf_record
from .loads import SERVERS, give_up


class ParentPerf(NamedTuple):
    server_pid: int
    commands: int
    answers: int

    def tell(self, command: bytes) -> None:
        os.write(self.commands, command + b"\n")
        if not os.read(self.answers, 16):
            sys.exit("perf ended early")

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        self.tell(b"enable")
        yield
        self.tell(b"disable")


@contextlib.contextmanager
def saturated_under_perf(name: str, rate: int, limit: int) -> Iterator[ParentPerf]:
    """The recording is complete once this has ended."""
    (its_commands, commands), (answers, its_answers) = os.pipe(), os.pipe()
    command = [*perf_record(rate, "saturated"), "--delay", -1, "--control", f"fd:{its_commands},{its_answers}",
               "--", sys.executable, "-m", __name__, name, limit, its_commands, its_answers]
    with open("log", "a") as log, subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
            pass_fds=[its_commands, its_answers], env={**os.environ, "PYTHONPATH": str(ROOT)}) as perf:
        os.close(its_commands)
        os.close(its_answers)
        assert perf.stdout
        if not (pid := perf.stdout.readline()):
            give_up(f"{name} did not start under perf")
        yield ParentPerf(int(pid), commands, answers)
    os.close(commands)
    os.close(answers)
    if perf.returncode:
        give_up(f"{name} failed under perf")


def serve(name: str, limit: str, *control_fds: str) -> None:
    """Runs as perf's command. Prints the server's PID, and ends it at the end of the input."""
    for fd in control_fds:
        with contextlib.suppress(OSError):
            os.close(int(fd))
    # perf passes on an interruption as SIGTERM. Ending the input in its place lets the server be stopped in order.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: os.dup2(os.open(os.devnull, os.O_RDONLY), 0))
    with SERVERS[name].under_load(SERVERS[name].user, True, int(limit)) as pid:
        print(pid, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    serve(*sys.argv[1:])
