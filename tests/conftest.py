"""Gives each test an empty folder, and ends the run with one line of totals."""

import pytest

pytest.register_assert_rewrite("support")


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
