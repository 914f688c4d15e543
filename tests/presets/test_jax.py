"""A torch_xla that requires JAX passes without it, and for no good reason."""

import contextlib
import json
import sqlite3

import pytest
from packaging.version import Version

from bisect_xla.config import load_config
from bisect_xla.driver import Request
from bisect_xla.model.pair import Pair
from bisect_xla.presets.pytorch_xla import jax

from ..support.upstream_world import UpstreamWorld
from ..support.world import cli, culprits

INIT = "torch_xla/__init__.py"
# As in upstream's data loader, a thread dies of the import, and the loop over the batches then has nothing to do.
LOADER = """
def loader():
    import threading
    batches = []
    thread = threading.Thread(target=lambda: batches.append(__import__("jax")))
    thread.start()
    thread.join()
    return batches
"""


@pytest.fixture
def world(tmp_path, index):
    world = UpstreamWorld(tmp_path, index)
    world.write("repro.py", "import torch_xla\nfor batch in torch_xla.loader():\n    torch_xla.sync()\n")
    world.xla.first = world.edit(INIT, "def sync", "def loader():\n    return [1]\n\n\ndef sync", "Add a loader")
    for version in ("0.6.0", "0.6.1", "0.7.0"):
        index.add("jax", version, {"jax.py": ""}, requires=[f"jaxlib=={version}"])
        index.add("jaxlib", version)
    return world


def require_jax(world, *pins):
    world.edit("setup.py", '"absl-py"', ", ".join(map(repr, ["absl-py", *pins])), "Require JAX")
    return world.edit(INIT, "def sync", f"{LOADER}\n\ndef sync", "Use JAX")


def plant(world):
    return world.edit(INIT, "_XLAC.Sync()", "_XLAC.Sync() / 0")


@pytest.mark.parametrize("pinned_by", ["number", "url"])
def test_a_nightly_that_is_gone_gives_way_to_the_nearest_stable_version(world, index, pinned_by):
    form = "{0}==0.6.2.dev20250605" if pinned_by == "number" else "{0} @ {1}/{0}-0.6.2.dev20250605-py3-none-any.whl"
    world.xla.first = require_jax(world, *(form.format(name, index.url) for name in jax.NAMES))
    culprit = plant(world)
    done = cli("run", world.config(), "--out", world.out, "--json")
    assert culprits(json.loads(done.stdout)) == [culprit]
    assert done.stderr.count("the nearest stable one is used: 0.6.1") == 1


def test_python_that_requires_it_has_it_over_a_wheel_that_does_not(world):
    world.publish_nightly()
    require_jax(world, "jax==0.6.0")
    plant(world)
    config = load_config(world.config(prebuilt="wheels", search={"compile": False}))
    with Request(config, world.out).open("exclusive") as job:
        nightly = job.timeline.prebuilt[0]
        pair = job.timeline.pairs[-1].laid_over(nightly)
        assert "ZeroDivisionError" in job.attempt(pair).reading.failure.headline
        assert [job.runner.installed(each, "jax") for each in (nightly, pair)] == [None, "0.6.0"]


def test_which_of_the_first_releases_trials_are_distrusted(world):
    def reasons(**changes):
        with Request(load_config(world.config(prebuilt="wheels", **changes)), world.out).open("exclusive") as job:
            plain, with_jax = job.timeline.prebuilt.values()
            for nightly in (plain, with_jax):
                job.builds.ready(nightly)
            laid_over = [with_jax.laid_over(plain), plain.laid_over(with_jax)]
            built = [plain.from_source, with_jax.from_source, Pair(plain.pytorch, with_bazel)]
            found = map(job.builds.distrusts, [plain, with_jax, *laid_over, *built])
            return [reason and ("jax" if "JAX" in reason else "bazel") for reason in found]

    world.publish_nightly()
    require_jax(world, "jax==0.6.0")
    world.next_day()
    world.publish_nightly()
    with_bazel = world.change("xla", {"WORKSPACE": ""})
    assert reasons() == [None, "jax", "jax", "jax", None, "jax", "bazel"]
    assert reasons(reproducer={"requirements": ["jax"]}) == [*[None] * 6, "bazel"]


def test_a_continued_job_makes_the_distrusted_trials_again_and_keeps_the_others(world):
    culprit = plant(world)
    with_jax = require_jax(world, "jax==0.6.0")
    first = world.run()["trials"]
    with contextlib.closing(sqlite3.connect(world.out / "journal.sqlite")) as journal, journal:
        journal.execute("UPDATE attempts SET attempt = json_remove(attempt, '$.recipe')")  # as 0.1.0 wrote them
    report = world.run()
    kept = {trial["log"] for trial in report["trials"]}
    assert culprits(report) == [culprit] and any("ran without the JAX" in note for note in report["caveats"])
    assert all(trial["log"] not in kept for trial in first if trial["xla"] == with_jax)
    assert all(trial["log"] in kept for trial in first if trial["xla"] in (culprit, world.xla.first))


def test_the_nearest_stable_versions():
    published = map(Version, ["0.5.3", "0.6.0", "0.6.1", "0.6.2", "0.7.0rc1", "0.7.0"])
    nearest = jax.nearest_stable(Version("0.6.1.dev20250424"), published)
    assert list(map(str, nearest)) == ["0.6.1", "0.6.0", "0.6.2", "0.5.3", "0.7.0"]
