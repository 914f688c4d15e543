"""Decides how much of this machine a build may use, and guesses how long it takes here."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import PurePosixPath

_MEMORY_FOR_A_JOB = 2e9
# These seconds are assumed: for packaging a project, and for compiling one file of each kind.
_PACKAGING_SECONDS = 3
_COMPILING_SECONDS = {".c": 1, ".f": 1, ".f90": 1, ".rs": 3, ".cc": 6, ".cpp": 6, ".cxx": 6, ".pyx": 10, ".cu": 20}


def parallelism(sharers: float = 1) -> dict[str, str]:
    """Returns variables that limit a build to its share of the cores and memory. They do not change its output."""
    cores, memory = cores_and_memory()
    names = ["MAX_JOBS", "BAZEL_JOBS"]
    if sharers > 1:
        names += ["CMAKE_BUILD_PARALLEL_LEVEL", "OMP_NUM_THREADS"]  # `nproc` reports OMP_NUM_THREADS
    return dict.fromkeys(names, str(max(1, int(min(cores, memory / _MEMORY_FOR_A_JOB) / sharers))))


def estimated_seconds(paths: Iterable[str]) -> float:
    """Returns a rough build time for a project with these files. Its tests are not compiled."""
    files = (PurePosixPath(path) for path in paths)
    sources = (file for file in files if {"test", "tests", "examples"}.isdisjoint(file.parts))
    return _PACKAGING_SECONDS + sum(_COMPILING_SECONDS.get(file.suffix, 0) for file in sources)


def cores_and_memory() -> tuple[int, int]:
    return len(os.sched_getaffinity(0)), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
