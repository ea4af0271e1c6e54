"""A mock of Pyroscope's /ingest on loopback. It reads a request by the rules of the server's own parser."""

import contextlib
import dataclasses
import http.server
import re
import threading
import time
import urllib.parse
from pathlib import Path

from support import Stacks, need, pidprof, run, wait_until


@dataclasses.dataclass
class Push:
    path: str
    query: dict
    headers: dict
    body: bytes
    arrived: float
    status: int = 0

    def __post_init__(self):
        self.service, pairs = re.fullmatch(r"([\w./-]+)\{([^{}]*)\}", self.query["name"], re.ASCII).groups()
        self.labels = dict(re.fullmatch(r"([A-Za-z_][\w.]*)=(.+)", pair).groups() for pair in pairs.split(","))
        self.kind = self.labels["profile"]

    def saved(self):
        Path("pushed.pb.gz").write_bytes(self.body)
        return "pushed.pb.gz"

    def stacks(self, *options):
        return Stacks.parse(pidprof("report", "-f", "folded", *options, self.saved()).stdout)

    def types(self):
        """As pprof reads them: of the values, and of the period."""
        raw = run(need("go"), "tool", "pprof", "-raw", self.saved(), timeout=300).stdout
        values = re.search(r"^Samples:\n(.*)", raw, re.M)[1].replace("[dflt]", "")
        return values.split(), re.search(r"PeriodType: (.*)", raw)[1]


class Ingest(http.server.ThreadingHTTPServer):
    """`answer` takes the number of a request, from 0, and gives a status, or that and some headers."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def accepted(self, kind=None):
        return [push for push in self.requests if push.status == 200 and kind in (None, push.kind)]

    def await_accepted(self, count, kind=None):
        wait_until(lambda: len(self.accepted(kind)) >= count, "pushes")

    def handle_error(self, request, address):
        """A client that has given up is no error."""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        push = Push(url.path, dict(urllib.parse.parse_qsl(url.query, strict_parsing=True)), dict(self.headers),
                    self.rfile.read(int(self.headers["Content-Length"])), time.monotonic())
        self.server.requests.append(push)
        answer = self.server.answer(len(self.server.requests) - 1)
        push.status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response(push.status)
        for name, value in {**headers, "Content-Length": 0}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def ingest(answer=lambda number: 200):
    need("curl")
    with Ingest(answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
