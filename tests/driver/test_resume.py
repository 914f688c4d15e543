"""Stopping and continuing."""

import contextlib
import os
import signal
import subprocess
import uuid
from pathlib import Path

import docker
import pytest

from bisect_xla.engines.container import JOB_LOCK_LABEL
from bisect_xla.journal import Journal
from bisect_xla.model.errors import UsageError

from ..support.processes import eventually, running_with
from ..support.world import EXCEPTION, culprits


def containers_of(cache):
    with contextlib.closing(docker.from_env()) as client:
        return [c for c in client.api.containers(all=True) if c["Labels"].get(JOB_LOCK_LABEL, "").startswith(cache)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_job_leaves_nothing_running_and_continues(world, runtime, stop):
    marker, cache = f"600.{uuid.uuid4().int}", os.environ["BISECT_XLA_CACHE"]
    culprit = world.plant()
    world.write("gate/closed", marker)
    # The bad end is run to the end; the first pass then hangs for as long as the gate is closed.
    command = "python repro.py && if test -e gate/closed; then setsid -w sleep $(cat gate/closed); fi"
    job = {"reproducer": {"command": command, "mounts": ["gate"]}, "runtime": runtime}

    def with_default_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it

    with subprocess.Popen(
        world.command(**job), stderr=subprocess.PIPE, text=True, preexec_fn=with_default_signals
    ) as driver:
        eventually(lambda: running_with(marker))
        driver.send_signal(stop)
        said = driver.stderr.read()
    eventually(lambda: not running_with(marker))
    if runtime["engine"] == "docker":
        eventually(lambda: not containers_of(cache))
    if stop != signal.SIGKILL:
        assert (driver.returncode, world.report()["status"]) == (130, "interrupted")
        assert "Run the same command again" in said

    finished_logs = sorted(world.out.glob("logs/*-run-*"))[:2]
    (world.folder / "gate/closed").unlink()
    report = world.run(**job)
    assert culprits(report) == [culprit]
    assert [world.out / trial["log"] for trial in report["trials"][:2]] == finished_logs
    assert list(Path(cache).glob("*/scratch/*")) == []


def test_a_finished_job_does_no_more_work_although_latest_has_moved(world):
    world.plant()
    first = world.run()
    world.xla.commit(run="pass")
    assert world.run() == first


def test_fresh_starts_over_and_keeps_the_old_record(world):
    world.plant()
    first = world.run()
    world.xla.commit(run="pass")
    assert world.run(fresh=True)["status"] == "not_reproduced"
    assert all((world.out / "earlier/1" / name).exists() for name in ("report.json", first["trials"][0]["log"]))


@pytest.mark.parametrize("change", ["script", "env"])
def test_verdicts_are_not_reused_for_another_reproducer(world, change):
    world.plant(f"import os\nif 'CALM' not in os.environ: {EXCEPTION}")
    assert world.run()["status"] == "found"
    if change == "script":
        world.write("repro.py", "pass")
    assert world.run(reproducer={"env": {"CALM": 1} if change == "env" else {}})["status"] == "not_reproduced"


def test_an_end_that_did_not_build_is_tried_again(world):
    culprit = world.plant()
    recipe = {"xla": {"build": f"test -e {world.folder}/compiler && sh build.sh"}}
    assert world.run(repos=recipe)["reason_code"] == "untestable"
    world.write("compiler", "")
    assert culprits(world.run(repos=recipe)) == [culprit]


def test_an_end_that_was_skipped_is_tried_again(world):
    culprit = world.plant()
    reproducer = {"command": f"test -e {world.folder}/data || exit 125; python repro.py"}
    assert world.run(reproducer=reproducer)["reason_code"] == "untestable"
    world.write("data", "")
    assert culprits(world.run(reproducer=reproducer)) == [culprit]


def test_reports_that_cannot_be_written_lose_nothing(world):
    culprit = world.plant()
    (world.out / "report.json").mkdir(parents=True)
    stopped = world.run()
    (world.out / "report.json").rmdir()
    report = world.run()
    assert (stopped["status"], culprits(report), report["trials"]) == ("infrastructure", [culprit], stopped["trials"])


def test_two_jobs_cannot_share_an_output_folder(world):
    with contextlib.closing(Journal(world.out)), pytest.raises(UsageError, match="Another job is using"):
        world.run()
