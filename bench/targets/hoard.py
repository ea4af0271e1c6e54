"""hoard.py OBJECTS: holds that many objects and runs Python without a pause.

SIGUSR1 prints the longest time for which it could not run since the last one. SIGUSR2 takes pympler's census."""

import importlib
import signal
import sys
import time

OBJECTS_PER_ORDER = 5
muppy, summary = map(importlib.import_module, ("pympler.muppy", "pympler.summary"))


class Order:
    def __init__(self, number: int) -> None:
        self.name = f"order {number}"
        self.lines = [number + 1000, number / 2]


def main() -> None:
    orders = [Order(number) for number in range(int(sys.argv[1]) // OBJECTS_PER_ORDER)]
    signals: list[int] = []
    for number in signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(number, lambda received, _: signals.append(received))
    print("ready", flush=True)
    longest, last = 0.0, time.monotonic()
    while orders:
        asked = signals.pop() if signals else None
        if asked == signal.SIGUSR2:
            summary.summarize(muppy.get_objects())
        now = time.monotonic()
        longest, last = max(longest, now - last), now
        if asked:
            print(longest, flush=True)
            longest, last = 0.0, time.monotonic()


main()
