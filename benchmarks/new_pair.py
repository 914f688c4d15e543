"""What a new pair costs on the published wheels, beyond its command. Fails at 2 s. It installs about 10 GB.

Usage: python benchmarks/new_pair.py
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bisect_xla.config import load_config
from bisect_xla.driver import Request

LIMIT = 2
CONFIG = {
    "good": "2.4.0",
    "bad": "2.5.0",
    "reproducer": {"command": "python -c 'import torch'"},
    "prebuilt": "pypi",
    "runtime": {"engine": "local"},
    "search": {"depth": "release"},
}


def overheads(folder):
    """For each pair of a new job, the seconds around the command of its first trial and of its second."""
    (folder / "job.yaml").write_text(json.dumps(CONFIG))
    with Request(load_config(folder / "job.yaml"), folder / "out").open("exclusive") as job:

        def overhead(pair):
            started = time.monotonic()
            attempt = job.attempt(pair, warm_up=False)
            assert attempt.ending.ok, (folder / "out" / attempt.log).read_text()
            return time.monotonic() - started - attempt.seconds

        return [(overhead(pair), overhead(pair)) for pair in job.timeline.pairs]


def main():
    jobs = []
    for _ in range(6):
        with tempfile.TemporaryDirectory() as folder:
            jobs.append(overheads(Path(folder)))
    first, later = zip(*(pair for job in jobs[1:] for pair in job), strict=True)  # the first job installs
    for name, seconds in (("a new pair", first), ("a later trial", later)):
        print(f"{name}: median {statistics.median(seconds):.2f} s, highest {max(seconds):.2f} s, of {len(seconds)}")
    sys.exit(max(first) >= LIMIT)


if __name__ == "__main__":
    main()
