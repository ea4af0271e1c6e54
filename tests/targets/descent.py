"""descent.py DEPTH direct|through_c: blocks at the bottom of a recursion."""

import sys

from target import stay


def direct(depth):
    return direct(depth - 1) if depth > 1 else stay()


def through_c(depth):
    return max([depth - 1], key=through_c) if depth > 1 else stay()


sys.setrecursionlimit(100000)
globals()[sys.argv[2]](int(sys.argv[1]))
