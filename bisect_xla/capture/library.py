"""Compiles the library that is preloaded into trials, once for each machine."""

from __future__ import annotations

import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from ..engines import owned, require_disk_space
from ..storage import Cache, digest

_SOURCES = [Path(__file__).with_name(name) for name in ("handler.c", "file_use.c")]
_NAME = "libbisect_xla_capture.so"

# Linked without libc, its symbols name no glibc version, so it also loads in images older than this machine. Before
# glibc 2.34, dlsym and the thread functions had libraries of their own.
_FLAGS = ["-x", "c", "-std=gnu11", "-O2", "-shared", "-fPIC", "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-nostdlib"]
_LIBRARIES = ["-Wl,--no-as-needed,-z,now", "-l:libdl.so.2", "-l:libpthread.so.0", "-lgcc"]


class NoNativeCapture(Exception):
    """The crash handler cannot be used. The message says why, as the end of a sentence."""


def handler_library(cache: Cache) -> Path:
    key = digest([source.read_text() for source in _SOURCES], _FLAGS, _LIBRARIES, platform.machine())
    return cache.obtain("capture", key, _compile) / _NAME


def _compile(folder: Path) -> None:
    compiler = next(filter(None, map(shutil.which, ["cc", "gcc", "clang", "c++", "g++"])), None)
    if compiler is None:
        raise NoNativeCapture("this machine has no C compiler to build the crash handler with")
    command = [compiler, *_FLAGS, *map(str, _SOURCES), "-o", str(folder / _NAME), *_LIBRARIES]
    done = subprocess.run(owned(*command), capture_output=True, text=True, errors="replace")
    if done.returncode:
        # A full disk must not pass for a missing compiler, or the stacks would differ when the job resumes.
        require_disk_space(folder, Path(tempfile.gettempdir()))
        errors = [line for line in done.stderr.splitlines() if "error" in line] or [f"exit {done.returncode}"]
        raise NoNativeCapture(f"{compiler} could not build the crash handler ({errors[0]})")
