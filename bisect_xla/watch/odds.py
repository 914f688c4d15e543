"""Computes what a streak of passes proves."""

from __future__ import annotations

import math

from ..model.result import Side
from ..search import Rules


def chance_of_passes(passes: int, failing: Side) -> float:
    """Returns the chance of this many passes at the rate of `failing`, which is known only from its counts."""
    passed = failing.runs - failing.failures
    return math.prod((passed + 1 + run) / (failing.runs + 2 + run) for run in range(passes))


def passes_to_rule_out(failing: Side, rules: Rules) -> int:
    """Returns how many passes rule the failure out: 5 after 3 failures in 3 runs, and at most `most_runs`."""
    doubt, most = 1 - rules.confidence, rules.most_runs
    return next((passes for passes in range(1, most) if chance_of_passes(passes, failing) <= doubt), most)
