"""census_lively.py SCENE: keeps 50,000 Kept objects while doing what the function of that name does."""

import collections
import ctypes
import gc
import os
import select
import subprocess
import sys
import threading
import time
import weakref

from census_stage import await_nudge, write_line


class Kept(object):
    __slots__ = ("payload",)


class Passing(object):
    pass


class Leak(object):
    pass


class Drip(object):
    pass


def idle():
    await_nudge()


def churn():
    while True:
        [Passing() for _ in range(1000)]
        KEPT.append(KEPT.pop())


def busy():
    for _ in range(3):
        threading.Thread(target=churn).start()
    await_nudge()


def collecting():
    write_line("ready")
    while True:
        gc.collect()


def finalizing():
    """Sleeps inside a collection, while the garbage is on one of the collector's temporary lists."""
    gc.disable()
    garbage = [Passing() for _ in range(1000)]
    garbage.append(garbage)
    watcher = weakref.ref(garbage[0], lambda _: await_nudge())
    del garbage
    gc.collect()
    return watcher


def large():
    for kept in KEPT:
        kept.payload = b"x" * (6000 + id(kept) % 2)
    await_nudge()


def growing():
    """Each nudge adds many of one type, a few of another, and makes a third come and go."""
    leaks, passing = [], []
    while True:
        await_nudge()
        leaks.extend([Leak() for _ in range(5000)] + [Drip() for _ in range(10)])
        passing = [] if passing else [Passing() for _ in range(20000)]


def forking():
    for _ in range(2):
        readable, writable = os.pipe()
        if not os.fork():
            KEPT.extend([Leak() for _ in range(1000)])
            os.write(writable, b".")
            time.sleep(1000)
        os.read(readable, 1)
    other = subprocess.Popen(["sleep", "1000"])
    await_nudge()
    return other


def waiting():
    """Prints how many calls of epoll_wait, which any stop would interrupt, ended before their time."""
    libc, poller, early = ctypes.CDLL(None), select.epoll(), []

    def wait():
        while True:
            if libc.epoll_wait(poller.fileno(), ctypes.create_string_buffer(16), 1, 1):
                early.append(None)

    for work in wait, wait, churn:
        threading.Thread(target=work).start()
    await_nudge()
    await_nudge(str(len(early)))


def knotted():
    """Makes deques whose one block follows itself and is never the last."""
    first_block_at, last_block_at, next_block_at = 24, 32, 520
    gc.disable()
    for _ in range(100):
        KEPT.append(collections.deque(KEPT[:30]))
        block = ctypes.c_void_p.from_address(id(KEPT[-1]) + first_block_at).value
        ctypes.c_void_p.from_address(block + next_block_at).value = block
        ctypes.c_void_p.from_address(id(KEPT[-1]) + last_block_at).value = 0
    await_nudge()


def swollen():
    """Makes lists that claim room for a hundred billion items."""
    capacity_at = 32
    for kept in KEPT[:7]:
        kept.payload = [None]
        ctypes.c_int64.from_address(id(kept.payload) + capacity_at).value = 10 ** 11
    await_nudge()


def scribbled(seed):
    """Overwrites words all over the heap, from C code that then sleeps: Python could not go on."""
    mappings = [line.split() for line in open("/proc/self/maps")]
    bounds = [int(bound, 16) for fields in mappings if fields[1] == "rw-p" and fields[5:] in ([], ["[heap]"])
              for bound in fields[0].split("-")]
    words = ctypes.c_uint64 * len(bounds)
    ctypes.PyDLL("./scribble.so").scribble(words(*bounds), len(bounds), int(seed))


KEPT = [Kept() for _ in range(50000)]
globals()[sys.argv[1]](*sys.argv[2:])
