# coding: utf-8
"""A thread that runs no Python, one that sleeps, one that keeps the GIL for ever and one that wants it."""

import ctypes
import os
import time

from target import ready, start_thread


def doze():
    time.sleep(1000)


def want():
    while True:
        time.sleep(0.001)


def hog():
    """Functions of a PyDLL are called with the GIL held."""
    ready()
    os.read(0, 1)
    ctypes.PyDLL(None).pause()


libc = ctypes.CDLL(None)
libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
start_thread(doze, "a name longer than the kernel's größe")
start_thread(want, "wanter")
hog()
