"""Which pair does the user mean?"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from packaging.version import InvalidVersion, Version

from ..config.ends import is_version, plain_ref, version_tags
from ..model.errors import UsageError
from ..model.pair import REPOS, Pair, Repo, Timeline
from ..model.text import one_line
from .job import Job
from .loop import descent

_FORMS = "Write good, bad, two commits as PYTORCH+XLA, or one commit as a hash, a tag or xla:REF."
_HASH_PREFIX = re.compile(r"[0-9a-f]{4,64}", re.IGNORECASE)


def find_pair(job: Job, name: str) -> Pair:
    """Made in the cheapest true way, unless the name ends in `@source`, or in `@` and a release or nightly."""
    timeline, name = job.timeline, name.strip()
    if not name or not name.isprintable():
        raise UsageError(f"`{one_line(name, 80)}` names no pair. {_FORMS}")
    with contextlib.suppress(ValueError):  # then it names no pair either
        name = plain_ref(name)
    wheels = {pair.label: pair for pair in timeline.prebuilt.values()}
    commits, _, way = name.rpartition("@")
    if timeline.commits and (way in wheels or way == "source") and commits:
        pair = timeline.plain(_named(job, commits))
        if timeline.holds_torch and way == "source":
            raise UsageError("This job holds torch at its wheels, so it builds nothing. Allow search.compile.")
        return pair.laid_over(wheels[way]) if way in wheels else pair
    return wheels.get(name) or descent(job).cheapest(_named(job, name))


def _named(job: Job, name: str) -> Pair:
    timeline = job.timeline
    if name.lower() == "bad":
        return timeline.pairs[-1]
    if name.lower() == "good":
        if timeline.open_ended:
            raise UsageError(f"This config has no good end. The search may go as far as {timeline.pairs[0].label}.")
        return timeline.pairs[0]
    return _Commits(job).pair(name) if timeline.commits else _prebuilt(timeline, name)


def _prebuilt(timeline: Timeline, name: str) -> Pair:
    for pair in timeline.pairs:
        with contextlib.suppress(InvalidVersion):
            if pair.label == name or Version(pair.label) == Version(name):
                return pair
    labels = one_line(", ".join(pair.label for pair in timeline.pairs), 400)
    raise UsageError(f"`{name}` is not a {timeline.depth} of this job. Write good, bad, or one of {labels}.")


class _Commits:
    def __init__(self, job: Job) -> None:
        self._mirrors = job.mirrors
        self._names = {repo: job.config.repositories[repo].name or repo for repo in REPOS}
        self._oldest_first = job.timeline.pairs[:: -1 if job.timeline.direction == "fix" else 1]
        self._held = list(job.timeline.prebuilt.values()) if job.timeline.holds_torch else None
        self._own = {repo: {pair.commit(repo) for pair in job.timeline.pairs} for repo in REPOS}

    def pair(self, name: str) -> Pair:
        if "+" in name:
            return self._both(*name.split("+", 1)) if self._held is None else self._over_wheels(*name.split("+", 1))
        found = self._candidates(name, REPOS if self._held is None else ["xla"])
        if len(found) == 2 and is_version(name):  # a release is tagged in both, as in the config
            return self._both(name, name)
        if len(found) == 2:
            raise UsageError(f"`{name}` is ambiguous: both repositories have it. Write pytorch:{name} or xla:{name}.")
        if not found:
            raise UsageError(f"`{name}` names no commit, tag or branch. {_FORMS}")
        return self._first_with(*found.popitem(), name)

    def _over_wheels(self, torch: str, xla: str) -> Pair:
        """Where torch is held, its commit says which wheels are meant."""
        for wheels in self._held or ():
            if wheels.pytorch.startswith(torch.strip().lower()):
                return self.pair(xla.strip()).laid_over(wheels)
        raise UsageError(f"This job holds torch at its wheels, and none is at `{torch}`. Write xla's commit alone.")

    def _both(self, *names: str) -> Pair:
        shas = []
        for repo, name in zip(REPOS, map(str.strip, names), strict=True):
            if not (sha := self._candidates(name, [repo]).get(repo)):
                raise UsageError(f"`{name}` names no commit of {self._names[repo]}. {_FORMS}")
            shas.append(self._first_with(repo, sha, name).commit(repo))
        return Pair(shas[0], shas[1])

    def _candidates(self, name: str, repos: Sequence[Repo]) -> dict[Repo, str]:
        """A hash of the timeline is known without asking git, which may have to fetch."""
        for repo in repos:  # `xla:REF`, or `xla REF` as the summary prints it
            if named := re.fullmatch(rf"(?:{repo}|{re.escape(self._names[repo])})[: ] *(.+)", name):
                repos, name = [repo], named[1]
                break
        by_hash = {repo: sha for repo in repos if (sha := self._by_hash(repo, name))}
        return by_hash or {repo: sha for repo in repos if (sha := self._by_ref(repo, name))}

    def _by_hash(self, repo: Repo, name: str) -> str | None:
        shas = sorted(sha for sha in self._own[repo] if _HASH_PREFIX.fullmatch(name) and sha.startswith(name.lower()))
        if len(shas) > 1:
            choices = " or ".join(sha[: len(name) + 6] for sha in shas[:5])
            raise UsageError(f"`{name}` is ambiguous in {self._names[repo]}. Write {choices}.")
        return shas[0] if shas else None

    def _by_ref(self, repo: Repo, name: str) -> str | None:
        for ref in version_tags(name) if is_version(name) else [name]:
            with contextlib.suppress(UsageError):
                return self._mirrors[repo].resolve(ref, key=f"repos.{repo}.url")
        return None

    def _first_with(self, repo: Repo, sha: str, name: str) -> Pair:
        """A commit of a merged branch arrives with its merge."""
        oldest, newest = (self._oldest_first[at].commit(repo) for at in (0, -1))
        if sha in self._own[repo]:
            return next(pair for pair in self._oldest_first if pair.commit(repo) == sha)
        containing = self._mirrors[repo].descendants(sha, newest)
        first = next((pair for pair in self._oldest_first if pair.commit(repo) in containing), None)
        if first is None or first.commit(repo) == oldest:
            raise UsageError(
                f"`{name}` is outside this job, in which {self._names[repo]} goes from {oldest[:10]} to {newest[:10]}. "
                "Name a commit between those, or move the config's ends."
            )
        return first
