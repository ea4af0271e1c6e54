"""One thread computes with the GIL, and one in zlib without it."""

import os
import time
import zlib

from target import ready, start_thread


def squeeze():
    data = os.urandom(1 << 20)
    while True:
        zlib.compress(data, 9)


def compute():
    while True:
        sum(range(100000))
        # 2.7 would otherwise seldom hand the GIL over.
        time.sleep(0.0002)


start_thread(squeeze, "squeezer")
ready()
compute()
