"""A search among packages goes on among the commits of torch_xla or torch."""

import pytest

from ..support.packages import guilty
from ..support.release_world import ReleaseWorld, loader
from ..support.world import EXCEPTION, culprits

FILES = {"good": "good.txt", "bad": "bad.txt"}
FROM_SOURCE = {
    "repos": {"pytorch": {"url": "pytorch", "build": 'cp -r torch "$BISECT_OUT"'}},
    "search": {"compile": True},
}


@pytest.fixture
def releases(tmp_path, index):
    world = ReleaseWorld(tmp_path, index)
    for version in ("1.0", "2.0"):
        index.add("other", version, {"other.py": ""})
    world.release("2.8.0")
    return world


def test_a_guilty_torch_xla_leads_to_its_commit_with_the_other_packages_held(releases):
    releases.python()
    culprit = releases.xla.commit("The culprit", files=loader(f"import other; {EXCEPTION}"))
    releases.python()
    releases.release("2.9.0")
    releases.write("good.txt", "torch==2.8.0\ntorch_xla==2.8.0\nother==1.0\n")
    releases.write("bad.txt", "torch==2.9.0\ntorch_xla==2.9.0\nother==2.0\n")
    report = releases.run(**FILES)
    assert (report["status"], culprits(report)) == ("found", [culprit])
    assert guilty(report) == [("torch", "2.8.0", "2.9.0"), ("torch-xla", "2.8.0", "2.9.0")]


@pytest.fixture
def torch_alone(releases, index):
    """The job has no torch_xla, and pytorch's repository has the code of both releases."""
    pytorch, module = releases.pytorch, "torch/__init__.py"
    pytorch.git("tag", "v2.8.0", pytorch.commit(files={module: "def run():\n    pass\n"}))
    pytorch.commit()
    releases.culprit = pytorch.commit("The culprit", files={module: f"def run():\n    {EXCEPTION}\n"})
    pytorch.git("tag", "v2.9.0", pytorch.commit())
    releases.release("2.9.0", torch=EXCEPTION)
    releases.write("repro.py", "import other, torch\ntorch.run()\n")
    releases.write("good.txt", "torch==2.8.0\nother==1.0\n")
    releases.write("bad.txt", "torch==2.9.0\nother==2.0\n")
    return releases


def test_a_guilty_torch_leads_to_its_commit(torch_alone):
    report = torch_alone.run(**FILES, **FROM_SOURCE)
    assert (culprits(report), guilty(report)) == ([torch_alone.culprit], [("torch", "2.8.0", "2.9.0")])


def test_torch_xla_is_held_if_only_torch_is_guilty(torch_alone):
    torch_alone.pytorch.git("tag", "v2.8.1")
    torch_alone.release("2.8.1", torch=EXCEPTION)
    torch_alone.write("repro.py", "import torch, torch_xla\ntorch.run()\n")
    for side, version in (("good", "2.8.0"), ("bad", "2.8.1")):
        torch_alone.write(f"{side}.txt", f"torch=={version}\ntorch_xla==2.8.0\n")
    report = torch_alone.run(**FILES, **FROM_SOURCE)
    assert (culprits(report), guilty(report)) == ([torch_alone.culprit], [("torch", "2.8.0", "2.8.1")])


def test_without_a_compiler_the_release_of_torch_is_the_answer(torch_alone):
    report = torch_alone.run(**FILES)
    assert (report["status"], culprits(report), guilty(report)) == ("found", [], [("torch", "2.8.0", "2.9.0")])
    assert report["caveats"] == []
