"""Summarises each pair's trials, for the tables of `status`, `try` and `scan`."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..evidence import Evidence, typical
from ..model.failure import Failure
from ..model.pair import Pair, Timeline
from ..model.result import Side
from ..model.trial import Mark, Trial
from ..reports.json_report import pair_fields


@dataclass(frozen=True)
class Record:
    pair: Pair
    position: int | None  # on the timeline, from the good end; None for a pair off it
    trials: tuple[Trial, ...]
    mark: Mark | None

    @property
    def failures(self) -> int:
        """The number of failing runs. Every failure counts until the hunted one is known."""
        return sum(map(_failed, self.trials))

    @property
    def runs(self) -> int:
        return self.failures + sum(trial.outcome == "pass" for trial in self.trials)

    @property
    def side(self) -> Side:
        """The counts and, for a metric, the median value."""
        measured = [(trial.value, trial.unit) for trial in self.trials if trial.value is not None]
        value, unit = (statistics.median(value for value, _ in measured), measured[0][1]) if measured else (None, "")
        return Side(self.pair, self.runs, self.failures, value, unit)

    @property
    def failure(self) -> Failure | None:
        usual = typical([trial for trial in self.trials if _failed(trial)])
        return usual.failure if usual else None

    @property
    def is_hybrid(self) -> bool:
        return any(trial.attempt.variant == "hybrid" for trial in self.trials)

    @property
    def trouble(self) -> Trial | None:
        """The most typical of the trials that are not counted in `runs`."""
        return typical([trial for trial in self.trials if not (trial.is_evidence or trial.provisional)])

    def to_json(self) -> dict[str, Any]:
        trouble = self.trouble
        return {
            **pair_json(self.pair),
            "position": self.position,
            "runs": self.runs,
            "failures": self.failures,
            "value": self.side.value,
            "failure": self.failure and self.failure.headline,
            "provisional": any(trial.provisional for trial in self.trials),
            "outcomes": dict(Counter(map(_outcome, self.trials))),
            "trouble": trouble and trial_json(trouble),
            "hybrid": self.is_hybrid,
            "mark": self.mark,
        }


def records(evidence: Evidence, timeline: Timeline, pairs: Sequence[Pair]) -> list[Record]:
    trials: dict[str, list[Trial]] = defaultdict(list)
    for trial in evidence.trials:
        trials[trial.pair.key].append(trial)
    marks = {key: marking.mark for key, marking in evidence.marks.items()}
    known = {trial.pair.key: trial.pair for trial in evidence.trials}  # a trial knows a release's commits
    return [
        Record(known.get(pair.key, pair), timeline.position(pair), tuple(trials[pair.key]), marks.get(pair.key))
        for pair in pairs
    ]


def pair_json(pair: Pair) -> dict[str, Any]:
    return {"label": pair.label, **pair_fields(pair)}


def trial_json(trial: Trial) -> dict[str, Any]:
    return {
        "outcome": _outcome(trial),
        "why": trial.why,
        "value": trial.value,
        "failure": trial.failure and trial.failure.headline,
        "seconds": round(trial.attempt.seconds, 3),
        "log": trial.attempt.log,
    }


def _outcome(trial: Trial) -> str:
    return "provisional" if trial.provisional else trial.outcome


def _failed(trial: Trial) -> bool:
    return trial.outcome == "target" or trial.provisional
