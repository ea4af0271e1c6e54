"""As gaps.c, under DEPTH Python frames: gaps.py DEPTH IDLE_THREADS. It runs on 2.7 too."""

import ctypes
import os
import resource
import signal
import sys
import threading
import time

PR_SET_PTRACER, RUSAGE_THREAD = 0x59616d61, 1


def watch():
    # type: () -> None
    clock, started, gaps = time.time, [], []
    signal.signal(signal.SIGUSR1, lambda number, frame: started.append(number))
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
    os.write(1, b"ready\n")
    while not started:
        clock()
    before, last = resource.getrusage(RUSAGE_THREAD).ru_nvcsw, clock()
    end = last + 1
    while last < end:
        now = clock()
        if now - last > 2e-6:
            gaps.append(now - last)
        last = now
    stops = resource.getrusage(RUSAGE_THREAD).ru_nvcsw - before
    print("%d %s" % (stops, " ".join("%.1f" % (gap * 1e6) for gap in gaps)))
    sys.stdout.flush()
    time.sleep(1000)


def descend(depth):
    # type: (int) -> None
    return descend(depth - 1) if depth > 1 else watch()


for _ in range(int(sys.argv[2])):
    threading.Thread(target=time.sleep, args=(1000,)).start()
descend(int(sys.argv[1]) - 2)
