"""When nudged, forks from a thread. The child and the parent then compute in functions of their own."""

import os

from target import ready, start_thread, stay


def in_child():
    ready()
    while True:
        pass


def in_parent():
    while True:
        pass


def fork():
    return in_parent() if os.fork() else in_child()


stay()
start_thread(fork).join()
