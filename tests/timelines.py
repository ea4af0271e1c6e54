"""Made-up profiles that have a time axis."""

import gzip
from pathlib import Path

from profiles import encode, field, timed, varint

START_US = 1_700_000_000_000_000
TIME_NANOS, TIME_AXIS = 9, 1700


def save_timeline(path, samples, spans, resolution_us=0, **options):
    """A span is (start, wall time, CPU time, index of its sample), in microseconds from the capture's start."""
    ends = [-START_US] + [start + wall for start, wall, _, _ in spans]
    gaps = [span[0] - end for span, end in zip(spans, ends)]
    lists = [[2 * gap if gap >= 0 else -2 * gap - 1 for gap in gaps], *list(zip(*spans))[1:], [0] * len(spans)]
    axis = field(1, resolution_us) + b"".join(field(tag, b"".join(map(varint, numbers)))
                                              for tag, numbers in enumerate(lists, 2))
    whole = encode(samples, **options) + field(TIME_NANOS, 1000 * START_US) + field(TIME_AXIS, axis)
    Path(path).write_bytes(gzip.compress(whole, 1))
    return path


def phases(path="phases.pb.gz", unplaced=(), **options):
    """1 s. The main thread parses, stalls from 0.4 to 0.6 s, and parses again. A worker wakes at 0.7 s."""
    samples = [timed("main;parse", 800), timed("main;stall", 200), timed("work;doze", 0, "worker", 2, wall=700),
               timed("work;compress", 300, "worker", 2), *unplaced]
    spans = [(0, 400, 400, 0), (400, 200, 200, 1), (600, 400, 400, 0), (0, 700, 0, 2), (700, 300, 300, 3)]
    return save_timeline(path, samples, [(*(1000 * ms for ms in span[:3]), span[3]) for span in spans], **options)
