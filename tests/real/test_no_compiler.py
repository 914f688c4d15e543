"""A Python commit, found from one line with the published wheels, no compiler and no history of pytorch."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from bisect_xla.config import load_config
from bisect_xla.driver import Request

from ..support.world import cli, culprits

pytestmark = pytest.mark.real

REPRODUCERS = Path(__file__).parents[2] / "configs/reproducers"
LOADER = "torch_xla/distributed/parallel_loader.py"


def installs(world, *releases):
    ends = {"good": releases[0], "bad": releases[-1], "prebuilt": "pypi"}
    config = load_config(world.config(**ends, repos=None, search={"depth": "release"}))
    with Request(config, world.folder / "installs").open("exclusive") as job:
        return [job.builds.ready(pair).trees["xla"] for pair in job.timeline.pairs if pair.release in releases]


def release(world, tree, version):
    """Commits the Python files of an installed torch_xla, and tags them."""
    for file in world.xla.path.glob("torch_xla/**/*.py"):
        file.unlink()
    for file in {*(tree / "torch_xla").rglob("*.py")} - {tree / "torch_xla/version.py"}:
        (world.xla.path / file.relative_to(tree)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, world.xla.path / file.relative_to(tree))
    world.xla.commit(f"Release {version}")
    world.xla.git("tag", f"v{version}")


def harmless(world, native):
    for name in ("core/xla_model.py", "runtime.py", "utils/utils.py"):
        with (world.xla.path / "torch_xla" / name).open("a") as file:
            file.write("# harmless\n")
        world.xla.commit(f"Comment on {name}")
    world.xla.commit("Write docs", files={"docs/notes.md": world.xla.git("rev-parse", "HEAD")})
    if native:
        world.xla.commit("Touch C++", files={"torch_xla/csrc/tensor.cpp": world.xla.git("rev-parse", "HEAD")})


def one_line(world, good, bad, script):
    subprocess.run(["git", "init", "--quiet", world.folder / "empty"], check=True)
    shutil.copy(REPRODUCERS / script, world.folder)
    settings = ["prebuilt=pypi", "runtime.engine=local", "search.compile=false"]
    settings += ["repos.pytorch.url=empty", "repos.xla.url=xla"]
    options = ["--good", good, "--bad", bad, "--json", *(word for each in settings for word in ("--set", each))]
    done = cli("run", *options, "--", "python", script, cwd=world.folder)
    report = json.loads(done.stdout)
    assert report["totals"]["builds"] == 0
    print(done.stderr, report["spent"])  # `pytest -s` shows where the time went
    return report


def named(report, native):
    """Among native commits, Python files alone can only point to the commit."""
    if not native:
        return culprits(report)
    assert (report["reason_code"], report["culprits"]) == ("unconfirmed_hybrid", [])
    return [report["likely"]["commit"]]


among = pytest.mark.parametrize("native", [False, True], ids=["among Python commits", "among native commits"])


@among
def test_the_break_of_loader_len_is_its_reland(world, native):
    old, new = installs(world, "2.4.0", "2.5.0")
    working, broken = ({LOADER: (tree / LOADER).read_text()} for tree in (old, new))
    release(world, old, "2.4.0")
    for _ in range(3):
        harmless(world, native)
    landing = world.xla.commit("Shard dictionaries (#1)", files=broken)
    for number in range(4):  # the trace points at these too, which leads the search to the first landing
        harmless(world, native)
        world.xla.commit("Comment", files={LOADER: f"{broken[LOADER]}# ParallelLoader._loader, {number}\n"})
    revert = world.xla.commit('Revert "Shard dictionaries" (#2)', files=working)
    reland = world.xla.commit("Shard dictionaries for the release (#3)", files=broken)
    harmless(world, native)
    release(world, new, "2.5.0")
    report = one_line(world, "2.4.0", "2.5.0", "loader_len.py")
    assert named(report, native) == [reland]
    assert [(each["landed"]["commit"], each["reverted"]["commit"]) for each in report["history"]] == [(landing, revert)]


@among
def test_the_fix_of_loader_len(world, native):
    old, new = installs(world, "2.5.0", "2.5.1")
    release(world, old, "2.5.0")
    harmless(world, native)
    fix = world.xla.commit("Mend the length of a loader", files={LOADER: (new / LOADER).read_text()})
    harmless(world, native)
    world.xla.git("tag", "v2.5.1")
    report = one_line(world, "2.5.1", "2.5.0", "loader_len.py")
    assert (report["direction"], named(report, native)) == ("fix", [fix])
