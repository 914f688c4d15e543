"""Keeps in the journal each step that the search has found and a later commit may have undone."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cache

from ..model.pair import Commit, Pair
from ..model.stored import from_stored, to_stored
from ..search import Landing, Transition
from ..storage import digest
from ..suspects import Followups, followups
from .job import Job


@dataclass(frozen=True)
class Found:
    step: Transition
    older_side: Pair
    is_hint: bool = False
    undone_by: tuple[str, ...] = ()  # the other follow-ups after which the revert check has seen the effect gone


@dataclass(frozen=True)
class _Noted:
    found: tuple[Found, ...] = ()


class Landings:
    def __init__(self, job: Job) -> None:
        name = "landings", job.key, job.timeline.direction, *job.conditions.now.restarts
        self._job, self._name = job, " ".join(map(str, name))
        stored = job.journal.noted(self._name)
        noted = from_stored(_Noted, stored) if stored else _Noted()
        self._found = {each.step.commit.sha: each for each in noted.found}
        self._commits = {commit.sha: commit for commit in job.timeline.commits}
        self.followups = cache(self._read_followups)

    def all(self) -> list[Landing]:
        return [self.landing(each) for sha, each in self._found.items() if sha in self._commits]

    def add(self, found: Found) -> bool:
        """Records the step, and returns whether that tells the search anything new."""
        sha, landing = found.step.commit.sha, self.landing(found)
        if earlier := self._found.get(sha):
            found = replace(found, undone_by=tuple(dict.fromkeys([*earlier.undone_by, *found.undone_by])))
        if found == earlier or not (landing.reverts or landing.edits):
            return False
        self._found[sha] = found
        redacted = self._job.journal.redactor.data(_Noted(tuple(self._found.values())), spare={"repo", "sha"})
        self._job.journal.note(self._name, to_stored(redacted))
        return True

    def landing(self, found: Found) -> Landing:
        """Returns the step with its follow-ups. No revert check follows a hint, so all are tested, with no build."""
        step = replace(found.step, commit=self._commits[found.step.commit.sha])
        later = self.followups(step.commit)
        others = later.others if found.is_hint and not self._job.config.search.compile else found.undone_by
        return Landing(step, found.older_side, later.reverts, (*later.rewrites, *others))

    def _read_followups(self, commit: Commit) -> Followups:
        job, repo = self._job, commit.repo
        pairs, commits = job.timeline.by_age(job.timeline.pairs), job.timeline.by_age(job.timeline.commits)
        own = (at for at in range(commits.index(commit), len(commits)) if commits[at].repo == repo)
        steps = {commits[at]: (pairs[at].commit(repo), pairs[at + 1].commit(repo)) for at in own}
        if len(steps) == 1:
            return Followups()

        def read() -> object:
            job.progress.working(f"Looking for reverts of {commit.sha[:10]}")
            return asdict(followups(job.builds.inputs[repo], steps))

        stored = job.journal.freeze(f"followups {digest(steps[commit], pairs[-1].commit(repo))}", read)
        return Followups(**{kind: tuple(shas) for kind, shas in stored.items()})
