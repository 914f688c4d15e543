"""The closing summary of a job."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rich.text import Text

from ..model.failure import Failure
from ..model.pair import REPOS, Commit, Repo
from ..model.result import Implicated, Project, Result
from ..model.text import count, one_line, percent
from ..model.trial import TROUBLE
from ..reports import digest
from .layout import Page, Row, short_path


def print_summary(result: Result, out: Path, stderr: bool) -> None:
    page = Page(stderr)
    page.gap()
    print_heading(page, result)
    page.gap()
    page.rows([*result_rows(result), *(("reports", short_path(out / f"report.{kind}")) for kind in ("html", "md"))])


def print_checks(result: Result, config: Path, out: Path, stderr: bool) -> None:
    page = Page(stderr)
    for check in result.checks:
        page.gap()
        page.line(
            f"{digest.question(result, check.name)} {digest.ANSWERS[check.result]}",
            "dim" if check.result == "untested" else "bold",
        )
        page.line(f"  {one_line(check.detail, 1000)}")
        if check.bump and check.bump.url:
            page.rows([("compare", check.bump.url)])
        if check.patch:
            page.rows([("patch", short_path(out / check.patch))])
        if check.next_job:
            command = ["bisect-xla", "run", short_path(config), "--out", short_path(out / check.next_job)]
            page.rows([("to go on", shlex.join(command))])


def ranking_rows(ranking: Sequence[Implicated], projects: Mapping[Repo, Project]) -> Iterator[Row]:
    for implicated in ranking:
        yield "by trace", _commit(projects, implicated.commit)
        yield from (("by trace", Text(f"  {one_line(reason, 200)}", "dim")) for reason in implicated.reasons)


def print_heading(page: Page, result: Result) -> None:
    colour = {"found": "green", "infrastructure": "red"}.get(result.status, "yellow")
    page.line(digest.title(result), f"bold {colour}")
    page.line(one_line(result.reason, 1000))


def result_rows(result: Result, most_suspects: int = 10) -> Iterator[Row]:
    for commit in [result.likely] if result.likely else result.culprits:
        label = "likely" if result.likely else "commit"
        yield label, Text(_commit(result.projects, commit), "bold")
        if url := result.projects[commit.repo].commit_url(commit.sha):
            yield label, url
    for suspect in digest.likeliest(result, most_suspects):
        yield "suspects", f"{percent(suspect.probability):>5}  {_commit(result.projects, suspect.commit)}"
    if len(result.suspects) > most_suspects:
        yield "suspects", f"and {len(result.suspects) - most_suspects} more"
    yield from (("suspects", f"{percent(chance):>5}  {name}") for name, chance in result.suspect_releases.items())
    yield from ranking_rows(result.ranking[:5], result.projects)
    yield from _failure("failure", result.failure)
    yield from _failure("instead", result.other_failure)
    for name, side in digest.sides(result):
        pair = side.pair
        versions = {"pytorch": pair.torch_version, "xla": pair.release}
        parts = (" ".join(filter(None, [result.projects[r].name, versions[r], pair.commit(r)[:10]])) for r in REPOS)
        yield name, "  ".join(filter(None, [" + ".join(parts), digest.way(pair), digest.tally(side)]))
    if held := result.held:
        yield "held", f"{result.projects[held.repo].name} at {held.sha[:10]}, while the other repository moved"
    yield from (("marked", f"{marking.pair.label} {marking.mark}") for marking in result.marks)
    if result.confidence is not None:
        yield "confidence", percent(result.confidence)
    yield from (("compare", url) for repo in REPOS if (url := result.compare_url(repo)))
    if outcomes := Counter(trial.outcome for trial in digest.untested(result)):
        yield (
            "untestable",
            "; ".join(f"{TROUBLE[outcome]}: {count(pairs, 'pair')}" for outcome, pairs in outcomes.items()),
        )
    yield from (("note", one_line(caveat, 300)) for caveat in result.caveats)
    if result.trials:
        yield "cost", digest.cost(result)


def _commit(projects: Mapping[Repo, Project], commit: Commit) -> str:
    removed = " (removed)" if commit.removed else ""
    return one_line(f"{projects[commit.repo].name} {commit.sha[:10]}{removed} {commit.subject}", 200)


def _failure(name: str, failure: Failure | None) -> Iterator[Row]:
    if failure:
        yield name, one_line(failure.headline, 300)
        for frame in failure.frames[0 if failure.message else 1 : 3] if failure.frames != failure.python_frames else ():
            yield name, Text(f"  from {one_line(frame, 200)}", "dim")
