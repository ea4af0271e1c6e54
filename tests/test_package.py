"""The Debian package, installed; its systemd unit; and the Kubernetes example."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from ingest import ingest
from support import PIDPROF, ROOT, Stacks, finish, need, need_module, pidprof, run, running, started
from test_install import BUILD_SECONDS, builds
from test_refusals import as_user, public  # noqa: F401 (a fixture)
from test_selection import service


def settings_of(unit, name):
    return re.findall(rf"^{name}=\"?(.*?)\"?$", Path(unit).read_text(), re.M)


def as_the_unit_runs_it(unit):
    """The command that systemd would run for an instance, with no more rights than the unit gives."""
    variables = dict(setting.split("=", 1) for setting in settings_of(unit, "Environment"))
    [command], [capabilities] = settings_of(unit, "ExecStart"), settings_of(unit, "AmbientCapabilities")
    granted = ",".join(f"+{name.removeprefix('CAP_').lower()}" for name in capabilities.split())
    return [*as_user(), f"--inh-caps={granted}", f"--ambient-caps={granted}",
            *shlex.split(re.sub(r"\$(\w+)", lambda found: variables[found[1]], command).replace("%i", "./shop"))]


@builds
def test_the_installed_package_does_the_job_as_its_unit_would(public):  # noqa: F811
    as_user()
    if not shutil.which("dpkg") or not run("dpkg", "--status", "pidprof", status=None).returncode:
        pytest.skip("this is not Debian, or it has a pidprof that the test would replace")
    need("lintian")
    run(ROOT / "scripts/package", timeout=BUILD_SECONDS, env={**os.environ, "DEB_BUILD_OPTIONS": "noopt nocheck"})
    unit, program = "/lib/systemd/system/pidprof@.service", service("split.c")
    run("dpkg", "--install", *(ROOT / "build/package").glob("pidprof_*.deb"))
    try:
        for path in "man/man1/pidprof.1.gz", "bash-completion/completions/pidprof", "doc/pidprof/docs/fleet.md":
            assert Path("/usr/share", path).is_file()
        assert not list(Path("/etc/systemd/system").glob("*/pidprof*"))
        checked = run(need("systemd-analyze"), "verify", "--man=no", "pidprof@shop.service")
        assert "pidprof" not in checked.stderr
        with running(*as_user(54322), program) as target:
            Path("shop.service").mkdir()
            Path("shop.service/cgroup.procs").write_text(f"{target.pid}\n")
            run(*as_the_unit_runs_it(unit), "-d", 2)
    finally:
        run("dpkg", "--purge", "pidprof")
    [saved] = Path().glob("*.pb.gz")
    assert Stacks.parse(pidprof("report", "-f", "folded", saved).stdout).share("main", "burn") > 90


def test_the_daemon_sets_arguments_push():
    [container] = need_module("yaml").safe_load((ROOT / "examples/daemonset.yaml").read_text())[
        "spec"]["template"]["spec"]["containers"]
    program = service("split.c")
    with ingest() as server, running(program):
        own = {"nginx|postgres": program.name, "http://pyroscope:4040": server.url, "$(NODE_NAME)": "node-1",
               "15s": "200ms"}
        arguments = " ".join(container["args"])
        for example, here in own.items():
            assert example in arguments
            arguments = arguments.replace(example, here)
        with started(PIDPROF, *arguments.split()) as profiler:
            server.await_accepted(1)
            finish(profiler)
    assert (server.requests[0].service, server.requests[0].labels["host"]) == (program.name, "node-1")
