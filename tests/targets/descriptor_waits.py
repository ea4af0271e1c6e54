"""A process that waits for its child by way of a descriptor: descriptor_waits.py SCENE. It prints the child's id."""
import ctypes
import fcntl
import os
import select
import signal
import socket
import struct
import sys
import threading


def fork(child, *closed_in_child):
    """The parent goes on once the child has called its argument."""
    began, told = os.pipe()
    pid = os.fork()
    if not pid:
        for descriptor in closed_in_child:
            os.close(descriptor)
        child(lambda: os.write(told, b"x"))
        signal.pause()
    os.read(began, 1)
    print("ready", pid, sep="\n", flush=True)
    return pid


def idle(tell):
    tell()


def pipe():
    reading, writing = os.pipe()
    fork(idle, reading)
    os.close(writing)
    os.read(reading, 1)


def forgotten_end():
    reading, _ = os.pipe()
    fork(idle)
    os.read(reading, 1)


def unread_output():
    reading, writing = os.pipe()
    pid = fork(lambda tell: (tell(), os.write(writing, bytes(1 << 20))), reading)
    os.close(writing)
    os.waitpid(pid, 0)


def writer_without_main_thread():
    reading, writing = os.pipe()

    def leave_main_thread(tell):
        threading.Thread(target=signal.pause).start()
        tell()
        ctypes.CDLL(None).pthread_exit(0)

    fork(leave_main_thread, reading)
    os.close(writing)
    os.read(reading, 1)


def any_child():
    fork(idle)
    os.wait()


def connect(family, address, timeout=None):
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    kept = []
    fork(lambda tell: (tell(), kept.append(server.accept())))
    client = socket.socket(family)
    client.connect(server.getsockname())
    client.settimeout(timeout)
    client.recv(1)


def tcp():
    connect(socket.AF_INET, ("127.0.0.1", 0), 500)


def unix():
    connect(socket.AF_UNIX, "shop.sock")


def lock_with(take):
    def hold(tell):
        take(os.open("spool", os.O_RDWR | os.O_CREAT), 10)
        tell()

    # A process that has the file open, or a lock on other bytes, must not be blamed.
    if not os.fork():
        take(os.open("spool", os.O_RDWR | os.O_CREAT), 50)
        signal.pause()
    fork(hold)
    take(os.open("spool", os.O_RDWR), 10)


def flock():
    lock_with(lambda descriptor, start: start == 10 and fcntl.flock(descriptor, fcntl.LOCK_EX))


def posix_lock():
    lock_with(lambda descriptor, start: fcntl.lockf(descriptor, fcntl.LOCK_EX, 5, start))


def description_lock():
    lock_with(lambda descriptor, start: fcntl.fcntl(descriptor, fcntl.F_OFD_SETLKW,
                                                    struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, start, 5, 0)))


def epoll():
    watched = select.epoll()
    for _ in range(7):
        watched.register(os.pipe()[0])
    fork(idle)
    watched.poll(250)


globals()[sys.argv[1]]()
