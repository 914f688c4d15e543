"""The journal keeps the last Result, so that reports can be made again with no engine, clone or network."""

from __future__ import annotations

import contextlib

from ..journal import Journal, has_journal
from ..model.result import Result
from ..model.stored import from_stored, to_stored
from ..reports import write_reports
from .answer import redacted
from .opening import Request, blaming_the_machine
from .status import job_status


def keep_result(journal: Journal, result: Result) -> None:
    if result.status not in ("interrupted", "infrastructure"):
        journal.note("result", to_stored(result))
        journal.note("result is of", journal.revision())


def remake_reports(request: Request) -> tuple[Result, bool]:
    """Writes them, and also returns whether the job has finished."""
    with blaming_the_machine():
        result, is_finished = kept_result(request), True
        if result is None:
            standing = job_status(request)
            result, is_finished = standing.result, standing.next is None
        write_reports(result, request.folder)
    return result, is_finished


def kept_result(request: Request) -> Result | None:
    """None if there have been trials or marks since."""
    if not has_journal(request.folder):
        return None
    with contextlib.closing(Journal(request.folder, access="snapshot")) as journal:
        stored = journal.noted("result") if journal.noted("result is of") == journal.revision() else None
    return redacted(from_stored(Result, stored), request.config.redactor()) if stored else None
