"""Posts a report on GitHub, or prints the post in a dry run."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from ..driver import Request
from ..github import IssueAddress, Posted, Poster
from ..model.errors import UsageError
from ..model.progress import Progress
from ..model.result import Result
from ..model.text import one_line
from .layout import Page
from .progress import show_progress


@dataclass(frozen=True)
class Posting:
    is_wanted: bool = False
    issue: str | None = None  # replaces the config's issue
    is_dry_run: bool = False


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


def post_result(request: Request, result: Result, issue: IssueAddress, posting: Posting, as_json: bool) -> None:
    with show_progress() as progress:
        sender = poster(progress, posting.is_dry_run, as_json)
        posted = sender.post_report(request.config, request.folder, result, issue)
    if posted.action != "printed":
        Page(stderr=as_json).rows([("posted", describe_post(posted))])


def no_issue() -> UsageError:
    return UsageError("There is no issue to post on. Pass --issue, or set `github: {repo: OWNER/NAME, issue: NUMBER}`.")
