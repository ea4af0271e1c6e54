"""Coroutines in Tornado's own style, as Salt has them. With an argument, one of them computes. It runs on 2.7 too."""

import sys

from tornado import gen, ioloop

from target import ready


@gen.coroutine
def query(table):
    yield gen.sleep(1000)


@gen.coroutine
def compute():
    yield gen.sleep(0.001)
    ready()
    while True:
        sum(range(1000))


@gen.coroutine
def load_user():
    yield compute() if sys.argv[1:] else query("users")


@gen.coroutine
def request():
    yield [load_user(), query("orders")]


@gen.coroutine
def finished():
    yield gen.moment


@gen.coroutine
def main():
    yield finished()
    pending = request()
    if not sys.argv[1:]:
        ioloop.IOLoop.current().add_callback(ready)
    yield pending


ioloop.IOLoop.current().run_sync(main)
