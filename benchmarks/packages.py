"""Counts the environments that a search among packages takes, and times a new one.

The counts are of real jobs on a loopback index, where every package changes and the trace points at none. The time is
of a job on the real index, between two dates of Jupyter's packages. It fails if a target is missed.

Usage: python -m benchmarks.packages [--jobs N] [100] [1000] [time]
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

from bisect_xla import api
from tests.support.index import serve
from tests.support.packages import Packages, environments, guilty

MOST_ENVIRONMENTS, MOST_SECONDS = {100: 12, 1000: 16}, 2
REAL = """\
packages: [jupyter, pandas, matplotlib]
good: 2024-06-01
bad: 2025-06-01
reproducer: {command: python repro.py}
prebuilt: pypi
runtime: {engine: local}
"""
REAL_REPRODUCER = """\
from importlib.metadata import version
if version("soupsieve") >= "2.6":
    raise ValueError("shapes do not match")
"""


def count(folder, size, jobs):
    with serve(folder / "index") as index:
        pip = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index.url, "PIP_FIND_LINKS": ""}
        job, names, counts = Packages(folder, index), [f"p{number:04}x" for number in range(size)], []
        for name in names:
            job.publish(name)
        job.ends(*(" ".join(f"{name}{version}" for name in names) for version in "12"))
        for culprit in random.Random(size).sample(names, jobs):
            job.fails_if(f"{culprit} >= 2")
            with mock.patch.dict(os.environ, pip):
                report = job.run(fresh=True)
            assert guilty(report) == [(culprit, "1.0", "2.0")], report["reason"]
            counts.append(environments(report))
            print(f"{culprit}: {counts[-1]} environments, {report['totals']['runs']} runs", flush=True)
    print(f"Among {size:,}: {statistics.fmean(counts):.1f} environments on average, and {max(counts)} at most")
    return max(counts) <= MOST_ENVIRONMENTS[size]


class Stopwatch(api.Progress):
    """Times all that comes between two trials, where the second is on a new environment."""

    def __init__(self):
        self.seconds, self.sizes, self._seen, self._since = [], [], set(), None

    def tested(self, trial):
        if self._since and trial.pair.key not in self._seen:
            self.seconds.append(time.monotonic() - self._since - trial.attempt.seconds)
            self.sizes.append(len(trial.pair.versions))
        self._seen.add(trial.pair.key)
        self._since = time.monotonic()


def new_environment(folder):
    (folder / "real.yaml").write_text(REAL)
    (folder / "repro.py").write_text(REAL_REPRODUCER)
    api.run(folder / "real.yaml")  # This fills the cache.
    result = api.run(folder / "real.yaml", fresh=True, progress=(watch := Stopwatch()))
    assert [each.name for each in result.culprit_packages] == ["soupsieve"], result.reason
    times = f"a median of {statistics.median(watch.seconds):.2f} s, and {max(watch.seconds):.2f} s at most"
    print(f"{len(watch.seconds)} new environments of {min(watch.sizes)} to {max(watch.sizes)} packages took {times}")
    return max(watch.seconds) < MOST_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["100", "1000", "time"])
    parser.add_argument("--jobs", type=int, default=5)
    options, are_met = parser.parse_args(), []
    for part in options.parts:
        with tempfile.TemporaryDirectory() as name, mock.patch.dict(os.environ, BISECT_XLA_CACHE=f"{name}/cache"):
            are_met.append(
                new_environment(Path(name)) if part == "time" else count(Path(name), int(part), options.jobs)
            )
    raise SystemExit(0 if all(are_met) else "A target was missed.")


if __name__ == "__main__":
    main()
