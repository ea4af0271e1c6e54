"""Forks a worker that shares 50 MB with it, and prints the worker's id. An argument names a module to import."""

import os
import sys

from target import ready

for module in sys.argv[1:]:
    __import__(module)
shared = [str(number) * 3 for number in range(600000)]
if not os.fork():
    ready()
    print(os.getpid(), flush=True)
os.read(0, 1)
os._exit(0)
