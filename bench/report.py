"""Reporting on a large saved profile."""

import gzip
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

from .measure import PIDPROF, Command, Row

STACKS, FUNCTIONS, CALLEES = 200_000, 5_000, 4


class Usage(NamedTuple):
    seconds: float
    peak_mib: float


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def write_profile(path: str, stacks: int) -> None:
    """Walks of 12 to 40 calls through a random call graph. A walk's number picks its first calls, so all differ.

    It streams, because a child's peak memory is never reported as less than its parent's."""
    chance = random.Random(1)
    ids = range(1, FUNCTIONS + 1)
    callees = {function: chance.sample(ids, CALLEES) for function in ids}
    packed = {function: varint(function) for function in ids}
    texts = ["", "samples", "count", "cpu", "nanoseconds", "program.c"]
    with gzip.open(path, "wb", compresslevel=1) as out:
        out.write(field(1, field(1, 1) + field(2, 2)) + field(1, field(1, 3) + field(2, 4)))
        for number in range(stacks):
            stack, choices = [1], chance.getrandbits(64) << 20 | number
            for _ in range(chance.randint(12, 40)):
                choices, choice = divmod(choices, CALLEES)
                stack.append(callees[stack[-1]][choice])
            count = int(chance.paretovariate(1.5))
            out.write(field(2, field(1, b"".join(packed[function] for function in reversed(stack)))
                            + field(2, varint(count) + varint(count * 10_000_000))))
        for function in ids:
            out.write(field(4, field(1, function) + field(4, field(1, function) + field(2, function))))
            out.write(field(5, field(1, function) + field(2, len(texts)) + field(4, 5)))
            texts.append(f"package{function % 50}::function{function}")
        out.writelines(field(6, text.encode()) for text in texts)


def usage(command: Command) -> Usage:
    began = time.monotonic()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    return Usage(time.monotonic() - began, used.ru_maxrss / 1024)


def rows() -> Iterator[Row]:
    write_profile("large.pb.gz", STACKS)
    write_profile("tenth.pb.gz", STACKS // 10)
    has_go = shutil.which("go")
    if not has_go:
        print("go is not installed, so there is no comparison with pprof; install golang-go", file=sys.stderr)
    for what, format_name, flag in ("table", "stats", "-top"), ("graph", "dot", "-dot"):
        commands: list[Command] = [[PIDPROF, "report", "-f", format_name, f"{name}.pb.gz"]
                                   for name in ("large", "tenth")]
        if has_go:
            commands.append(["go", "tool", "pprof", "-symbolize=none", flag, "large.pb.gz"])
        runs = [[usage(command) for command in commands] for _ in range(3)]
        ours, tenth, *peers = (Usage(statistics.median(one.seconds for one in column),
                                     max(one.peak_mib for one in column)) for column in zip(*runs))
        what = f"{what} of {STACKS:,} stacks"
        for pprof in peers:
            yield Row(f"{what}, time", ours.seconds, pprof.seconds, "s", "go tool pprof")
            yield Row(f"{what}, peak memory", ours.peak_mib, pprof.peak_mib, "MiB", "go tool pprof")
        yield Row(f"{what}, time", ours.seconds, tenth.seconds, "s", "a tenth of the stacks")
