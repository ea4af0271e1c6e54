"""For each number that it reads, runs that many programs, libraries or pieces of code, and deletes them."""

import _ctypes
import ctypes
import itertools
import os
import shutil
import subprocess
import sys

from target import ready


def copy(number):
    return shutil.copy(["even", "odd"][number % 2], os.path.abspath(f"gone-{number}"))


def programs(number):
    subprocess.run([copy(number)], check=True)
    os.unlink(f"gone-{number}")


def libraries(number):
    library = ctypes.CDLL(copy(number))
    eval(compile("library.main()", f"gone-{number}", "eval"))
    _ctypes.dlclose(library._handle)
    os.unlink(f"gone-{number}")


TEMPLATE = compile("def fresh():\n    for _ in range(150000): pass", "made.py", "exec").co_consts[0]


def code(number):
    table = TEMPLATE.co_linetable + str(number).encode().ljust(200000)
    type(code)(TEMPLATE.replace(co_linetable=table, co_firstlineno=number + 1), {})()


numbers = itertools.count()
ready()
for line in sys.stdin:
    for number in itertools.islice(numbers, int(line)):
        globals()[sys.argv[1]](number)
    ready()
