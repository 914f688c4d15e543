"""A small disk of its own, filled while the job runs."""

import contextlib
import json
import os
import random
import shutil
import subprocess

import pytest

from ..support.world import cli, culprits
from .job import LINES, read_lines
from .test_stops import KILLS


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder], capture_output=True).returncode:
        (pytest.fail if os.environ.get("BISECT_XLA_REQUIRE_SERVERS") else pytest.skip)("needs the right to mount")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with (disk / "ballast").open("ab", buffering=0) as ballast, contextlib.suppress(OSError):
        while True:
            ballast.write(bytes(1 << 16))


@pytest.mark.parametrize("holds", ["cache", "out"])
@pytest.mark.parametrize("seed", range(KILLS // 10 + 2))
def test_a_disk_that_fills_up(job, disk, monkeypatch, holds, seed):
    if holds == "cache":
        monkeypatch.setenv("BISECT_XLA_CACHE", str(disk / "cache"))
    else:
        job.out = disk / "out"
    job.settings["runtime"] = {"retries": 0}
    lines = [0, 1][seed] if seed < 2 else random.Random(seed).randrange(2, LINES - 15)  # before the search has ended
    if not lines:
        fill(disk)
    with job.start() as driver:
        said = read_lines(driver, lines)
        fill(disk)
        printed, rest = driver.communicate()
    report = json.loads(printed)
    assert (driver.returncode, report["status"], report["culprits"]) == (5, "infrastructure", []), said + rest
    assert "full" in report["reason"] or "No space" in report["reason"]
    (disk / "ballast").unlink()
    job.recovers(said + rest, besides=["infrastructure"])


@pytest.mark.parametrize("stage", ["build", "run"])
def test_a_command_that_hides_a_full_disk(job, disk, monkeypatch, stage):
    """Once, it runs out of room, tidies up, and exits with 0 as if all were well."""
    monkeypatch.setenv("BISECT_XLA_CACHE", str(disk / "cache"))
    once = f"if mkdir {job.folder}/once; then cat /dev/zero >big; sleep 1; rm big; exit 0; fi 2>/dev/null"
    job.settings = (
        {"repos": {"xla": {"build": f"sh build.sh; {once}; touch $BISECT_OUT/whole"}}}
        if stage == "build"
        else {"reproducer": {"command": f"{once}; python repro.py"}}
    )
    first = job.recovers(besides=["infrastructure"])["trials"][0]
    assert (first["outcome"], first["stage"]) == ("infrastructure", stage)


def test_a_build_that_only_says_that_the_disk_was_full(job):
    once = f"if mkdir {job.folder}/once; then echo x >/dev/full; exit 0; fi"
    warning = "echo 'a.c:1: warning: unused \"write: No space left on device\";'"
    job.settings = {"repos": {"xla": {"build": f"sh build.sh; {warning}; {once}; touch $BISECT_OUT/whole"}}}
    outcomes = [trial["outcome"] for trial in job.recovers(besides=["infrastructure"])["trials"]]
    assert (outcomes[0], outcomes.count("infrastructure")) == ("infrastructure", 1)


@pytest.mark.parametrize("command", ["run", "status", "report"])
def test_a_damaged_journal(job, command):
    job.run(search={"budget": "0.01s"})
    with (job.out / "journal.sqlite").open("r+b") as journal:
        journal.seek(4096)
        journal.write(b"\xff" * 30_000)
    done = cli(command, job.config(), "--out", job.out)
    assert (done.returncode, "--fresh" in done.stderr) == (2, True)
    assert culprits(job.run(fresh=True)) == [job.culprit]


def test_a_job_whose_own_output_goes_to_a_full_disk(job):
    with open("/dev/full", "w") as full:
        assert subprocess.run(job.command(), stdout=full, stderr=full).returncode == 5
    job.recovers()


def test_a_full_cache_can_be_pruned(job, disk, monkeypatch):
    monkeypatch.setenv("BISECT_XLA_CACHE", str(disk / "cache"))
    job.run()
    fill(disk)
    assert cli("cache", "prune", "--max-size", "0").returncode == 0
    assert list(disk.glob("cache/*/builds/*")) == []


def test_logs_that_were_deleted_to_make_room_keep_their_verdicts(job):
    job.write("repro.py", "import framework, os, plugin\nos.path.exists('gate/open') and plugin.run()")
    job.write("gate/closed", "")
    job.settings = {"reproducer": {"mounts": ["gate"]}, "search": {"min_rate": 0.9}}
    passes = job.run()["trials"]
    shutil.rmtree(job.out / "logs")
    job.write("gate/open", "")
    assert cli("try", job.config(), "bad", "-n", "9", "--out", job.out).returncode == 0
    report = job.run()
    assert [trial["outcome"] for trial in report["trials"][: len(passes)]] == ["pass"] * len(passes)
    assert culprits(report) == [job.culprit]
