"""For each line read, prints the nanoseconds that making and dropping an object of 1 KB, or the size given, take."""

import itertools
import sys
import time

PAIRS = 200_000
SIZE = int(sys.argv[1]) if sys.argv[1:] else 1000

print("ready", flush=True)
for _line in sys.stdin:
    began = time.monotonic_ns()
    for _ in itertools.repeat(None, PAIRS):  # a range would allocate its numbers
        bytes(SIZE)
    print((time.monotonic_ns() - began) / PAIRS, flush=True)
