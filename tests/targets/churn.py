"""Enters and leaves frames as fast as it can. A function named a_b is only ever called by the one named a."""

import sys

from target import ready

COROUTINES = """
class Pause:
    def __await__(self):
        yield

async def run_tasks_outer_inner():
    await Pause()

async def run_tasks_outer():
    await run_tasks_outer_inner()

def run_tasks():
    task = run_tasks_outer()
    try:
        while True:
            task.send(None)
    except StopIteration:
        pass

def run_delegates_outer_inner():
    try:
        yield
    except KeyError:
        yield

def run_delegates_outer():
    yield from run_delegates_outer_inner()

def run_delegates():
    generator = run_delegates_outer()
    next(generator)
    generator.throw(KeyError)
    list(generator)
"""

FLEETING = """
def run_fleeting_{0}_{0}():
    for _ in range({1}):
        pass

def run_fleeting_{0}():
    run_fleeting_{0}_{0}()
"""


def run_generators_outer_inner():
    yield 1
    yield 2


def run_generators_outer():
    for value in run_generators_outer_inner():
        yield value


def run_generators():
    sum(run_generators_outer())


def run_exceptions_outer_inner():
    raise KeyError


def run_exceptions_outer():
    run_exceptions_outer_inner()


def run_exceptions():
    try:
        run_exceptions_outer()
    except KeyError:
        pass


def run_objects_init(self):
    self.value = 1


def run_objects_getter(self):
    return self.value


class Thing(object):
    __init__ = run_objects_init
    got = property(run_objects_getter)


def run_objects():
    return Thing().got


def run_sorts_key(item):
    return -item


def run_sorts():
    sorted((1, 2, 3), key=run_sorts_key)


def run_fleeting(number):
    """Each pair of functions is freed before the next is compiled, which then takes its addresses."""
    scope = {}
    exec(compile(FLEETING.format(number, 2000), "fleeting%d.py" % number, "exec"), scope)
    scope["run_fleeting_%d" % number]()
    scope.clear()


def run(steps):
    while True:
        for number in range(7):
            run_fleeting(number)
            for step in steps * 50:
                step()


steps = [run_generators, run_exceptions, run_objects, run_sorts]
if sys.version_info[0] > 2:
    exec(COROUTINES)
    steps += [globals()["run_tasks"], globals()["run_delegates"]]
ready()
run(steps)
