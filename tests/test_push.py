"""--push: what Pyroscope gets, and what a slow, refusing or absent server does not do to a capture."""

import base64
import email.utils
import gzip
import os
import re
import socket
import threading
import time
from pathlib import Path

import pytest

from ingest import ingest
from support import (PIDPROF, await_ticks, build, finish, need, order, pidprof, refusal, running, sampling, started,
                     thread_files, wait_until)
from test_selection import service

OFTEN = ["--every", "200ms"]


@pytest.fixture
def target():
    with running(build("split.c")) as process:
        yield process


def push_for_a_while(server, target, *options, count=4, **variables):
    with sampling(*OFTEN, "--push", server.url, *options, target.pid, env={**os.environ, **variables}) as profiler:
        server.await_accepted(count)
        return finish(profiler)


@pytest.mark.quick
def test_each_clock_goes_alone_as_pyroscope_names_it(target):
    with ingest() as server:
        began = int(time.time())
        done = pidprof("-d", "2", "--every", "1s", "--push", server.url, "--label", "region=north", target.pid)
    assert f"pushed {len(server.requests)} profiles" in done.stderr and os.listdir() == ["split"] and not done.stdout
    cpu, wall = server.accepted("cpu"), server.accepted("wall")
    for push in cpu + wall:
        assert (push.path, push.service, push.query["format"]) == ("/ingest", "split", "pprof")
        assert push.labels == {"host": socket.gethostname(), "region": "north", "profile": push.kind}
        assert began <= int(push.query["from"]) < int(push.query["until"]) <= time.time() + 1
    assert len(cpu) == len(wall) == 2 and cpu[0].stacks().share("main", "burn") > 90
    assert sum(push.stacks().weight("sleeper", "[waiting in pause]") for push in wall) == pytest.approx(2e6, rel=0.05)


def test_pprof_reads_the_types_and_no_id_becomes_a_series(target):
    with ingest() as server:
        push_for_a_while(server, target, "--threads")
    assert server.accepted("cpu")[0].types() == (["cpu/nanoseconds"], "cpu nanoseconds")
    assert server.accepted("wall")[0].types() == (["wall/nanoseconds"], "wall nanoseconds")
    assert not re.search(rb"\x03pid|\x03tid|dozer", gzip.decompress(server.accepted("wall")[0].body))


def test_allocations_are_sent_once_and_live_memory_each_time():
    with ingest() as server, running(build("heap_orders.c")) as target:
        with sampling("heap", *OFTEN, "--push", server.url, target.pid) as profiler:
            for _ in range(2):
                order(target, "l")
                server.await_accepted(len(server.requests) + 3)
            finish(profiler)
    assert server.requests[-1].types() == (
        ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"], "space bytes")
    assert sum(push.stacks("--by", "allocated").weight("leak") for push in server.requests) == pytest.approx(
        16 << 20, rel=0.01)
    assert server.requests[-1].stacks().weight("leak") == pytest.approx(16 << 20, rel=0.01)


def test_a_census_is_of_another_type_than_a_heap_profile():
    script = "class Order: pass\nkept = [Order() for _ in range(5000)]\nprint('ready', flush=True)\ninput()"
    with ingest() as server, running("/usr/bin/python3", "-c", script) as target:
        with started(PIDPROF, "objects", *OFTEN, "--push", server.url, target.pid) as profiler:
            server.await_accepted(2)
            finish(profiler)
    assert len(server.requests) >= 2 and server.requests[-1].stacks("--by", "count").weight("__main__.Order") == 5000
    assert server.requests[0].types() == (["inuse_objects/count", "inuse_space/bytes"], "census bytes")


def test_each_name_is_a_service_unless_a_label_names_one():
    first, second = service("split.c"), service("split.c")
    with running(first) as one, running(second, "odd {name}, x=1") as other:
        with ingest() as server:
            push_for_a_while(server, one, other.pid, count=8)
        assert {push.service for push in server.requests} == {first.name, "odd__name___x_1"}
        with ingest() as server:
            push_for_a_while(server, one, other.pid, "--label", "service_name=shop/web", "--label", "host=north-1")
    assert {(push.service, push.labels["host"]) for push in server.requests} == {("shop/web", "north-1")}


def test_filters_apply_and_files_are_written_if_asked_for(target):
    with ingest() as server:
        push_for_a_while(server, target, "--focus", "three_tenths", "-o", "p.folded")
    assert all(push.stacks().share("three_tenths") == 100 for push in server.requests)
    assert list(Path().glob("p.*.folded"))


@pytest.mark.parametrize("value", ["a&from=1#x", "50% + é/世界", "a=b \"c\" \\ [1-3]"])
def test_a_label_stays_text(target, value):
    with ingest() as server:
        push_for_a_while(server, target, "--label", f" note = {value}\r", count=1)
    assert server.requests[0].labels["note"] == value


@pytest.mark.parametrize("ending, path", [("/", "/ingest"), ("/ingest", "/ingest"), ("/tenant/ ", "/tenant/ingest")])
def test_the_url_as_users_type_it(target, ending, path):
    with ingest() as server:
        pidprof("-d", "200ms", *OFTEN, "--push", server.url + ending, target.pid)
    assert {push.path for push in server.requests} == {path}


@pytest.mark.parametrize("arguments, cause", [
    (["--label", "a=b,c=d"], "comma"), (["--label", "a=b}"], "brace"), (["--label", "region"], "KEY=VALUE"),
    (["--label", "my-key=1"], "key"), (["--label", "__name__=x"], "reserved"), (["--label", "a="], "needs a value"),
    (["--label", "a=1", "--label", "a=2"], "two values"), (["--label", "a=\x1b[2J"], "control"),
    (["--label", "service_name=my shop"], "service"), (["--label", "a=" + "x" * 3000], "2048"),
    ([f"--label=a{i}=1" for i in range(17)], "too many"), (["--base", "old.pb.gz"], "difference"),
    (["--push", "http://127.0.0.1:2"], "twice"), (["--label", "state=CA"], "reserved")])
def test_bad_usage(arguments, cause):
    assert cause in refusal(*OFTEN, "--push", "http://127.0.0.1:1", *arguments, os.getpid(), status=64)


@pytest.mark.parametrize("arguments, cause", [
    (["--push", "http://127.0.0.1:1"], "add --every"), (["--label", "a=b"], "add --push"),
    ([*OFTEN, "--push", "127.0.0.1:1"], "http://"), ([*OFTEN, "--push", "http://127.0.0.1:1/?key=hunter2"], "plain"),
    ([*OFTEN, "--push", "http://me:hunter2@127.0.0.1:1"], "PIDPROF_PUSH_TOKEN"),
    ([*OFTEN, "--push", "http://127.0.0.1:99999"], "port"), ([*OFTEN, "--push", "http://[::1]:x/"], "port")])
def test_a_bad_server_is_refused_without_quoting_it(arguments, cause):
    message = refusal(*arguments, os.getpid(), status=64)
    assert cause in message and "hunter2" not in message


def test_without_curl_only_pushing_is_refused(target):
    assert "install curl" in refusal(*OFTEN, "--push", "http://127.0.0.1:1", target.pid, env={"PATH": "/absent"})


def children_of(pid):
    return [int(child) for text in thread_files(pid, "children").values() for child in text.split()]


def test_secrets_reach_the_server_and_nothing_else(target):
    secret, release = 'hun"ter\\2', threading.Event()
    Path("tenant").write_bytes(b"\xef\xbb\xbfteam-7 \r\n")
    variables = {**os.environ, "PIDPROF_PUSH_TOKEN": secret, "PIDPROF_PUSH_TENANT_FILE": "tenant"}
    with ingest(lambda number: release.wait() and (200 if number else 401)) as server:
        with sampling(*OFTEN, "--push", server.url, "-o", "p.stats", target.pid, env=variables) as profiler:
            wait_until(lambda: server.requests, "a request")
            [curl] = children_of(profiler.pid)
            seen = Path(f"/proc/{curl}/cmdline").read_bytes() + Path(f"/proc/{curl}/environ").read_bytes()
            Path("rotated").write_text("team-8\n")
            os.rename("rotated", "tenant")
            release.set()
            server.await_accepted(3)
            seen += finish(profiler).encode()
    seen += b"".join([*(gzip.decompress(push.body) for push in server.requests),
                      *(path.read_bytes() for path in Path().glob("p.*"))])
    assert b"status 401" in seen and b"hun" + b'"ter' not in seen and b"team-" not in seen
    assert {push.headers["Authorization"] for push in server.requests} == {f"Bearer {secret}"}
    assert [server.requests[i].headers["X-Scope-OrgID"] for i in (0, -1)] == ["team-7", "team-8"]


def test_a_token_may_be_pasted_with_its_scheme(target):
    with ingest() as server:
        push_for_a_while(server, target, PIDPROF_PUSH_TOKEN="Bearer key")
    assert {push.headers["Authorization"] for push in server.requests} == {"Bearer key"}


def test_a_user_makes_it_basic_authentication_and_curlrc_applies(target):
    Path(".curlrc").write_text('header = "X-From: curlrc"\n')
    with ingest() as server:
        push_for_a_while(server, target, PIDPROF_PUSH_USER="1234", PIDPROF_PUSH_TOKEN="key", CURL_HOME=os.getcwd())
    assert {(push.headers["Authorization"], push.headers["X-From"]) for push in server.requests} == {
        (f"Basic {base64.b64encode(b'1234:key').decode()}", "curlrc")}


@pytest.mark.parametrize("variables, cause", [
    ({"PIDPROF_PUSH_TOKEN": "hunter2\nX-Other: 1"}, "one line"), ({"PIDPROF_PUSH_TOKEN_FILE": "absent"}, "cannot read"),
    ({"PIDPROF_PUSH_TOKEN_FILE": "/dev/zero"}, "cannot read"), ({"PIDPROF_PUSH_USER": "me"}, "password"),
    ({"PIDPROF_PUSH_TOKEN": "hunter2", "PIDPROF_PUSH_TOKEN_FILE": "token"}, "both"),
    ({"PIDPROF_PUSH_TOKEN_FILE": "/dev/null"}, "PIDPROF_PUSH_TOKEN_FILE: /dev/null is empty")])
def test_a_bad_secret(target, variables, cause):
    need("curl")
    message = refusal(*OFTEN, "--push", "http://127.0.0.1:1", target.pid, env={**os.environ, **variables})
    assert cause in message and "hunter2" not in message


def test_failures_are_retried_in_order_and_ever_more_slowly(target):
    with ingest(lambda number: [500, 503, 408][number] if number < 3 else 200) as server:
        messages = push_for_a_while(server, target, count=8)
    assert len({push.body for push in server.requests[:4]}) == 1 and "works again" in messages
    assert len({push.body for push in server.accepted()}) == len(server.accepted())
    for number, least in enumerate([0.25, 0.5, 1]):
        assert server.requests[number + 1].arrived - server.requests[number].arrived >= least


@pytest.mark.parametrize("as_date", [False, True])
def test_the_wait_that_a_429_asks_for_is_kept_even_at_the_end(target, as_date):
    def answer(number):
        wait = email.utils.formatdate(time.time() + 3.5, usegmt=True) if as_date else 2
        return 200 if number else (429, {"retry-after": wait})

    with ingest(answer) as server:
        pidprof("-d", "600ms", *OFTEN, "--push", server.url, target.pid)
    assert server.requests[1].arrived - server.requests[0].arrived >= 2
    assert server.requests[1].body == server.requests[0].body


@pytest.mark.parametrize("status", [301, 400, 404, 413, 422])
def test_what_is_refused_is_counted_and_not_repeated(target, status):
    with ingest(lambda number: status if number < 2 else 200) as server:
        messages = push_for_a_while(server, target)
    assert len({push.body for push in server.requests}) == len(server.requests)
    assert messages.count(f"status {status}") == 1 and "dropped 2: 2 refused" in messages


def test_a_server_that_never_answers_holds_up_neither_intervals_nor_the_end(target):
    release = threading.Event()
    with ingest(lambda number: release.wait() and 200) as server:
        with sampling(*OFTEN, "--push", server.url, "-o", "p.stats", target.pid) as profiler:
            wait_until(lambda: server.requests and len(list(Path().glob("p.*"))) >= 5, "five intervals")
            [curl] = children_of(profiler.pid)
            await_ticks(profiler, 10)
            messages = finish(profiler)
        release.set()
    assert re.search(r"pushed 0 profiles, and dropped (\d+): .* \1 unsent", messages)
    assert not os.path.exists(f"/proc/{curl}")


def test_with_no_other_output_an_absent_server_is_a_failure(target):
    need("curl")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = pidprof("-d", "400ms", *OFTEN, "--push", f"http://127.0.0.1:{closed.getsockname()[1]}", target.pid,
                       status=1)
    assert done.stderr.count("cannot push: curl: (7)") == 1 and "pushed 0 profiles" in done.stderr


def test_the_queue_is_bounded():
    """Long random names make each census a megabyte, even when it is compressed."""
    script = ("import os\nkept = [type('T' + os.urandom(100).hex(), (), {})() for _ in range(9000)]\n"
              "print('ready', flush=True)\ninput()")
    with ingest(lambda number: (429, {"Retry-After": 600})) as server, running("/usr/bin/python3", "-c", script) as big:
        with open("messages", "w") as messages, started(PIDPROF, "objects", "--every", "100ms", "--push", server.url,
                                                        big.pid, stderr=messages) as profiler:
            wait_until(lambda: "the oldest are dropped" in Path("messages").read_text(), "the queue to fill")
            profiler.terminate()
            assert profiler.wait() == 1
    crowded_out, unsent = re.search(r"(\d+) for lack of room, (\d+) unsent", Path("messages").read_text()).groups()
    assert len(server.requests) == 1 and int(crowded_out) >= 1
    assert int(unsent) * len(server.requests[0].body) == pytest.approx(16 << 20, rel=0.1)
