"""greenlets.py SCENE: greenlets in known states. It runs on 2.7 too."""

import json
import os
import sys

import greenlet

from target import ready, start_thread, stay


class Worker(greenlet.greenlet):
    pass


def query(table):
    greenlet.getcurrent().parent.switch()


def load_user(user_id):
    # A call through C leaves frames of the interpreter on the C stack.
    list(map(query, ["users"]))


def begin(function, argument, kind=greenlet.greenlet):
    begun = kind(function)
    begun.switch(argument)
    return begun


def stack_of(suspended):
    frames, frame = [], suspended.gr_frame
    while frame:
        frames.append([frame.f_code.co_name, frame.f_lineno])
        frame = frame.f_back
    return frames


def shapes():
    suspended = [begin(load_user, 7731), begin(load_user, 2, Worker), begin(query, "orders")]
    suspended[1].name = "worker"
    others = [greenlet.greenlet(query), begin(len, "finished")]
    begin(query, "freed")
    ready()
    # Asking for the frames changes them, so that waits until they have been read.
    os.read(0, 1)
    with open("truth.json", "w") as truth:
        json.dump({hex(id(each)).rstrip("L"): stack_of(each) for each in suspended}, truth)
    ready()
    os.read(0, 1)
    return others


def left_leaf():
    greenlet.getcurrent().parent.switch()


def right_leaf():
    greenlet.getcurrent().parent.switch()


def left():
    left_leaf()


def right():
    right_leaf()


def alternate(_):
    while True:
        left()
        right()


def switch_for_ever():
    busy = [begin(alternate, None) for _ in range(20)]
    ready()
    while True:
        for each in busy:
            each.switch()


def changing():
    start_thread(switch_for_ever)
    os.read(0, 1)


def large_heap():
    ballast = b"x" * (128 << 20)
    early = begin(load_user, 1)
    ready()
    os.read(0, 1)
    return ballast, early


def burst():
    """Most of the new greenlets are in memory that held none."""
    early = begin(load_user, 1)
    ready()
    os.read(0, 1)
    late = [(greenlet.greenlet(query), [bytearray(size) for size in range(20)]) for _ in range(1000)]
    # All begin together, so that each lasts as long as the stay.
    for each, _ in late[::10]:
        each.switch("late")
    stay()
    return early, late


def serve(sleep):
    sleep(1000)


def library():
    """The next argument is gevent or eventlet."""
    module = __import__(sys.argv[2])
    waiting = [module.spawn(serve, module.sleep) for _ in range(30)]
    module.spawn(ready)
    serve(module.sleep)
    return waiting


globals()[sys.argv[1]]()
