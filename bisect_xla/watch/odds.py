"""What a streak of passes is worth."""

from __future__ import annotations

import math

from ..model.result import Side
from ..search import Rules


def chance_of_passes(passes: int, failing: Side) -> float:
    """For a pair that fails as often as `failing`. This allows for that rate being known only from its counts."""
    passed = failing.runs - failing.failures
    return math.prod((passed + 1 + run) / (failing.runs + 2 + run) for run in range(passes))


def passes_to_rule_out(failing: Side, rules: Rules) -> int:
    """After 3 failures in 3 runs, it is 5. A failure that was barely seen needs the most that any pair gets."""
    doubt, most = 1 - rules.confidence, rules.most_runs
    return next((passes for passes in range(1, most) if chance_of_passes(passes, failing) <= doubt), most)
