"""Divides one step into smaller ones: a merge into its branch's commits, and a submodule bump into the submodule's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from ..model.errors import UsageError
from ..model.pair import Commit, Enclosing
from ..storage import Scratch
from .made_commits import apply_in_turn, with_submodule_at
from .mirror import Mirror
from .remote import web_url
from .submodules import declared_submodules, submodule_mirror
from .timeline import walk
from .trees import Change, Trees

MOST_APPLIED = 1000  # Each commit that is applied costs a merge before the search can start.

DivisionKind = Literal[
    "branch",  # the commits of a merged branch, as they are
    "applied",  # the same commits, merged one by one into the commit that the branch was merged into
    "submodule",  # a submodule's commits, under the bump's own files
    "submodule first",  # the same commits, under the files from before the bump
]


@dataclass(frozen=True)
class Level:
    """The repository itself, or a submodule inside one commit of an outer level."""

    mirror: Mirror
    outer: Level | None = None
    host: str = ""
    path: str = ""

    def in_the_repository(self, shas: Sequence[str]) -> list[str]:
        """Returns the commits of the repository that have this level at each of these commits."""
        if self.outer is None:
            return list(shas)
        return self.outer.in_the_repository(
            with_submodule_at(self.outer.mirror, self.host, self.path, self.mirror, shas)
        )


@dataclass(frozen=True)
class Move:
    """One step, from older to newer, between two commits of a level."""

    commit: Commit
    level: Level
    before: str
    after: str
    known: tuple[str, ...] = ()  # These commits and their ancestors behave like the parent.

    @property
    def parent_and_child(self) -> tuple[str, str]:
        return (self.after, self.before) if self.commit.removed else (self.before, self.after)

    def backwards(self) -> Move:
        commit = replace(self.commit, removed=not self.commit.removed, restored_by=None)
        return replace(self, commit=commit, before=self.after, after=self.before)


@dataclass(frozen=True)
class Division:
    """The moves that lead from one side of a step to the other. The step's own commit stands for what is left over."""

    kind: DivisionKind
    moves: list[Move]
    between: list[str]  # These commits of the repository lie between the moves.


_Stop = tuple[Commit | None, str]  # A stop has the commit of a move, or None for what is left over, and its head.


class Divider:
    """Lists the ways to divide one move, in the order in which to try them."""

    def __init__(self, move: Move, scratch: Scratch) -> None:
        self._move, self._level, self._mirror, self._scratch = move, move.level, move.level.mirror, scratch
        self._parent, self._child = move.parent_and_child
        self._parents = self._mirror.parents(move.commit.sha)
        changes = [] if self.is_a_merge else Trees(self._mirror).changes([(self._parent, self._child)])[0]
        self.bumps = [change for change in changes if change.bump]
        self._has_other_changes = len(changes) > len(self.bumps)

    @property
    def is_a_merge(self) -> bool:
        return len(self._parents) > 1

    def divisions(self) -> Iterator[Division]:
        """Yields each division when it is asked for, since it may take a download. Raises git.GitCommandError."""
        for division in self._of_a_merge() if self.is_a_merge else self._of_bumps():
            if not self._move.commit.removed:
                yield division
            else:
                yield Division(
                    division.kind, [each.backwards() for each in division.moves[::-1]], division.between[::-1]
                )

    def _of_a_merge(self) -> Iterator[Division]:
        mirror, known, (first, *others) = self._mirror, self._move.known, self._parents
        base, is_real = self._parent, (self._parent, self._child) == (first, self._move.commit.sha)
        branches = [branch for tip in others if (branch := mirror.branch(tip, [first, *known]))]
        for branch in branches if is_real else ():
            fork = mirror.parents(branch[0].sha)[:1]
            stops: list[_Stop] = [(commit, commit.sha) for commit in branch]
            yield self._division("branch", [(None, fork[0]), *stops] if fork else [(None, branch[0].sha), *stops[1:]])
        if is_real and not branches:
            # The branch has merged the main line back in, so the commits in doubt are on the first parent's side.
            base, branches = others[0], [mirror.branch(first, [*others, *known])]
        if 0 < len(commits := [commit for branch in branches for commit in branch]) <= MOST_APPLIED:
            yield self._applied(base, commits)

    def _applied(self, base: str, commits: list[Commit]) -> Division:
        mirror = self._mirror
        heads = [
            base,
            *apply_in_turn(mirror, base, [each.sha for each in commits], self._move.commit.sha, self._scratch),
        ]
        went_in = [True, *(before != after for before, after in pairwise(heads))]
        # A commit that follows a conflict brings the conflicting ones with it, so that step is none of theirs.
        stops = [(each if went_in[at] else None, heads[at + 1]) for at, each in enumerate(commits) if went_in[at + 1]]
        if stops and stops[-1][1] in mirror.made and mirror.tree(stops[-1][1]) == mirror.tree(self._child):
            stops[-1] = stops[-1][0], self._child
        return self._division("applied", [(None, base), *stops])

    def _division(self, kind: DivisionKind, stops: Sequence[_Stop]) -> Division:
        move, moves, head = self._move, list[Move](), self._parent
        within, known = (*move.commit.within, Enclosing("merge", move.commit)), (*move.known, self._parents[0])
        path, page = move.commit.submodule, move.commit.submodule_page
        for commit, after in [*stops, (None, self._child)]:
            if after != head:
                own = commit and replace(commit, within=within, submodule=path, submodule_page=page)
                moves.append(Move(own or self._left_over, self._level, head, head := after, known))
        return Division(kind, moves, self._level.in_the_repository([each.after for each in moves[:-1]]))

    def _of_bumps(self) -> Iterator[Division]:
        """Yields the division under the bump's own files first. There, a mismatch can only point at the bump itself."""
        if not self.bumps:
            return
        start = self._child
        for change in self.bumps:
            assert change.bump
            [start] = with_submodule_at(self._mirror, start, change.path, self._submodule(change)[0], change.bump[:1])
        yield self._through_submodules("submodule", start if self._has_other_changes else self._parent)
        if self._has_other_changes:
            yield self._through_submodules("submodule first", self._parent)

    def _through_submodules(self, kind: DivisionKind, host: str) -> Division:
        """Moves each submodule in turn, starting from `host`, in which all of them are at their old commits."""
        outer, moves, heads = self._move.commit, list[Move](), list[str]()
        if host != self._parent:
            moves, heads = [Move(self._left_over, self._level, self._parent, host)], [host]
        for change in self.bumps:
            assert change.bump
            (submodule, url), (old, new) = self._submodule(change), change.bump
            level, path = (
                Level(submodule, self._level, host, change.path),
                "/".join(filter(None, [outer.submodule, change.path])),
            )
            steps, within = walk(submodule, old, new), (*outer.within, Enclosing("submodule", outer))
            for before, (commit, after) in zip([old, *(head for _, head in steps)], steps, strict=False):
                commit = replace(commit, within=within, submodule=path, submodule_page=web_url(url))
                moves.append(Move(commit, level, before, after, () if commit.removed else (old,)))
            heads += with_submodule_at(self._mirror, host, change.path, submodule, [head for _, head in steps])
            host = heads[-1]
        if kind == "submodule first":
            moves.append(Move(self._left_over, self._level, host, self._child))
        return Division(kind, moves, self._level.in_the_repository(heads[: len(moves) - 1]))

    def _submodule(self, change: Change) -> tuple[Mirror, str]:
        """Returns the submodule's mirror, and the URL that the repository gives it."""
        assert change.bump
        if not (declared := declared_submodules(self._mirror, self._child).get(change.path)):
            raise UsageError(f".gitmodules has no URL for {change.path}.")
        return submodule_mirror(self._mirror, change.path, declared.url, *change.bump), declared.url

    @property
    def _left_over(self) -> Commit:
        """The move's own commit, as a step from its parent. A removal is turned round afterwards."""
        return replace(self._move.commit, removed=False)
