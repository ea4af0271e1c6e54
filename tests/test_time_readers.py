"""The formats that keep time order, in speedscope's own application and in the Firefox Profiler's importer."""

import base64
import json
import os
import tempfile
from pathlib import Path

import pytest

from profiles import HOSTILE, report, timed
from support import need, run, started, wait_until
from timelines import phases, save_timeline

# By thread: each unbroken run of a function, with its start and end in milliseconds.
RUNS = {"main": [("main", 0, 1000), ("parse", 0, 400), ("stall", 400, 600), ("parse", 600, 1000)],
        "worker": [("work", 0, 1000), ("doze", 0, 700), ("compress", 700, 1000)]}


def read_in_speedscope(browser, path):
    """What the application exports again once it has opened the file: stacks in order, by profile."""
    loader = Path("load.js").absolute()
    content = base64.b64encode(Path(path).read_bytes()).decode()
    loader.write_text(f'speedscope.loadFileFromBase64("{path}", "{content}")')
    exports = Path(tempfile.mkdtemp(dir=".")).absolute()
    browser.get("about:blank")
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(exports)})
    browser.get(f"{Path(need('speedscope')).with_name('index.html').as_uri()}#localProfilePath={loader}")
    wait_until(lambda: browser.find_elements("xpath", "//div[text()='Export']"), "speedscope")[0].click()
    file = json.loads(wait_until(lambda: list(exports.glob("*.json")), "the export")[0].read_text())
    # It cannot have its font from a file. That must not be left in the log for the next test.
    assert not [entry for entry in browser.get_log("browser") if "font" not in entry["message"].lower()
                and "woff" not in entry["message"]]
    return {one["name"]: runs_of(one, file["shared"]["frames"]) for one in file["profiles"]}


def runs_of(profile, frames):
    in_millisecond = {"nanoseconds": 10 ** 6, "microseconds": 1000}[profile["unit"]]
    runs, open_runs = [], []
    for event in profile["events"]:
        if event["type"] == "O":
            runs.append([frames[event["frame"]]["name"], event["at"] / in_millisecond])
            open_runs.append(runs[-1])
        else:
            open_runs.pop().append(event["at"] / in_millisecond)
    return list(map(tuple, runs))


@pytest.mark.parametrize("path, titles", [
    ("p.speedscope.json", ["main (thread 1 of 1)", "worker (thread 2 of 1)"]),
    ("p.trace.json", ["app (pid 1), main (tid 1)", "app (pid 1), worker (tid 2)"])])
def test_speedscope_shows_each_thread_in_time_order(browser, path, titles):
    report("--by", "wall", "-o", path, phases())
    assert read_in_speedscope(browser, path) == dict(zip(titles, RUNS.values()))


def test_speedscope_nests_calls_of_equal_times_and_keeps_odd_names(browser):
    names = ["z", "a", "z", *(name for name in HOSTILE if name.isprintable())]
    report("-o", "p.trace.json", save_timeline("p.pb.gz", [timed(names, 5)], [(0, 5000, 5000, 0)]))
    assert list(read_in_speedscope(browser, "p.trace.json").values()) == [[(name, 0, 5) for name in names]]


def test_the_firefox_profiler_has_a_marker_for_each_run():
    command = need("node"), need("Firefox Profiler")
    report("-o", "p.trace.json", phases())
    # The path of its socket must be short. Without the second setting it would ask a server for symbols.
    with tempfile.TemporaryDirectory() as sessions:
        environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": sessions, "PROFILER_CLI_NO_SYMBOLICATE": "1"}

        def ask(*words, status=0):
            done = run(*command, *words, "--session", "test", "--json", env=environment, status=status)
            return not done.returncode and json.loads(done.stdout)

        # Its `load` starts this daemon, but gives it only half a second.
        with started(*command, "--daemon", Path("p.trace.json").absolute(), "--session", "test", env=environment):
            # A client that comes before the daemon has written this takes the session for stale, and removes it.
            wait_until(lambda: Path(sessions, "current.txt").exists(), "the daemon to listen")
            (process,) = wait_until(lambda: ask("profile", "info", status=None), "the profile to load")["processes"]
            threads = {thread["tid"]: (thread["name"], ask("thread", "markers", "--thread", thread["threadHandle"]))
                       for thread in process["threads"]}
    assert process["name"] == "app" and sorted(threads) == ["1:1", "1:2"]
    assert {name: sorted((marker["label"], marker["start"], marker["start"] + marker["duration"])
                         for kind in markers["byType"] for marker in kind["topMarkers"])
            for name, markers in threads.values()} == {name: sorted(runs) for name, runs in RUNS.items()}
