"""A pre-fork server. A line is `fork`, or a worker's number and what it is to do; 0 is the master."""

import os
import sys

from target import ready

PLACES = list(range(20000))
kept = []


def leak(size=367):
    """Frees nothing on the way, so that what is allocated is what is live."""
    kept.append(blocks := PLACES[:])
    for place in PLACES:
        blocks[place] = b"x" * size


def restart():
    os.execv(sys.executable, [sys.executable, "-B", __file__, "worker"])


def leave():
    ready()
    os._exit(0)


def work():
    ready()
    for line in sys.stdin:
        globals()[line.strip()]()
        ready()
    os._exit(0)


def fork():
    orders, pipe = os.pipe()
    pid = os.fork()
    if not pid:
        os.dup2(orders, 0)
        sys.stdin = open(0)
        work()
    return pipe


def serve():
    pipes = []
    ready()
    for line in sys.stdin:
        number, _, name = line.partition(" ")
        if line == "fork\n":
            pipes.append(fork())
        elif number == "0":
            globals()[name.strip()]()
            ready()
        else:
            os.write(pipes[int(number) - 1], name.encode())


work() if sys.argv[1:] else serve()
