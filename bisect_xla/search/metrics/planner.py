"""Decides, on one route, which pair to measure next beside which other, and when the steps are known."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from ...model.pair import Pair
from ..arrays import Floats
from ..decisions import Conclusion, Finding, Outlook, Probe
from ..knowledge import Knowledge
from ..posterior import BATCHES, entropy
from ..probes import best_probe
from ..route import Route
from ..rules import Rules
from ..stretches import chance_of_testable
from .comparison import compare, in_turns, wins_in_turns
from .steps import Steps

# A step has to explain this share of the change that is still unexplained. Smaller ones make up a gradual rise.
_SHARE = 0.25
_WORTH_LOOKING = 0.15  # The search goes on while another step is this likely.
_AGAINST_A_MARK = 1e-9
_ENOUGH = 1 / 16  # A level that is known to this fraction of the step gains nothing from more runs.
_FEWEST_RUNS = 12  # No level is taken to be that well known from fewer runs.
_LIKELY = 0.2
_MISLEADING = 0.3  # offsets of about this share of the step are the likeliest to put a build on the wrong side
import json
import os

P = dict(
    others=0.4, c=2, exists=0.7, new=4, share=0.3, more=2, doubt=1, build=0.5, sat=3, near=2, ev=1, bold=1, early=1
) | json.loads(os.environ.get("P", "{}"))


def check_ends(route: Route, knowledge: Knowledge, rules: Rules) -> Probe | Conclusion | None:
    """Returns the next step for the ends, or None once the bad one is known to be worse."""
    timeline, last = route.timeline, route.last
    testable = chance_of_testable(route, route.tallies(knowledge))
    first = int((testable > 0).argmax()) if timeline.open_ended else 0
    good, bad = timeline.pairs[first], timeline.pairs[last]
    verdict = compare(good, bad, knowledge, rules, timeline.direction) if first < last else None
    if isinstance(verdict, Probe) and _has_begun(route, knowledge, good, bad):
        return None
    if isinstance(verdict, Probe):
        position = last if verdict.pair == bad else first
        return replace(verdict, route=timeline, position=position, likely=(0, last))
    if verdict:
        return None
    if verdict is None and knowledge.of(bad).untestable:
        return Conclusion(timeline, "bad_end_untestable", 0, last)
    if verdict is None and (first == last or knowledge.of(good).untestable):
        return Conclusion(timeline, "good_end_untestable", 0, last)
    if verdict is None and knowledge.spent:
        return Conclusion.nothing_ruled_out(timeline, "budget")
    return Conclusion(timeline, "not_reproduced", first, last)


def _has_begun(route: Route, knowledge: Knowledge, good: Pair, bad: Pair) -> bool:
    """Returns whether the search has gone past the ends, and they still differ by about enough to go on."""
    levels = knowledge.levels
    if not (levels and len(route.tallies(knowledge)) > 2 and len(levels.rounds(good.key, bad.key)) >= 3):
        return False
    sign = levels.sign(good.key, bad.key)
    size, error = levels.difference(good.key, bad.key).times(sign)
    return size > 1.5 * error and size + error > levels.least(good.key, sign)


def decide(route: Route, knowledge: Knowledge, rules: Rules) -> Probe | Conclusion:
    return check_ends(route, knowledge, rules) or _Situation(route, knowledge, rules).decide()


class _Situation:
    """The planner's state for one decision. Gap `n` lies between the measured positions `at[n]` and `at[n + 1]`."""

    def __init__(self, route: Route, knowledge: Knowledge, rules: Rules) -> None:
        assert knowledge.levels
        self.route, self.knowledge, self.rules, self.levels = route, knowledge, rules, knowledge.levels
        levels, pairs = self.levels, route.timeline.pairs
        self.tallies = tallies = route.tallies(knowledge)
        self.testable = chance_of_testable(route, tallies)
        self.at = np.array(sorted(at for at in tallies if levels.count(pairs[at].key)))
        self.keys = [pairs[at].key for at in self.at]
        self.sign = levels.sign(self.keys[0], self.keys[-1])
        self.whole, self.error = levels.difference(self.keys[0], self.keys[-1]).times(self.sign)
        # The ends may differ by just `min_change`, and then their one step must not be missed for measuring a bit less.
        least = levels.least(self.keys[0], self.sign)
        self.least = max(min(least, self.whole - 3 * self.error), least / 2)

        self.prior = route.prior.copy()
        marked = {mark: [at for at, tally in tallies.items() if tally.mark == mark] for mark in ("good", "bad")}
        self.prior[: max(marked["good"], default=0) + 1] *= _AGAINST_A_MARK
        self.prior[min(marked["bad"], default=route.last) + 1 :] *= _AGAINST_A_MARK
        self.gap_priors = np.add.reduceat(self.prior, self.at[:-1] + 1)
        numbers = [levels.numbers[key] for key in self.keys]
        self.covariance = levels.covariance[np.ix_(numbers, numbers)]
        shares, lengths = self.gap_priors / self.gap_priors.sum(), np.diff(self.at).astype(float)
        self.steps = Steps(
            self.sign * levels.means[numbers], self.covariance, shares, lengths, self.whole, levels.unit(self.keys[0])
        )

    def decide(self) -> Probe | Conclusion:
        found: dict[int, Conclusion] = {}
        unexplained = self.whole
        while True:
            least = max(self.least, _SHARE * unexplained)
            chances = self.steps.chances(least)
            chances[list(found)] = 0
            if chances.sum() < _WORTH_LOOKING:
                return (
                    self._divide_a_rise(least, unexplained)
                    or self._with_the_largest_first(found)
                    or self._nothing_found("gradual")
                )
            gap = int(chances.argmax())
            confidence = min(float(self.steps.chances(least / 2)[gap]), 1)
            is_settled = confidence >= 1 - self.rules.doubt * P["doubt"] and chances[gap] > 0.5 and self._is_closed(gap)
            decision = (
                self._confirm(gap, confidence)
                if is_settled
                else self._narrow(gap, self.steps.chances(least / 2, instead_of=gap), found)
            )
            if isinstance(decision, Probe):
                return decision
            if decision.finding not in ("found", "untestable"):
                return self._with_the_largest_first(found) or decision
            found[gap] = decision
            unexplained -= self.steps.size(gap)

    def _divide_a_rise(self, least: float, unexplained: float) -> Probe | None:
        """Halves a gap that rises enough to hold a step. A few levels on a straight line do not show a gradual rise."""
        rises = (self.levels.difference(*keys).times(self.sign) for keys in pairwise(self.keys))
        surely = {gap: rise.size - rise.error for gap, rise in enumerate(rises) if not self._is_closed(gap)}
        gap = max(surely, key=lambda gap: surely[gap], default=None)
        if gap is None or min(surely[gap], unexplained - 2 * self.error) < least or self.knowledge.spent:
            return None
        inside = np.arange(self.at[gap] + 1, self.at[gap + 1])
        position = inside[(self.testable[inside] * (inside - self.at[gap]) * (self.at[gap + 1] - inside)).argmax()]
        return self._probe(int(position), gap, least, np.zeros(self.route.size))

    def _is_closed(self, gap: int) -> bool:
        return not self.testable[self.at[gap] + 1 : self.at[gap + 1]].any()

    def _confirm(self, gap: int, confidence: float) -> Probe | Conclusion:
        """Concludes once the gap's two sides have differed in turns, which does not rest on the model."""
        timeline, (good, bad) = self.route.timeline, self.at[gap : gap + 2].tolist()
        if wins_in_turns(self.levels, self.keys[gap], self.keys[gap + 1], self.sign, self.rules):
            return self._conclude("found" if bad - good == 1 else "untestable", gap, gap, confidence)
        if self.knowledge.spent:
            return self._conclude("budget", gap, gap, confidence)
        if any(self.rules.is_exhausted(self.tallies[at]) for at in (good, bad)):
            return self._nothing_found("noisy")
        return replace(in_turns(timeline, [bad, good], self.levels, self.steps.size(gap)), likely=(good, bad))

    def _narrow(self, gap: int, chances: Floats, found: Collection[int]) -> Probe | Conclusion:
        """Returns the probe that tells the most, for its price, about the step that is likeliest to be in this gap."""
        room, size = self.steps.room(gap), max(self.steps.size(gap), self.least)
        own = np.where(np.isin(np.arange(len(chances)), [at for at in room if at not in found]), chances, 0)
        exists, own = min(float(own.sum()), 1), own / own.sum()
        places = np.zeros(self.route.size)
        places[self.at[0] + 1 :] = self.prior[self.at[0] + 1 :] * (own / self.gap_priors).repeat(np.diff(self.at))
        is_bad = own.cumsum()
        if self.knowledge.spent:
            return self._range("budget", own, exists)

        middle = int(is_bad.searchsorted(0.5))
        if self._is_closed(gap) and own[gap] > 0.5:  # Other builds tell something only about steps close to this one.
            places[: self.at[max(gap - P["near"], 0)] + 1] = places[
                self.at[min(gap + P["near"] + 1, len(own))] + 1 :
            ] = 0
        is_bad = (places.cumsum() / places.sum()).clip(0, 1)
        bits = self._bits(gap, is_bad, exists, size, exists * float(own[gap]))
        worth = self.testable * (np.minimum(is_bad, 1 - is_bad) > self.rules.doubt * P["build"])
        usual = (math.log2(self.route.size) + 4) * max(round(self.steps.chances(self.least).sum()), 1)
        worth *= len(self.at) < usual or self.steps.offset < 0.2 * size
        worth[self.at] = self.testable[self.at]
        enough = max((self.levels.noise / max(size * _ENOUGH, self.steps.offset / P["sat"])) ** 2, _FEWEST_RUNS)
        for at, tally in self.tallies.items():
            is_a_side = at in self.at[gap : gap + 2]
            worth[at] *= tally.runs < min(enough * (1 if is_a_side else P["others"]), self.rules.most_runs)
        outlook = Outlook(self.route, places, worth, bits)
        if (position := best_probe(outlook, self.knowledge, self.tallies)) is None:
            return self._range("noisy", own, exists)
        likely = self._bracket(own, _LIKELY)
        probe = self._probe(position, middle, size, worth * bits[1])
        return replace(probe, likely=(int(self.at[likely[0]]), int(self.at[likely[1] + 1])), outlook=outlook)

    def _bits(self, gap: int, is_bad: Floats, exists: float, size: float, chance: float) -> Floats:
        """Returns what each batch of runs at each position tells about the step."""
        # These are the variances of the levels against the well-measured ones, now and after each batch.
        weights = self.levels.counts[[self.levels.numbers[key] for key in self.keys]].astype(float)
        against = np.eye(len(weights)) - weights / weights.sum()
        known = np.full(self.route.size, np.inf)
        known[self.at] = ((against @ self.covariance) * against).sum(axis=1) / (1 - weights / weights.sum()) ** 2
        after = 1 / (1 / known + BATCHES / (P["c"] * self.levels.noise**2))
        # With one gap left, the doubt is mostly whether a side is off by enough to seem on the other side.
        is_closed, sides = self._is_closed(gap), self.at[gap : gap + 2]
        offset = max(self.steps.offset, _MISLEADING * size * is_closed) ** 2
        separation = size**2 * (1 / (offset + after) - 1 / (offset + known))
        bits = exists * _information(is_bad, separation)
        if is_closed or exists < P["exists"]:
            rise, error = self.levels.difference(*self.keys[gap : gap + 2]).times(self.sign)
            is_enough = exists if is_closed else NormalDist(rise, error).cdf(self.least)
            bits[:, sides] = np.maximum(bits[:, sides], _information(np.full(2, is_enough), separation[:, sides]))
        if is_closed:  # Every level that proves to be exact makes such offsets less likely.
            before, later = offset / known[self.at], offset / after[:, self.at]
            evidence = np.log((1 + later) / (1 + before)) + 1 / (1 + later) - 1 / (1 + before)
            bits[:, self.at] += _information(np.full(len(self.at), min(1 - chance, 0.5)), evidence * P["ev"])
        bits[:, np.isinf(known)] *= P["bold"]
        return bits

    def _probe(self, position: int, middle: int, size: float, values: Floats) -> Probe:
        timeline, levels = self.route.timeline, self.levels
        working = [int(at) for at in self.at if self.testable[at] and at != position]
        around = [at for at in self.at[middle : middle + 2].tolist() if at in working] or working[:1]
        is_new = position not in self.at
        if (is_new and levels.is_steady(size)) or not working:
            return Probe(timeline, position, None, in_turn=True)
        if is_new:
            reference = max((timeline.pairs[at] for at in around), key=lambda pair: levels.count(pair.key))
            rounds = min(max(round(P["new"] * (levels.noise / size) ** 2), 1), 16)
            then = (reference, timeline.pairs[position]) * rounds
            return Probe(timeline, position, None, in_turn=True, then=then)
        other = around[-1] if position <= self.at[middle] else around[0]
        more = sorted(
            (at for at in working if at != other and values[at] > P["share"] * values[position]),
            key=lambda at: -values[at],
        )
        return in_turns(
            timeline,
            [position, other, *more[: P["more"] * (levels.noise > size / 3) * (P["early"] or self._is_closed(middle))]],
            levels,
            size,
        )

    def _bracket(self, chances: Floats, doubt: float) -> tuple[int, int]:
        """Returns the first and the last gap that are left once `doubt` is cut from each side."""
        first, last = chances.cumsum().searchsorted([doubt, 1 - doubt]).clip(0, len(chances) - 1).tolist()
        return first, last

    def _range(self, finding: Finding, chances: Floats, exists: float) -> Conclusion:
        if exists < 0.5:
            return self._nothing_found(finding)
        first, last = self._bracket(chances, self.rules.doubt)
        return self._conclude(finding, first, last, exists * float(chances[first : last + 1].sum()), chances)

    def _conclude(
        self, finding: Finding, first: int, last: int, confidence: float, chances: Floats | None = None
    ) -> Conclusion:
        good, bad, gaps = int(self.at[first]), int(self.at[last + 1]), slice(first, last + 1)
        weights = (1 if chances is None else chances[gaps]) / self.gap_priors[gaps]
        shares = self.prior[good + 1 : bad + 1] * weights.repeat(np.diff(self.at)[gaps])
        suspects = dict(enumerate((confidence * shares / shares.sum()).tolist(), start=good + 1))
        return Conclusion(self.route.timeline, finding, good, bad, confidence, suspects)

    def _nothing_found(self, finding: Finding) -> Conclusion:
        return Conclusion.nothing_ruled_out(self.route.timeline, finding)

    def _with_the_largest_first(self, found: dict[int, Conclusion]) -> Conclusion | None:
        steps = [found[gap] for gap in sorted(found, key=lambda gap: -self.steps.size(gap))]
        return Conclusion.joined(steps) if steps else None


def _information(chance: Floats, separation: Floats) -> Floats:
    """Returns the bits that a measurement gives on a yes or no, whose two means lie √`separation` errors apart."""
    most = np.maximum(entropy(chance), 1e-30)
    return np.asarray(most * -np.expm1(-separation.clip(0) * chance * (1 - chance) / (2 * np.log(2) * most)))
