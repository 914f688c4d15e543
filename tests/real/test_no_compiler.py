"""A Python commit, found with the published wheels and no compiler."""

import shutil
from pathlib import Path

import pytest

from bisect_xla.config import load_config
from bisect_xla.driver import Request

from ..support.world import culprits

pytestmark = pytest.mark.real

REPRODUCER = Path(__file__).parents[2] / "configs/reproducers/loader_len.py"
FIXED = "torch_xla/distributed/parallel_loader.py"


def copy_python(tree, package, repository):
    shutil.rmtree(repository.path / package, ignore_errors=True)
    for file in (tree / package).rglob("*.py"):
        if file.name != "version.py" or file.parent.name != package:
            (repository.path / file.relative_to(tree)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, repository.path / file.relative_to(tree))


def harmless(world, native):
    for name in ("core/xla_model.py", "runtime.py", "utils/utils.py"):
        with (world.xla.path / "torch_xla" / name).open("a") as file:
            file.write("# harmless\n")
        world.xla.commit(f"Comment on {name}")
    world.xla.commit("Write docs", files={"docs/notes.md": world.xla.git("rev-parse", "HEAD")})
    if native:
        world.xla.commit("Touch C++", files={"torch_xla/csrc/tensor.cpp": world.xla.git("rev-parse", "HEAD")})


@pytest.mark.parametrize("native", [False, True], ids=["among Python commits", "among native commits"])
def test_the_fix_of_loader_len(world, native):
    shutil.copy(REPRODUCER, world.folder / "repro.py")
    ends = {"good": "2.5.1", "bad": "2.5.0", "prebuilt": "pypi"}
    releases = load_config(world.config(**ends, repos=None, search={"depth": "release"}))
    with Request(releases, world.folder / "installs").open("exclusive") as job:
        new, old = (job.builds.ready(pair).trees["xla"] for pair in job.timeline.pairs)

    for repository, package in ((world.pytorch, "torch"), (world.xla, "torch_xla")):
        copy_python(old, package, repository)
        repository.commit("Release 2.5.0")
        repository.git("tag", "v2.5.0")
    harmless(world, native)
    copy_python(new, "torch", world.pytorch)
    world.pytorch.commit("Release 2.5.1")
    shutil.copy(new / FIXED, world.xla.path / FIXED)
    fix = world.xla.commit("Mend the length of a loader")
    harmless(world, native)
    for repository in (world.pytorch, world.xla):
        repository.git("tag", "v2.5.1")

    repos = {repo: {"build": None} for repo in ("pytorch", "xla")}
    report = world.run(**ends, repos=repos, search={"compile": False})
    assert (report["direction"], report["totals"]["builds"]) == ("fix", 0)
    if native:
        assert (report["reason_code"], report["likely"]["commit"], report["culprits"]) == (
            "unconfirmed_hybrid",
            fix,
            [],
        )
    else:
        assert culprits(report) == [fix]
