"""Turns the trials of a search on a metric into the levels of their pairs."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from itertools import pairwise

from ..config import Metric
from ..model.trial import Attempt, Trial, run_key
from ..search import Levels, Measurement


def levels_of(trials: Iterable[Trial], metric: Metric) -> Levels:
    """Returns the levels. A pair's first run fills its caches, so the time that it takes does not count."""
    warm: set[str] = set()
    counted: list[tuple[str, float, Attempt]] = []
    for trial in trials:
        if trial.value is not None:
            key = run_key(trial.pair, trial.attempt.variation)
            if key in warm or metric.of not in ("time", "cpu"):
                counted.append((key, trial.value, trial.attempt))
            warm.add(key)
    attempts = [attempt for *_, attempt in counted]
    idle = [0.0, *(_idle_seconds(*each) for each in pairwise(attempts))][: len(attempts)]
    cycles = [seconds + each.seconds for seconds, each in zip(idle, attempts, strict=True) if seconds < math.inf]
    cycle = max(statistics.median(cycles or [0]), 1e-3)
    runs = [Measurement(key, value, seconds / cycle) for (key, value, _), seconds in zip(counted, idle, strict=True)]
    return Levels(runs, metric.worse, metric.min_change)


def _idle_seconds(earlier: Attempt, later: Attempt) -> float:
    """Returns the time between two runs. It is infinite if the host or the inputs have changed."""
    hosts = {each.load.host for each in (earlier, later) if each.load}
    if len(hosts) > 1 or earlier.inputs != later.inputs:
        return math.inf
    return max(later.started - earlier.started - earlier.seconds, 0) if earlier.started and later.started else 0
