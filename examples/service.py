"""The service of docs/python.md: one thread that needs the GIL, and one that mostly does not."""

import os
import threading
import zlib


def weight(number: int) -> int:
    return number * 7919 % 10007


def rank() -> list[int]:
    return sorted(range(50_000), key=weight)


def archive() -> None:
    data = os.urandom(1 << 20)
    while True:
        zlib.compress(data)


threading.Thread(target=archive, name="archiver", daemon=True).start()
print("ready", flush=True)
while True:
    rank()
