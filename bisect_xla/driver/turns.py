"""Tells the search which runs were made in turns."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ..model.trial import Outcome
from ..search import Knowledge, Tally
from .evidence import Evidence


def with_turns(knowledge: Knowledge, evidence: Evidence, only_steers: bool) -> Knowledge:
    """A stage that `only_steers` says where the next one should look, so its sides need not take turns."""
    return replace(knowledge, turns=None if only_steers else _turns(evidence))


def _turns(evidence: Evidence) -> dict[str, Tally] | None:
    """The trials in turn, on the host and under the load of the latest. None if no run was among workers."""
    loads = [(trial, trial.attempt.load) for trial in evidence.counted() if trial.attempt.load]
    if not loads:
        return None
    latest = next((load for _, load in reversed(loads) if load.in_turn), None)
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for trial in (trial for trial, load in loads if load == latest):
        outcomes[trial.pair.key].append(trial.outcome)
    return {key: Tally.of(seen) for key, seen in outcomes.items()}
