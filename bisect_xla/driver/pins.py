"""Whoever starts a job may give it ends and a failure. They stay with its folder, and overrule the config."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from ..config import Config, End
from ..journal import Journal
from ..model.failure import Failure
from ..model.stored import from_stored, to_stored


@dataclass(frozen=True)
class Pins:
    good: End | None
    bad: End
    failure: Failure | None = None  # in place of `expect.log`

    def over(self, config: Config) -> Config:
        search = config.search.model_copy(update={"find": "regression"})
        return config.with_ends(self.good, self.bad).model_copy(update={"search": search})


def pin_job(folder: Path, pins: Pins) -> None:
    with contextlib.closing(Journal(folder)) as journal:
        journal.note("pins", to_stored(pins))


def pins_of(journal: Journal) -> Pins | None:
    stored = journal.noted("pins")
    return from_stored(Pins, stored) if stored else None
