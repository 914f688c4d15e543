"""Defines what the loop, the journal and the answer need from anything that turns a run into evidence."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from ..model.failure import Failure
from ..model.trial import Attempt, Trial


class Oracle(Protocol):
    @property
    def learns_from_the_good_end(self) -> bool:
        """Whether the good end's trials calibrate it, and not the bad end's."""

    @property
    def expected(self) -> Failure | None:
        """The failure as the user described it."""

    @property
    def reference(self) -> Failure | None:
        """The failure that runs are compared with, once there is one."""

    @property
    def is_calibrated(self) -> bool:
        """Whether it knows enough to call a run `target`."""

    def calibrated(self, trials: Iterable[Trial], /) -> Oracle | None:
        """Returns the oracle that the end's trials give, or None while they are too few."""

    def judge(self, attempt: Attempt) -> Trial: ...

    def is_distinctive(self, trials: Iterable[Trial]) -> bool:
        """Returns whether another fault is unlikely to pass for the hunted one."""
