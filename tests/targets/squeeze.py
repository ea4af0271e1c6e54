"""One thread computes with the GIL, and one in zlib without it."""

import os
import zlib

from target import ready, start_thread


def squeeze():
    data = os.urandom(1 << 20)
    while True:
        zlib.compress(data, 9)


def compute():
    while True:
        sum(range(100))


start_thread(squeeze, "squeezer")
ready()
compute()
