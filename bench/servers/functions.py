"""Which function a code address is in, decided in one way for both profilers.

They name code differently: aliases, inlined calls, stripped programs. So only their addresses are used, and binutils
finds the function around each in the module's unwind table.
"""

import bisect
import functools
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

WHOLE_MODULE = -1


class Function(NamedTuple):
    module: str  # "" for a row that is no code
    start: int
    marker: str = ""


class Module(NamedTuple):
    entry: int
    segments: list[tuple[int, ...]]  # file offset, address, size
    functions: list[tuple[int, int]]  # start, end


@functools.cache
def read_module(path: str) -> Module:
    if not Path(path).is_file():
        return Module(0, [], [])
    text = subprocess.run(["readelf", "-W", "-l", "--debug-dump=frames,no-follow-links", path], text=True,
                          capture_output=True, env={"LC_ALL": "C", "PATH": "/usr/bin"}, check=True).stdout
    return Module(int(re.findall(r"Entry point (\w+)", text)[0], 16),
                  [tuple(int(word, 16) for word in row) for row in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", text)],
                  sorted((int(start, 16), int(end, 16)) for start, end in re.findall(r" pc=(\w+)\.\.(\w+)", text)))


@functools.cache
def function_at(path: str, file_offset: int) -> Function:
    """Code that no unwind table on disk covers, such as the vDSO, is one function for each module."""
    module = read_module(path)
    for offset, base, size in module.segments:
        if offset <= file_offset < offset + size:
            address = file_offset - offset + base
            after = bisect.bisect_right(module.functions, address, key=lambda function: function[0])
            if after and address < module.functions[after - 1][1]:
                return Function(path, module.functions[after - 1][0])
    return Function(path, WHOLE_MODULE)


def marker(name: str) -> Function:
    return Function("", 0, name)


def is_entry_point(function: Function) -> bool:
    return function.start == read_module(function.module).entry
