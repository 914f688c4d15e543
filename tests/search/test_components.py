"""The search over a framework, a plug-in that is built against it, and a server that is built against both."""

import random

import pytest

from bisect_xla.model.build import Build
from bisect_xla.model.component import Component
from bisect_xla.model.pair import Commit, Pair, Timeline
from bisect_xla.search import Conclusion, Knowledge, RouteSearch, Rules, Tally

COMPONENTS = (
    Component("framework", build_seconds=1800),
    Component("plugin", ("framework",), 1200),
    Component("server", ("framework", "plugin"), 400),
)


class Stack:
    """A simulated history. A commit's hash is its component's name and its number there."""

    components = COMPONENTS

    def __init__(self, seed, steps=60):
        self.chance = random.Random(seed)
        self.assumed_seconds = {each.name: each.build_seconds for each in COMPONENTS}
        pairs, commits = [Pair.of({each.name: f"{each.name}-0" for each in COMPONENTS})], []
        for step in range(steps):
            repo = self.chance.choice(COMPONENTS).name
            commits.append(Commit(repo, f"{repo}-{number(pairs[-1], repo) + 1}", "A change", "Test", step))
            pairs.append(pairs[-1].moved(repo, commits[-1].sha))
        self.timeline = Timeline(tuple(pairs), tuple(commits), "regression")

    def needs(self, pairs):
        return [{each.name: " ".join(map(pair.commit, each.built_from)) for each in COMPONENTS} for pair in pairs]

    def inert(self, commits):
        return set()

    def search(self, outcome, shortcuts):
        """Returns the conclusion, and the seconds of all builds."""
        search, outcomes, builds = RouteSearch(self.timeline, self, Rules(min_rate=0.3)), {}, {}
        while True:
            tallies = {key: Tally.of(seen) for key, seen in outcomes.items()}
            decision = search.decide(Knowledge(tallies, set(builds), list(builds.values()), shortcuts=shortcuts))
            if isinstance(decision, Conclusion):
                return decision, sum(build.seconds for build in builds.values())
            for kind, key in self.needs([decision.pair])[0].items():
                builds.setdefault(key, Build(kind, key, self.assumed_seconds[kind]))
            outcomes.setdefault(decision.pair.key, []).append(outcome(decision.pair))


def number(pair, repo):
    return int(pair.commit(repo).partition("-")[2])


def has(pair, commit):
    return number(pair, commit.repo) >= int(commit.sha.partition("-")[2])


@pytest.mark.parametrize("shortcuts", [False, True])
@pytest.mark.parametrize("rate", [1, 0.5])
@pytest.mark.parametrize("seed", range(6))
def test_the_culprit_is_found_in_any_of_three_components(seed, rate, shortcuts):
    stack = Stack(seed)
    culprit = stack.chance.choice([c for c in stack.timeline.commits if c.repo == COMPONENTS[seed % 3].name])
    conclusion, _ = stack.search(
        lambda p: "target" if has(p, culprit) and stack.chance.random() < rate else "pass", shortcuts
    )
    assert (conclusion.finding, conclusion.named.commit) == ("found", culprit)


def test_moving_one_component_at_a_time_saves_builds():
    seconds = {False: 0, True: 0}
    for seed in range(12):
        stack = Stack(seed)
        culprit = stack.chance.choice(stack.timeline.commits)
        for shortcuts in seconds:
            seconds[shortcuts] += stack.search(lambda p, c=culprit: "target" if has(p, c) else "pass", shortcuts)[1]
    assert seconds[True] < seconds[False]


@pytest.mark.parametrize("seed", range(6))
def test_a_stretch_that_one_component_breaks_does_not_hide_another_components_culprit(seed):
    stack = Stack(seed)
    commits = stack.timeline.commits
    breaks, _, mends = [commit for commit in commits[20:] if commit.repo == "plugin"][:3]
    inside = commits[commits.index(breaks) : commits.index(mends)]
    culprit = next((commit for commit in inside if commit.repo != "plugin"), commits[5])

    def outcome(pair):
        return (
            "unbuildable" if has(pair, breaks) and not has(pair, mends) else "target" if has(pair, culprit) else "pass"
        )

    assert stack.search(outcome, shortcuts=False)[0].named.commit == culprit


def test_a_pair_of_any_components_survives_its_key_and_json():
    pair = Pair.of({"xla": "b" * 40, "server": "c" * 40, "kernels": "d" * 40})
    assert Pair.from_key(pair.key) == Pair.from_json(pair.to_json()) == pair
    assert pair.moved("server", "e" * 40).commits == {"xla": "b" * 40, "kernels": "d" * 40, "server": "e" * 40}
