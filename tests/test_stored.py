"""What each release has stored, which every later one has to open whole. Never edit a folder of tests/stored."""

import contextlib
import json
import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest

from bisect_xla import api
from bisect_xla.builds import BuildContext
from bisect_xla.config import load_config
from bisect_xla.demo import write_demo
from bisect_xla.driver import opening
from bisect_xla.engines.local import LocalEngine
from bisect_xla.journal import Journal
from bisect_xla.model.progress import Progress
from bisect_xla.packages import Python, find_python
from bisect_xla.presets.pytorch_xla import preset
from bisect_xla.presets.pytorch_xla.builds import UpstreamBuilds
from bisect_xla.presets.pytorch_xla.outline import outline
from bisect_xla.presets.pytorch_xla.release_installs import ReleaseBuilds
from bisect_xla.presets.pytorch_xla.sources import Sources
from bisect_xla.storage import Scratch, default_root, digest

from .support.world import cli, merged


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

    monkeypatch.setattr(opening, "open_engine", as_the_image)
    monkeypatch.setattr(preset, "find_python", as_its_python)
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


# The digests are those that version 0.1.0 computes.
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "84c0b91acf764ffdfe96a408"),
        ({"good": "2023-06-01", "bad": "2024-01-01"}, "863b80f732d5df073ab47ce2"),
        ({"repos": {"xla": {"build_env": {"DEBUG": "1"}, "inert_paths": ["/notes/"]}}}, "2171d9c698eae6d0684b9b07"),
        (
            {"repos": {"pytorch": {"build": "make"}}, "reproducer": {"requirements": ["numpy>=2"]}},
            "1ff0f85fe0c08e92e3b67af8",
        ),
    ],
)
def test_mending_the_built_in_recipe_leaves_the_name_of_the_experiment_alone(changes, expected, tmp_path, cache):
    usual = {"good": "2025-01-01", "bad": "latest", "prebuilt": "pypi", "reproducer": {"command": "true"}}
    (tmp_path / "config.yaml").write_text(json.dumps(merged(usual, changes)))
    config, progress = load_config(tmp_path / "config.yaml"), Progress()
    python = Python("python3", "/usr/bin/python3.11", "3.11.2", "x86_64", "2.36", None, [], {})
    with contextlib.closing(Scratch(cache)) as scratch:
        engine, sources = LocalEngine(scratch), Sources(config, cache, progress)
        engine.identity = "an image"
        context = BuildContext(engine, cache, Journal(tmp_path, access="snapshot"), progress)
        builds = UpstreamBuilds(config, sources, None, python, context, outline(config, sources).newest)
    releases = ReleaseBuilds(sources.releases, None, python, context)
    assert digest(builds.identity, releases.identity, builds.warm_up) == expected
