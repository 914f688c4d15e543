"""The search on a made-up line of commits, with no git and no builds."""

import random
from collections import defaultdict

from bisect_xla.config import COMPONENTS
from bisect_xla.model.build import Build
from bisect_xla.model.pair import Commit, Pair, Timeline
from bisect_xla.search import Conclusion, Knowledge, RouteSearch, Rules, Tally


class History:
    """`repos` has a letter for each commit, p or x. A pair's "hashes" count the commits of each repository."""

    def __init__(self, repos, price=1800, open_ended=False, inert=()):
        repos = ["xla" if letter == "x" else "pytorch" for letter in ("x" * repos if isinstance(repos, int) else repos)]
        pairs, commits = [Pair("0", "0")], []
        for step, repo in enumerate(repos):
            pairs.append(pairs[-1].moved(repo, str(int(pairs[-1].commit(repo)) + 1)))
            commits.append(Commit(repo, str(step + 1), "", "", step))
        self.timeline = Timeline(tuple(pairs), tuple(commits), "regression", open_ended)
        self.components = COMPONENTS
        self.assumed_seconds = {"pytorch": price / 2, "xla": price / 2}
        self.seen, self.marks, self.at_hand, self.builds = defaultdict(list), {}, set(), []
        self._inert = {str(position) for position in inert}

    def needs(self, pairs):
        return [{"pytorch": pair.pytorch, "xla": pair.key} for pair in pairs]

    def inert(self, commits):
        return self._inert

    def has(self, pair, position):
        """Whether the pair has the commit that leads to this position."""
        repo = self.timeline.commits[position - 1].repo
        return position == 0 or int(pair.commit(repo)) >= int(self.timeline.pairs[position].commit(repo))

    def record(self, pair, *outcomes):
        pair = self.timeline.pairs[pair] if isinstance(pair, int) else pair
        for kind, key in self.needs([pair])[0].items():
            if key not in self.at_hand:
                self.at_hand.add(key)
                self.builds.append(Build(kind, key, self.assumed_seconds[kind]))
        self.seen[pair] += outcomes

    def knowledge(self, **options):
        pairs = self.timeline.pairs
        marks = {pairs[position]: mark for position, mark in self.marks.items()}
        tallies = {
            pair.key: Tally.of(self.seen.get(pair, ()), pair in (pairs[0], pairs[-1]), marks.get(pair))
            for pair in [*self.seen, *marks]
        }
        return Knowledge(tallies, self.at_hand, self.builds, **options)

    def search(self, outcome, runs_allowed=None, rules=None, **options):
        """Drives the search against `outcome(pair)` to its conclusion."""
        search = RouteSearch(self.timeline, self, rules or Rules())
        while True:
            spent = sum(map(len, self.seen.values())) == runs_allowed
            decision = search.decide(self.knowledge(spent=spent, **options))
            if isinstance(decision, Conclusion):
                return decision
            self.record(decision.pair, outcome(decision.pair))

    def failing(self, change, broken=(), trouble="unbuildable", rate=1.0, before=0.0, seed=0):
        """`broken` is a range of positions: its first commit breaks, and the one after its last mends."""
        chance, last = random.Random(seed).random, len(self.timeline.commits)

        def outcome(pair):
            if broken and self.has(pair, broken[0]) and not (broken[-1] < last and self.has(pair, broken[-1] + 1)):
                return trouble
            return "target" if chance() < (rate if self.has(pair, change) else before) else "pass"

        return outcome

    @property
    def tested(self):
        """The positions, in the order that they were first tried. None stands for a pair off the timeline."""
        return [self.timeline.positions.get(pair.key) for pair in self.seen]


def suspects(conclusion):
    """As positions of the timeline, whichever route the conclusion is about."""
    return sorted(int(conclusion.route.commits[at - 1].sha) for at in conclusion.suspects)


def ending(conclusion):
    return conclusion.finding, suspects(conclusion)
