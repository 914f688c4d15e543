"""Does `run` with several workers take as long as the simulator says? Run it as `python -m benchmarks.parallel`.

The benchmark's worlds become git repositories whose builds and runs sleep, a second for each minute. Builds that short
are not worth a shortcut, and there is no compiler cache, so the simulator is set up likewise.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bisect_xla.search import Capacity, Rules

from .search import measures, methods
from .search.machine import Machine
from .search.workers import Team
from .search.worlds import RUN_SECONDS, SECONDS, Setting, World

FASTER = 60
PACKAGES = {"pytorch": "framework", "xla": "plugin"}
FOLDERS = {"native": "csrc", "inert": "docs"}


def write_history(world, repo, folder):
    def commit(step, subject, path):
        when = 1_735_689_600 + 600 * step  # from the start of 2025
        head = f"commit refs/heads/main\ncommitter Benchmark <benchmark@example.invalid> {when} +0000"
        return f"{head}\ndata {len(subject)}\n{subject}\nM 644 inline {path}\ndata <<END\n# {step}\nEND\n\n"

    stream = [commit(0, "First", path) for path in ("csrc/file.py", f"{PACKAGES[repo]}/__init__.py")]
    for step, planned in enumerate(world.timeline.commits, start=1):
        if planned.repo == repo:
            place, name = (
                FOLDERS.get(world.kinds[step - 1], PACKAGES[repo]),
                "bug" if planned == world.culprit else "file",
            )
            stream.append(commit(step, planned.sha, f"{place}/{name}.py"))
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input="".join(stream), text=True, check=True)


def real_seconds(jobs, world):
    with tempfile.TemporaryDirectory() as temporary:
        folder, repos = Path(temporary), {}
        for repo, package in PACKAGES.items():
            write_history(world, repo, folder / repo)
            build = f'sleep {SECONDS[repo] / FASTER}; cp -r {package} "$BISECT_OUT"; cp -r csrc "$BISECT_OUT/{package}"'
            repos[repo] = {"url": repo, "build": build, "python_paths": [f"/{package}/"], "inert_paths": ["/docs/"]}
        config = {
            "good": "2025-01-01 00:00:00",
            "bad": "latest",
            "reproducer": {
                "command": f'sleep {RUN_SECONDS / FASTER}; ! find "$BISECT_PYTORCH" "$BISECT_XLA" | grep -q bug.py$'
            },
            "repos": repos,
            "prebuilt": "none",
            "runtime": {"engine": "local"},
            "search": {"jobs": jobs, "shortcuts": False, "explain": False},
        }
        (folder / "job.yaml").write_text(json.dumps(config))
        command = [sys.executable, "-m", "bisect_xla", "run", folder / "job.yaml", "--json"]
        started, env = time.monotonic(), {**os.environ, "BISECT_XLA_CACHE": str(folder / "cache")}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    if [culprit["subject"] for culprit in json.loads(done.stdout).get("culprits", [])] != [world.culprit.sha]:
        raise AssertionError(f"not the planted commit, in {world.seed}:\n{done.stderr}")
    return time.monotonic() - started


def simulated_seconds(jobs, world):
    machine, rules = Machine(world, reuse=True), Rules(cheap_seconds=math.inf)
    if jobs == 1:
        methods.conclude(machine, rules, shortcuts=False)
        return sum(machine.seconds.values()) / FASTER
    team = Team(machine, Capacity(jobs, jobs, jobs))
    team.conclude(rules, shortcuts=False)
    return team.now / FASTER


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=4)
    worlds = [World(Setting(wheels=False), seed) for seed in measures.seeds(parser.parse_args().worlds)]
    print("| Workers | Real seconds | Simulated | Times sooner, real | Simulated |\n|---|---|---|---|---|")
    alone = None
    for jobs in (1, 4, 16):
        with ThreadPoolExecutor(max(1, 8 // jobs)) as pool:  # they mostly sleep, so a few can share the machine
            real = sum(pool.map(partial(real_seconds, jobs), worlds)) / len(worlds)
        simulated = sum(simulated_seconds(jobs, world) for world in worlds) / len(worlds)
        alone = alone or (real, simulated)
        print(
            f"| {jobs} | {real:.0f} | {simulated:.0f} | {alone[0] / real:.2f} | {alone[1] / simulated:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
