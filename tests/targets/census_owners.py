"""census_owners.py SCENE: fills globals as that function does, and prints what each should be found to hold."""

import array
import gc
import json
import sys
import threading

from census_stage import await_nudge, write_line

TRUTH = {}


class Label(object):
    __slots__ = ()


class Holder(object):
    __slots__ = ("first", "second")


def labels(count):
    return [Label() for _ in range(count)]


def blob(size):
    return b"x" * size


def trace(name, make):
    """Makes a global, whose truth is what tracemalloc sees freed with its twin."""
    import tracemalloc
    globals()[name] = make()
    # A collection empties the free lists, whose objects tracemalloc does not see come or go.
    gc.collect()
    tracemalloc.start()
    twin = make()
    gc.collect()
    before = tracemalloc.get_traced_memory()[0]
    del twin
    gc.collect()
    TRUTH[name] = before - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


def instances(fields, change=lambda instance: None):
    names = [sys.intern("field_%d" % number) for number in range(fields)]
    kind = type("Account", (), {})

    def make():
        made = [kind() for _ in range(3000)]
        for instance in made:
            change(fill(instance))
        return made

    def fill(instance):
        for name in names:
            setattr(instance, name, None)
        return instance

    # The first instances of a class have room to spare.
    for _ in range(50):
        fill(kind())
    return make


def grown(buffer):
    for number in range(50000):
        buffer.append(number % 100)
    return buffer


def sizes():
    for fields in 1, 6, 20, 40:
        trace("WITH_%d" % fields, instances(fields))
    trace("WITH_DICTS", instances(6, vars))
    trace("WITH_ODD_KEYS", instances(6, lambda instance: vars(instance).setdefault(1)))
    trace("WITH_OTHER_DICTS", instances(6, lambda instance: setattr(instance, "__dict__", {})))
    trace("DICTS_ALONE", lambda make=instances(6): [vars(instance) for instance in make()])
    trace("ARRAYS", lambda: [grown(array.array(code)) for code in "bhid"])
    trace("BYTEARRAYS", lambda: [grown(bytearray()), bytearray(500000)])
    trace("VIEWED", lambda: [memoryview(bytearray(500000))[1:], memoryview(array.array("d", [0]) * 50000)])


def numpy_arrays():
    import numpy

    class Matrix(numpy.ndarray):
        pass

    def records(aligned):
        inner = numpy.dtype([("flag", "u1"), ("label", "O")], align=aligned)
        fields = [("id", "u8"), ("pad", "S3"), ("own", "O"), ("inner", inner), ("row", inner, (2, 2))]
        table = numpy.zeros(100, numpy.dtype(fields, align=aligned))
        table["id"] = [id(label) for label in UNHELD[:100]]
        for column in table["own"], table["inner"]["label"], table["row"]["label"]:
            column.flat = labels(column.size)
        return table

    global UNHELD, OBJECTS, COLUMNS, SLICE, PACKED, ALIGNED, TEXTS
    trace("NUMBERS", lambda: [numpy.ones((100, 50, 20), kind) for kind in ("u1", "f8", "U3", "i2,f4")])
    trace("VIEWS", lambda: [view for whole in [numpy.ones((1000, 100))] for view in (whole[1:], whole.T, whole[::2])])
    trace("BORROWED", lambda: numpy.frombuffer(blob(500000), "u1"))
    trace("SMALL", lambda: [numpy.ones((2, 2, 2, 2, 2, 2, 2, 2)) for _ in range(300)])
    trace("SUBCLASS", lambda: Matrix((500, 500), "f4"))
    UNHELD = labels(101)
    OBJECTS = numpy.array(labels(102))
    COLUMNS = numpy.asfortranarray(numpy.array(labels(104)).reshape(2, 52))
    SLICE = numpy.array(labels(105))[:1]
    PACKED, ALIGNED = records(False), records(True)
    TEXTS = numpy.array([blob(2000 + number) for number in range(500)], object)


def untouched():
    global ZEROS
    ZEROS = bytes(200 << 20)


def greenlets():
    import greenlet
    from census_stage import leak

    def wait():
        greenlet.getcurrent().parent.switch()

    def serve(count):
        pending = labels(count)
        sorted([1], key=lambda _: respond(count + 1))
        return pending

    def respond(count):
        reply = labels(count)
        wait()
        return reply

    def loop(count):
        for _ in labels(count):
            del _
            wait()

    def start(function, count):
        started = greenlet.greenlet(function)
        started.switch(count)
        return started

    global WORKERS
    WORKERS = [start(serve, 101), start(serve, 101)]
    leak(start(serve, 103))
    leak(start(loop, 105))


def sharing():
    """Sizes are in hundreds of thousands of bytes, so that each blob shows in a sum."""
    def hold(first, second):
        holder = Holder()
        holder.first, holder.second = first, second
        return holder

    def wait(arrived):
        borrowed, own = ALONE[0], blob(1600000)
        arrived.set()
        threading.Event().wait()
        return borrowed, own

    # As multiprocessing does.
    sys.modules["__mp_main__"] = sys.modules["__main__"]
    global ALONE, DIAMOND, LEFT, RIGHT, RING
    ALONE = [blob(100000)]
    inside, between = [blob(200000)], [blob(400000)]
    DIAMOND = hold([inside], (inside,))
    LEFT, RIGHT = [between], [between]
    RING = hold(None, blob(800000))
    RING.first = hold(RING, None)
    arrived = threading.Event()
    threading.Thread(target=wait, args=(arrived,)).start()
    arrived.wait()


def explained():
    """Much in objects, and known amounts in each other place."""
    import ctypes
    import mmap
    global OBJECTS, MAPPED
    OBJECTS = [blob(1000) for _ in range(40000)]
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    ctypes.memset(libc.malloc(30 << 20), 1, 30 << 20)
    MAPPED = mmap.mmap(-1, 20 << 20, mmap.MAP_PRIVATE)
    for _ in range(20 << 10):
        MAPPED.write(blob(1 << 10))


def thinned():
    """Keeps one small object in four. Python's own figures go to the standard error."""
    global KEPT
    KEPT = [blob(10 + number % 397) for number in range(200000)][::4]
    gc.collect()
    sys._debugmallocstats()


def kibibytes():
    """When nudged, makes 40,000 blocks of 1 KiB. It frees half, and another thread a quarter."""
    global KEPT
    KEPT = [bytearray(1) for _ in range(40000)]
    for buffer in KEPT:
        buffer.clear()
    write_line("ready")
    await_nudge("{}")
    for buffer in KEPT:
        buffer.extend(blob(950))
    for buffer in KEPT[::2]:
        buffer.clear()
    worker = threading.Thread(target=lambda: any(buffer.clear() for buffer in KEPT[1::4]))
    worker.start()
    worker.join()


globals()[sys.argv[1]]()
write_line("ready")
await_nudge(json.dumps(TRUTH))
