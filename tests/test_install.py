"""Installing: from a clone and from the tarball, the manual page, completion, and the static binary."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import PIDPROF, ROOT, Stacks, build, need, pidprof, refusal, run, running

COMMANDS = ["record", "report", "dump", "top", "objects", "heap", "maps"]
BUILD_SECONDS = 900
JOBS = f"-j{len(os.sched_getaffinity(0))}"

builds = pytest.mark.skipif("sanitized" in PIDPROF, reason="it builds its own pidprof, so the plain run covers it")


def install(source, prefix, *settings):
    run("./configure", f"--prefix={prefix}", "--enable-werror", "CFLAGS=-O0", *settings, cwd=source)
    run("make", JOBS, "install", cwd=source, timeout=BUILD_SECONDS)


def assert_does_its_job(prefix):
    with running(build("split.c")) as target:
        assert "three_tenths" in run(prefix / "bin/pidprof", "-d", "0.3", "-r", "500", target.pid).stdout
    for path in "man/man1/pidprof.1", "bash-completion/completions/pidprof", "doc/pidprof/docs/safety.md":
        assert (prefix / "share" / path).is_file()


def pkg_config_without(module):
    script = Path("pkg-config").absolute()
    script.write_text(f'#!/bin/sh\ncase "$*" in *{module}*) exit 1 ;; esac\nexec pkg-config "$@"\n')
    script.chmod(0o755)
    return script


def copy_tracked_files(folder):
    """What a clone would hold once the work is committed. git clone would test the last commit instead."""
    for name in run(need("git"), "ls-files", "-z", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path(folder, name))


@builds
def test_from_a_clone_with_gcc_and_from_its_tarball_with_clang(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    copy_tracked_files("clone")
    run("autoreconf", "--install", cwd="clone")
    install("clone", tmp_path / "from-clone")
    run("make", "dist", cwd="clone")
    run("tar", "xf", *Path("clone").glob("pidprof-*.tar.gz"))
    shutil.rmtree("clone")
    assert_does_its_job(tmp_path / "from-clone")

    [unpacked] = Path().glob("pidprof-*")
    install(unpacked, tmp_path / "from-tarball", f"CC={need('clang')}", f"PKG_CONFIG={pkg_config_without('cmocka')}")
    assert "cmocka is missing" in run("make", "check", cwd=unpacked, status=2).stderr
    shutil.rmtree(unpacked)
    assert_does_its_job(tmp_path / "from-tarball")


@builds
def test_configure_names_a_missing_objcopy():
    Path("bin").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.endswith("objcopy"):
            Path("bin", program.name).symlink_to(program)
    done = run(ROOT / "configure", env={"PATH": Path("bin").absolute()}, status=1)
    assert "objcopy is missing; install binutils" in done.stderr


@builds
def test_configure_names_a_missing_demangle_h():
    Path("include/libiberty").mkdir(parents=True)
    for header in "demangle.h", "libiberty/demangle.h":
        Path("include", header).write_text("#error hidden\n")
    done = run(ROOT / "configure", "CPPFLAGS=-Iinclude", status=1)
    assert "demangle.h is missing; install libiberty-dev" in done.stderr


@builds
def test_the_static_binary_works_in_an_empty_root():
    if os.geteuid():
        pytest.skip("chroot needs root")
    run(ROOT / "scripts/build-static", timeout=BUILD_SECONDS)
    os.makedirs("root/proc")
    shutil.copy(ROOT / "build-static/pidprof", "root")
    with running(build("split.c")) as target:
        folded = run(need("unshare"), "--mount", "sh", "-c", "mount --bind /proc root/proc && "
                     f"chroot root /pidprof -d 0.3 -r 500 --threads -f folded {target.pid}").stdout
    assert Stacks.parse(folded).share("main", "burn") > 90


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_manual_has_every_option(command):
    text = pidprof(command, "--help").stdout
    manual = (ROOT / "share/pidprof.1").read_text().replace("\\-", "-")
    options = set(re.findall(r"^  (?:-\S, |    )(--[a-z-]+)", text, re.M)) - {"--usage", "--version"}
    assert re.search(r"Examples:\n  pidprof ", text) and options
    assert options - set(re.findall(r"--[a-z-]+", manual)) == set()


def listed(pattern, text):
    """The names in the one passage that the pattern picks out."""
    [passage] = re.findall(pattern, text, re.S)
    return set(re.findall(r"[\w.-]*\w", passage)) - {"or"}


def test_every_format_is_in_the_help_and_the_manual():
    formats = listed(r"choose from (.*)", refusal("-f", "absent", os.getpid(), status=64))
    assert "folded" in formats
    assert listed(r"--format=NAME(.*?)\n +-", pidprof("report", "--help").stdout) == formats

    unlike_names = {"pprof": ".pb.gz", "speedscope": ".speedscope.json", "trace": ".trace.json"}
    endings = {unlike_names.get(name, f".{name}") for name in formats}
    manual = (ROOT / "share/pidprof.1").read_text().replace("\\-", "-")
    assert listed(r"The name picks the format:(.*?)\n\.TP", manual) == endings
    first_cells = re.findall(r"^\| (`\..*?) \|", (ROOT / "docs/formats.md").read_text(), re.M)
    assert endings <= set(re.findall(r"`(.*?)`", " ".join(first_cells)))


def completions(line):
    script = f"""source {ROOT}/share/pidprof.bash; COMP_WORDS=(pidprof {line}); COMP_CWORD={len(shlex.split(line))}
                 _pidprof {PIDPROF}; echo "${{COMPREPLY[@]}}" """
    return run(need("bash"), "-c", script).stdout.split()


@pytest.mark.parametrize("command", ["record -d 0.1", "top -d 0.1", "objects", "maps", "heap -d 0.1"])
def test_a_command_offers_the_formats_that_it_can_write(command):
    name = command.split()[0]
    offered = listed(r"--format=NAME(.*?)\n +-", pidprof(name, "--help").stdout)
    assert set(completions(f"{name} -f ''")) == offered
    with running(build("split.c")) as target:
        for format_name in "csv", "trace", "heap":
            pidprof(*command.split(), "-f", format_name, "-o", "out", target.pid,
                    status=0 if format_name in offered else 64)


def test_report_offers_every_format():
    offered = {name: set(completions(f"{name} -f ''")) for name in ("report", "record", "heap")}
    assert offered["report"] == listed(r"--format=NAME(.*?)\n +-", pidprof("report", "--help").stdout)
    assert offered["report"] == offered["record"] | offered["heap"]


def test_help_fits_the_command():
    assert "--subprocesses" in pidprof("heap", "--help").stdout
    assert "--frames" not in pidprof("maps", "-h").stdout and "--frames" in pidprof("-h").stdout
    assert "self (the default)" in pidprof("top", "--help").stdout
    assert "cumulative (the default)" in pidprof("record", "--help").stdout


@pytest.mark.parametrize("line, expected", [
    ("ob", ["objects"]), ("objects --ret", ["--retained", "--retainers"]), ("--stop", ["--stop-all"]),
    ("report -f fo", ["folded"]), ("report -o x", []), ("-d 1", []), ("--rate 1", []), ("top --focus 1", []),
    ("top --by c", ["cpu"]), ("-- sha256s", ["sha256sum"])])
def test_completion(line, expected):
    assert completions(line) == expected
