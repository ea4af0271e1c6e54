"""Gives each test an empty folder and a deadline, and ends the run with one line of totals."""

import os
import signal

import pytest

import tools

pytest.register_assert_rewrite("support")

from support import EMULATED, need, need_module  # noqa: E402 (only a module imported after that call is rewritten)

DEADLINE_SECONDS = 2400 if EMULATED else 600
CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                  "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1300,700",
                  "--host-resolver-rules=MAP * ~NOTFOUND"]

# Under nohup every pidprof would inherit an ignored SIGHUP, and honour that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_configure(config):
    tools.uncaptured = config.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        tools.install(*mark.args)
        if mark.args[0] in tools.DOWNLOADS:
            need(*mark.args)


def pytest_runtest_logreport(report):
    """Under emulation the summary may be an hour away."""
    if EMULATED and report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}\n{report.capstderr}", flush=True)


@pytest.fixture(autouse=True)
def deadline():
    """A target that never answers would otherwise hold up the whole run."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {DEADLINE_SECONDS} s"))
    signal.alarm(DEADLINE_SECONDS)
    yield
    signal.alarm(0)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    webdriver = need_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in CHROMIUM_FLAGS + [f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=webdriver.chrome.service.Service(need("chromedriver")), options=options) as driver:
        yield driver


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter:
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(kind, []))
                                       for kind in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
