import contextlib
import subprocess
from itertools import pairwise

import pytest

from bisect_xla.config import End
from bisect_xla.history import Mirror, build_timeline, check_out
from bisect_xla.model.errors import UsageError
from bisect_xla.model.pair import REPOS, Pair
from bisect_xla.model.progress import Progress

from ..support.world import START


@pytest.fixture
def timeline(world, cache):
    def timeline(good=None, bad=None, find=None, url="{}"):
        mirrors = {repo: Mirror(repo, url.format(world.folder / repo), None, cache, Progress()) for repo in REPOS}
        good = good or End(pytorch=world.pytorch.first, xla=world.xla.first)
        return build_timeline(mirrors, good, bad or End("latest"), find)

    return timeline


def shas(timeline):
    return [commit.sha for commit in timeline.commits]


def test_neighbours_differ_by_one_commit_in_order_of_time(world, timeline):
    made = [repo.commit() for repo in (world.xla, world.pytorch, world.pytorch, world.xla, world.pytorch)]
    line = timeline()
    assert shas(line) == made
    for (before, after), commit in zip(pairwise(line.pairs), line.commits, strict=True):
        assert [repo for repo in REPOS if before.commit(repo) != after.commit(repo)] == [commit.repo]
        assert after.commit(commit.repo) == commit.sha


def test_a_clock_that_ran_backwards_does_not_reorder_a_repository(world, timeline):
    made = [world.xla.commit(when=START + hours * 3600) for hours in (9, 3, 3, 7)]
    assert shas(timeline()) == made


def test_a_merge_is_one_step(world, timeline):
    world.xla.git("checkout", "-qb", "side")
    world.xla.commit(files={"a": ""})
    world.xla.git("checkout", "-q", "main")
    on_main = world.xla.commit(files={"b": ""})
    world.xla.git("merge", "side", "-m", "Merge", when=START + 99_999)
    assert shas(timeline()) == [on_main, world.xla.git("rev-parse", "HEAD")]


def test_the_path_from_a_release_branch_goes_back_before_it_goes_forward(world, timeline):
    world.xla.git("checkout", "-qb", "release")
    picked = [world.xla.commit(), world.xla.commit()]
    world.xla.git("checkout", "-q", "main")
    newer = world.xla.commit()
    line = timeline(good=End(pytorch="main", xla="release"))
    assert [(c.sha, c.removed) for c in line.commits] == [(picked[1], True), (picked[0], True), (newer, False)]
    assert [pair.xla for pair in line.pairs] == [picked[1], picked[0], world.xla.first, newer]


def test_an_older_bad_end_means_a_fix(world, timeline):
    made = world.pad(3)
    old = End(pytorch=world.pytorch.first, xla=world.xla.first)
    line = timeline(good=End("latest"), bad=old)
    assert (line.direction, shas(line)) == ("fix", made[::-1])
    assert line.pairs[-1] == Pair(world.pytorch.first, world.xla.first)
    with pytest.raises(UsageError, match="swap the ends"):
        timeline(good=End("latest"), bad=old, find="regression")


def test_a_date_is_the_last_pair_of_that_day(world, timeline):
    last_of_the_day = world.xla.commit(when=START + 86_399)
    world.xla.commit(when=START + 86_400)
    assert timeline(good=End("2025-01-01")).pairs[0] == Pair(world.pytorch.first, last_of_the_day)
    with pytest.raises(UsageError, match="no commit that old"):
        timeline(good=End("2024-12-31"))


def test_one_ref_finds_its_partner_by_time(world, timeline):
    partner, named, _ = world.pytorch.commit(), world.xla.commit(), world.pytorch.commit()
    assert timeline(good=End(xla=named)).pairs[0] == Pair(partner, named)


@pytest.mark.parametrize("url", ["{}", "file://{}"])
def test_refs_are_whatever_git_resolves(world, timeline, url):
    for repo in (world.pytorch, world.xla):
        repo.git("tag", "-a", "v1.0", "-m", "1.0")
    world.xla.git("checkout", "-q", "--detach")
    proposed = world.xla.commit()
    world.xla.git("update-ref", "refs/pull/7/head", proposed)
    world.xla.git("checkout", "-q", "main")
    kept, _ = world.pytorch.commit(), world.pytorch.commit()
    line = timeline(good=End("1.0"), bad=End(pytorch="HEAD~1", xla="pull/7/head"), url=url)
    assert (line.pairs[0], line.pairs[-1]) == (Pair(world.pytorch.first, world.xla.first), Pair(kept, proposed))


@pytest.mark.parametrize("ref", ["nope", "--all", "--upload-pack=false", "^main", "main:build.sh"])
def test_a_ref_that_names_no_commit(timeline, ref):
    with pytest.raises(UsageError, match="has no commit, tag or branch"):
        timeline(bad=End(pytorch="main", xla=ref))


def test_the_users_clone_is_not_touched_even_from_a_git_hook(world, timeline, monkeypatch):
    world.pad(2)
    monkeypatch.setenv("GIT_DIR", str(world.xla.path / ".git"))

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in world.xla.path.rglob("*")}

    before = snapshot()
    timeline()
    assert snapshot() == before


@pytest.fixture
def mirror(world, cache):
    with contextlib.closing(Mirror("xla", world.xla.path.as_uri(), None, cache, Progress())) as mirror:
        yield mirror


def test_look_ups_share_one_process_until_the_mirror_is_closed(world, mirror):
    assert mirror.find("main") == world.xla.first
    process = mirror.objects.cat_file_header.proc
    assert (mirror.has("nothing"), mirror.has("main")) == (False, True)
    assert mirror.objects.cat_file_header.proc is process
    mirror.close()
    assert process.poll() is not None


def test_a_look_up_survives_the_death_of_its_process(mirror):
    assert mirror.has("main")
    process = mirror.objects.cat_file_header.proc
    process.kill()
    process.wait()
    assert mirror.has("main")


@pytest.mark.parametrize("ref", ["main\nmain", "a b", "main@{upstream}", "main@{99}", "main:build.sh", "\udcff"])
def test_a_ref_that_names_no_commit_leaves_later_look_ups_right(world, mirror, ref):
    assert (mirror.has(ref), mirror.find("main"), mirror.has("nothing")) == (False, world.xla.first, False)


def test_an_interrupted_look_up_does_not_answer_the_next_one(mirror, monkeypatch):
    def interrupted(git, name):
        git.cat_file_header.stdin.write(b"main\n")
        raise KeyboardInterrupt

    assert mirror.has("main")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(mirror.objects), "get_object_header", interrupted)
        mirror.has("main")
    assert not mirror.has("nothing")


def test_a_commit_survives_a_force_push(world, cache, tmp_path):
    lost = world.xla.commit(files={"only-here": "yes"})
    Mirror("xla", str(world.xla.path), None, cache, Progress()).resolve("HEAD", "bad")
    world.xla.git("reset", "--hard", "HEAD~1")
    mirror = Mirror("xla", str(world.xla.path), None, cache, Progress())
    assert mirror.tip == world.xla.first
    subprocess.run(["git", "gc", "--quiet", "--prune=now"], cwd=mirror.path, check=True)
    (tmp_path / "checkout").mkdir()
    check_out(mirror, lost, tmp_path / "checkout")
    assert (tmp_path / "checkout/only-here").read_text() == "yes"


def test_checkouts_of_shallow_clones_have_their_submodules(world, cache, tmp_path):
    world.xla.git("-c", "protocol.file.allow=always", "submodule", "add", "../pytorch", "third_party")
    world.xla.commit()
    world.xla.git("clone", "--depth=1", world.xla.path.as_uri(), str(tmp_path / "shallow"))
    mirror = Mirror("xla", str(tmp_path / "shallow"), None, cache, Progress())
    (tmp_path / "checkout").mkdir()
    check_out(mirror, mirror.tip, tmp_path / "checkout")
    assert (tmp_path / "checkout/third_party/framework/__init__.py").exists()
