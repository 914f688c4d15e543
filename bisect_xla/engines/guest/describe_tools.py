"""Writes what a build would find here to the JSON file named by the argument."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import import_module, metadata


def output_of(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def default_gcc() -> int | None:
    """Returns the major version of `gcc`, or None if that is another compiler under GCC's name."""
    major = re.match(r"\d+", output_of("gcc", "-dumpversion"))
    return int(major[0]) if major and "clang" not in output_of("gcc", "--version") else None


def forbidden_bazel() -> str | None:
    """Returns the file behind `bazel`, if there is one but this user may not run it."""
    path = None if shutil.which("bazel") else shutil.which("bazel", os.F_OK)
    return path and os.path.realpath(path)


def versions() -> dict[str, str]:
    """Returns the versions of the Python packages, and of CMake and Ninja however they were installed."""
    found = {package.metadata["Name"] or "": package.version for package in reversed(list(metadata.distributions()))}
    for program in ("cmake", "ninja"):
        if shutil.which(program):
            version = re.search(r"\d+(\.\d+)+", output_of(program, "--version"))
            found[program] = version[0] if version else "0"
    with contextlib.suppress(Exception):
        found["numpy"] = import_module("numpy").__version__
    return found


if __name__ == "__main__":
    bazel = forbidden_bazel()
    description = {
        "programs": [name for name in ("git", "cmake", "bazel", "c++") if shutil.which(name)],
        "default_gcc": default_gcc(),
        "gccs": [major for major in range(9, 30) if shutil.which(f"gcc-{major}") and shutil.which(f"g++-{major}")],
        "forbidden_bazel": bazel,
        "may_read_bazel": bool(bazel and os.access(bazel, os.R_OK)),
        "has_python_headers": os.path.exists(os.path.join(sysconfig.get_config_var("INCLUDEPY"), "Python.h")),
        "versions": versions(),
    }
    with open(sys.argv[1], "w") as file:
        json.dump(description, file)
