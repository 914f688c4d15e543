"""How long `plan` takes over upstream's history, and how it pairs it.

Usage: python benchmarks/plan.py XLA_HISTORY.jsonl FOLDER

xla is replayed from a record of its real commits: their times, subjects, paths and pins. pytorch has no such record, so
it is generated, and so is a tiny pair of wheels for each night. The real pins name commits that the generated pytorch
cannot have, so each is rewritten to the generated commit of its date.
"""

import bisect
import json
import os
import platform
import random
import re
import statistics
import subprocess
import sys
import time
import zipfile
from collections import Counter
from datetime import datetime, timezone
from pathlib import Path

PYTORCH_COMMITS, DAY = 40_000, 86_400
XLA_PIN = ".github/ci_commit_pins/xla.txt"
# Folders of pytorch, each with a suffix, a number of files and a share of the commits. The shares are assumed.
AREAS = [
    ("aten/src/ATen/native", "cpp", 2000, 0.17),
    ("torch/csrc", "cpp", 2000, 0.13),
    ("torch/_inductor", "py", 1000, 0.25),
    ("torch/distributed", "py", 1000, 0.2),
    ("test", "py", 3000, 0.15),
    ("docs", "md", 1000, 0.1),
]
RANGES = {"two weeks": ("2025-04-12", "2025-04-26"), "whole": ("2023-01-01", "latest")}


def moment(text):
    parsed = datetime.fromisoformat(text)
    return int((parsed if parsed.tzinfo else parsed.replace(tzinfo=timezone.utc)).timestamp())


def import_commits(folder, commits, branch="main", parent=None):
    """Each is a time, a message and files, where None deletes. Returns their hashes."""

    def data(text):
        return f"data {len(text.encode())}\n{text}\n"

    stream = []
    for when, message, files in commits:
        stream.append(
            f"commit refs/heads/{branch}\ncommitter Test <test@example.invalid> {when} +0000\n{data(message)}"
        )
        stream.append(f"from {parent}\n" if parent and len(stream) == 1 else "")
        for path, text in files.items():
            quoted = json.dumps(path, ensure_ascii=False)
            stream.append(f"D {quoted}\n" if text is None else f"M 100644 inline {quoted}\n{data(text)}")
    if not folder.exists():
        subprocess.run(["git", "init", "-q", "--bare", "--initial-branch=main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet", "--force"], cwd=folder, input="".join(stream).encode(), check=True)
    listed = subprocess.check_output(["git", "rev-list", f"-{len(commits)}", branch], cwd=folder, text=True)
    return listed.split()[::-1]


def replayed(record, rewrite):
    files = {path: "" if path in record.get("pins", {}) else record["commit"] for path in record["changed"]}
    files |= {path: rewrite(text) for path, text in record.get("pins", {}).items()}
    return moment(record["time"]), record["subject"], files | dict.fromkeys(record.get("deleted", []))


def generate(records, folder):
    """Returns, for each xla commit that sets a pin, its day and the pair that the pin asks for."""
    dice = random.Random(0)
    start, stop = moment("2022-12-31"), moment("2025-10-10")
    times = [start + (stop - start) * number // PYTORCH_COMMITS for number in range(PYTORCH_COMMITS)]
    xla_times = [moment(record["time"]) for record in records]
    # The commits before the first hash in a pin do not depend on pytorch, so pytorch's pin can name them.
    early = import_commits(folder / "xla", [replayed(record, str) for record in records])
    pulls = {
        bisect.bisect(times, moment(record["time"])) - 2: text.strip("#\n")
        for record in records
        for text in record.get("pins", {}).values()
        if re.fullmatch(r"#\d+\n", text)
    }
    commits = []
    for number, when in enumerate(times):
        [(area, suffix, size, _)] = dice.choices(AREAS, [area[3] for area in AREAS])
        picks = [dice.randrange(size) for _ in range(dice.randint(1, 5))]
        files = {f"{area}/part{pick % 40}/file{pick}.{suffix}": str(number) for pick in picks}
        if number == 0:
            files = {f"{a}/part{n % 40}/file{n}.{end}": "" for a, end, count, _ in AREAS for n in range(count)}
            files["setup.py"] = ""
        elif number % 280 == 0 and when < moment("2025-09-29"):  # weekly, and two days behind
            files = {XLA_PIN: early[bisect.bisect(xla_times, when - 2 * DAY) - 1] + "\n"}
        pull = pulls.get(number, 200_000 + number)
        commits.append(
            (when, f"A change (#{pull})\n\nPull Request resolved: https://example.invalid/pull/{pull}", files)
        )
    pytorch = import_commits(folder / "pytorch", commits)

    def at(when):
        return pytorch[bisect.bisect(times, when) - 1]

    # The second pin is a release candidate, so it is on a branch. When that left main is assumed.
    picked = [(moment("2025-09-09") + day * DAY, "A fix", {"torch/csrc/fix.cpp": str(day)}) for day in range(21)]
    candidate = import_commits(folder / "pytorch", picked, "release/2.9", at(moment("2025-09-08")))[-1]
    hashes = {"2025-09-17": at(moment("2025-09-18")), "2025-09-29": candidate}

    def rewrite(text):
        return f"{text[:13]}{hashes[text[2:12]]}" if text.startswith("# ") else text

    subprocess.run(["git", "update-ref", "-d", "refs/heads/main"], cwd=folder / "xla", check=True)
    xla = import_commits(folder / "xla", [replayed(record, rewrite) for record in records])
    landed = {f"#{pull}\n": pytorch[number] for number, pull in pulls.items()}
    pins = [
        (record["time"][:10], landed.get(text) or hashes[text[2:12]], sha)
        for record, sha in zip(records, xla, strict=True)
        for text in record.get("pins", {}).values()
    ]
    for night in range(moment("2023-04-17T08:00"), moment("2025-12-31"), DAY):
        position = bisect.bisect(xla_times, night) - 1
        pinned = [torch for _, torch, sha in pins[-2:] if xla.index(sha) <= position]
        write_wheels(folder / "wheels", night, pinned[-1] if pinned else at(night), xla[position])
    return pins


def write_wheels(folder, night, pytorch, xla):
    folder.mkdir(exist_ok=True)
    day = datetime.fromtimestamp(night, timezone.utc).strftime("%Y%m%d")
    tag = "cp{0}{1}-cp{0}{1}-linux_{2}".format(*sys.version_info[:2], platform.machine())
    stamps = {
        "torch": f"git_version = '{pytorch}'",
        "torch_xla": f"__xla_gitrev__ = '{xla}'\n__torch_gitrev__ = '{pytorch}'",
    }
    for package, stamp in stamps.items():
        with zipfile.ZipFile(folder / f"{package}-2.0.0.dev{day}-{tag}.whl", "w") as wheel:
            wheel.writestr(f"{package}/version.py", stamp)


def plan(folder, good, bad, prebuilt):
    repos = {repo: {"url": (folder / repo).as_uri()} for repo in ("pytorch", "xla")}
    config = {"good": good, "bad": bad, "reproducer": {"command": "true"}, "repos": repos, "prebuilt": prebuilt}
    (folder / "config.yaml").write_text(json.dumps({**config, "runtime": {"engine": "local"}}))
    command = [sys.executable, "-m", "bisect_xla", "plan", folder / "config.yaml", "--json"]
    env = {**os.environ, "BISECT_XLA_CACHE": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": ""}
    started = time.monotonic()
    printed = subprocess.run(command, env=env, capture_output=True, check=True).stdout
    return time.monotonic() - started, json.loads(printed)


def main(history, folder):
    if not (folder / "pins.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        records = [json.loads(line) for line in history.read_text().splitlines()]
        (folder / "pins.json").write_text(json.dumps(generate(records, folder)))
    pins = json.loads((folder / "pins.json").read_text())
    plan(folder, *RANGES["whole"], "none")  # which makes the mirrors
    print(
        "| Range | Wheels | Pairs | Median of 5 | Slowest | No compile | Share a build |\n|---|---|---|---|---|---|---|"
    )
    wholes = {}
    for name, ends in RANGES.items():
        for prebuilt in ("wheels", "none"):
            seconds, plans = zip(*(plan(folder, *ends, prebuilt) for _ in range(5)), strict=True)
            wholes[prebuilt], size = plans[0]["pairs"], len(plans[0]["pairs"])
            shares = " | ".join(f"{plans[0][field] / size:.0%}" for field in ("no_compile", "shared"))
            timing = f"{statistics.median(seconds):.1f} s | {max(seconds):.1f} s"
            print(f"| {name} | {'nightly' if prebuilt == 'wheels' else 'none'} | {size:,} | {timing} | {shares} |")
    for prebuilt, pairs in wholes.items():
        print(f"\nThe whole, with prebuilt: {prebuilt}.", dict(Counter(pair["why"] for pair in pairs)))
        for day, pytorch, xla in pins:
            reasons = {pair["why"]: pair["pytorch"] == pytorch for pair in pairs if pair["xla"] == xla}
            print(f"  {day}: {'honoured' if any(reasons.values()) else 'not on the path'} ({'; '.join(reasons)})")
    ends = [plan(folder, "2023-01-01", {"xla": xla}, "none")[1] for _, _, xla in pins]
    honoured = sum(end["bad"]["pytorch"] == pin[1] for end, pin in zip(ends, pins, strict=True))
    print(f"\nAs the bad end, {honoured} of {len(pins)} xla commits with a pin get that very pytorch.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).absolute())
