"""Profiles for tests: made up here, with no help from pidprof, or kept from an earlier version."""

import csv
import functools
import gzip
import io
from pathlib import Path

from support import ROOT, Stacks, pidprof

FORMAT_1 = ROOT / "tests" / "data" / "format-1.pb.gz"
MS = 1_000_000
TIME = [("samples", "count"), ("cpu", "nanoseconds"), ("wall", "nanoseconds")]
HOSTILE = ["</script><script>window.broken=1</script>", "<img src=x onerror=window.broken=1>", "<!--", "/*@data*/",
           '=HYPERLINK("x")', "+1", "-1", "@SUM(A1)", " =1", "\t=1", "(1) quoted \"\\", "a;b,c", "new\nline\x1b[2J",
           "gr\u00fc\u00df \U0001f600", "%s%n"]


@functools.lru_cache(1024)
def varint(number):
    number &= 2 ** 64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag, value):
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Of fields numbered from 1."""
    return b"".join(field(tag, value) for tag, value in enumerate(values, 1))


def encode(samples, columns=TIME, comments=(), seconds=1):
    """profile.proto. A sample is (names from the root, values) and perhaps a dict of labels."""
    texts, functions = {"": 0}, {}

    def text(string):
        return texts.setdefault(string, len(texts))

    def location(name):
        return functions.get(name) or functions.setdefault(name, varint(len(functions) + 1))

    def label(key, value):
        return field(3, message(text(key), text(value)) if isinstance(value, str) else message(text(key), 0, value))

    parts = [field(1, message(text(kind), text(unit))) for kind, unit in columns]
    for stack, values, *labels in samples:
        parts.append(field(2, message(b"".join(map(location, reversed(stack))), b"".join(map(varint, values)))
                           + b"".join(label(*pair) for pairs in labels for pair in pairs.items())))
    for number, name in enumerate(functions, 1):
        parts.append(field(4, message(number, 0, 0, message(number, 10 * number + 1))))
        parts.append(field(5, message(number, text(name), 0, text("app.c"), 1)))
    parts += [field(13, text(comment)) for comment in comments]
    parts += [field(10, seconds * 1000 * MS), field(14, text("cpu"))]
    return b"".join(parts + [field(6, string.encode()) for string in texts])


def save(path, samples, **options):
    Path(path).write_bytes(gzip.compress(encode(samples, **options), 1))
    return path


def timed(stack, milliseconds, thread="main", tid=1, wall=None):
    """A sample. The stack is a list, or names with semicolons between."""
    return (stack.split(";") if isinstance(stack, str) else stack,
            [wall or milliseconds, milliseconds * MS, (wall or milliseconds) * MS],
            {"pid": 1, "tid": tid, "process": "app", "thread": thread})


def server(path="server.pb.gz", parse=300, render=100):
    """By default 1 s of CPU time and 3 s of wall time, with direct and mutual recursion."""
    return save(path, [timed("main;serve;parse", parse), timed("main;serve;parse;parse;lex", 200),
                       timed("main;serve;render", render), timed("main;serve;render;walk;render;lex", 150),
                       timed("work;compress", 250, "worker", 2), timed("doze", 0, "dozer", 3, wall=2000)])


def report(*arguments, **options):
    return pidprof("report", *arguments, **options).stdout


def folded(*arguments, **options):
    return Stacks.parse(report("-f", "folded", *arguments, **options))


def table(*arguments):
    """The CSV's rows, by name."""
    return {row["name"]: row for row in csv.DictReader(io.StringIO(report("-f", "csv", *arguments)))}
