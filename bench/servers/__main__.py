"""Compares pidprof's cumulative CPU shares with perf's, in alternating rounds, on servers under load."""

import argparse
import contextlib
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ..measure import PIDPROF
from .captures import Capture, combined, with_perf, with_pidprof
from .loads import SERVERS, tree_cpu_seconds, tree_ticks, wait_until
from .own_clock import WAIT, time_waits, waited_seconds
from .shares import SYSTEM_TIME, TOP, Difference, differences, shares_of

LOADS = "saturated", "light"
USERS = "root", "unprivileged"


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    waited_seconds: float  # the part of the CPU time that is in epoll_wait
    user_ticks: float
    system_ticks: float


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench servers", description=__doc__,
                                     epilog="PIDPROF in the environment names another binary to measure.")
    words = [*SERVERS, *LOADS, *USERS]
    parser.add_argument("filters", nargs="*", metavar="FILTER", help=f"any of {', '.join(words)}")
    parser.add_argument("-d", "--seconds", type=float, help="of each capture (default 5; 20 under a light load)")
    parser.add_argument("-n", "--rounds", type=int, default=4, help="default 4")
    parser.add_argument("-r", "--rate", type=int, default=997, help="of both profilers (default 997)")
    parser.add_argument("--options", type=shlex.split, default=[], help="for pidprof: --options='--engine perf'")
    parser.add_argument("--together", action="store_true",
                        help="run both profilers at once, so that they see the same work and each other's cost")
    parser.add_argument("--own-clock", action="store_true",
                        help="make the servers time their epoll_wait calls, which adds to their work")
    parser.add_argument("-v", "--verbose", action="store_true", help=f"list the top {TOP} functions")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.filters) - set(words):
        parser.error(f"no such filter: {', '.join(unknown)}; choose from {', '.join(words)}")
    if any(value is not None and value <= 0 for value in (arguments.seconds, arguments.rounds, arguments.rate)):
        parser.error("the seconds, rounds and rate must be above zero")
    return arguments


def chosen(words: Iterable[str], filters: list[str]) -> list[str]:
    return [word for word in words if word in filters] or list(words)


def largest(rows: list[Difference]) -> str:
    row = max(rows, key=lambda row: row.points)
    return f"{row.points:.1f} `{row.function}`: {row.other:.1f}% for {row.reference:.1f}%"


def print_row(case: str, perf_rounds: list[Capture], ours: Capture, alone: Usage, verbose: bool) -> None:
    perf = combined(perf_rounds)
    if not perf.samples:
        sys.exit(f"perf took no sample of {case}")
    names = perf.names | ours.names
    reference, measured, even, odd = (shares_of(capture, names, ours.user_only_part) for capture in
                                      (perf, ours, combined(perf_rounds[::2]), combined(perf_rounds[1::2])))
    top = differences(reference, measured)
    noise = [max(row.points for row in differences(even, odd, limit)) for limit in (TOP, None)]
    unfinished = sum(perf.stacks[stack] for stack in perf.unfinished)
    system = ours.user_only_part * alone.system_ticks / max(alone.user_ticks + alone.system_ticks, 1)
    name, own = (SYSTEM_TIME.marker, system) if system else (WAIT, alone.waited_seconds / alone.cpu_seconds)
    check = f"`{name}`: {100 * own:.1f}, {reference[name]:.1f}, {measured[name]:.1f}" if own else ""
    print(f"| {case} | {largest(top)} | {largest(differences(reference, measured, None))} | {check} | "
          f"{noise[0]:.1f}, {noise[1]:.1f} | {ours.samples} | {perf.samples} ({unfinished} unfinished) | "
          f"{'; '.join(sorted(ours.remarks) + sorted(perf.remarks))} |", flush=True)
    if verbose:
        rest = sorted(set(differences(reference, measured, None)) - set(top), key=lambda row: -row.points)[:5]
        for heading, rows in (f"top {TOP}", top), ("largest differences among the rest", rest):
            print(f"\n       perf  pidprof  points  perf's halves  {heading}")
            for row in rows:
                print(f"    {row.reference:6.1f}%  {row.other:6.1f}%  {row.other - row.reference:+6.1f}  "
                      f"{even[row.function]:5.1f}% {odd[row.function]:5.1f}%  {row.function}")
        print(flush=True)


def usage_with_no_profiler(pid: int, seconds: float) -> list[float]:
    def totals() -> Usage:
        return Usage(time.monotonic(), tree_cpu_seconds(pid), waited_seconds(), *tree_ticks(pid))

    before = totals()
    time.sleep(seconds)
    return [end - start for start, end in zip(before, totals())]


def compare(name: str, load: str, program: Path, arguments: argparse.Namespace) -> None:
    server, rate = SERVERS[name], arguments.rate
    seconds = arguments.seconds or (5 if load == "saturated" else 20)
    shutil.chown(".", server.user)
    if arguments.own_clock:
        time_waits()
    # The server's user may be unable to reach the build folder.
    program = Path(shutil.copy(program, ".")).absolute()
    ours: dict[str, list[Capture]] = {user: [] for user in chosen(USERS, arguments.filters)}
    perf: dict[str, list[Capture]] = {user: [] for user in ours}
    with server.under_load(server.user, load == "saturated", int((arguments.rounds + 1) * (10 * seconds + 60))) as pid:
        before = tree_cpu_seconds(pid)
        wait_until(lambda: tree_cpu_seconds(pid) > before + 0.1, "the load")
        usages = []
        for _ in range(max(arguments.rounds, 2)):
            usages.append(usage_with_no_profiler(pid, seconds))
            reference = None if arguments.together else with_perf(pid, seconds, rate)
            for user, captures in ours.items():
                with ThreadPoolExecutor() as pool:
                    capture = pool.submit(with_pidprof, program, "root" if user == "root" else server.user, pid,
                                          seconds, rate, arguments.options)
                    perf[user].append(reference or with_perf(pid, seconds, rate, capture.result))
                    captures.append(capture.result())
    alone = Usage(*map(sum, zip(*usages)))
    for user, captures in ours.items():
        print_row(f"{name} | {load}, {alone.cpu_seconds / alone.seconds:.0%} of a core | {user}", perf[user],
                  combined(captures), alone, arguments.verbose)


def main() -> None:
    arguments = parse_arguments()
    if os.geteuid():
        sys.exit("run this as root: perf samples the kernel, and each server runs as its own user")
    program = Path(os.environ.get("PIDPROF", PIDPROF)).absolute()
    os.umask(0o022)
    print(f"| Server | Load | pidprof as | Largest difference in the top {TOP}, points | In any function | "
          "% with no profiler, by perf and by pidprof | "
          "perf against perf: top, any | pidprof's samples | perf's samples | Engine |\n"
          "|---|---|---|---|---|--:|--:|--:|--:|---|", flush=True)
    for name in chosen(SERVERS, arguments.filters):
        for load in chosen(LOADS, arguments.filters):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                compare(name, load, program, arguments)


main()
