import os
import subprocess
import sys

import pytest

from bisect_xla.crashes import first_build_error

MIRROR = "WARNING: Download from https://example.invalid/a.zip failed: java.net.ConnectException Connection refused"
TAIL = ["ERROR: Build did NOT complete successfully", "error: command 'bazel' failed with exit code 1"]
COMPILER = "torch_xla/csrc/a.cpp:7:10: fatal error: fmt/format.h: No such file or directory"
DOWNLOAD = "java.io.IOException: Error downloading [https://example.invalid/a.zip]: Unknown host: example.invalid"
NOT_FOUND = "ERROR: Error downloading [https://example.invalid/a.zip]: GET returned 404 Not Found"
KILLED = "g++: fatal error: Killed signal terminated program cc1plus"


@pytest.mark.parametrize(
    ("lines", "kind", "first"),
    [
        ([MIRROR, "ERROR: BUILD:3:1: Compiling a.cpp failed: (Exit 1)", COMPILER, "b.cpp:1:1: error: too"], "exit", 2),
        (["a.cpp:1:1: warning: error: in a note", "a.o: undefined reference to `at::ones()'"], "exit", 1),
        (["CMake Error at CMakeLists.txt:1 (cmake_minimum_required):"], "exit", 0),
        (["Traceback (most recent call last):", "ModuleNotFoundError: No module named 'yaml'"], "exit", 1),
        ([MIRROR, NOT_FOUND], "exit", 1),
        (["ERROR: An error occurred during the fetch of repository 'xla':", DOWNLOAD], "infrastructure", 1),
        (["fatal: unable to access 'https://example.invalid/': Could not resolve host: x"], "infrastructure", 0),
        (["a.cpp:9:1: fatal error: error writing to /tmp/a.s: No space left on device"], "infrastructure", 0),
        (["cc1plus: fatal error: a.cc: No such file or directory", "error: Command '['g++', 'a.cc']'"], "exit", 0),
        ([KILLED], "infrastructure", 0),
        (["curl: (7) Failed to connect to example.invalid", COMPILER], "exit", 1),
    ],
)
def test_the_first_real_error(lines, kind, first):
    failure = first_build_error([f"\x1b[31m{line}\x1b[0m\n" for line in ["[1/9] Building", *lines, *TAIL]])
    assert (failure.kind, failure.message) == (kind, lines[first])
    assert {"[1/9] Building", TAIL[1]} <= set(failure.excerpt)


def test_an_index_that_pip_cannot_reach(closed_port, tmp_path):
    options = ["--isolated", "--retries=1", f"--index-url=http://127.0.0.1:{closed_port}"]
    pip = subprocess.run(
        [sys.executable, "-m", "pip", "download", *options, "absent"],
        cwd=tmp_path,
        text=True,
        capture_output=True,
        env={"PIP_CONFIG_FILE": os.devnull},
    )
    lines = pip.stderr.splitlines()
    assert first_build_error(lines).kind == "infrastructure"
    assert first_build_error(line for line in lines if "Retry" not in line).kind == "exit"


def test_a_log_that_states_none():
    assert first_build_error(["compiling error.cpp", MIRROR, *TAIL]) is None
