"""Compares the newest pair's metric with a baseline, which is an older pair that is measured again in every tick.

The baseline stays where it is while nothing changes, so that small rises add up until they are noticed. It moves to the
newest pair once that is clearly better, or once its regression has been bisected.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace

from ..answer.metric import effect
from ..driver.bisection import Bisection
from ..model.failure import Failure
from ..model.metric import MetricResult
from ..model.pair import Pair
from ..reports import effects, wording
from ..search import Probe, compare, is_worse
from .memory import Known
from .survey import Survey


class MeasuredSurvey(Survey):
    def __init__(self, bisection: Bisection, pair: Pair, standing: list[Known]) -> None:
        """Makes the runs. A regression counts as a new failure of each of them."""
        job, evidence, rules = bisection.job, bisection.evidence, bisection.rules
        baseline = None if job.timeline.open_ended else bisection.search.cheapest(job.timeline.pairs[0])
        verdict: Probe | bool | None = None
        while baseline and isinstance(verdict := _compare(bisection, baseline, pair), Probe):
            bisection.carry_out(verdict)
        while not ((tally := bisection.knowledge().of(pair)).untestable or tally.runs >= job.config.watch.runs):
            bisection.test(pair, in_turn=True)
        trials, levels = evidence.of(pair), evidence.levels()
        assert levels
        self.baseline, self._fixed = pair, list[Known]()
        self.said = f"{pair.label} {wording.tally(evidence.side(pair))}"
        if baseline and levels.count(baseline.key) and levels.count(pair.key):
            metric = MetricResult("", evidence.unit, effect(levels, baseline.key, pair.key), (), {})
            assert metric.ends
            self.said += f", which against {baseline.label} is {effects.said(metric, metric.ends)}"
            if verdict:
                failure = Failure("metric", message=f"{effects.said(metric, metric.ends)}, against {baseline.label}")
                trials = [replace(t, outcome="target", failure=failure) if t.is_evidence else t for t in trials]
            if verdict or not is_worse(levels, pair.key, baseline.key, rules):
                self.baseline = baseline
            self._fixed = _won_back(standing, metric.ends.change if verdict or self.baseline == pair else None)
        super().__init__(job.config, [], trials, has_expectation=True)
        self.standing = standing
        self.known = Counter({known.key: self.runs for known in standing if known not in self._fixed})

    @property
    def fixed(self) -> list[Known]:
        return self._fixed


def _compare(bisection: Bisection, baseline: Pair, pair: Pair) -> Probe | bool | None:
    return compare(baseline, pair, bisection.knowledge(), bisection.rules, "regression")


def _won_back(standing: list[Known], change: float | None) -> list[Known]:
    """Returns the regressions that this change from the baseline has undone by more than half, the largest first."""
    fixed, left = [], math.log1p(max(change or 0, -0.999999))
    for known in sorted(standing, key=lambda known: -abs(known.change or 0)):
        own = math.log1p(max(known.change or 0, -0.999999))
        if own and -left / own > 0.5:
            fixed.append(known)
            left += own
    return fixed
