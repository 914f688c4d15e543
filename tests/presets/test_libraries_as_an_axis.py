"""When no commit explains why two releases differ, the libraries that they bring are searched."""

import json

import pytest

from ..support.packages import guilty
from ..support.release_world import ReleaseWorld
from ..support.world import cli, culprits


@pytest.fixture
def releases(tmp_path, index):
    world = ReleaseWorld(tmp_path, index)
    for number in range(1, 6):
        index.add("jaxlib", f"0.{number}", {"jaxlib.py": f"number = {number}"})
        index.add("jax", f"0.{number}", {"jax.py": ""}, requires=[f"jaxlib=={number / 10}"])
    world.release("2.8.0", requires=["jax==0.1"])
    world.python()
    return world


def test_the_guilty_jax_is_found_on_the_bad_sides_wheels(releases):
    releases.native()
    releases.release("2.9.0", requires=["jax==0.5"])
    releases.write("repro.py", "import torch_xla, jaxlib\nif jaxlib.number >= 3: raise ValueError('no')\n")
    report = releases.explain()
    assert (report["status"], culprits(report)) == ("found", [])
    assert guilty(report) == [("jax", "0.2", "0.3"), ("jaxlib", "0.2", "0.3")]
    assert (report["good"]["release"], report["workaround"]["pins"]) == ("2.9.0", ["jax==0.2", "jaxlib==0.2"])
    config, out = releases.folder / "job.yaml", ["--out", releases.out, "--json"]
    assert guilty(json.loads(cli("status", config, *out).stdout)) == guilty(report)
    assert json.loads(cli("try", config, "2.8.0", *out).stdout)["failures"] == 0


def test_libraries_that_differ_are_not_blamed_for_a_native_commit(releases):
    releases.native("def run(): raise ValueError('no')")
    releases.native()
    releases.release("2.9.0", requires=["jax==0.5"])
    report = releases.run()
    assert (report["status"], report["culprit_packages"]) == ("range", [])
    assert "The good side's versions do not mend the bad side" in report["caveats"][-1]
