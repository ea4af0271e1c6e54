"""The CPython interpreters that the tests can run. One that is not installed is a skip that says so."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

from tools import DOWNLOADS, FOLDER

DEBIAN = Path("/usr/bin/python3")
VERSIONS = ["2.7", *(f"3.{minor}" for minor in range(6, 16)), "3.14t"]
SANITIZED = "debian", "2.7", "3.8", "3.15", "3.14t"
DESCRIBE = "import sys; print('%d %d %d' % (sys.version_info[:2] + ('t' in getattr(sys, 'abiflags', ''),)))"


@functools.cache
def describe(path):
    """(major, minor, is free-threaded), or None if it does not run."""
    try:
        return tuple(map(int, subprocess.check_output([path, "-S", "-c", DESCRIBE]).split()))
    except (OSError, subprocess.CalledProcessError):
        return None


def version_of(path):
    """(major, minor)"""
    return describe(path)[:2]


def is_free_threaded(path):
    return bool(describe(path)[2])


def candidates():
    yield from (Path(path) for path in os.environ.get("PYTHONS", "").split(":") if path)
    yield from sorted(Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob("versions/[23].*/bin/python"))
    yield from sorted(FOLDER.glob("python*/bin/python"))


def find():
    """Paths by version. The first candidate of each version wins."""
    found = {"debian": DEBIAN} if describe(DEBIAN) else {}
    for path in filter(describe, candidates()):
        found.setdefault("%d.%d" % version_of(path) + "t" * is_free_threaded(path), path)
    return found


FOUND = find()


def parameter(version):
    name = f"Python {version}"
    marks = [] if version in SANITIZED else [pytest.mark.middle_python]
    if version not in FOUND and name in DOWNLOADS:
        return pytest.param(DOWNLOADS[name][0], id=version, marks=[*marks, pytest.mark.needs(name)])
    return pytest.param(FOUND.get(version), id=version, marks=[*marks, pytest.mark.skipif(
        version not in FOUND, reason=f"{name} was not found; add its path to PYTHONS")])


def pythons(*versions):
    """Parameters for pytest.mark.parametrize, each the path of an interpreter."""
    return [parameter(version) for version in versions]


PYTHONS = pythons("debian", *VERSIONS)
