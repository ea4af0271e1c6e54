"""Greenlets that are started at several depths, and switch often. The argument names the library."""

import importlib
import sys

from target import ready

library = importlib.import_module(sys.argv[1])


def compute():
    for _ in range(300):
        pass


def serve_through_c(depth):
    if depth:
        sorted([depth - 1], key=serve_through_c)
    else:
        compute()
        library.sleep(0)


def serve(depth):
    while True:
        serve_through_c(depth)


def start(depth):
    """The frames of this call are gone by the time that the hub, which it starts, runs the others."""
    if depth:
        sorted([depth - 1], key=start)
    else:
        library.sleep(0)


workers = [library.spawn(serve, depth) for depth in range(4)]
start(5)
ready()
serve(1)
