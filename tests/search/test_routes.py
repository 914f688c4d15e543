"""Untestable stretches, the ways round them, shortcuts and prices."""

import itertools

import pytest

from bisect_xla.model.build import Build
from bisect_xla.search import RouteSearch, Rules
from bisect_xla.search.prices import PriceList

from ..support.history import History, ending, suspects


@pytest.mark.parametrize("trouble", ["unbuildable", "other"])
def test_every_broken_stretch_with_every_change(trouble):
    for first, last in itertools.combinations_with_replacement(range(1, 6), 2):
        for change in range(1, 7):
            history = History(6)
            conclusion = history.search(history.failing(change, range(first, last + 1), trouble))
            hidden = list(range(first, last + 2))
            assert ending(conclusion) == (("untestable", hidden) if change in hidden else ("found", [change]))


@pytest.mark.parametrize("shortcuts", [False, True])
def test_every_small_history_of_two_repositories(shortcuts):
    """A commit is named if and only if some working pairs differ by it alone, and a range always holds it."""
    for repos in map("".join, itertools.product("px", repeat=4)):
        for first, mend in itertools.combinations(range(1, 5), 2):
            for change in range(1, 5):
                history = History(repos)
                conclusion = history.search(history.failing(change, range(first, mend)), shortcuts=shortcuts)
                # Where the other repository mends it, it can move first, and no pair is broken.
                hidden = first <= change <= mend and repos[first - 1] == repos[change - 1] == repos[mend - 1]
                assert conclusion.finding == ("untestable" if hidden else "found"), (repos, first, mend, change)
                assert change in suspects(conclusion)
                assert len({repos[at - 1] for at in suspects(conclusion)}) == 1


def test_a_long_broken_stretch_is_not_built_pair_by_pair():
    history = History(400)
    assert ending(history.search(history.failing(200, range(150, 250)))) == ("untestable", list(range(150, 251)))
    assert len(history.seen) < 30


def test_when_xla_needs_the_new_pytorch_that_is_held_at_its_mended_commit():
    history = History("ppxxxpp")
    outcome = history.failing(4, range(2, 6))
    conclusion = history.search(
        lambda pair: "incompatible" if int(pair.pytorch) < 2 <= 2 * int(pair.xla) else outcome(pair)
    )
    assert ending(conclusion) == ("found", [4])
    assert conclusion.route.pairs[conclusion.bad].pytorch == "3"


class TestShortcut:
    REPOS = "pppppppx" * 16

    def pytorch_builds(self, history):
        return sum(build.kind == "pytorch" for build in history.builds)

    def test_an_xla_culprit_needs_one_build_of_pytorch(self):
        short, plain = History(self.REPOS), History(self.REPOS)
        assert ending(short.search(short.failing(40), shortcuts=True)) == ("found", [40])
        assert ending(plain.search(plain.failing(40))) == ("found", [40])
        assert (self.pytorch_builds(short), None in plain.tested) == (1, False)
        assert self.pytorch_builds(plain) > 3

    @pytest.mark.parametrize("rate", [1, 0.5])
    def test_a_pytorch_commit_that_only_fails_with_the_old_xla_is_not_named(self, rate):
        history = History(self.REPOS)
        culprit, mismatch = history.failing(104, rate=rate), history.failing(43, rate=rate)
        conclusion = history.search(lambda p: culprit(p) if history.has(p, 40) else mismatch(p), shortcuts=True)
        assert ending(conclusion) == ("found", [104])

    def test_a_pytorch_culprit_is_also_seen_to_fail_on_the_timeline(self):
        history = History(self.REPOS)
        assert ending(history.search(history.failing(43), shortcuts=True)) == ("found", [43])
        assert history.tested[-1] == 43 and history.seen[history.timeline.pairs[43]] == ["target"]

    def test_it_is_not_taken_where_builds_are_cheap(self):
        history = History(self.REPOS, price=10)
        history.search(history.failing(40), shortcuts=True)
        assert None not in history.tested

    def test_it_is_given_up_at_the_first_pair_that_does_not_work(self):
        history = History(self.REPOS)
        outcome, on_timeline = history.failing(43), history.timeline.positions
        conclusion = history.search(lambda p: outcome(p) if p.key in on_timeline else "incompatible", shortcuts=True)
        assert ending(conclusion) == ("found", [43])
        assert history.tested.count(None) == 1

    def test_a_new_search_continues_exactly_where_an_old_one_would(self):
        history = History(self.REPOS)
        old, outcome = RouteSearch(history.timeline, history, Rules()), history.failing(43, rate=0.5)
        for _ in range(30):
            knowledge = history.knowledge(shortcuts=True)
            probe = old.decide(knowledge)
            assert RouteSearch(history.timeline, history, Rules()).decide(knowledge).pair == probe.pair
            history.record(probe.pair, outcome(probe.pair))


class TestPrices:
    NEEDS = tuple({"build": str(number)} for number in range(100))

    def quote(self, *builds):
        return PriceList(self.NEEDS, {"build": 999}).quote({build.key for build in builds}, builds)

    def test_measured_times_replace_the_assumed_one(self):
        assert set(self.quote()) == {999}
        prices = self.quote(Build("build", "99", 100), Build("build", "50", 90), Build("build", "7", 3, False))
        assert (prices[99], prices[7], prices[51], prices[10]) == (0, 0, 95, 95)

    def test_a_compiler_cache_is_noticed(self):
        prices = self.quote(Build("build", "99", 1000), Build("build", "89", 400))
        assert prices[88] < prices[85] < prices[79] == 400 < prices[70] < prices[0] == 1000

    def test_a_ready_pair_is_tried_before_one_that_needs_a_build(self):
        history = History(40)
        history.record(0, *["pass"] * 9)
        history.record(40, *["target"] * 9)
        history.at_hand.add(history.timeline.pairs[10].key)
        assert RouteSearch(history.timeline, history, Rules()).decide(history.knowledge()).position == 10
