"""Where does the job stand? Asked of a snapshot, so that a running job notices nothing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..journal import has_journal
from ..model.errors import UsageError
from ..model.pair import REPOS, Pair
from ..model.result import Result
from ..model.text import count
from ..reports import as_json
from ..search import Conclusion
from .answer import answer, redacted
from .loop import Bisection
from .opening import Request, follow_running_job
from .outdated import why_outdated
from .records import Record, pair_json, records


@dataclass(frozen=True)
class Standing:
    result: Result  # the conclusion or, while there is a next pair, the range so far
    next: Pair | None
    pairs: list[Record]  # those with a trial or a mark
    running: bool
    log: Path | None  # that the running job began last

    def to_json(self) -> dict[str, Any]:
        return {
            **as_json(self.result),
            "status": "unfinished" if self.next else self.result.status,
            "running": self.running,
            "log": self.log and str(self.log),
            "next": self.next and pair_json(self.next),
            "pairs": [record.to_json() for record in self.pairs],
        }


def job_status(request: Request) -> Standing:
    if not has_journal(request.folder):
        raise UsageError(f"There is no job in {request.folder} yet. Start one with `bisect-xla run`, or check --out.")
    with request.open("snapshot", may_install=False) as job:
        follow_running_job(job)
        bisection, journal = Bisection(job, retry_ends=False), job.journal
        decision = bisection.decide(bisection.is_spent())
        if isinstance(decision, Conclusion):
            result, upcoming = answer(bisection, decision), None
        else:
            result, upcoming = so_far(bisection), decision.pair
        if unused := journal.count_attempts(besides=job.bench.experiment):
            caveat = f"Not counted: {count(unused, 'trial')} with another reproducer, recipe or runtime."
            result = replace(result, caveats=(*result.caveats, caveat))
        running = journal.is_busy
        if not running and (why := why_outdated(job.config, journal)):
            result = replace(result, caveats=(*result.caveats, f"The folder's reports are outdated. {why}"))
        return Standing(
            redacted(result, journal.redactor),
            upcoming,
            _seen(bisection),
            running,
            journal.latest_log() if running else None,
        )


def so_far(bisection: Bisection) -> Result:
    """What the search would answer if it had to stop now."""
    conclusion = bisection.decide(spent=True)
    assert isinstance(conclusion, Conclusion)
    result, timeline = answer(bisection, conclusion), bisection.job.timeline
    steps = count(len(timeline.pairs) - 1, timeline.depth)
    reason = f"{conclusion.bad - conclusion.good:,} of {steps} left."
    if not (result.bad and result.bad.failures):
        reason = "The failure has yet to be confirmed at the bad end."
        result = replace(result, suspects=(), suspect_releases={})  # they would be no more than a hunch
    return replace(result, status="range", reason=reason, reason_code=None, culprits=())


def _seen(bisection: Bisection) -> list[Record]:
    """In the timeline's order. A pair off it goes by how many commits it is from the good end."""
    evidence, timeline = bisection.evidence, bisection.job.timeline
    marked = [marking.pair for marking in evidence.marks.values() if evidence.covers(marking.pair)]
    pairs = {pair.key: pair for pair in [*marked, *(trial.pair for trial in evidence.trials)]}
    commits = (dict.fromkeys(pair.commit(repo) for pair in timeline.pairs) for repo in REPOS)
    pytorch, xla = ({sha: steps for steps, sha in enumerate(shas)} for shas in commits)

    coarser = bisection.job.coarser

    def distance(pair: Pair) -> tuple[int, int]:
        """Releases that were searched first go on their side of all else."""
        if (position := timeline.position(pair)) is not None:
            return 0, position
        if coarser and pair.release:
            is_bad = any(trial.outcome == "target" for trial in evidence.of(pair))
            return (1 if is_bad else -1), coarser.positions[pair.key]
        return 0, pytorch.get(pair.pytorch, 0) + xla[pair.xla]

    return records(bisection, sorted(pairs.values(), key=distance))
