"""Runs the `run` command, and shows and posts its Result."""

from __future__ import annotations

import contextlib
import shlex
import sys
from pathlib import Path

from .. import api, reports
from ..config import Config
from ..driver import Request, withdrawing_if_refused
from ..github import Poster, issue_to_post_on, write_step_summary
from ..model.errors import InfrastructureError, UsageError
from ..model.result import Result
from .exits import EXIT_CODES, STOPPED
from .frame import print_json, watched_request
from .layout import Page, short_path
from .posting import Posting, no_issue, post_result, poster
from .progress import show_progress
from .summary import print_checks, print_summary

_CUT_SHORT = ("infrastructure", "interrupted")
_SHORT_JOB_SECONDS = 300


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
            raise no_issue()

        def post_early(answer: Result) -> None:
            """Posts a long job's answer before its checks. A short job is posted once, since edits notify nobody."""
            if issue and not posting.is_dry_run and answer.totals.seconds > _SHORT_JOB_SECONDS:
                with contextlib.suppress(UsageError, InfrastructureError):  # the post after the checks will say why
                    Poster(request.progress).post_report(request.config, request.folder, answer, issue)

        result = api.run(request.config, out, fresh=fresh, progress=request.progress, before_checks=post_early)
    show_result(request, result, as_json)
    if result.checks_were_stopped:
        return report_stop()
    if issue and result.status not in _CUT_SHORT:
        try:
            post_result(request, result, issue, posting, as_json)
        except (UsageError, InfrastructureError, KeyboardInterrupt) as error:
            options = [*(["--out", str(out)] if out else []), *(["--issue", posting.issue] if posting.issue else [])]
            again = shlex.join(["bisect-xla", "report", str(request.config.path), "--post", *options])
            cause = request.config.redactor().text(str(error)) or "It was stopped."
            print(f"warning: not posted. {cause} To post it: {again}", file=sys.stderr)
    return EXIT_CODES[result.status]


def show_result(request: Request, result: Result, as_json: bool) -> None:
    with show_progress() as progress:
        write_step_summary(reports.as_markdown(result), progress)
    stderr = as_json or result.status in _CUT_SHORT
    print_summary(result, request.folder, stderr)
    if request.config.out:
        Page(stderr).rows([("config", short_path(request.config.path))])
    print_checks(result, request.config.path, request.folder, stderr)
    if as_json:
        print_json(reports.as_json(result))


def report_stop() -> int:
    print(STOPPED, file=sys.stderr)
    return EXIT_CODES["interrupted"]
