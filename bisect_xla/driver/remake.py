"""The journal keeps the last Result, so that reports can be made again with no engine, clone or network."""

from __future__ import annotations

import contextlib

from ..journal import Journal, has_journal
from ..model.result import Result
from ..model.stored import from_stored, to_stored
from ..reports import write_reports
from ..storage import digest
from .answer import redacted
from .conditions import inputs_may_have_changed
from .job import Job
from .opening import Request, blaming_the_machine
from .outdated import knows_its_files, note_question, outdated_result, why_outdated, withdraw_reports
from .pins import pins_of
from .status import job_status

_SEARCH = 2  # counts the changes to the search after which a kept answer has to be worked out again


def keep_result(journal: Journal, result: Result) -> None:
    if result.status not in ("interrupted", "infrastructure"):
        journal.note("result", to_stored(result))
        journal.note("result is of", journal.revision())


def begin_answer(job: Job) -> None:
    """The result that is kept next will be this job's. The answer to another question is withdrawn."""
    journal = job.journal
    why = why_outdated(job.config, journal)
    if why or journal.noted("result is for") != _question(job):
        if journal.noted("result is of"):
            withdraw_reports(journal.folder, why or "The job's settings or inputs have changed since the last answer.")
        withdraw_answer(journal)
        journal.note("result is for", _question(job))
    note_question(job.config, journal)


def end_answer(job: Job) -> None:
    """The search has dealt with any inputs that changed while it ran."""
    job.journal.note("result is for", _question(job))


def withdraw_answer(journal: Journal) -> None:
    journal.note("result is of", "")


def standing_answer(job: Job) -> Result | None:
    """What the search concluded, if nothing has changed since. Pairs that it stepped over are not in the journal."""
    stored = _stored(job.journal) if job.journal.noted("result is for") == _question(job) else None
    return from_stored(Result, stored) if stored and not why_outdated(job.config, job.journal) else None


def _question(job: Job) -> str:
    config, search = job.config, job.config.search.model_dump(exclude={"explain", "check_budget", "jobs", "run_jobs"})
    judging = config.expect, config.patterns, config.reproducer.pass_pattern
    changes = filter(None, [job.conditions.now.inputs])
    return digest(job.bench.experiment, config.good, config.bad, config.prebuilt, judging, search, _SEARCH, *changes)


def _stored(journal: Journal) -> str | None:
    return journal.noted("result") if journal.noted("result is of") == journal.revision() else None


def remake_reports(request: Request) -> tuple[Result, bool]:
    """Writes them, and also returns whether the job has finished."""
    with blaming_the_machine():
        if why := _why_outdated(request):
            withdraw_reports(request.folder, why)
            outdated = outdated_result(why, request.config.search.depth)
            write_reports(outdated, request.folder)
            return outdated, False
        result, is_finished = kept_result(request, must_be_current=True), True
        if result is None:
            standing = job_status(request)
            result, is_finished = standing.result, standing.next is None
        write_reports(result, request.folder)
    return result, is_finished


def _why_outdated(request: Request) -> str | None:
    if not has_journal(request.folder):
        return None
    config = request.config
    with contextlib.closing(Journal(request.folder, access="snapshot", redactor=config.redactor())) as journal:
        pins = pins_of(journal)
        why = why_outdated(pins.over(config, request.folder) if pins else config, journal)
        if not why and _stored(journal) and not knows_its_files(journal):
            request.progress.note("An earlier release made this answer, so only `run` can notice edited files")
        return why


def kept_result(request: Request, must_be_current: bool = False) -> Result | None:
    """None if there have been trials or marks since. With `must_be_current`, also if an input has changed."""
    if not has_journal(request.folder):
        return None
    with contextlib.closing(Journal(request.folder, access="snapshot")) as journal:
        stored = None if must_be_current and inputs_may_have_changed(journal) else _stored(journal)
    return redacted(from_stored(Result, stored), request.config.redactor()) if stored else None
