"""One job from start to finish, however it ends."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path

from ..config import Config
from ..journal import Journal
from ..model.errors import InfrastructureError, UsageError
from ..model.progress import Progress
from ..model.result import Result
from ..model.text import count, size
from ..reports import check_report_format, write_reports
from ..search import Conclusion
from ..storage import Cache, default_root
from ..storage.pruning import keep_within, size_limit
from .answer import TO_CONTINUE, answer, cut_short, no_further, redacted
from .held_torch import needs_pytorch, without_pytorch
from .job import Job, open_job
from .limits import check_supported, require_buildable
from .loop import Bisection
from .opening import blaming_the_machine, locating_keys, out_folder
from .parallel import run_in_parallel
from .remake import begin_answer, end_answer, keep_result


def run_job(
    config: Config, out: Path | None = None, *, fresh: bool = False, progress: Progress | None = None
) -> Result:
    """Bisect, or continue to, and write the reports to `out`. Raises UsageError for what the user has to change."""
    progress, folder = progress or Progress(), out_folder(config, out)
    with locating_keys(config):
        check_supported(config)
        limit = size_limit()
        try:
            with (
                blaming_the_machine(folder),
                contextlib.closing(Cache(default_root())) as cache,
                contextlib.closing(Journal(folder, fresh, redactor=config.redactor())) as journal,
            ):
                check_report_format(folder)
                result = _write(redacted(_bisect(config, cache, journal, progress), journal.redactor), journal)
                if result.status != "interrupted" and (removed := keep_within(cache, limit)):
                    progress.note(f"Pruned {count(len(removed), 'entry')} from the cache, whose limit is {size(limit)}")
                return result
        except InfrastructureError as error:  # not even the journal or the cache could be opened
            return cut_short(config, None, "infrastructure", str(error))


def _write(result: Result, journal: Journal) -> Result:
    try:
        with blaming_the_machine(journal.folder):
            write_reports(result, journal.folder)
            keep_result(journal, result)
    except InfrastructureError as error:
        return replace(result, status="infrastructure", reason=f"Cannot write the reports. {error} {TO_CONTINUE}")
    return result


def _search(bisection: Bisection) -> Conclusion:
    bisection.job.introduce()
    crew = bisection.job.crew
    return run_in_parallel(bisection, crew) if crew else bisection.run()


def _bisect(config: Config, cache: Cache, journal: Journal, progress: Progress) -> Result:
    stages = _Stages()
    try:
        with blaming_the_machine(journal.folder), open_job(config, cache, journal, progress) as job:
            begin_answer(job)
            if trials := stages.begin(job).evidence.trials:
                progress.note(f"Continuing after {count(len(trials), 'trial')} in the journal")
            while not (result := stages.answer()):
                stages.begin(job)
            end_answer(job)
            return result
    except KeyboardInterrupt:
        return cut_short(config, stages.current, "interrupted", "The job was stopped.")
    except InfrastructureError as error:
        return cut_short(config, stages.current, "infrastructure", str(error))


class _Stages:
    """Searches the releases, then the commits between two of them, and then pytorch's too if torch was held."""

    def __init__(self) -> None:
        self.current: Bisection | None = None

    def begin(self, job: Job) -> Bisection:
        self.current = Bisection(job)
        return self.current

    def answer(self) -> Result | None:
        """Returns None if the trials that chose the two releases have been set aside since."""
        assert self.current
        bisection, job = self.current, self.current.job
        if not job.finer:
            return self._last(bisection)
        conclusion = _search(bisection)
        try:
            finer = bisection.finer_job()
        except UsageError as error:
            return no_further(answer(bisection, conclusion), str(error))
        if finer is None:
            return answer(bisection, conclusion)
        restarts = job.conditions.now.restarts
        result = self._last(self.begin(finer))
        return result if job.conditions.now.restarts == restarts else None

    def _last(self, bisection: Bisection) -> Result:
        require_buildable(bisection.job)
        conclusion = _search(bisection)
        if needs_pytorch(bisection.search, conclusion, bisection.knowledge()):
            bisection.job.progress.note("xla's commits alone do not settle it, so pytorch's history is needed")
            try:
                with blaming_the_machine():
                    whole = bisection.job.with_pytorch()
            except (UsageError, InfrastructureError) as error:
                return without_pytorch(answer(bisection, conclusion), str(error))
            bisection = self.begin(whole)
            conclusion = _search(bisection)
        return answer(bisection, conclusion)
