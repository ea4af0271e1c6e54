"""How the census targets talk to a test, without making objects that outlive the exchange."""

import ctypes
import os

PR_SET_PTRACER = 0x59616d61
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)


def write_line(line):
    os.write(1, (line + "\n").encode())


def await_nudge(line="ready"):
    """Writes a line and blocks until the test sends a byte."""
    write_line(line)
    if not os.read(0, 1):
        os._exit(0)


def leak(thing):
    """What C code does when it forgets a Py_DECREF."""
    ctypes.pythonapi.Py_IncRef(ctypes.c_void_p(id(thing)))
