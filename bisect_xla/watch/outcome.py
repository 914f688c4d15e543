"""What a tick came to."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..driver.records import pair_json
from ..github import Posted
from ..model.result import Result, Side, Status
from ..reports import as_json
from .memory import Known, Passed

TickStatus = Status | Literal["healthy", "known", "untestable", "unfinished", "busy", "usage"]


@dataclass(frozen=True)
class Tick:
    status: TickStatus
    reason: str
    folder: Path | None = None  # of its job
    newest: Side | None = None  # counting every failure
    result: Result | None = None  # if it bisected
    fixed: tuple[Known, ...] = ()  # in this tick
    standing: tuple[Known, ...] = ()
    last_good: Passed | None = None
    posts: tuple[Posted, ...] = ()

    def to_json(self) -> dict[str, Any]:
        newest, good = self.newest, self.last_good
        return {
            **(as_json(self.result) if self.result else {}),
            "status": self.status,
            "reason": self.reason,
            "out": self.folder and str(self.folder),
            "newest": newest and {**pair_json(newest.pair), "runs": newest.runs, "failures": newest.failures},
            "last_good": good and {**pair_json(good.pair), "runs": good.runs},
            "known": [_known(known) for known in self.standing],
            "fixed": [_known(known) for known in self.fixed],
            "posts": [vars(posted) for posted in self.posts],
        }


def _known(known: Known) -> dict[str, Any]:
    failure = known.failure
    return {"failure": failure.headline, "fingerprint": failure.fingerprint, "issue": known.issue, "url": known.url}
