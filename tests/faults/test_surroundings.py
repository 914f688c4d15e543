"""Downloads, histories, other jobs and reproducers that misbehave, each in a whole job."""

import json
import random
import shutil
import subprocess
import uuid
from collections import Counter
from pathlib import Path

import pytest

from bisect_xla.engines import Command

from ..support.bucket import serve_bucket
from ..support.processes import eventually, running_with
from ..support.wheel_world import CRASH, WheelWorld
from ..support.world import EXCEPTION, SEGFAULT, cli_command, culprits, outcomes
from .job import read_lines
from .test_stops import with_its_children


def garbled(data, seed=0):
    at = random.Random(seed).randrange(len(data))
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


DAMAGE = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "garbled": garbled,
    "a proxy's page": lambda data: b"<html>Sign in</html>".ljust(len(data)),
    "503": lambda data: None,
}


@pytest.mark.parametrize("ranges", [True, False], ids=["ranges", "no ranges"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_the_first_download_of_each_nightly_is_damaged(tmp_path, damage, ranges):
    world = WheelWorld(tmp_path)
    world.night()
    world.python()
    culprit = world.python(run=CRASH)
    world.night()
    damaged = set()

    def first_time(data):
        is_first = data not in damaged
        damaged.add(data)
        return DAMAGE[damage](data) if is_first else data

    with serve_bucket() as bucket:
        for wheel in world.wheels.iterdir():
            bucket.put(wheel.name, wheel.read_bytes())
        bucket.ranges, bucket.faults = ranges, [first_time] * 20
        report = world.run(prebuilt=bucket.url, search={"compile": False})
    assert len(damaged) >= 2
    assert (culprits(report), outcomes(report)) == ([culprit], {"pass", "target"})


@pytest.mark.parametrize("damage", ["cut", "garbled", "a proxy's page"])
def test_a_damaged_release_is_no_verdict_and_is_not_kept(world, index, damage):
    index.add_dependencies()
    for version, run in (("2.8.0", "pass"), ("2.9.0", EXCEPTION)):
        index.add_torch(version)
        index.add_torch_xla(version, run)
    world.write("repro.py", "import torch_xla\ntorch_xla.run()")
    job = {"good": "2.8", "bad": "2.9", "repos": None, "prebuilt": "pypi", "search": {"depth": "release"}}
    [wheel] = index.folder.glob("torch-xla/*2.8.0*")
    whole = wheel.read_bytes()
    wheel.write_bytes(whole.replace(b"def run", b"dXf run") if damage == "garbled" else DAMAGE[damage](whole))
    assert world.run(**job, runtime={"retries": 0})["status"] == "infrastructure"
    wheel.write_bytes(whole)
    report = world.run(**job)
    assert (report["status"], outcomes(report)) == ("found", {"pass", "target"})


def force_push(job):
    """The crash now comes with another commit, and the old ones are gone for good."""
    job.xla.git("reset", "--hard", job.xla.first)
    culprit = job.plant(SEGFAULT)
    job.xla.git("reflog", "expire", "--expire=now", "--all")
    job.xla.git("gc", "--prune=now", "--quiet")
    return culprit


@pytest.mark.parametrize("is_url", [False, True], ids=["clone", "URL"])
def test_a_force_push_changes_no_job_that_has_begun(job, is_url):
    job.settings["repos"] = {"xla": {"url": job.xla.path.as_uri()}} if is_url else {}
    assert job.run(search={"budget": "0.01s"})["reason_code"] == "budget"
    new_culprit = force_push(job)
    job.recovers()
    assert culprits(job.run(fresh=True)) == [new_culprit]


def test_a_force_push_that_takes_files_which_were_never_fetched(job):
    job.settings = {"repos": {"xla": {"url": job.xla.path.as_uri()}}, "runtime": {"retries": 0}}
    job.xla.git("reset", "--hard", job.xla.first)
    for number in range(4):
        job.xla.commit(run=SEGFAULT if number == 2 else None, files={"data": str(number)})
    job.run(search={"budget": "0.01s"})
    new_culprit = force_push(job)
    report = job.run()
    assert (report["status"], report["culprits"], "force-push" in report["reason"]) == ("infrastructure", [], True)
    assert culprits(job.run(fresh=True)) == [new_culprit]


def test_two_jobs_on_one_cache_build_nothing_twice(job):
    count = f'echo "$(git rev-parse HEAD) $BISECT_PYTORCH" >>{job.folder}/built'
    job.settings["repos"] = {
        r: {"build": f"{count}; sh build.sh; sleep 0.2; touch $BISECT_OUT/whole"} for r in job.packages
    }
    drivers = []
    for name in ("one", "other"):
        job.out = job.folder / name
        drivers.append(job.start())
        read_lines(drivers[-1], 1)  # it has read the config, which the next start writes again
    for driver in drivers:
        report = json.loads(driver.communicate()[0])
        assert (culprits(report), outcomes(report)) == ([job.culprit], {"pass", "target"})
    assert set(Counter((job.folder / "built").read_text().splitlines()).values()) == {1}


def test_a_job_that_waits_for_anothers_build_makes_its_own_when_that_is_killed(job):
    """What is left of the killed build goes on writing, and has to miss."""
    spoil = 'while :; do echo "raise KeyError" >$BISECT_OUT/framework/__init__.py; sleep 0.01; done'
    build = f"sh build.sh; if mkdir {job.folder}/first; then {spoil}; fi; sleep 0.5; touch $BISECT_OUT/whole"
    job.settings["repos"] = {"pytorch": {"build": build}}
    with job.start() as first:
        eventually((job.folder / "first").exists)
        job.out = job.folder / "other"
        with job.start() as second:
            said = ""
            while "Looking for" not in said:
                said = read_lines(second, 1)
            with_its_children(first)
            report = json.loads(second.communicate()[0])
    assert (culprits(report), outcomes(report)) == ([job.culprit], {"pass", "target"})
    job.recovers()


@pytest.mark.parametrize("options", [[], ["--fresh"]], ids=["plain", "fresh"])
def test_a_second_job_on_one_output_folder_is_turned_away(job, options):
    job.write("gate/closed", "")
    job.settings = {"reproducer": {"setup": "while test -e gate/closed; do sleep 0.05; done", "mounts": ["gate"]}}
    with job.start() as first:
        said = read_lines(first, 4)
        second = subprocess.run(job.command(*options), capture_output=True, text=True)
        (job.folder / "gate/closed").unlink()
        said += first.communicate()[1]
    assert (first.returncode, second.returncode, "Another job is using" in second.stderr) == (0, 2, True)
    assert not (job.out / "earlier").exists()
    job.recovers(said)


# What a stretch of commits before the culprit does, and the outcome that it must get.
RUDENESS = {
    "forks daemons": ("os.system('(setsid sleep MARKER &); (nohup sleep MARKER &)')", "pass"),
    "reads standard input": ("sys.stdin.read()", "pass"),
    "ignores SIGTERM": ("os.system('trap \"\" TERM INT; sleep MARKER')", "timeout"),
    "prints without end": ("os.system('yes MARKER')", "timeout"),
    "exhausts memory": ("hoard = [b'x' * 2**20 for _ in range(1024)]", "other"),
}


@pytest.mark.parametrize("rudeness", RUDENESS)
def test_a_rude_reproducer(world, runtime, rudeness):
    marker = f"600.{uuid.uuid4().int}"
    code, outcome = RUDENESS[rudeness]
    limit = ""
    if rudeness == "exhausts memory":
        limit, runtime = (
            ("ulimit -v 500000; ", runtime) if runtime["engine"] == "local" else ("", runtime | {"memory": "128m"})
        )
    rude = world.xla.commit(run=f"import os, sys; {code.replace('MARKER', marker)}")
    world.xla.commit(run="pass")
    culprit = world.plant()
    job = {"reproducer": {"command": f"{limit}python repro.py", "timeout": "5s"}, "runtime": runtime}
    with subprocess.Popen(
        cli_command("try", world.config(**job), rude, "--out", world.out), stdin=subprocess.PIPE
    ) as tool:
        assert tool.wait() == 0  # with its standard input still open
    report = world.run(**job)
    assert (report["trials"][0]["outcome"], culprits(report), running_with(marker)) == (outcome, [culprit], [])
    assert max(log.stat().st_size for log in world.out.glob("logs/*")) < 273 << 20
    shutil.rmtree(world.out / "logs")


def test_when_memory_runs_out_the_kernel_takes_the_command_first(engine, tmp_path):
    script = "cat /proc/self/oom_score_adj; sleep 0.2; cat /proc/$PPID/oom_score_adj"
    engine.run(Command(script, Path("/"), engine.base_env, tmp_path / "log", 60))
    own, supervisors = map(int, (tmp_path / "log").read_text().split())
    assert supervisors < own == 1000
