"""What the Python targets share. Like them, it runs on 2.7 too."""

import ctypes
import os
import threading

PR_SET_PTRACER = 0x59616d61


def ready():
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
    os.write(1, b"ready\n")


def stay():
    """Says that it is ready, and blocks until it is nudged."""
    ready()
    os.read(0, 1)


def start_thread(function, name=None):
    thread = threading.Thread(target=function, name=name)
    thread.daemon = True
    thread.start()
    return thread
