"""Holds a different number of Order objects in each way that there is to hold one."""

import collections
import ctypes
import gc
import struct
import sys
import threading
import types
import weakref

from census_stage import await_nudge, leak

SECRET = "hunter2"


class Order(object):
    def __init__(self):
        self.card = SECRET


class Registry(object):
    pass


class Shop(object):
    pass


class Shelf(object):
    __slots__ = ("stock",)


class Classic:
    pass


class Packed(bytes):
    pass


def orders(count):
    return [Order() for _ in range(count)]


def holding(holder, name, value):
    setattr(holder, name, value)
    return holder


def closure(captured):
    return lambda: captured


def suspended(batch):
    yield


def chain(length):
    head = None
    for _ in range(length):
        head = holding(Order(), "next", head)
    return head


def wait_with_orders(arrived):
    pending = orders(103)
    arrived.set()
    threading.Event().wait()
    return pending


def loop_over_orders(arrived):
    for _ in orders(116):
        del _
        arrived.set()
        threading.Event().wait()


def lookalikes(addresses):
    """Things with numbers in them that equal those addresses, and so hold nothing."""
    code = compile("a + " * 20 + "a", "never run", "eval")
    if type(code).__itemsize__:
        ctypes.c_uint64.from_address(id(code) + (type(code).__basicsize__ + 7) // 8 * 8).value = addresses[0]
    return [code, set(addresses[1:3]), frozenset(addresses[3:90]), Packed(struct.pack("9Q", *addresses[90:99]))]


def abandon():
    for order in orders(111):
        leak(order)
        WATCHED.append(weakref.ref(order))
        PROXIES.append(weakref.proxy(order))
    LOOKALIKES.extend(lookalikes([id(watcher()) for watcher in WATCHED]))
    cycle = orders(1000)
    cycle.append(cycle)


gc.disable()
sys.modules["cache"] = holding(types.ModuleType("cache"), "ORDERS", orders(101))
Registry.known = orders(102)
SHOP = holding(Shop(), "basket", orders(104))
SHELF = holding(Shelf(), "stock", orders(105))
CLASSIC = holding(Classic(), "items", orders(106))
QUEUES = {"urgent": orders(107)}
RECENT = collections.deque(orders(300), 108)
CALLBACK = closure(orders(109))
UNIQUE = set(orders(110))
PAIR = frozenset(orders(2))
BY_SESSION = dict(("%s_%d" % (SECRET, i), Order()) for i in range(112))
BY_ADDRESS = {SECRET + "@example.org": orders(113)}
TASK = suspended(orders(114))
CHAIN = chain(115)
WEAKLY = weakref.WeakValueDictionary(enumerate(SHOP.basket))
WATCHED, PROXIES, LOOKALIKES = [], [], []
for work in wait_with_orders, loop_over_orders:
    arrived = threading.Event()
    threading.Thread(target=work, args=(arrived,)).start()
    arrived.wait()
# In a thread that ends, so that no frame is left with a stale pointer to the garbage.
worker = threading.Thread(target=abandon)
worker.start()
worker.join()
await_nudge()
