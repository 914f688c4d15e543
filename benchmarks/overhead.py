"""What the tool itself costs: `--help`, and each trial on the local engine. Fails if either takes 0.3 s.

Usage: python benchmarks/overhead.py
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT = 0.3
COMMITS = 300  # in each repository
TOOL = Path(sys.executable).with_name("bisect-xla")
# It fails in three runs of ten. The dice are seeded with the run's number.
REPRODUCER = """
import os, random, plugin
with open(os.environ["DICE"], "a") as dice:
    dice.write(".")
    if plugin.BROKEN and random.Random(dice.tell()).random() < 0.3:
        os.abort()
"""


def write_history(folder, package, broken_from):
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    stream = ""
    for number in range(COMMITS):
        files = {f"{package}.py": f"BROKEN = {number >= broken_from}\n"}
        if number != broken_from:  # If its revert had conflicts, the job would test every later commit.
            files[f"{package}_notes.py"] = f"# {number}\n"
        stream += f"commit refs/heads/main\ncommitter B <b@example.invalid> {1_735_689_600 + 3600 * number} +0000\n"
        stream += "data 1\n.\n"
        stream += "".join(f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items())
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream, text=True, check=True)


def timed(*command, **options):
    started = time.monotonic()
    printed = subprocess.run(command, check=True, capture_output=True, **options).stdout
    return time.monotonic() - started, printed


def whole_job(folder, seed):
    """The job's seconds and trials, and the seconds in which its builds and its reproducer ran."""
    write_history(folder / "pytorch", "framework", COMMITS)
    write_history(folder / "xla", "plugin", random.Random(seed).randrange(1, COMMITS))
    (folder / "repro.py").write_text(REPRODUCER)
    config = {
        "good": f"main~{COMMITS - 1}",
        "bad": "latest",
        "reproducer": {"command": "python repro.py", "env": {"DICE": str(folder / "dice")}},
        "repos": {repo: {"url": repo, "build": "cp *.py $BISECT_OUT"} for repo in ("pytorch", "xla")},
        "runtime": {"engine": "local"},
    }
    (folder / "job.yaml").write_text(json.dumps(config))
    env = {**os.environ, "BISECT_XLA_CACHE": str(folder / "cache")}
    seconds, printed = timed(TOOL, "run", folder / "job.yaml", "--json", env=env)
    report = json.loads(printed)
    return seconds, len(report["trials"]), sum(spent for kind, spent in report["spent"].items() if kind != "rest")


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    helps = [timed(TOOL, "--help")[0] for _ in range(21)][1:]
    print(f"--help: median {statistics.median(helps):.3f} s, slowest {max(helps):.3f} s, of {len(helps)}")
    overheads = []
    for seed in range(5):
        with tempfile.TemporaryDirectory() as folder:
            seconds, trials, commands = whole_job(Path(folder), seed)
        overheads.append((seconds - commands) / trials)
        print(f"job {seed}: {trials} trials in {seconds:.1f} s, {commands:.1f} s of it in commands")
    print(f"for each trial: median {statistics.median(overheads):.3f} s, highest {max(overheads):.3f} s")
    sys.exit(statistics.median(helps) >= LIMIT or max(overheads) >= LIMIT)


if __name__ == "__main__":
    main()
