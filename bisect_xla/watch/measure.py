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
        """Makes the runs. If the pair is worse than the baseline, each of them counts as showing a new failure."""
        job, evidence = bisection.job, bisection.evidence
        baseline = None if job.timeline.open_ended else bisection.search.cheapest(job.timeline.pairs[0])
        has_regressed = _measure(bisection, baseline, pair)
        trials, levels = evidence.of(pair), evidence.levels()
        self.baseline, self._fixed = pair, list[Known]()  # the baseline of the next tick
        self.said = f"{pair.label} {wording.tally(evidence.side(pair))}"
        if baseline and levels and levels.count(baseline.key) and levels.count(pair.key):
            change = effect(levels, baseline.key, pair.key)
            words = effects.said(MetricResult("", evidence.unit, change, (), {}), change)
            self.said += f", which against {baseline.label} is {words}"
            has_improved = not has_regressed and is_worse(levels, pair.key, baseline.key, bisection.rules)
            self.baseline = pair if has_improved else baseline
            self._fixed = _won_back(standing, change.change) if has_regressed or has_improved else []
            if has_regressed:
                failure = Failure("metric", message=f"{words}, against {baseline.label}")
                trials = [replace(t, outcome="target", failure=failure) if t.is_evidence else t for t in trials]
        elif baseline:
            self.said += f", and is the new baseline, since {baseline.label} cannot be measured"
        super().__init__(job.config, [], trials, has_expectation=True)
        self.standing = standing
        self.known = Counter({known.key: self.runs for known in standing if known not in self._fixed})

    @property
    def fixed(self) -> list[Known]:
        return self._fixed


def _measure(bisection: Bisection, baseline: Pair | None, pair: Pair) -> bool:
    """Returns whether the pair is worse than the baseline. It gets at least `watch.runs` runs."""
    verdict: Probe | bool | None = None
    while baseline:
        verdict = compare(baseline, pair, bisection.knowledge(), bisection.rules, "regression")
        if not isinstance(verdict, Probe):
            break
        bisection.carry_out(verdict)
    while not ((tally := bisection.knowledge().of(pair)).untestable or tally.runs >= bisection.job.config.watch.runs):
        bisection.test(pair, in_turn=True)
    return verdict is True


def _won_back(standing: list[Known], change: float | None) -> list[Known]:
    """Returns the regressions that this change from the baseline has undone by more than half, the largest first."""
    fixed, left = [], math.log1p(max(change or 0, -0.999999))
    for known in sorted(standing, key=lambda known: -abs(known.change or 0)):
        own = math.log1p(max(known.change or 0, -0.999999))
        if own and -left / own > 0.5:
            fixed.append(known)
            left += own
    return fixed
