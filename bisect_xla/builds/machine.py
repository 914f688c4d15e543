"""Decides how much of this machine a build may use."""

from __future__ import annotations

import os

_MEMORY_FOR_A_JOB = 2e9


def parallelism(sharers: float = 1) -> dict[str, str]:
    """Returns variables that limit a build to its share of the cores and memory. They do not change its output."""
    cores, memory = cores_and_memory()
    names = ["MAX_JOBS", "BAZEL_JOBS"]
    if sharers > 1:
        names += ["CMAKE_BUILD_PARALLEL_LEVEL", "OMP_NUM_THREADS"]  # `nproc` reports OMP_NUM_THREADS
    return dict.fromkeys(names, str(max(1, int(min(cores, memory / _MEMORY_FOR_A_JOB) / sharers))))


def cores_and_memory() -> tuple[int, int]:
    return len(os.sched_getaffinity(0)), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
