"""Runs the `report` command."""

from __future__ import annotations

from pathlib import Path

from ..commands import remake_reports
from ..github import issue_to_post_on
from ..model.errors import UsageError
from ..watch import or_latest_job
from .frame import watched_request
from .posting import Posting, no_issue, post_result
from .run import show_result


def report_again(path: Path, out: Path | None, as_json: bool, posting: Posting) -> None:
    with watched_request(path, out) as request:
        issue = issue_to_post_on(request.config, posting.issue) if posting.is_wanted else None
        if posting.is_wanted and not issue:
            raise no_issue()
        request = or_latest_job(request)
        result, is_finished = remake_reports(request)
    if issue and result.reason_code == "outdated":
        raise UsageError(f"Nothing was posted. {result.reason}")
    if issue and not is_finished:
        raise UsageError("The job has not finished, so there is nothing to post. Continue it with `bisect-xla run`.")
    if issue and as_json:  # post first, or an error would be a second JSON document
        post_result(request, result, issue, posting, as_json)
    show_result(request, result, as_json)
    if issue and not as_json:
        post_result(request, result, issue, posting, as_json)
