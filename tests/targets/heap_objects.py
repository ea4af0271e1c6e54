"""Does what each line names, and says that it is ready. It runs on 2.7 too."""

import ctypes
import itertools
import os
import sys

from target import ready, start_thread

COUNT = 20000
kept = [None] * (8 * COUNT)
places = iter(list(range(len(kept))))
api = ctypes.pythonapi
api.PyMem_Malloc.restype = api.PyMem_Realloc.restype = ctypes.c_void_p
api.PyMem_Malloc.argtypes = [ctypes.c_size_t]
api.PyMem_Realloc.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
HEADER = sys.getsizeof(b"")


def innocent(size=400):
    """Asks for the arenas that the others fill."""
    return len([b"x" * (size - HEADER) for _ in range(2 * COUNT)])


def small(size=400):
    """It makes no integers in its loop, which would add a sixth to what it allocates."""
    for length in itertools.repeat(size - HEADER, COUNT):
        kept[next(places)] = b"x" * length


def zeroed():
    for _ in range(COUNT):
        kept[next(places)] = bytes(400 - HEADER)


def large(size=4000):
    for _ in range(COUNT // 10):
        kept[next(places)] = b"x" * (size - HEADER)


def resize(before, after, count):
    for _ in range(count):
        api.PyMem_Realloc(api.PyMem_Malloc(before), after)


def grown():
    resize(100, 400, COUNT)


def outgrown():
    resize(400, 4000, COUNT // 10)


def shrunk():
    resize(600, 400, COUNT)


def trace():
    import tracemalloc
    tracemalloc.start()


def untrace(size=400):
    """Checks that tracemalloc still sees what comes and goes."""
    import tracemalloc
    before = tracemalloc.get_traced_memory()[0]
    held = [b"x" * size for _ in range(1000)]
    assert tracemalloc.get_traced_memory()[0] > before + 400000
    del held
    assert tracemalloc.get_traced_memory()[0] < before + 40000
    tracemalloc.stop()


def unhooked():
    """The statistics are printed only while the allocator's function is pymalloc's own."""
    with open("statistics", "w+") as file:
        saved = os.dup(2)
        os.dup2(file.fileno(), 2)
        sys._debugmallocstats()
        os.dup2(saved, 2)
        file.seek(0)
        assert "arenas allocated" in file.read()


def isolated():
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    source = "def inside(size): return [b'x' * size for _ in range(%d)]\nkept = inside(%d)" % (COUNT, 392 - HEADER)
    kept[next(places)] = interpreter = interpreters.create()
    start_thread(lambda: interpreters.run_string(interpreter, source)).join()


def linger():
    """Returns once a thread is in a wait whose timeout a stop would begin afresh."""
    import select
    thread = start_thread(lambda: select.epoll().poll(3600))
    while open("/proc/self/task/%d/syscall" % thread.native_id).read().split()[4:5] != [hex(3600 * 1000)]:
        pass


def churn():
    """Until the next line, checks objects that it makes, while tracemalloc comes and goes."""
    import select
    import tracemalloc
    ready()
    while not select.select([0], [], [], 0)[0]:
        tracemalloc.stop() if tracemalloc.is_tracing() else tracemalloc.start()
        texts = [str(i) * 9 for i in range(500)]
        assert all(text == str(i) * 9 for i, text in enumerate(texts))
    sys.exit(0)


for name in sys.argv[1:]:
    globals()[name]()
ready()
for line in iter(sys.stdin.readline, ""):
    for name in line.split():
        globals()[name]()
    ready()
