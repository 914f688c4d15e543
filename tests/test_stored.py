"""What each release has stored, which every later one has to open whole. Never edit a folder of tests/stored."""

import contextlib
import json
import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest

from bisect_xla import api
from bisect_xla.demo import write_demo
from bisect_xla.driver import job
from bisect_xla.engines.local import LocalEngine
from bisect_xla.packages import find_python
from bisect_xla.storage import default_root

from .support.world import cli


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda release: release.name)
def stored(request, tmp_path):
    """The demo's config, as it was run in Docker, with its output folder."""
    write_demo(tmp_path, image="unused")
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return tmp_path / "config.yaml", tmp_path / "out", json.loads((request.param / "out/report.json").read_text())


def holds(new, old):
    """Fields may have been added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_its_reports_are_made_again(stored):
    config, out, report = stored
    for file in out.glob("report.*"):
        file.unlink()
    assert holds(json.loads(cli("report", config, "--out", out, "--json").stdout), report)
    assert report["culprits"][0]["commit"][:10] in (out / "report.html").read_text()


def test_it_is_continued_with_every_trial_mark_and_check(stored, monkeypatch):
    """This machine poses as the image, which is long gone. Any new trial would show in the report."""
    config, out, report = stored
    environment = report["environment"]

    def as_the_image(_choice, _runtime, scratch):
        engine = LocalEngine(scratch)
        engine.identity = environment["image_id"]
        return engine

    def as_its_python(engine, _command):
        own = {"executable": "/usr/bin/python3.11", "version": environment["python"], "machine": "x86_64"}
        return replace(find_python(engine, None), **own)

    monkeypatch.setattr(job, "open_engine", as_the_image)
    monkeypatch.setattr(job, "find_python", as_its_python)
    assert report["marks"] and report["explain"]
    assert holds(json.loads(json.dumps(api.as_json(api.status(config, out).result))), report)


@pytest.mark.parametrize("command", ["run", "report"])
@pytest.mark.parametrize("newer", ["journal.sqlite", "report.json"])
def test_a_newer_format_is_refused_and_left_alone(stored, newer, command):
    config, out, report = stored
    if newer == "report.json":
        (out / newer).write_text(json.dumps(report | {"schema": 99}))
    else:
        with contextlib.closing(sqlite3.connect(out / newer)) as db:
            db.execute("PRAGMA user_version = 99")
    before = (out / newer).read_bytes()
    done = cli(command, config, "--out", out)
    assert (done.returncode, f"{newer} has format 99, from a newer bisect-xla" in done.stderr) == (2, True)
    assert (out / newer).read_bytes() == before


def test_a_newer_cache_is_neither_used_nor_pruned(world):
    world.plant()
    builds = world.run()["totals"]["builds"]
    (default_root() / "v1").rename(default_root() / "v99")
    files = set(default_root().glob("v99/**/*"))
    assert world.run(fresh=True)["totals"]["builds"] == builds
    assert cli("cache", "prune", "--max-size", "0").returncode == 0
    assert (set(default_root().glob("v99/**/*")), list(default_root().glob("v1/builds/*"))) == (files, [])
