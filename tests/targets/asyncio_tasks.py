"""asyncio_tasks.py SCENE [pure|mixed|uvloop]: tasks in known states. It runs on 3.6 too."""

import json
import os
import socket
import sys
import types

from target import ready, start_thread

if "pure" in sys.argv:
    sys.modules["_asyncio"] = None
asyncio = __import__("asyncio")
kept = []


def new_loop():
    loop = __import__("uvloop").new_event_loop() if "uvloop" in sys.argv else asyncio.new_event_loop()
    if "mixed" in sys.argv:
        loop.set_task_factory(lambda loop, coroutine, **_: asyncio.tasks._PyTask(coroutine, loop=loop))
    asyncio.set_event_loop(loop)
    return loop


def spawn(coroutine):
    kept.append(asyncio.ensure_future(coroutine))
    return kept[-1]


async def query(table):
    await asyncio.sleep(1000)


async def load_user(user_id):
    await query("users")


async def directly():
    await spawn(load_user(7731))


async def by_gather():
    await asyncio.gather(spawn(query("a")), spawn(query("b")))


async def by_wait():
    await asyncio.wait([spawn(query("c"))])


async def by_wait_for():
    await asyncio.wait_for(spawn(query("d")), 1000)


async def by_shield():
    await asyncio.shield(spawn(query("e")))


async def by_group():
    async with asyncio.TaskGroup() as group:
        kept.append(group.create_task(query("f")))


async def only_a_callback():
    """It would be cancelled, but it does not wait for the task."""
    future = asyncio.get_event_loop().create_future()
    spawn(query("unawaited")).add_done_callback(future.cancel)
    await future


async def rows():
    yield await query("rows")


async def iterate():
    async for _ in rows():
        pass


def futures():
    future = asyncio.get_event_loop().create_future()
    future._asyncio_future_blocking = True
    yield future


@types.coroutine
def plain_yield():
    """The top of its stack is a generator that it does not wait for."""
    for future in futures():
        yield future


async def through_generator():
    await plain_yield()


async def each_other(others):
    await others.pop()


async def finished():
    pass


def chain_of(task):
    """Innermost first, as far as Python itself can tell."""
    frames, link = [], task._coro
    while getattr(link, "cr_frame", None) or getattr(link, "gi_frame", None):
        frame = getattr(link, "cr_frame", None) or link.gi_frame
        frames.insert(0, [frame.f_code.co_name, frame.f_lineno])
        link = getattr(link, "cr_await", None) or getattr(link, "gi_yieldfrom", None)
    return frames


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


def in_other_thread():
    loop = new_loop()
    spawn(query("other loop"))
    loop.run_until_complete(settle())


def shapes(loop):
    start_thread(in_other_thread).join()
    for each in directly, by_gather, by_wait, by_wait_for, by_shield, only_a_callback, iterate, through_generator:
        spawn(each())
    if hasattr(asyncio, "TaskGroup"):
        spawn(by_group())
    pair = []
    pair += [spawn(each_other(pair)), spawn(each_other(pair))]
    spawn(finished())
    loop.run_until_complete(settle())
    spawn(load_user("not begun"))
    if hasattr(kept[-1], "set_name"):
        kept[-1].set_name("l\xe4te\x1b")
    with open("truth.json", "w") as truth:
        json.dump({hex(id(task)): chain_of(task) for task in kept if not task.done()}, truth)
    ready()
    os.read(0, 1)


async def left_leaf():
    await asyncio.sleep(0)


async def right_leaf():
    await asyncio.sleep(0)


async def left():
    await left_leaf()


async def right():
    await right_leaf()


async def left_parent():
    await asyncio.ensure_future(left())


async def right_parent():
    await asyncio.ensure_future(right())


async def alternate(first, second):
    while True:
        await first()
        await second()


def changing(loop):
    """Each coroutine takes the memory of its mirror image."""
    spawn(alternate(left, right))
    spawn(alternate(left_parent, right_parent))
    spawn(load_user(0))
    loop.call_soon(ready)
    loop.run_forever()


async def brief(seconds):
    await asyncio.sleep(seconds)


async def one_after_another(number):
    while True:
        await asyncio.ensure_future(brief(0.02 + number / 5000))


def succession(loop):
    """Each parent has one child at nearly all times, and a new child takes the memory of an old one."""
    for number in range(200):
        spawn(one_after_another(number))
    loop.call_soon(ready)
    loop.run_forever()


async def compute():
    ready()
    while True:
        sum(range(1000))


async def handle():
    await asyncio.gather(spawn(compute()))


async def request():
    await spawn(handle())


def computing(loop):
    spawn(request())
    loop.run_forever()


async def receive(loop, connection):
    await loop.sock_recv(connection, 1)


def receiving(loop):
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    spawn(receive(loop, ours))
    loop.call_soon(ready)
    loop.run_forever()


def compiled(loop):
    sys.path.append(".")
    spawn(__import__("compiled_coroutines").iterate(lambda: query("compiled")))
    loop.call_soon(ready)
    loop.run_forever()


def crowd(loop):
    for number in range(10000):
        spawn(load_user(number))
    loop.call_soon(ready)
    loop.run_forever()


globals()[sys.argv[1]](new_loop())
