"""Posts what the memory has and GitHub lacks. What cannot be posted now stays for the next tick."""

from __future__ import annotations

from dataclasses import replace

from ..commands.report import remake_reports
from ..config import Config, GitHub
from ..driver import Request
from ..driver.results import kept_result
from ..github import Post, Posted, Poster, Refused
from ..github.posting import report_post
from ..model.errors import InfrastructureError, UsageError
from ..model.mix import is_url
from ..model.result import Result
from ..model.text import count, one_line
from ..presets.pytorch_xla.projects import projects
from ..reports import inert, wording
from ..storage import digest
from .memory import Known, Memory, job_folder, save
from .survey import is_same


class Publisher:
    def __init__(self, request: Request, memory: Memory, poster: Poster) -> None:
        self._request, self._memory, self._poster = request, memory, poster
        self._tried: set[tuple[str, bool]] = set()
        self.posts: list[Posted] = []
        self.errors: list[str] = []

    def post(self) -> None:
        """Posts whatever is due. Each post is tried once in a tick, and one that fails holds no other back."""
        github = self._request.config.github
        for known in self._memory.known:
            if github and known.is_regression and (known.post, bool(known.fixed)) not in self._tried:
                self._tried.add((known.post, bool(known.fixed)))
                try:
                    posted = self._say_fixed(github, known) if known.fixed else self._report(github, known)
                except (UsageError, InfrastructureError) as error:
                    self.errors.append(str(error))
                    continue
                self.posts += [posted] if posted else []
                save(self._request.folder, self._memory)

    def _report(self, github: GitHub, known: Known) -> Posted | None:
        """Posts a failure's report, and posts again if its job was continued by hand and the answer has changed."""
        config, job = self._request.config, replace(self._request, out=job_folder(self._request.folder, known.tick))
        result = kept_result(job) or (None if known.issue else remake_reports(job)[0])
        # Version 0.1.0 remembered a post by the wording of its reason.
        if result is None or known.said in (said := _verdict_key(result), digest(result.status, result.reason)):
            return None
        post = report_post(known.post, result, _preface(config, self._memory, known, result))
        guilty = (each for each in result.culprit_packages if not each.moves_with)
        since = "".join(f"since {each.name} {each.bad}: " for each in guilty if each.bad and not is_url(each.bad))
        title = f"{config.path.stem}: {since}{one_line((result.failure or known.failure).headline, 150)}"
        with self._poster.board(github.repo) as board:
            if github.issue:
                posted = board.comment(github.issue, post)
            else:
                safe_title = inert.unlinked(one_line(title, 200))[:250]
                posted = board.report_failure(known.key, safe_title, github.labels, post)
        if not self._poster.instead:
            known.issue, known.url, known.said = posted.issue, posted.url, said
        return posted

    def _say_fixed(self, github: GitHub, known: Known) -> Posted | None:
        """Posts that a failure is fixed, unless it was fixed before it could be reported."""
        if known.is_fix_posted or not known.issue:
            return None
        try:
            with self._poster.board(github.repo) as board:
                post = Post(digest(known.post, "fixed"), _fixed(self._request.config, known))
                posted = board.comment(known.issue, post)
        except Refused as error:
            if not error.is_final:
                raise
            posted = None
        known.is_fix_posted = not self._poster.instead
        return posted


def _preface(config: Config, memory: Memory, known: Known, result: Result) -> str:
    text = f"The scheduled check {inert.code(config.path.stem)} found this, and will say here when it is fixed."
    other = result.other_failure if result.status == "range" else None
    hiding = other and next((k for k in memory.known if k is not known and is_same(config, k.failure, other)), None)
    if hiding and result.bad:
        where = f" in #{hiding.issue}" if hiding.issue else " earlier"
        text += f" It first shows at {inert.code(result.bad.pair.label)}, but the failure that was reported{where} "
        text += "may have hidden it until then."
    return text


def _fixed(config: Config, known: Known) -> str:
    assert known.fixed
    old, new, named = known.seen, known.fixed, projects(config)
    links = {repo: named[repo].compare_url(old.pair.commit(repo), new.pair.commit(repo)) for repo in named}
    lines = [
        "## Fixed" if known.is_fixed_by_the_code else "## No longer reproduces",
        f"- **Failure:** {inert.code(known.failure.headline)}",
        f"- **Now:** {inert.code(new.pair.label)} passed {count(new.runs, 'run')} of {inert.code(config.path.stem)}",
        f"- **Before:** it {wording.tally(old)}, last at {inert.code(old.pair.label)}",
        *(f"- **Changes:** [{inert.prose(named[repo].name, 80)}]({url})" for repo, url in links.items() if url),
    ]
    if known.failure.kind == "metric":
        lines[1:4] = [
            f"- **Regression:** {inert.code(known.failure.headline)}",
            f"- **Now:** {inert.code(new.pair.label)} has won back more than half of that",
        ]
    if not known.is_fixed_by_the_code:
        lines.append(
            "- **Note:** it could not be shown again on a pair that had it, so what has changed may be the machine "
            "or the reproducer, and not the code."
        )
    return "\n".join(lines)


def _verdict_key(result: Result) -> str:
    """Returns a digest that changes with what a report claims, and not with its wording."""
    sides = [side and side.pair.key for side in (result.good, result.bad)]
    return digest(result.status, result.reason_code, sides, [commit.sha for commit in wording.named(result)])
