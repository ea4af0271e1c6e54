"""How the census targets talk to a test, without making objects that outlive the exchange."""

import ctypes
import os

PR_SET_PTRACER = 0x59616d61
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)


def say(line):
    os.write(1, (line + "\n").encode())


def rest(line="ready"):
    """Says a line and sleeps until the test sends a byte."""
    say(line)
    if not os.read(0, 1):
        os._exit(0)


def leak(thing):
    """What C code does when it forgets a Py_DECREF."""
    ctypes.pythonapi.Py_IncRef(ctypes.c_void_p(id(thing)))
