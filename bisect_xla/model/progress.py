"""What a job tells whoever is watching it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .pair import Timeline
from .trial import Trial


class Progress:
    """Ignores everything. Override what you want to see."""

    def note(self, text: str) -> None:
        """Something worth a line of its own."""

    def working(self, text: str, log: Path | None = None) -> None:
        """The job has moved on to this, and may write its output to `log`."""

    def busy(self, doing: Sequence[str]) -> None:
        """All that the workers are at now."""

    def downloading(self, done: int, total: int) -> None:
        """Bytes fetched for the work at hand."""

    def tested(self, trial: Trial) -> None:
        """A trial has been journalled."""

    def narrowed(self, timeline: Timeline, trials: list[Trial], good: int, bad: int) -> None:
        """The change most probably lies between these two positions of the timeline."""
