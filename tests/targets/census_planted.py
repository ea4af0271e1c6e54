"""census_planted.py kept|frozen|leaked: when nudged, makes objects and prints their counts and sizes by type."""

import array
import collections
import gc
import itertools
import json
import sys

from census_stage import await_nudge, leak, write_line

EACH = 500
VALUES_SIZES = {}


class Plain(object):
    def __init__(self):
        self.first = self.second = None


class Slotted(object):
    __slots__ = ("first", "second", "third")


class Classic:
    pass


def subclass(base, **members):
    return type("Sub" + base.__name__, (base,), members)


def maker(kind, argument):
    return lambda i: kind(argument)


def grown(container, add, count):
    for number in range(count):
        add(container, number)
    return container


def text(letter, length):
    return lambda i: letter * length


def generate():
    yield


MAKERS = [
    lambda i: Plain(), lambda i: Slotted(), lambda i: Classic(), lambda i: object(),
    lambda i: 10 ** 6 + i, lambda i: -(1 << 70) - i, lambda i: (1 << 5000) + i,
    lambda i: i + 0.5, lambda i: complex(i, 1),
    text(b"b", 9), text(b"b", 3000), text(u"a", 9), text(u"a", 900),
    text(u"\xe9", 9), text(u"\u20ac", 9), text(u"\U0001f600", 200),
    maker(bytearray, 0), maker(bytearray, 20), maker(bytearray, 2000),
    lambda i: array.array("b"), lambda i: array.array("d", [0.5] * 100),
    maker(tuple, [None] * 3), maker(tuple, [None] * 100),
    lambda i: [], lambda i: grown([], list.append, 5), lambda i: [None] * 100,
    lambda i: {}, lambda i: {"key": None}, lambda i: grown({}, dict.setdefault, 100),
    lambda i: set(), lambda i: grown(set(), set.add, 40), maker(frozenset, [1, 2]),
    maker(collections.deque, []), maker(collections.deque, [None] * 100),
    lambda i: lambda: None, lambda i: slice(None), lambda i: generate(),
    maker(subclass(int), 7), maker(subclass(float), 7), maker(subclass(str), "seven"),
    maker(subclass(tuple), [1, 2]), maker(subclass(list, __slots__=("extra",)), [1, 2]),
    maker(subclass(dict), {1: 2}), maker(subclass(set), range(20)), maker(subclass(bytearray), 20),
    maker(collections.namedtuple("Point", "x y")._make, [1, 2]),
]


def name_of(thing):
    kind = thing.__class__
    return kind.__name__ if "builtin" in kind.__module__ else kind.__module__ + "." + kind.__name__


def values_size(thing):
    """From 3.11: what getsizeof leaves out of an instance, as tracemalloc sees it."""
    kind, inline_values = type(thing), 1 << 2
    if sys.version_info < (3, 11) or not (kind in (Plain, Classic) or kind.__flags__ & inline_values):
        return 0
    if kind not in VALUES_SIZES:
        import tracemalloc
        # The first instances of a class have room to spare.
        made = [kind() for _ in range(100)]
        tracemalloc.start()
        for i in range(100):
            made[i] = kind()
        VALUES_SIZES[kind] = (tracemalloc.get_traced_memory()[0] // 100 - sys.getsizeof(made[0])) // 8 * 8
        tracemalloc.stop()
    return VALUES_SIZES[kind]


def plant(count, keep):
    truth = collections.defaultdict(lambda: [0, 0])

    def note(thing):
        totals = truth[name_of(thing)]
        totals[0] += 1
        totals[1] += sys.getsizeof(thing) + values_size(thing)
        return thing

    for i in range(count):
        for make in MAKERS:
            thing = note(make(i))
            keep(thing)
            if type(thing) is Plain and sys.version_info < (3, 11) or type(thing) is not Classic is thing.__class__:
                note(thing.__dict__)
        # The collector stops tracking these, since nothing in them can be part of a cycle.
        keep(note((note((note(bytearray(600)), note(i + 0.25))), note(b"u" * (700 + i % 2)))))
    gc.collect()
    return json.dumps(truth)


def main(how):
    kept = [None] * (EACH + 1) * (len(MAKERS) + 1)
    places = itertools.count()
    keep = leak if how == "leaked" else lambda thing: kept.__setitem__(next(places), thing)
    plant(1, keep)
    await_nudge()
    truth = plant(EACH, keep)
    if how == "frozen":
        gc.freeze()
    write_line(truth)
    del truth
    await_nudge()


main(sys.argv[1])
