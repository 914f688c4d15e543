"""How a PAIR is named, and the commands at release depth."""

import re

import pytest

from bisect_xla.commands import job_status, plan_job
from bisect_xla.commands.mark import mark_pair
from bisect_xla.commands.pair_names import find_pair
from bisect_xla.commands.scan import scan_job
from bisect_xla.commands.try_ import try_pair
from bisect_xla.config import load_config
from bisect_xla.driver import Request
from bisect_xla.engines.guest.describe_python import shared_library
from bisect_xla.model.errors import UsageError
from bisect_xla.model.pair import Pair

from ..support.world import EXCEPTION

pytestmark = pytest.mark.in_memory


def test_the_names_of_pairs(world):
    pytorch, xla = world.pytorch, world.xla
    too_old, xla.first = xla.first, xla.commit()
    p1, x1, p2 = pytorch.commit(), xla.commit(), pytorch.commit()
    xla.git("checkout", "-q", "-b", "side")
    merged = xla.commit()
    xla.git("checkout", "-q", "main")
    xla.git("merge", "--no-ff", "-m", "Merge", "side", when=2_000_000_000)
    merge = xla.git("rev-parse", "HEAD")
    for repository, tag, sha in [(xla, "suspect", x1), (xla, "v2.6.0", x1), (pytorch, "v2.6.0", p2)]:
        repository.git("tag", tag, sha)
    accepted = {
        "good": Pair(pytorch.first, xla.first),
        "bad": Pair(p2, merge),
        p1[:7].upper(): Pair(p1, xla.first),
        "suspect": Pair(p1, x1),
        "xla:side~1": Pair(p1, x1),
        "plugin:suspect": Pair(p1, x1),
        merged[:10]: Pair(p2, merge),
        "2.6": Pair(p2, x1),
        Pair(pytorch.first, merge).label: Pair(pytorch.first, merge),
        f"pytorch {p2[:10]} + plugin {x1[:10]}": Pair(p2, x1),
    }
    with Request(load_config(world.config(repos={"xla": {"name": "plugin"}})), world.out).open("snapshot") as job:
        too_new = xla.commit()
        assert {name: find_pair(job, name) for name in accepted} == accepted
        refused = {
            "nonesuch": "names no commit, tag or branch. Write good, bad,",
            "": "names no pair",
            "main": "ambiguous: both repositories have it. Write pytorch:main or xla:main",
            too_old: "outside this job",
            too_new: "outside this job",
            f"{x1}+{p1}": "names no commit of pytorch",
            f"xla:{p1}": "names no commit",
        }
        for name, message in refused.items():
            with pytest.raises(UsageError, match=re.escape(message)):
                find_pair(job, name)


def test_in_the_search_for_a_fix_a_commit_means_its_oldest_pair(world):
    fix, newest = world.xla.commit(), world.pytorch.commit()
    oldest = {"pytorch": world.pytorch.first, "xla": world.xla.first}
    config = load_config(world.config(good=None, bad=oldest, search={"find": "fix"}))
    with Request(config, world.out).open("snapshot") as job:
        assert (find_pair(job, fix), find_pair(job, newest)) == (Pair(world.pytorch.first, fix), Pair(newest, fix))
        with pytest.raises(UsageError, match="has no good end"):
            find_pair(job, "good")


@pytest.fixture
def releases(world, index):
    """Makes a request about four releases, of which the second and the last fail."""
    if shared_library() is None:
        pytest.skip("releases need a Python with a shared libpython")
    index.add_dependencies()
    for version, run in {"2.5.0": "pass", "2.6.0": EXCEPTION, "2.7.0": "pass", "2.8.0": EXCEPTION}.items():
        index.add_torch(version)
        index.add_torch_xla(version, run)
    world.write("repro.py", "import torch_xla\ntorch_xla.run()")
    job = {"good": None, "bad": "2.8", "repos": None, "prebuilt": "pypi", "search": {"depth": "release"}}
    return lambda **changes: Request(load_config(world.config(**job | changes)), world.out)


def test_a_plan_installs_no_release_even_to_learn_its_commit(releases, index, world):
    repos = {"pytorch": None, "xla": {"url": "xla", "build": None}}
    plan = plan_job(releases(repos=repos, reproducer={"source": {"paths": ["build.sh"]}})).to_json()
    assert [(pair["release"], pair["prebuilt"]) for pair in plan["pairs"]] == [(f"2.{n}.0", True) for n in range(5, 9)]
    assert (plan["good"], plan["builds"]) == (None, {"release": {"distinct": 4, "cached": 0}})
    assert not any(".whl" in path for path in index.requests) and not world.out.exists()


def test_releases_are_tried_marked_and_scanned(releases):
    assert try_pair(releases(), "v2.6", 2).now.failures == 2
    with pytest.raises(UsageError, match=r"not a release of this job\. Write good, bad, or one of 2\.5\.0, 2\.6\.0,"):
        mark_pair(releases(), "2.4", "skipped")
    mark_pair(releases(), "2.5.0", "skipped")
    scan = scan_job(releases(), runs=2)
    assert [(record.failures, record.runs) for record in scan.pairs] == [(0, 0), (2, 2), (0, 2), (2, 2)]
    assert [(change.appears, change.newer.release) for change in scan.changes] == [(False, "2.7.0"), (True, "2.8.0")]
    assert job_status(releases()).pairs == scan.pairs
