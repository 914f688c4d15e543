"""Runs the `run`, `explain` and `report` commands, and shows and posts their Result."""

from __future__ import annotations

import contextlib
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from .. import api, reports
from ..commands import remake_reports
from ..config import Config
from ..driver import Request, withdrawing_if_refused
from ..github import IssueAddress, Posted, Poster, issue_to_post_on, write_step_summary
from ..model.errors import InfrastructureError, UsageError
from ..model.progress import Progress
from ..model.result import Result
from ..model.text import one_line
from ..watch import or_latest_job
from .frame import EXIT_CODES, print_json, watched_request
from .layout import Page, short_path
from .progress import show_progress
from .start import STOPPED
from .summary import print_checks, print_summary

_CUT_SHORT = ("infrastructure", "interrupted")
_SHORT_JOB_SECONDS = 300


@dataclass(frozen=True)
class Posting:
    is_wanted: bool = False
    issue: str | None = None  # replaces the config's issue
    is_dry_run: bool = False


def bisect(config: Config | Path, out: Path | None, fresh: bool, as_json: bool, posting: Posting) -> int:
    """Runs the job and posts it. Returns the verdict's exit code, even if posting fails."""
    if isinstance(config, Path):
        with withdrawing_if_refused(config, out):
            config = api.load_config(config)
    with watched_request(config, out) as request:
        issue = issue_to_post_on(request.config, posting.issue) if posting.is_wanted else None
        if issue:
            poster(request.progress, posting.is_dry_run, as_json).warn_of_no_token()
        elif posting.is_dry_run:
            raise _no_issue()

        def post_early(answer: Result) -> None:
            """Posts a long job's answer before its checks. A short job is posted once, since edits notify nobody."""
            if issue and not posting.is_dry_run and answer.totals.seconds > _SHORT_JOB_SECONDS:
                with contextlib.suppress(UsageError, InfrastructureError):  # the post after the checks will say why
                    Poster(request.progress).post_report(request.config, request.folder, answer, issue)

        result = api.run(request.config, out, fresh=fresh, progress=request.progress, before_checks=post_early)
    _show(request, result, as_json)
    if result.checks_were_stopped:
        return _stopped()
    if issue and result.status not in _CUT_SHORT:
        try:
            _post(request, result, issue, posting, as_json)
        except (UsageError, InfrastructureError, KeyboardInterrupt) as error:
            options = [*(["--out", str(out)] if out else []), *(["--issue", posting.issue] if posting.issue else [])]
            again = shlex.join(["bisect-xla", "report", str(request.config.path), "--post", *options])
            cause = request.config.redactor().text(str(error)) or "It was stopped."
            print(f"warning: not posted. {cause} To post it: {again}", file=sys.stderr)
    return EXIT_CODES[result.status]


def explain(path: Path, out: Path | None, only: list[str], as_json: bool) -> int:
    words = {word.strip().lower().replace("-", "_") for given in only for word in given.split(",")}
    with watched_request(path, out) as request:
        request = or_latest_job(request)
        result = api.explain(request.config, request.out, only=words, progress=request.progress)
    _show(request, result, as_json)
    if result.checks_were_stopped:
        return _stopped()
    if not result.checks:
        why = "no check applies" if result.is_reproduced else "no true pair has shown the failure"
        print(f"Nothing to explain: {why}.", file=sys.stderr)
    return 0 if result.is_reproduced else EXIT_CODES["not_reproduced"]


def report(path: Path, out: Path | None, as_json: bool, posting: Posting) -> None:
    with watched_request(path, out) as request:
        issue = issue_to_post_on(request.config, posting.issue) if posting.is_wanted else None
        if posting.is_wanted and not issue:
            raise _no_issue()
        request = or_latest_job(request)
        result, is_finished = remake_reports(request)
    if issue and result.reason_code == "outdated":
        raise UsageError(f"Nothing was posted. {result.reason}")
    if issue and not is_finished:
        raise UsageError("The job has not finished, so there is nothing to post. Continue it with `bisect-xla run`.")
    if issue and as_json:  # post first, or an error would be a second JSON document
        _post(request, result, issue, posting, as_json)
    _show(request, result, as_json)
    if issue and not as_json:
        _post(request, result, issue, posting, as_json)


def poster(progress: Progress, is_dry_run: bool, as_json: bool) -> Poster:
    def show(text: str) -> None:
        print(f"\n{text}", file=sys.stderr if as_json else sys.stdout)

    return Poster(progress, show if is_dry_run else None)


def describe_post(posted: Posted) -> str:
    done = {
        "opened": "Opened",
        "commented": "Commented on",
        "updated": "Updated the post on",
        "unchanged": "Up to date on",
    }
    return one_line(f"{done[posted.action]} issue {posted.issue}{f': {posted.url}' if posted.url else ''}", 300)


def _show(request: Request, result: Result, as_json: bool) -> None:
    with show_progress() as progress:
        write_step_summary(reports.as_markdown(result), progress)
    stderr = as_json or result.status in _CUT_SHORT
    print_summary(result, request.folder, stderr)
    if request.config.out:
        Page(stderr).rows([("config", short_path(request.config.path))])
    print_checks(result, request.config.path, request.folder, stderr)
    if as_json:
        print_json(reports.as_json(result))


def _post(request: Request, result: Result, issue: IssueAddress, posting: Posting, as_json: bool) -> None:
    with show_progress() as progress:
        posted = poster(progress, posting.is_dry_run, as_json).post_report(
            request.config, request.folder, result, issue
        )
    if posted.action != "printed":
        Page(stderr=as_json).rows([("posted", describe_post(posted))])


def _stopped() -> int:
    print(STOPPED, file=sys.stderr)
    return EXIT_CODES["interrupted"]


def _no_issue() -> UsageError:
    return UsageError("There is no issue to post on. Pass --issue, or set `github: {repo: OWNER/NAME, issue: NUMBER}`.")
