"""For each line read, prints the nanoseconds that making and dropping a 1 KB object take."""

import sys
import time

PAIRS = 200_000

print("ready", flush=True)
for _line in sys.stdin:
    began = time.monotonic_ns()
    for _ in range(PAIRS):
        bytes(1000)
    print((time.monotonic_ns() - began) / PAIRS, flush=True)
