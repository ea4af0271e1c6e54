"""Blocks below Python and C calls in turn. Each of its frames is on a line that names it in a comment."""

from target import stay


class Shelf(object):
    def __init__(self):
        self.first = self.ordered  # in __init__

    @property
    def ordered(self):
        return sorted([1], key=weigh)  # in ordered


def weigh(item):
    for value in produce():  # in weigh
        return value


def produce():
    yield 1 if stay() else 0  # in produce


def outer():
    Shelf()  # in outer


outer()  # in <module>
