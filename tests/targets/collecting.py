"""One thread blocks in a finalizer that the collector runs, while the main one holds the GIL in a loop."""

import gc
import sys
import threading
import weakref

from target import ready, start_thread

finalizing = threading.Event()


class Cycle(object):
    pass


def finalize(reference):
    finalizing.set()
    threading.Event().wait()


def drop():
    cycle = Cycle()
    cycle.itself = cycle
    return weakref.ref(cycle, finalize)


def allocate():
    kept = [drop()]
    while True:
        kept.append([])


def request():
    kept = drop()
    gc.collect()
    return kept


def bystander():
    ready()
    while True:
        [[] for _ in range(1000)]


gc.collect()
start_thread(globals()[sys.argv[1]], "collector")
finalizing.wait()
bystander()
