"""Runs the reproducer on one pair. The trials are journalled, so the search can use them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..driver.bisection import Bisection
from ..driver.request import Request
from .mix_names import job_for
from .pair_names import find_pair
from .records import Record, records, trial_json
from .stopping import Stop, until_stopped


@dataclass(frozen=True)
class Tried:
    status: Stop
    reason: str | None  # why it stopped early
    now: Record
    in_all: Record  # with the journal's earlier trials
    folder: Path

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "reason": self.reason,
            **self.now.to_json(),
            "in_all": {"runs": self.in_all.runs, "failures": self.in_all.failures},
            "out": str(self.folder),
            "trials": [trial_json(trial) for trial in self.now.trials],
        }


def try_pair(request: Request, name: str, times: int = 1) -> Tried:
    with request.open("exclusive") as opened:
        job = job_for(opened, name)
        pair, bisection = find_pair(job, name), Bisection(job)
        earlier = len(bisection.evidence.of(pair))

        def repeat() -> Stop:
            for _ in range(times):
                if bisection.test(pair).attempt.stage != "run":
                    break  # it did not get as far as the reproducer
            return "complete"

        status, reason = until_stopped(repeat)
        [in_all] = records(bisection.evidence, job.timeline, [pair])
        return Tried(status, reason, replace(in_all, trials=in_all.trials[earlier:]), in_all, job.journal.folder)
