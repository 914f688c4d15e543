"""Posts what the memory has and GitHub lacks. What cannot be posted now stays for the next tick."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..config import Config, GitHub
from ..driver import Poster, Request, remake_reports
from ..driver.posting import report_post
from ..driver.projects import projects
from ..github import Board, Gone, Post, Posted
from ..model.pair import REPOS
from ..model.result import Result
from ..model.text import count, one_line
from ..reports import digest, inert
from ..storage import digest as hashed
from .memory import Known, Memory, job_folder, save
from .survey import is_same


def announce(request: Request, memory: Memory, poster: Poster) -> Iterator[Posted]:
    github = request.config.github
    for known in memory.known:
        # A failure that was fixed before it could be posted is no news any more.
        is_due = known.is_regression and bool(known.issue) == bool(known.fixed) and not known.is_fix_posted
        if github and is_due:
            with poster.board(github.repo) as board:
                posted = (
                    _fix(board, request.config, known)
                    if known.fixed
                    else _report(board, github, request, memory, known)
                )
            if not poster.instead:
                known.is_fix_posted = known.fixed is not None
                if posted and not known.fixed:
                    known.issue, known.url = posted.issue, posted.url
                save(request.folder, memory)
            if posted:
                yield posted


def _report(board: Board, github: GitHub, request: Request, memory: Memory, known: Known) -> Posted:
    config = request.config
    result, _ = remake_reports(replace(request, out=job_folder(request.folder, known.tick)))
    post = report_post(known.post, result, _preface(config, memory, known, result))
    if github.issue:
        return board.comment(github.issue, post)
    title = f"{config.path.stem}: {one_line((result.failure or known.failure).headline, 150)}"
    return board.report_failure(known.key, inert.unlinked(one_line(title, 200))[:250], github.labels, post)


def _preface(config: Config, memory: Memory, known: Known, result: Result) -> str:
    text = f"The scheduled check {inert.code(config.path.stem)} found this, and will say here when it is fixed."
    other = result.other_failure if result.status == "range" else None
    hiding = other and next((k for k in memory.known if k is not known and is_same(config, k.failure, other)), None)
    if hiding and result.bad:
        where = f" in #{hiding.issue}" if hiding.issue else " earlier"
        text += f" It first shows at {inert.code(result.bad.pair.label)}, but the failure that was reported{where} "
        text += "may have hidden it until then."
    return text


def _fix(board: Board, config: Config, known: Known) -> Posted | None:
    assert known.fixed and known.issue
    old, new, named = known.seen, known.fixed, projects(config)
    links = {repo: named[repo].compare_url(old.pair.commit(repo), new.pair.commit(repo)) for repo in REPOS}
    lines = [
        "## Fixed",
        f"- **Failure:** {inert.code(known.failure.headline)}",
        f"- **Now:** {inert.code(new.pair.label)} passed {count(new.runs, 'run')} of {inert.code(config.path.stem)}",
        f"- **Before:** it {digest.tally(old)}, last at {inert.code(old.pair.label)}",
        *(f"- **Changes:** [{inert.prose(named[repo].name, 80)}]({url})" for repo, url in links.items() if url),
    ]
    try:
        return board.comment(known.issue, Post(hashed(known.post, "fixed"), config.redactor().text("\n".join(lines))))
    except Gone as error:
        if error.status != 410:  # a 404 may be the token's fault, and can be mended
            raise
        return None  # the issue was deleted
