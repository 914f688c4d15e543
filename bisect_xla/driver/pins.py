"""Stores the ends and the failure that a job's creator gives it. They stay with its folder, and overrule the config."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from ..config import Config, End, Patch
from ..journal import Journal
from ..model.failure import Failure
from ..model.pair import Repo
from ..model.stored import from_stored, to_stored


@dataclass(frozen=True)
class Pins:
    good: End | None
    bad: End
    failure: Failure | None = None  # replaces `expect.log`
    reverts: tuple[tuple[Repo, str], ...] = ()  # patch files in the job's folder, for every build of a repository

    def over(self, config: Config, folder: Path) -> Config:
        changes: dict[str, object] = {"search": config.search.model_copy(update={"find": "regression"})}
        if self.reverts:
            blank = Patch.model_construct()
            patches = (blank.model_copy(update={"repo": repo, "file": folder / name}) for repo, name in self.reverts)
            changes |= {"patches": [*config.patches, *patches], "prebuilt": "none"}  # wheels cannot be patched
        return config.with_ends(self.good, self.bad).model_copy(update=changes)


def pin_job(folder: Path, pins: Pins) -> None:
    with contextlib.closing(Journal(folder)) as journal:
        journal.note("pins", to_stored(pins))


def pins_of(journal: Journal) -> Pins | None:
    stored = journal.noted("pins")
    return from_stored(Pins, stored) if stored else None
