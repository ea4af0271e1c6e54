# cython: language_level=3
"""Each kind of function calls the next, on a line that names it in a comment."""

cdef class Shelf:
    cpdef object both(self, callback):
        return [self.ordered]  # in Shelf.both

    @property
    def ordered(self):
        return [item for item in produce()]  # in Shelf.ordered.__get__


class Plain:
    def foo_bar(self):
        return [getattr(Shelf(), "".join(["bo", "th"]))(None)]  # in Plain.foo_bar


def produce():
    yield relay(2)  # in produce


cdef object relay(int depth):
    if depth:
        return [relay(depth - 1)]  # in relay
    import __main__
    return [__main__.callback()]  # in relay


def drive(unused=None):
    def nested():
        return [Plain().foo_bar()]  # in drive.nested
    return [nested()]  # in drive
