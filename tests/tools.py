"""What the tests need beyond pidprof's own build, and where it comes from. Run by itself, it installs all of it."""

import contextlib
import functools
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "build" / "tools"
SYSROOT = "x86_64-conda-linux-gnu/sysroot"

# Debian's packages, by the program or library that a test asks for.
PACKAGES = {
    "Boost.Context": "libboost-context-dev g++",
    "callgrind_annotate": "valgrind",
    "chromedriver": "chromium-driver",
    "chromium": "chromium fonts-dejavu-core",
    "clang": "clang",
    "clang++": "clang g++",
    "curl": "curl",
    "cython3": "cython3 python3-dev",
    "debuginfod-find": "debuginfod",
    "dot": "graphviz fonts-dejavu-core",
    "dwz": "dwz",
    "eventlet": "python3-eventlet",
    "g++": "g++",
    "gevent": "python3-gevent",
    "git": "git",
    "go": "golang-go",
    "google-pprof": "google-perftools",
    "java": "default-jdk-headless",
    "javac": "default-jdk-headless",
    "jcmd": "default-jdk-headless",
    "jsonschema": "python3-jsonschema",
    "ld.lld": "lld",
    "libc's symbols": "libc6-dbg",
    "libjemalloc": "libjemalloc2",
    "libtcmalloc": "libtcmalloc-minimal4",
    "libpython": "python3-dev",
    "lintian": "lintian build-essential debhelper pkgconf",
    "llvm-dwp": "llvm",
    "mount": "mount",
    "musl-gcc": "musl-tools",
    "node": "nodejs",
    "numpy": "python3-numpy",
    "perf": "linux-perf",
    "pgrep": "procps",
    "pyprof2calltree": "pyprof2calltree",
    "rustc": "rustc",
    "selenium": "python3-selenium",
    "systemd-analyze": "systemd",
    "time": "time",
    "tmux": "tmux",
    "tornado": "python3-tornado",
    "uvloop": "python3-uvloop",
    "xz": "xz-utils",
    "yaml": "python3-yaml",
}


def from_conda(folder, packages, program):
    return Path(os.path.normpath(FOLDER / folder / "bin" / program)), [
        "micromamba", "create", "--yes", "--quiet", "--prefix", FOLDER / folder,
        "--override-channels", "-c", "conda-forge", *packages.split()]


# What Debian lacks: a file, and the command that makes it. Without that command's program, its tests skip.
DOWNLOADS = {
    "speedscope": (FOLDER / "node_modules/speedscope/dist/release/file-format-schema.json",
                   ["npm", "install", "--silent", "--prefix", FOLDER, "--no-audit", "--no-fund", "--ignore-scripts",
                    "speedscope@1.25.0"]),
    "Firefox Profiler": (FOLDER / "firefox-profiler/node_modules/@firefox-devtools/profiler-cli/dist/profiler-cli.js",
                         ["npm", "install", "--silent", "--prefix", FOLDER / "firefox-profiler", "--no-audit",
                          "--no-fund", "--ignore-scripts", "@firefox-devtools/profiler-cli@0.10.0"]),
    "gprof2dot": from_conda("conda", "gprof2dot", "gprof2dot"),
    "Go 1.26": from_conda("go1.26", "go-nocgo=1.26.*", "go"),
    "Cython 3": from_conda("cython", "python=3.13.*=*_cp313 cython", "cython"),
    "glibc 2.28": from_conda("glibc2.28", "sysroot_linux-64=2.28", f"../{SYSROOT}/lib64/libc.so.6"),
    "jemalloc 5.2": from_conda("jemalloc5.2", "jemalloc=5.2.1", "../lib/libjemalloc.so.2"),
    "greenlet 3": from_conda("greenlet", "python=3.13.*=*_cp313 gevent eventlet", "python"),
    "greenlet on 3.10": from_conda("greenlet-3.10", "python=3.10 gevent", "python"),
    "NumPy 2": from_conda("numpy", "python=3.13.*=*_cp313 numpy=2", "python"),
    "Python 3.7.3": from_conda("python3.7/early", "python=3.7.3", "python"),
    "Python 3.14": from_conda("python3.14", "python=3.14.*=*_cp314", "python"),
    "Python 3.15": from_conda("python3.15", "python=3.15.*=*_cp315", "python"),
    "Python 3.13t": from_conda("python3.13t", "python=3.13.*=*_cp313t", "python"),
    "Python 3.14t": from_conda("python3.14t", "python=3.14.*=*_cp314t", "python"),
}

# conftest.py replaces this, so that pytest does not hide the notice of an installation.
uncaptured = contextlib.nullcontext


def install_packages(packages):
    subprocess.run([ROOT / "scripts" / "packages", *packages.split()], check=True)


def download(name):
    path, command = DOWNLOADS[name]
    if not path.exists() and shutil.which(command[0]):
        print(f"Installing {name} into build/tools", file=sys.stderr, flush=True)
        if subprocess.run(command).returncode:
            print(f"Could not install {name}", file=sys.stderr)


@functools.cache
def install(name):
    """Only under scripts/test: pytest by itself changes nothing on the machine."""
    if not os.environ.get("PIDPROF_TESTS_INSTALL"):
        return
    with uncaptured():
        if name in DOWNLOADS:
            download(name)
        elif name in PACKAGES:
            install_packages(PACKAGES[name])
    importlib.invalidate_caches()


def locate(name):
    if name in DOWNLOADS and DOWNLOADS[name][0].exists():
        return str(DOWNLOADS[name][0])
    return shutil.which(name)


def find(name):
    """The path of a program or a download, which is installed if it is missing; or None."""
    if not locate(name):
        install(name)
    return locate(name)


if __name__ == "__main__":
    install_packages(" ".join(dict.fromkeys(" ".join(PACKAGES.values()).split())))
    for each in DOWNLOADS:
        download(each)
