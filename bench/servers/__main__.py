"""Compares pidprof's cumulative CPU shares with perf's, in alternating rounds, on servers under load."""

import argparse
import contextlib
import itertools
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..measure import PIDPROF
from .captures import Capture, attach_perf, combined, read_perf_data, with_pidprof
from .loads import SERVERS, process_tree, tree_cpu_seconds, tree_ticks, wait_until
from .own_clock import WAIT, time_waits, waited_seconds
from .parent_perf import saturated_under_perf
from .shares import SYSTEM_TIME, TOP, Difference, differences, shares_of

LOADS = "saturated", "light"
USERS = "root", "unprivileged"
WAYS = "attached", "parent"  # of running perf
ATTEMPTS = 8


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    waited_seconds: float  # the part of the CPU time that is in epoll_wait
    user_ticks: float
    system_ticks: float


@dataclass
class Rounds:
    alone: list[Usage] = field(default_factory=list)
    under_perf: list[Usage] = field(default_factory=list)
    perf: list[Capture] = field(default_factory=list)
    ours: list[Capture] = field(default_factory=list)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench servers", description=__doc__,
                                     epilog="PIDPROF in the environment names another binary to measure.")
    words = [*SERVERS, *LOADS, *USERS, *WAYS]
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
    arguments.rounds = max(arguments.rounds, 2)  # the noise is between two halves of them
    return arguments


def chosen(words: Iterable[str], filters: list[str]) -> list[str]:
    return [word for word in words if word in filters] or list(words)


def largest(rows: list[Difference]) -> str:
    row = max(rows, key=lambda row: row.points)
    return f"{row.points:.1f} `{row.function}`: {row.other:.1f}% for {row.reference:.1f}%"


def own_share(usage: Usage, user_only_part: float) -> float:
    """In percent: of system time by the kernel's count if that has a row, or else of the wait by the server's clock."""
    if user_only_part:
        return 100 * user_only_part * usage.system_ticks / max(usage.user_ticks + usage.system_ticks, 1)
    return 100 * usage.waited_seconds / usage.cpu_seconds


def print_row(case: str, rounds: Rounds, verbose: bool) -> None:
    perf, ours = combined(rounds.perf), combined(rounds.ours)
    names = perf.names | ours.names
    reference, measured, even, odd = (shares_of(capture, names, ours.user_only_part) for capture in
                                      (perf, ours, combined(rounds.perf[::2]), combined(rounds.perf[1::2])))
    top = differences(reference, measured)
    noise = [max(row.points for row in differences(even, odd, limit)) for limit in (TOP, None)]
    unfinished = sum(perf.stacks[stack] for stack in perf.unfinished)
    name = SYSTEM_TIME.marker if ours.user_only_part else WAIT
    own = [own_share(total(usages), ours.user_only_part) for usages in (rounds.alone, rounds.under_perf)]
    figures = ", ".join(f"{share:.1f}" for share in (*own, reference[name], measured[name]))
    check = f"`{name}`: {figures}" if any(own) else ""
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


def usage_during(pid: int, action: Callable[[], object]) -> Usage:
    def totals() -> Usage:
        return Usage(time.monotonic(), tree_cpu_seconds(pid), waited_seconds(), *tree_ticks(pid))

    before = totals()
    action()
    return Usage(*(end - start for start, end in zip(before, totals())))


def total(usages: list[Usage]) -> Usage:
    return Usage(*map(sum, zip(*usages)))


def await_load(pid: int) -> None:
    before = tree_cpu_seconds(pid)
    wait_until(lambda: tree_cpu_seconds(pid) > before + 0.1, "the load")


def time_limit(seconds: float, arguments: argparse.Namespace) -> int:
    return int((arguments.rounds + 1) * (10 * seconds + 60))


def beside_attached_perf(name: str, load: str, seconds: float, program: Path,
                         arguments: argparse.Namespace) -> dict[str, Rounds]:
    server, rate = SERVERS[name], arguments.rate
    rounds = {user: Rounds() for user in chosen(USERS, arguments.filters)}
    with server.under_load(server.user, load == "saturated", time_limit(seconds, arguments)) as pid:
        def with_perf(await_other: Callable[[], object] = tuple) -> tuple[Usage, Capture]:
            usage = usage_during(pid, lambda: attach_perf(process_tree(pid), seconds, rate, load))
            await_other()
            return usage, read_perf_data(process_tree(pid))[0]

        await_load(pid)
        for _ in range(arguments.rounds):
            alone = usage_during(pid, lambda: time.sleep(seconds))
            shared = None if arguments.together else with_perf()
            for user, its in rounds.items():
                with ThreadPoolExecutor() as pool:
                    capture = pool.submit(with_pidprof, program, "root" if user == "root" else server.user, pid,
                                          seconds, rate, arguments.options)
                    usage, reference = shared or with_perf(capture.result)
                its.alone.append(alone)
                its.under_perf.append(usage)
                its.perf.append(reference)
                its.ours.append(capture.result())
    return rounds


def beside_parent_perf(name: str, seconds: float, program: Path, arguments: argparse.Namespace) -> Rounds:
    rounds = Rounds()
    with saturated_under_perf(name, arguments.rate, time_limit(seconds, arguments)) as perf:
        pid = perf.server_pid
        await_load(pid)
        for _ in range(arguments.rounds):
            rounds.alone.append(usage_during(pid, lambda: time.sleep(seconds)))
            with perf.recording():
                rounds.under_perf.append(usage_during(pid, lambda: time.sleep(seconds)))
            rounds.ours.append(with_pidprof(program, "root", pid, seconds, arguments.rate, arguments.options))
        pids = process_tree(pid)
    rounds.perf = read_perf_data(pids, arguments.rounds)
    return rounds


def compare(name: str, load: str, way: str, program: Path, arguments: argparse.Namespace) -> bool:
    """False if perf finished no stack. At some addresses it takes the libc from before an exec for the new one."""
    seconds = arguments.seconds or (5 if load == "saturated" else 20)
    shutil.chown(".", SERVERS[name].user)
    if arguments.own_clock:
        time_waits()
    # The server's user may be unable to reach the build folder.
    program = Path(shutil.copy(program, ".")).absolute()
    by_user = (beside_attached_perf(name, load, seconds, program, arguments) if way == "attached" else
               {"root": beside_parent_perf(name, seconds, program, arguments)})
    if any(set(perf.stacks) == perf.unfinished for rounds in by_user.values() for perf in [combined(rounds.perf)]):
        return False
    for user, rounds in by_user.items():
        alone = total(rounds.alone)
        print_row(f"{name} | {load}, {alone.cpu_seconds / alone.seconds:.0%} of a core | {user} | {way}", rounds,
                  arguments.verbose)
    return True


def cases(arguments: argparse.Namespace) -> Iterator[tuple[str, str, str]]:
    """perf as a parent is no cheaper where CPUs idle, or once pidprof has opened events of its own."""
    for name, load, way in itertools.product(*(chosen(words, arguments.filters) for words in (SERVERS, LOADS, WAYS))):
        if way == "attached" or (load == "saturated" and "root" in chosen(USERS, arguments.filters)
                                 and not arguments.together):
            yield name, load, way


def main() -> None:
    arguments = parse_arguments()
    if os.geteuid():
        sys.exit("run this as root: perf samples the kernel, and each server runs as its own user")
    program = Path(os.environ.get("PIDPROF", PIDPROF)).absolute()
    os.umask(0o022)
    print(f"| Server | Load | pidprof as | perf is | Largest difference in the top {TOP}, points | In any function | "
          "% by the server with no profiler and under perf, by perf, by pidprof | "
          "perf against perf: top, any | pidprof's samples | perf's samples | Engine |\n"
          "|---|---|---|---|---|---|--:|--:|--:|--:|---|", flush=True)
    for name, load, way in cases(arguments):
        for _ in range(ATTEMPTS):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                if compare(name, load, way, program, arguments):
                    break
        else:
            sys.exit(f"perf could finish no stack of {name}")


main()
