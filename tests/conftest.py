"""Gives each test an empty folder and a deadline, and ends the run with one line of totals."""

import signal

import pytest

pytest.register_assert_rewrite("support")

DEADLINE_SECONDS = 600

# Under nohup every pidprof would inherit an ignored SIGHUP, and honour that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)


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


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter:
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(kind, []))
                                       for kind in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
