"""Which pytorch goes with which xla, and the mirrors that this is read from."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_xla.config import End
from bisect_xla.history import Mirror, Trees, build_timeline, check_out
from bisect_xla.history.anchors import chain
from bisect_xla.history.order import steady
from bisect_xla.model.pair import REPOS, Pair
from bisect_xla.model.progress import Progress
from bisect_xla.presets.pytorch_xla.pairing import UpstreamPairing
from bisect_xla.presets.pytorch_xla.pins import XLA_PIN

from ..support.world import START

GONE = "2990cb38c17e06d0dbe25437674ca40130d76a8f"
DAY = 86_400


@pytest.fixture(params=["{}", "file://{}"], ids=["clone", "url"])
def timeline(request, world, cache):
    def timeline(good=None, bad=None):
        urls = {repo: request.param.format(world.folder / repo) for repo in REPOS}
        mirrors = {repo: Mirror(repo, urls[repo], None, cache, Progress()) for repo in REPOS}
        good = good or End(pytorch=world.pytorch.first, xla=world.xla.first)
        bad = bad or End(pytorch="main", xla="main")
        return build_timeline(mirrors, good, bad, None, UpstreamPairing(mirrors, None, None, None))

    return timeline


def why(line, pytorch, xla):
    return line.reasons.get(line.positions[Pair(pytorch, xla).key])


def partner(timeline, **ref):
    line = timeline(bad=End(**ref))
    return line.pairs[-1], line.reasons.get(len(line.pairs) - 1)


def on_a_branch(repo, name, commits=1):
    repo.git("checkout", "-qb", name)
    made = [repo.commit() for _ in range(commits)]
    repo.git("checkout", "-q", "main")
    return made


def test_torch_commit_holds_pytorch_and_overrules_a_date(world, timeline):
    pinned, later = world.pytorch.commit(), world.pytorch.commit()
    held = [world.xla.commit(files={".torch_commit": f"# 2025-09-17\n{pinned}"}), world.xla.commit()]
    line = timeline()
    assert [why(line, pinned, xla) for xla in held] == [".torch_commit"] * 2
    assert line.commits[-1].sha == later
    assert {timeline(bad=End(word)).pairs[-1] for word in ("latest", "2025-01-01")} == {Pair(pinned, held[1])}


def test_a_pin_off_the_branch_leads_onto_it_or_to_its_merge_base(world, timeline):
    base = world.pytorch.commit()
    [pinned] = on_a_branch(world.pytorch, "release/2.9")
    world.pytorch.commit()
    xla = world.xla.commit(files={".torch_commit": f"{pinned}\r\n"})
    assert partner(timeline, xla=xla) == (Pair(pinned, xla), ".torch_commit")
    assert why(timeline(), base, xla) == ".torch_commit, as near as the path goes"


def test_pins_that_are_gone_or_nonsense_leave_time(world, timeline):
    pytorch = world.pytorch.commit(files={XLA_PIN: f"{GONE}\n"})
    xla = world.xla.commit(files={".torch_commit": GONE, ".torch_pin": "--upload-pack=false\n# a comment"})
    assert partner(timeline, xla=xla) == (Pair(pytorch, xla), None)
    assert set(timeline().reasons.values()) == {"the config"}


@pytest.mark.parametrize("path", [".torch_pin", "torch_patches/.torch_pin"])
def test_a_pull_request_is_its_nearest_landing_or_else_its_head(world, timeline, path):
    world.pytorch.commit("Change the generator (#120076)")
    world.pytorch.commit('Revert "Change the generator (#120076)"')
    world.pytorch.commit("Another (#1200760)")
    xla = world.xla.commit(files={path: "#120076\n"})
    relanded = world.pytorch.commit("Change it\n\nPull Request resolved: https://example.invalid/pull/120076")
    world.pytorch.commit()
    assert why(timeline(), relanded, xla) == ".torch_pin"

    [proposed] = on_a_branch(world.pytorch, "proposal")
    world.pytorch.git("update-ref", "refs/pull/7/head", proposed)
    xla = world.xla.commit(files={path: "#7"})
    assert partner(timeline, xla=xla) == (Pair(proposed, xla), ".torch_pin")


def test_a_branch_is_read_as_it_was_then_and_a_tag_as_it_is(world, timeline):
    [then] = on_a_branch(world.pytorch, "release/2.5")
    by_branch = world.xla.commit(files={".torch_pin": "release/2.5\n"})
    by_tag = world.xla.commit(files={".torch_pin": "tags/v2.5.0-rc8"})
    world.pytorch.git("checkout", "-q", "release/2.5")
    since = world.pytorch.commit()
    world.pytorch.git("tag", "v2.5.0-rc8")
    world.pytorch.git("checkout", "-q", "main")
    assert [partner(timeline, xla=xla)[0].pytorch for xla in (by_branch, by_tag)] == [then, since]


def test_xla_txt_in_both_directions_and_below_torch_commit(world, timeline):
    old_torch, pinned, newer = world.pytorch.commit(), world.xla.commit(), world.xla.commit()
    pinning = world.pytorch.commit(files={XLA_PIN: f"{pinned}\n"})
    assert why(timeline(), pinning, pinned) == "xla.txt"
    assert partner(timeline, xla=pinned) == partner(timeline, pytorch=pinning) == (Pair(pinning, pinned), "xla.txt")

    on_a_branch(world.xla, "r2.5", commits=0)
    by_branch = world.pytorch.commit(files={XLA_PIN: "r2.5\n"})
    assert why(timeline(), by_branch, newer) == "xla.txt"

    overruling = world.xla.commit(files={".torch_commit": old_torch})
    assert why(timeline(), old_torch, overruling) == ".torch_commit"


def test_a_wrong_clock_moves_neither_a_date_nor_the_other_repository(world, timeline):
    days = [1, 2, 900, 3, 4, 5, -900, 6]
    xla = [world.xla.commit(when=START + day * DAY) for day in days]
    pytorch = [world.pytorch.commit(when=START + day * DAY + 60) for day in range(1, 7)]
    assert timeline(bad=End("2025-01-04")).pairs[-1] == Pair(pytorch[2], xla[3])
    assert Pair(pytorch[3], xla[4]) in timeline().pairs


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=8), min_size=1, max_size=3))
def test_a_chain_moves_forward_and_a_worse_rank_never_displaces_a_better(ranks):
    places = chain(ranks)
    assert all(list(axis) == sorted(axis) for axis in zip(*places, strict=True))
    assert set(chain(ranks[:1])) <= set(places) <= {place for rank in ranks for place in rank}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 20)))
def test_steadied_times_never_fall_and_sound_ones_are_kept(times):
    assert steady(times) == sorted(steady(times))
    assert steady(sorted(times)) == sorted(times)


def missing_objects(folder):
    listed = subprocess.check_output(
        ["git", "rev-list", "--objects", "--all", "--missing=print"], cwd=folder, text=True
    )
    return sum(line.startswith("?") for line in listed.splitlines())


def test_a_url_is_mirrored_without_files_until_they_are_needed(world, cache, tmp_path):
    old, new = (world.xla.commit(files={"a": text}) for text in ("old", "new"))
    mirror = Mirror("xla", world.xla.path.as_uri(), None, cache, Progress())
    assert (mirror.tip, missing_objects(mirror.path)) == (new, 4)
    assert (Trees(mirror).versions([old], ["a"]), missing_objects(mirror.path)) == ([{"a": b"old"}], 3)
    (tmp_path / "checkout").mkdir()
    check_out(mirror, new, tmp_path / "checkout")
    assert ((tmp_path / "checkout/a").read_text(), missing_objects(mirror.path)) == ("new", 0)
    assert str(world.xla.path) not in (mirror.path / "config").read_text()


def test_a_local_partial_clone_is_not_filled_up(world, cache, tmp_path):
    old, _ = (world.xla.commit(files={"a": text}) for text in ("old", "new"))
    world.xla.git("config", "uploadpack.allowFilter", "true")
    world.xla.git("clone", "-q", "--filter=blob:none", world.xla.path.as_uri(), str(tmp_path / "partial"))
    before = sorted((tmp_path / "partial").rglob("*"))
    mirror = Mirror("xla", str(tmp_path / "partial"), None, cache, Progress())
    (tmp_path / "checkout").mkdir()
    check_out(mirror, mirror.resolve(old, "good"), tmp_path / "checkout")
    assert (tmp_path / "checkout/a").read_text() == "old"
    assert sorted((tmp_path / "partial").rglob("*")) == before


def test_dates_tell_the_direction_where_a_pin_takes_pytorch_back(world, timeline):
    pinned = world.pytorch.commit()
    world.pytorch.commit()
    fix = world.xla.commit(files={".torch_commit": pinned}, when=START + 3 * DAY)
    line = timeline(good=End("2025-01-05"), bad=End("2025-01-02"))
    assert (line.direction, [c.removed for c in line.commits if c.sha == fix]) == ("fix", [False])


def test_a_shallow_clone_that_has_been_deepened(world, cache, tmp_path):
    world.pad(6)
    subprocess.run(["git", "clone", "-q", "--depth=1", f"file://{world.xla.path}", tmp_path / "clone"], check=True)
    for commits in (1, 4):
        mirror = Mirror("xla", str(tmp_path / "clone"), None, cache, Progress())
        assert len(mirror.first_parents(mirror.tip)) == commits
        subprocess.run(["git", "fetch", "-q", "--unshallow"], cwd=tmp_path / "clone", check=commits == 1)
