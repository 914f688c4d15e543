"""Holds what has been measured along a route. A *gap* is the stretch between two neighbouring measured pairs."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..decisions import Conclusion, Finding
from ..knowledge import Knowledge
from ..route import Route
from ..stretches import chance_of_testable
from .levels import Difference
from .steps import Steps

_AGAINST_A_MARK = 1e-3  # A step beyond a mark is never named, but strong evidence for one disputes the mark.
# These are shares of the value. A release's own code layout is a real part of it, so only its installation adds one.
_OFFSET_OF_A_BUILD, _OFFSET_OF_A_RELEASE = 0.015, 0.003


class Gaps:
    """Gap `n` lies between the positions `at[n]` and `at[n + 1]`. Sizes are positive where the metric gets worse."""

    def __init__(self, route: Route, knowledge: Knowledge) -> None:
        assert knowledge.levels
        self.route, self.levels, self.tallies = route, knowledge.levels, route.tallies(knowledge)
        levels, pairs = self.levels, route.timeline.pairs
        self.testable = chance_of_testable(route, self.tallies)
        self.at = np.array(sorted(at for at in self.tallies if levels.count(pairs[at].key)))
        self.keys = keys = [pairs[at].key for at in self.at]
        self.sign = levels.sign(keys[0], keys[-1])
        self.whole = levels.difference(keys[0], keys[-1]).times(self.sign)
        # The ends may differ by just `min_change`, and then their one step must not be missed for measuring a bit less.
        least = levels.least(keys[0], self.sign)
        self.least = max(min(least, self.whole.size - 3 * self.whole.error), least / 2)

        prior = route.prior.copy()
        marked = {mark: [at for at, tally in self.tallies.items() if tally.mark == mark] for mark in ("good", "bad")}
        self.marks = max(marked["good"], default=0), min(marked["bad"], default=route.last)
        prior[: self.marks[0] + 1] *= _AGAINST_A_MARK
        prior[self.marks[1] + 1 :] *= _AGAINST_A_MARK
        of_gaps, lengths = np.add.reduceat(prior, self.at[:-1] + 1), np.diff(self.at)
        self._within = prior[self.at[0] + 1 :] / of_gaps.repeat(lengths)  # each position's share of its gap
        numbers = [levels.numbers[key] for key in keys]
        self.counts, self.covariance = levels.counts[numbers], levels.covariance[np.ix_(numbers, numbers)]
        known = self.sign * levels.means[numbers], self.covariance, of_gaps / of_gaps.sum(), lengths.astype(float)
        usual_offset = _OFFSET_OF_A_BUILD if route.timeline.commits else _OFFSET_OF_A_RELEASE
        self.steps = Steps(*known, self.whole.size, usual_offset * levels.unit(keys[0]))

    def sides(self, gap: int) -> tuple[int, int]:
        return int(self.at[gap]), int(self.at[gap + 1])

    def middle(self, gap: int) -> int:
        """Returns the position that best halves an open gap."""
        good, bad = self.sides(gap)
        inside = np.arange(good + 1, bad)
        return int(inside[(self.testable[inside] * (inside - good) * (bad - inside)).argmax()])

    def rise(self, gap: int) -> Difference:
        return self.levels.difference(self.keys[gap], self.keys[gap + 1]).times(self.sign)

    def is_closed(self, gap: int) -> bool:
        """Returns whether the gap has no pair that could be measured."""
        return not self.testable[self.at[gap] + 1 : self.at[gap + 1]].any()

    def by_position(self, chances: Floats) -> Floats:
        """Spreads each gap's chance over its positions."""
        return np.append(np.zeros(self.at[0] + 1), self._within * chances.repeat(np.diff(self.at)))

    def around(self, chances: Floats, doubt: float) -> tuple[int, int]:
        """Returns the measured positions around the gaps that are left once `doubt` is cut from each side."""
        first, last = (chances.cumsum() / chances.sum()).searchsorted([doubt, 1 - doubt]).clip(0, len(chances) - 1)
        return int(self.at[first]), int(self.at[last + 1])

    def conclude(self, finding: Finding, good: int, bad: int, chances: Floats) -> Conclusion:
        suspects = dict(enumerate(self.by_position(chances)[good + 1 : bad + 1].tolist(), start=good + 1))
        return Conclusion(self.route.timeline, finding, good, bad, min(sum(suspects.values()), 1), suspects)
