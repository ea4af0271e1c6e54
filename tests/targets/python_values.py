"""Frames with known variables: python_values.py SCENE. What repr gives for them goes into expected.json."""

import collections
import ctypes
import json
import random
import struct
import sys

from target import ready, start_thread, stay

CHARACTERS = u"az09 '\"\\\n\r\t\0\x1b\x7f\x85\xa0\xad\xe9\u0416\u200b\u202e\u4e2d\U0001f600"


def random_scalar(source):
    text = u"".join(source.choice(CHARACTERS[:source.choice([14, 18, 22, 99])]) for _ in range(source.randrange(6)))
    return source.choice([
        None, True, False, text, text.encode("utf-8"), source.randrange(-300, 300),
        source.choice([1, -1]) * source.getrandbits(source.randrange(1, 130)),
        struct.unpack("d", struct.pack("Q", source.getrandbits(64)))[0], 2.0 ** source.randrange(-1074, 1024),
        round(source.random(), 3) * 10 ** source.randrange(-6, 18)])


def random_value(source, depth):
    if not depth or source.random() < 0.4:
        return random_scalar(source)
    make = source.choice([list, tuple, dict, set, frozenset])
    items = [random_value(source, depth - 1 if make in (list, tuple, dict) else 0) for _ in range(source.randrange(4))]
    return dict((random_scalar(source), item) for item in items) if make is dict else make(items)


def hold(values):
    """Waits in a function that has each value as an argument."""
    names = ["v%d" % i for i in range(len(values))]
    with open("expected.json", "w") as file:
        json.dump(dict(zip(names, map(repr, values))), file)
    scope = {"stay": stay}
    exec("def holder(%s): stay()" % ", ".join(names), scope)
    scope["holder"](*values)


def seeded():
    source = random.Random(15)
    shrunk, itself = set(range(9)), [1]
    shrunk -= set(range(7))
    itself.append(itself)
    hold([0, 0.0, -0.0, 1e16, 1e15, 1e-5, 1e-4, float("inf"), float("nan"), 2 ** 30, -2 ** 63, 10 ** 300, shrunk,
          itself, bytearray(b"a\xff"), "", (), u"\udc80"])
    while True:
        values = (random_value(source, 2) for _ in range(150))
        hold([value for value in values if len(repr(value).encode("utf-8")) < 400])


class Request(object):
    def __init__(self):
        for i in range(20):
            setattr(self, "field%d" % i, i)
        self.headers, self.path, self.method = {}, "/orders/7731", "GET"


class Point(object):
    __slots__ = ("x", "y")


class Name(str):
    def __repr__(self):
        raise SystemExit("the target's code was run")


def shapes():
    request, point, name, counts = Request(), Point(), Name("n"), collections.defaultdict(int, a=1)  # noqa: F841
    point.x = 1.5
    environ = dict(("HTTP_%d" % i, "x" * 30) for i in range(60))
    environ["PATH_INFO"] = "/orders/7731"
    long_text, long_list, huge, deep = "x" * 10 ** 6, list(range(10 ** 5)), 1 << 5000, [[[[[1]]]]]  # noqa: F841
    a_class, a_module, a_function, deleted = Point, json, hold, 1  # noqa: F841
    del deleted

    def outer(argument, plain):
        argument, local = argument + 1, "cell"

        def inner():
            yield stay(), argument, local

        next(inner())

    outer(1, "plain")


def recurse(depth, label):
    return recurse(depth + 1, label) if depth < 600 else stay()


def recursion():
    recurse(0, [["x" * 8] * 4] * 4)


def running():
    """The two are equal but for one instant, in which `after` is ahead."""
    ready()
    after = 10 ** 12
    while True:
        before = after
        padding = [[str(before)] * 8] * 8  # noqa: F841
        after = before + 1


def mutate(shared):
    source = random.Random(1)
    while True:
        shared[0][:] = [random_value(source, 2) for _ in range(source.randrange(9))]
        shared[1].clear()
        shared[1].update((i, random_value(source, 1)) for i in range(source.randrange(40)))


def changing():
    shared = [[], {}]
    start_thread(lambda: mutate(shared))
    stay()


def damaged():
    """Copies of real objects with random words overwritten, in a list that the interpreter never looks at."""
    source, kept = random.Random(2), []

    def forge():
        model = source.choice([random_value(source, 2), Request(), Point(), Name("n"), Point, json, hold])
        block = (ctypes.c_uint64 * 160)()
        ctypes.memmove(ctypes.addressof(block) + 64, id(model), min(type(model).__sizeof__(model), 64)
                       if not isinstance(model, type) else 400)
        kept.append((model, block))
        for _ in range(source.randrange(3)):
            block[source.randrange(4, 18)] = source.choice([
                0, 1, 2 ** 63, 2 ** 64 - 1, source.getrandbits(source.randrange(1, 65)), id(model), id(type(model)),
                ctypes.addressof(source.choice(kept)[1]) + 64])
        return ctypes.addressof(block) + 64

    def holder(a, b, c, d, e, f, g, h, sound):
        stay()

    __import__("gc").disable()
    while True:
        lists = [[None] * 4 for _ in range(8)]
        kept.append((lists, (ctypes.c_uint64 * 160)()))
        for victim in lists:
            items = ctypes.c_void_p.from_address(id(victim) + object.__basicsize__ + 8).value
            (ctypes.c_uint64 * 4).from_address(items)[:] = [forge() for _ in range(4)]
        holder(*lists, sound="sound")


globals()[sys.argv[1]]()
