"""Defines how a job reports its progress."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .pair import Timeline
from .trial import Trial


class Progress:
    """Receives a job's progress, and ignores it. Override the methods that you want."""

    def note(self, text: str) -> None:
        """Reports something that is worth a line of its own."""

    def working(self, text: str, log: Path | None = None) -> None:
        """Reports the job's current step, which may write its output to `log`."""

    def busy(self, doing: Sequence[str]) -> None:
        """Reports what each busy worker is doing."""

    def downloading(self, done: int, total: int) -> None:
        """Reports the bytes fetched for the current step."""

    def tested(self, trial: Trial) -> None:
        """Reports a trial that has been journalled."""

    def narrowed(self, timeline: Timeline, trials: list[Trial], good: int, bad: int) -> None:
        """Reports the two positions of the timeline between which the change most probably lies."""
