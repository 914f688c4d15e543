"""Goes on inside the step that the search has found, if that is a merge or a submodule bump.

The pairs inside are built as the two sides were, so they are one more route between those, and all runs so far count.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import git

from ..config import Repository
from ..evidence import Evidence
from ..history import BuildInputs, Divider, Division, Level, Move, PathClasses, Step, complaint, without_secrets
from ..model.errors import InfrastructureError, UsageError
from ..model.pair import Commit, Timeline
from ..model.text import one_line
from ..search import Conclusion, Knowledge, LastChange, Probe, StagedSearch
from .inner_commits import note_inner_commits
from .job import Job
from .landings import Landings

_UNREADABLE = (UsageError, InfrastructureError, git.GitCommandError)
_NARROWED = ("untestable", "needs_compile", "unconfirmed_hybrid")


@dataclass(frozen=True)
class _Inner:
    """The search of one division."""

    division: Division
    search: LastChange
    landings: Landings

    def move_at(self, conclusion: Conclusion) -> Move:
        """Returns the move between the conclusion's two sides."""
        timeline = self.search.staged.timeline
        step = timeline.position(conclusion.sides[0])
        assert step is not None
        return timeline.by_age(self.division.moves)[step]


class _Opened:
    """The divisions of one move, each made when it is first needed."""

    def __init__(self, divider: Divider, search: Callable[[Division], _Inner]) -> None:
        self.divider, self.error = divider, ""
        self._made: list[_Inner] = []
        self._rest = map(search, divider.divisions())

    def __iter__(self) -> Iterator[_Inner]:
        yield from list(self._made)
        try:
            for inner in self._rest:
                self._made.append(inner)
                yield inner
        except _UNREADABLE as error:
            self.error = f"git says {complaint(error)}" if isinstance(error, git.GitCommandError) else str(error)


class Descent:
    def __init__(self, job: Job, evidence: Evidence, staged: StagedSearch) -> None:
        self._job, self._evidence, self._staged = job, evidence, staged
        self._opened: dict[object, _Opened] = {}

    def decide(self, decision: Probe | Conclusion, knowledge: Knowledge) -> Probe | Conclusion:
        """Returns the decision about what is inside the timeline's step, or else `decision` itself."""
        if not (self._job.config.descends and isinstance(decision, Conclusion) and self._names_a_commit(decision)):
            return decision
        inside = self._inside(decision, _move_of(self._job, decision), decision, knowledge)
        if isinstance(inside, Probe) or inside.route is decision.route:
            return inside
        return replace(inside, outer=decision, history=(*decision.history, *inside.history))

    def _inside(self, found: Conclusion, move: Move, outer: Conclusion, knowledge: Knowledge) -> Probe | Conclusion:
        if (name := (*found.sides, move.commit)) not in self._opened:
            divider = Divider(move, self._job.builds.context.engine.scratch)
            self._opened[name] = _Opened(divider, lambda division: self._search(division, found, outer))
        opened, narrowed, cleared = self._opened[name], list[Conclusion](), list[tuple[Division, bool]]()
        for inner in opened:
            kind = inner.division.kind
            # Under the older files, a submodule's commit could fail from the mismatch alone.
            if kind == "submodule first" and (cleared[0][1] or not self._evidence.is_distinctive):
                break
            decision = inner.landings.decide(inner.search, self._evidence, knowledge)
            if isinstance(decision, Probe):
                self._job.builds.context.say_once(f"Going on inside {move.commit.sha[:10]}, {_what(opened.divider)}")
                return decision
            if decision.finding == "budget":
                return decision
            step = inner.move_at(decision) if self._names_a_commit(decision) else None
            if step and step.commit.sha != move.commit.sha:
                remark = _how_it_was_tested(inner.division, cleared) or found.remark
                return self._inside(replace(decision, remark=remark), step, outer, knowledge)
            is_cleared = step is not None and (kind == "submodule" or step.parent_and_child[1] == move.parent_and_child[1])
            cleared.append((inner.division, is_cleared))
            narrowed += [decision] if decision.finding in _NARROWED and len(decision.suspects) > 1 else []
        own = [is_cleared for division, is_cleared in cleared if division.kind in ("branch", "submodule")]
        if narrowed and not (own and all(own)):
            return min(narrowed, key=lambda conclusion: conclusion.bad - conclusion.good)
        return replace(found, remark=f"{found.remark} {_why_it_ends_here(opened, cleared, found)}".strip())

    def _names_a_commit(self, conclusion: Conclusion) -> bool:
        step = conclusion.named if conclusion.finding == "found" else None
        return step is not None and not (step.commit.restored_by or self._evidence.one_sided_patches(step))

    def _search(self, division: Division, found: Conclusion, outer: Conclusion) -> _Inner:
        job, repo, sides = self._job, division.moves[0].commit.repo, found.route.by_age(found.sides)
        older, newer = map(job.timeline.commits_of, sides)
        pairs = job.timeline.by_age((older, *(older.moved(repo, sha) for sha in division.between), newer))
        commits = job.timeline.by_age([move.commit for move in division.moves])
        stops = {at: side for at, side in zip((0, len(commits)), found.sides, strict=True) if side.wheels}
        route = Timeline(tuple(pairs), tuple(commits), job.timeline.direction, prebuilt=stops, held=job.timeline.held)
        route = without_secrets(route, job.journal.redactor)
        arrival = job.timeline.commits_of(outer.route.by_age(outer.sides)[1]).commit(repo)
        self._evidence.inner = note_inner_commits(job, division.between, arrival)
        moves = [replace(move, commit=c) for move, c in zip(division.moves, route.by_age(route.commits), strict=True)]

        def later_steps(commit: Commit) -> tuple[BuildInputs, Mapping[Commit, Step]]:
            at = [move.commit for move in moves].index(commit)
            mirror, is_left_over = moves[at].level.mirror, found.named and commit.sha == found.named.commit.sha
            inputs = BuildInputs(mirror, PathClasses(Repository())) if commit.submodule else job.builds.inputs[repo]
            later = [] if is_left_over else [move for move in moves[at:] if move.level.mirror is mirror]
            return inputs, {move.commit: (move.before, move.after) for move in later}

        search = LastChange(self._staged.along(route), job.config.search.compile)
        return _Inner(replace(division, moves=moves), search, Landings(job, route, later_steps))


def undivided(job: Job, conclusion: Conclusion) -> list[str]:
    """Returns a caveat if the answer is a merge or a submodule bump that the config does not let the search enter."""
    if job.config.descends or conclusion.finding != "found" or not (step := conclusion.named):
        return []
    with contextlib.suppress(*_UNREADABLE):
        divider = Divider(_move_of(job, conclusion), job.builds.context.engine.scratch)
        if divider.is_a_merge or divider.bumps:
            return [f"{step.commit.sha[:10]} is {_what(divider)}. `search: {{descend: true}}` goes on inside it."]
    return []


def _move_of(job: Job, found: Conclusion) -> Move:
    assert found.named
    commit, repo = found.named.commit, found.named.commit.repo
    older, newer = (job.timeline.commits_of(side).commit(repo) for side in found.route.by_age(found.sides))
    known = () if commit.removed else (job.timeline.oldest.commit(repo),)
    return Move(commit, Level(job.mirrors[repo]), older, newer, known)


def _what(divider: Divider) -> str:
    paths = " and ".join(one_line(change.path, 100) for change in divider.bumps)
    return "a merge" if divider.is_a_merge else f"a bump of the submodule {paths}"


def _how_it_was_tested(division: Division, earlier: list[tuple[Division, bool]]) -> str:
    """Returns a sentence for a commit whose sides the tool has made."""
    if division.kind != "applied":
        return ""
    if earlier and all(is_cleared for _, is_cleared in earlier):
        return "That shows only once its branch is applied to the line that it was merged with, which has moved on."
    return "Its branch was tested as applied to the line that it was merged with."


def _why_it_ends_here(opened: _Opened, searched: list[tuple[Division, bool]], found: Conclusion) -> str:
    """Returns a sentence on why a merge or a submodule bump is the answer, and nothing for any other commit."""
    divider = opened.divider
    if not (divider.is_a_merge or divider.bumps):
        return ""
    if opened.error:
        return (
            f"It is {_what(divider)}, whose commits could not be searched: {one_line(opened.error, 400).rstrip('.')}."
        )
    own = [is_cleared for division, is_cleared in searched if division.kind in ("branch", "submodule")]
    if not all(own or [is_cleared for _, is_cleared in searched] or [False]):
        return f"It is {_what(divider)}, and the search inside it did not single out a commit."
    if divider.bumps:
        return f"It is {_what(divider)}, but its other changes are enough for that, with the submodule as it was."
    assert found.named
    does = "passes" if found.route.is_fix != found.named.commit.removed else "fails"
    return f"It is a merge, and only the merge {does}: none of its parents does."
