"""The built-in recipe, really run, on small repositories that have upstream's layout."""

import os
import random

import pytest
import yaml

from bisect_xla.commands import plan_job
from bisect_xla.config import load_config
from bisect_xla.driver import Request, run_job
from bisect_xla.model.errors import UsageError
from bisect_xla.model.pair import REPOS
from bisect_xla.model.progress import Progress
from bisect_xla.reports import as_json
from bisect_xla.storage import default_root

from ..support.bucket import serve_bucket
from ..support.projects import BACKEND, pyproject
from ..support.upstream_world import SYNC, UpstreamWorld
from ..support.world import Repository, culprits, outcomes


@pytest.fixture
def world(tmp_path, index):
    return UpstreamWorld(tmp_path, index)


class Notes(Progress):
    def __init__(self):
        self.said = []

    def note(self, text):
        self.said.append(text)


def plant(world):
    return world.edit(SYNC, "Read(c10_storage())", "Read(nullptr)")


@pytest.mark.docker
def test_from_dates_through_nightlies_to_a_commit(world):
    with serve_bucket() as bucket:
        for day in range(5):
            world.harmless("pytorch", "native")
            world.harmless("xla", "python")
            if day == 2:
                culprit = plant(world)
            world.harmless("xla", "native")
            for name, data in world.nightly().items():
                bucket.put(name, data)
            world.harmless("pytorch", "python")
            world.harmless("xla", "native")
            world.next_day()
        runtime = {"engine": "docker", "image": os.environ["BISECT_XLA_TEST_IMAGE"]}
        report = world.run(good="2025-04-20", bad="2025-04-24", prebuilt=bucket.url, runtime=runtime)
    assert (report["status"], culprits(report)) == ("found", [culprit])
    assert report["failure"]["frames"][0] == "torch_xla::Read"
    assert report["trials"][0]["nightly"] == "2025-04-24"
    assert not any(report[side][way] for side in ("good", "bad") for way in ("nightly", "over"))
    assert bucket.listings > 2 and len(bucket.downloads()) < len(bucket.objects)
    [builds] = default_root().glob("v1/compilers/*/bazel-disk/builds")
    places = builds.read_text().splitlines()
    assert len(places) > 1 and len(set(places)) == 1 and places[0].endswith(" 1")  # one path, and the era's ABI


def test_a_range_of_python_commits_costs_one_build_of_each(world):
    for repo in REPOS * 2:
        world.harmless(repo, "python")
        world.harmless(repo, "inert")
    culprit = world.edit("torch_xla/__init__.py", "_XLAC.Sync()", "_XLAC.Sync() / 0")
    world.harmless("pytorch", "python")
    report = world.run()
    assert (culprits(report), report["totals"]["builds"]) == ([culprit], 2)


def test_pytorch_keeps_its_recipe_beside_another_plug_in(world, index):
    packaging = {"pyproject.toml": pyproject("plugin", ["torch"], build=["torch"]), "backend.py": BACKEND}
    files = {**packaging, "prepare.py": "import torch", "plugin/__init__.py": "import torch\nsize = len(torch.ones(2))"}
    plugin = Repository(world.folder / "plugin", "plugin", None, files=files, when=world.now)
    world.harmless("pytorch", "native")
    source = (world.pytorch.path / "torch/__init__.py").read_text()
    culprit = world.change("pytorch", {"torch/__init__.py": source.replace("[1] * size", "[1] * size + None")})
    world.harmless("pytorch", "python")
    world.write("repro.py", "import plugin")
    config = yaml.safe_load(world.config(prebuilt="pypi").read_text())
    config["repos"] = {"pytorch": config["repos"]["pytorch"], "plugin": {"url": "plugin", "against": ["pytorch"]}}
    world.write(
        "job.yaml",
        yaml.safe_dump(config | {"good": {"pytorch": world.pytorch.first, "plugin": plugin.first}}, sort_keys=False),
    )
    report = as_json(run_job(load_config(world.folder / "job.yaml"), world.out))
    assert (culprits(report), list(report["bad"]["versions"])) == ([culprit], ["pytorch", "plugin"])
    assert not any("torch" in path for path in index.requests)


@pytest.mark.parametrize("seed", range(2))
def test_a_pair_made_by_reuse_is_file_for_file_a_clean_build(world, seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    for _ in range(8):
        repo = chance.choice(REPOS)
        package = getattr(world, repo).path / {"pytorch": "torch", "xla": "torch_xla"}[repo]
        file = package / chance.choice(["a.py", "b.py", "deep/a.py", "deep/er/b.py"])
        if file.exists() and chance.random() < 0.6:
            file.rename(file.with_stem("moved")) if chance.random() < 0.3 else file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"VALUE = {chance.random()}\n")
        world.harmless(repo, chance.choice(["inert"] * 6 + ["native"]))

    def installs(cache, positions):
        monkeypatch.setenv("BISECT_XLA_CACHE", str(tmp_path / cache))
        with Request(load_config(world.config()), tmp_path / cache / "out").open("exclusive") as job:
            for position in positions:
                ready = job.builds.ready(job.timeline.pairs[position])
                listing = {
                    file.relative_to(tree): file.is_file() and file.read_bytes()
                    for tree in ready.trees.values()
                    for file in tree.rglob("*")
                    if file.name != "version.py"
                }
                yield position, ready.variant, listing

    reused = [made for made in installs("shared", chance.sample(range(9), 9)) if made[1] == "overlay"]
    assert len(reused) >= 3
    for position, _, listing in reused[:3]:
        assert list(installs(f"clean{position}", [position])) == [(position, "exact", listing)]


@pytest.mark.parametrize("given_as", ["commit", "file"])
def test_a_patch_goes_only_to_the_commits_that_need_it(world, given_as):
    world.harmless("xla", "native")
    breaker = world.edit(SYNC, '"c10/storage.h"', '"c10/gone.h"', "Break the build")
    world.harmless("xla", "native")
    culprit = plant(world)
    mended = world.edit(SYNC, '"c10/gone.h"', '"c10/storage.h"', "Mend the build")
    if given_as == "commit":
        blocked = world.run()
        assert (blocked["status"], outcomes(blocked)) == ("range", {"pass", "target", "unbuildable"})
        assert "fatal error: c10/gone.h: No such file" in (world.out / "report.md").read_text()
        patch = {"repo": "xla", "commit": mended, "since": breaker}
    else:
        (world.folder / "fix.diff").write_text(world.xla.git("show", "-U1", mended) + "\n\n", newline="\r\n")
        patch = "fix.diff"
    report = world.run(patches=[patch])
    assert culprits(report) == [culprit]
    needy = world.xla.git("rev-list", f"{breaker}^..{mended}^").split()
    assert all(bool(trial["patches"]) == (trial["xla"] in needy) for trial in report["trials"])


def test_a_file_that_is_no_patch(world):
    plant(world)
    with pytest.raises(UsageError, match=r"patches: .*repro\.py is no patch"):
        world.run(patches=["repro.py"])


def test_a_network_fault_in_a_build_is_tried_again(world):
    once = world.folder / "failed once"
    fault = "ERROR: Error downloading [https://example.invalid/xla.tar.gz]: Unknown host: example.invalid"
    prologue = f"if not os.path.exists({str(once)!r}):\n    open({str(once)!r}, 'w')\n    sys.exit({fault!r})\n"
    world.xla.first = world.edit("setup.py", "subprocess.run(", f"{prologue}subprocess.run(")
    culprit = plant(world)
    report = world.run()
    assert (culprits(report), outcomes(report)) == ([culprit], {"infrastructure", "target", "pass"})


def test_a_small_machine_is_told_before_the_build(world, monkeypatch):
    plant(world)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    notes = Notes()
    with Request(load_config(world.config()), world.out, notes).open("exclusive") as job:
        assert not notes.said
        job.builds.ready(job.timeline.pairs[0])
    assert ["1 cores, of 16 advised" in text for text in notes.said] == [True]


def test_an_older_era_is_refused_before_any_build(world):
    world.xla.git("commit", "--amend", "--no-edit", when=1_680_000_000)
    world.xla.first = world.xla.git("rev-parse", "HEAD")
    plant(world)
    with pytest.raises(UsageError, match="good: the built-in recipe builds xla from 2023-04-25 on"):
        world.run()
    assert not list(world.out.glob("logs/*"))
    assert "2023-04-25" in plan_job(Request(load_config(world.config()), world.out)).obstacle


def test_the_first_release_did_not_lay_torchax_over_wheels(world):
    world.publish_nightly()
    world.harmless("xla", "python")
    world.change("xla", {"torchax/torchax/__init__.py": ""})
    with Request(load_config(world.config(prebuilt="wheels")), world.out).open("exclusive") as job:
        pairs = [pair.laid_over(job.timeline.prebuilt[0]) for pair in job.timeline.pairs]
        assert [bool(job.builds.distrusts(pair)) for pair in pairs] == [False, False, True]


def test_torchax_is_laid_over_a_build_and_scripts_cost_nothing(world):
    world.write("repro.py", "import torchax\nassert torchax.WORKS\n")
    world.xla.first = world.change("xla", {"torchax/torchax/__init__.py": "WORKS = True\n"})
    idle = [world.change("xla", {path: "# harmless\n"}) for path in ("scripts/a.py", ".gitignore", "torchax/format.sh")]
    culprit = world.change("xla", {"torchax/torchax/__init__.py": "WORKS = False\n"})
    report = world.run()
    assert (culprits(report), report["totals"]["builds"]) == ([culprit], 2)
    native = [
        world.change("xla", {path: "# harmless\n"}) for path in (".bazelrc", ".bazelversion", "torchax/torchax/a")
    ]
    with Request(load_config(world.config()), world.folder / "other").open("exclusive") as job:
        assert job.builds.inert(job.timeline.commits) == set(idle)
        assert job.builds.changing_python(job.timeline.commits).isdisjoint(native)
