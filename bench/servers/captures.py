"""Running each profiler on a server, and reading its stacks as functions."""

import gzip
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .functions import Function, function_at, is_entry_point, marker
from .loads import as_user

Stack = tuple[Function, ...]  # outermost first; no inlined calls, no kernel frames

# Python's select has a frame of 48 KiB, but at the kernel's limit perf loses records on a busy machine.
PERF_COPY_BYTES = {"saturated": 32768, "light": 65528}
KERNEL_ADDRESSES = 1 << 63


@dataclass
class Capture:
    stacks: Counter[Stack] = field(default_factory=Counter)  # CPU time, in any unit
    in_kernel: Counter[Stack] = field(default_factory=Counter)  # the part of that in kernel mode, from perf
    unfinished: set[Stack] = field(default_factory=set)
    names: dict[Function, str] = field(default_factory=dict)
    samples: int = 0
    user_only_part: float = 0  # of the capture, in which pidprof gave system time a row of its own
    remarks: set[str] = field(default_factory=set)


def combined(captures: Sequence[Capture]) -> Capture:
    total = Capture()
    for capture in captures:
        total.stacks += capture.stacks
        total.in_kernel += capture.in_kernel
        total.unfinished |= capture.unfinished
        total.names |= capture.names
        total.samples += capture.samples
        total.remarks |= capture.remarks
    total.user_only_part = sum(capture.user_only_part for capture in captures) / max(len(captures), 1)
    return total


def run(command: Sequence[object], **options: Any) -> "subprocess.CompletedProcess[str]":
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace",
                            stdin=subprocess.DEVNULL, **options)
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stderr}")
    return result


def perf_command() -> list[object]:
    # perf can unwind the vDSO only from its cache, whose path must be absolute.
    return ["perf", "--buildid-dir", Path("perf-cache").resolve()]


def perf_record(rate: int, load: str) -> list[object]:
    return [*perf_command(), "record", "-o", "perf.data", "-m", "16M", "-e", "cpu-clock", "-F", rate,
            "--call-graph", f"dwarf,{PERF_COPY_BYTES[load]}"]


def attach_perf(pids: Sequence[int], seconds: float, rate: int, load: str) -> None:
    run([*perf_record(rate, load), "-p", ",".join(map(str, pids)), "--", "sleep", seconds])


def add_perf_sample(capture: Capture, sample: str) -> None:
    frames = []
    for address, name, path in re.findall(r"^\s+([0-9a-f]+) (.*) \((.*)\)$", sample, re.MULTILINE):
        if int(address, 16) < KERNEL_ADDRESSES and path != "[unknown]":
            frames.append(function_at(path, int(address, 16)))
            if name != "[unknown]":
                capture.names[frames[-1]] = re.split(r"[.@]", name)[0]
    stack = tuple(reversed(frames))
    if not stack or not (is_entry_point(stack[0]) or "clone" in capture.names.get(stack[0], "")):
        capture.unfinished.add(stack)
    capture.samples += 1
    capture.stacks[stack] += 1
    capture.in_kernel[stack] += sample.split()[0] == "K"


def read_perf_data(pids: Sequence[int], parts: int = 1) -> list[Capture]:
    """The samples of those processes, cut into equal parts by time. It takes a core, so no capture may be under way."""
    script = run([*perf_command(), "script", "-i", "perf.data", "--no-inline", "--max-stack", 1000,
                  "--pid", ",".join(map(str, pids)), "-F", "misc,ip,sym,dso"])
    Path("perf.data").unlink()
    remarks = {"perf lost records"} if re.search(r"\blost\b", script.stderr) else set()
    captures = [Capture(remarks=remarks) for _ in range(parts)]
    samples = list(filter(str.strip, script.stdout.split("\n\n")))
    for index, sample in enumerate(samples):
        add_perf_sample(captures[index * parts // len(samples)], sample)
    return captures


def varints(data: Iterator[int]) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


def fields(message: bytes) -> defaultdict[int, list[Any]]:
    """Of a protocol buffer that holds only varints and byte strings."""
    found = defaultdict(list)
    data = iter(message)
    numbers = varints(data)
    for tag in numbers:
        value = next(numbers)
        found[tag >> 3].append(bytes(next(data) for _ in range(value)) if tag & 7 else value)
    return found


def numbers_by_id(messages: list[bytes]) -> dict[int, defaultdict[int, Any]]:
    """Each message's last value for each field."""
    rows = [defaultdict(int, {tag: values[-1] for tag, values in fields(message).items()}) for message in messages]
    return {row[1]: row for row in rows}


def read_saved(path: Path) -> Capture:
    """The field numbers are those of src/formats/profile.proto."""
    profile = fields(gzip.decompress(path.read_bytes()))
    texts = [text.decode() for text in profile[6]]
    columns = [texts[fields(column)[1][0]] for column in profile[1]]
    mappings, named = numbers_by_id(profile[3]), numbers_by_id(profile[5])
    capture, functions = Capture(), {}
    for number, location in numbers_by_id(profile[4]).items():
        # A location's last line is the function that the others are inlined into.
        name = texts[named[fields(location[4])[1][0]][2]]
        mapping = mappings.get(location[2])
        if name in ("[truncated]", "[frames omitted]") or name.endswith("_[k]"):
            continue
        if not mapping:
            functions[number] = marker(name)
        elif texts[mapping[5]] != "[python]":
            functions[number] = function_at(texts[mapping[5]], location[3] - mapping[2] + mapping[4])
            capture.names[functions[number]] = name
    for sample in map(fields, profile[2]):
        locations, values = (list(varints(iter(b"".join(sample[tag])))) for tag in (1, 2))
        if cpu := values[columns.index("cpu")]:
            capture.stacks[tuple(functions[number] for number in reversed(locations) if number in functions)] += cpu
    return capture


def with_pidprof(program: Path, user: str, pid: int, seconds: float, rate: int, options: Sequence[str]) -> Capture:
    saved = Path(f"{user}.pb.gz")
    report = run([program, "record", "-s", "-d", seconds, "-r", rate, "--frames", "native", "-o", saved, "-o", "-",
                  "-f", "stats", *options, pid], **as_user(user)).stdout
    capture = read_saved(saved)
    for engine, samples in re.findall(r"^Engine: +(.*); (\d+) CPU sample", report, re.MULTILINE):
        capture.remarks, capture.samples = {re.sub(r" after \S+ s", "", engine)}, int(samples)
        if turn := re.search(r"user time only(?: after (\S+) s)?", engine):
            capture.user_only_part = 1 - float(turn[1] or 0) / seconds
    return capture
