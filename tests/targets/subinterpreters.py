"""Runs code in a sub-interpreter. `worker` borrows one that the main thread made; `visits` goes in and out."""

import os
import sys

from target import ready, start_thread

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

GUEST = """
import os
def guest_blocks():
    os.write(1, b"ready\\n")
    os.read(0, 1)
def guest_works():
    for _ in range(400000):
        pass
"""


def host():
    interpreters.run_string(interpreter, "guest_blocks()")


def worker():
    start_thread(host, "borrower").join()


def host_works():
    for _ in range(400000):
        pass


def visits():
    while True:
        host_works()
        interpreters.run_string(interpreter, "guest_works()")


interpreter = interpreters.create()
interpreters.run_string(interpreter, GUEST)
ready()
os.read(0, 1)
globals()[sys.argv[1]]()
