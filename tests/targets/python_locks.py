"""Threads that wait for Python's locks: python_locks.py SCENE. Each is named for what it does."""

import ctypes
import os
import sys
import threading
import time

from target import ready, start_thread, stay

try:
    import queue
except ImportError:
    import Queue as queue

journal_lock, accounts_lock = threading.RLock(), threading.RLock()
plain_lock, decoy_lock = threading.Lock(), threading.RLock()
finished, changed, jobs, seats = threading.Event(), threading.Condition(), queue.Queue(), threading.Semaphore(0)
pure_lock, simple_jobs = threading._RLock(), getattr(queue, "SimpleQueue", queue.Queue)()


class Ledger(object):
    def __init__(self):
        self.guard = threading.RLock()

    def post(self):
        with self.guard:
            pass


class Slotted(object):
    __slots__ = ("latch",)


def sleep():
    os.read(os.pipe()[0], 1)


def take_both(first, second, mine, other):
    with first:
        mine.set()
        other.wait()
        with second:
            pass


def cycle(accounts_lock=accounts_lock, journal_lock=journal_lock):
    a, b = threading.Event(), threading.Event()
    start_thread(lambda: take_both(accounts_lock, journal_lock, a, b), "transfer")
    start_thread(lambda: take_both(journal_lock, accounts_lock, b, a), "audit")
    a.wait()
    b.wait()


def plain_cycle():
    cycle(threading.Lock(), threading.Lock())


def kinds():
    ledger, slotted, private = Ledger(), Slotted(), threading.Lock()
    slotted.latch = threading.Lock()
    nameless = [threading.RLock()]
    for lock in ledger.guard, slotted.latch, private, plain_lock, decoy_lock, pure_lock, nameless[0]:
        lock.acquire()
    go = threading.Event()

    def beside_a_decoy(lock=decoy_lock):
        plain_lock.acquire()

    def at_condition():
        with changed:
            changed.wait()

    sleeper = start_thread(sleep, "sleeper")
    waits = {"global": beside_a_decoy, "attribute": ledger.post, "slot": lambda: slotted.latch.acquire(),
             "cell": lambda: private.acquire(), "nameless": lambda: nameless[0].acquire(),
             "event": lambda: finished.wait(), "condition": at_condition, "queue": lambda: jobs.get(),
             "semaphore": lambda: seats.acquire(), "join": lambda: sleeper.join(),
             "pure": lambda: pure_lock.acquire(), "simple": lambda: simple_jobs.get()}
    for name, wait in waits.items():
        start_thread(wait, name)
    start_thread(lambda: (go.wait(), journal_lock.acquire()), "orphaned")
    # This one ends while it holds the lock. It starts last, so that no other thread is given its pthread_t.
    start_thread(lambda: journal_lock.acquire()).join()
    go.set()


def shutdown():
    threading.Thread(target=sleep, name="lingerer").start()
    ready()
    sys.exit()


def timed():
    """It would be a deadlock, but that one of the two will give up."""
    held = threading.Event()

    def patient():
        with journal_lock:
            held.set()
            accounts_lock.acquire()

    def impatient():
        with accounts_lock:
            start_thread(patient, "patient")
            held.wait()
            started.set()
            journal_lock.acquire(timeout=1000)

    started = threading.Event()
    start_thread(impatient, "impatient")
    started.wait()


def global_import():
    imp = __import__("imp" if sys.version_info[0] == 2 else "_imp")
    imp.acquire_lock()
    start_thread(lambda: imp.acquire_lock(), "importer")


def module_import():
    with open("slow_module.py", "w") as module:
        module.write("import __main__\n__main__.finished.set()\n__main__.sleep()\n")
    sys.path.insert(0, os.getcwd())
    start_thread(lambda: __import__("slow_module"), "first")
    finished.wait()
    start_thread(lambda: __import__("slow_module"), "second")


def gil():
    """Calls through PyDLL keep the GIL."""
    def keep_waking():
        is_named.set()
        while True:
            time.sleep(0.001)

    libc, is_named = ctypes.PyDLL(None), threading.Event()
    start_thread(keep_waking, "starved")
    # start() returns before `threading` lists the thread, which needs the GIL for that.
    is_named.wait()
    ready()
    while True:
        libc.pause()


globals()[sys.argv[1]]()
stay()
