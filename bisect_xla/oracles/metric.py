"""Judges runs by a number. One run is on neither side, so it only passes with its value, or is no evidence."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..model.quantities import Quantity
from ..model.trial import Attempt, Trial
from .judge import judge_ending


@dataclass(frozen=True)
class MetricOracle:
    unit: str | None = None  # that of the job's first value. All others are converted to it.
    expected = reference = None
    learns_from_the_good_end = False

    @property
    def is_calibrated(self) -> bool:
        return self.unit is not None

    def calibrated(self, trials: Iterable[Trial]) -> MetricOracle | None:
        return next((MetricOracle(trial.attempt.unit) for trial in trials if trial.is_evidence), None)

    def judge(self, attempt: Attempt) -> Trial:
        if not (trial := judge_ending(attempt)).is_evidence:
            return trial
        if attempt.value is None:
            return Trial(attempt, "skipped", attempt.lacks)
        printed, unit = Quantity(attempt.value, attempt.unit), attempt.unit if self.unit is None else self.unit
        if (value := printed.to(unit)) is None:
            return Trial(attempt, "skipped", f"it printed {printed}, and the first run's unit was {unit or 'none'}")
        return replace(trial, why=f"it measured {Quantity(value, unit)}", value=value, unit=unit)

    def is_distinctive(self, trials: Iterable[Trial]) -> bool:
        return False
