"""Divides one step into smaller ones: a merge into its branch's commits, and a submodule bump into the submodule's."""

from __future__ import annotations

import posixpath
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
from .trees import Trees

MOST_APPLIED = 1000  # Each commit that is applied costs a merge before the search can start.

DivisionKind = Literal[
    "branch",  # the commits of a merged branch, as they are
    "applied",  # the same commits, merged one by one into the commit that the branch was merged into
    "submodule",  # a submodule's commits, under the bump's other changes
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
        self.bumps = {change.path: change.bump for change in changes if change.bump}
        self._has_other_changes = len(changes) > 1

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
        known, (first, *others) = self._move.known, self._parents
        base, is_real = self._parent, (self._parent, self._child) == (first, self._move.commit.sha)
        branches = [branch for tip in others if (branch := self._branch(tip, [first, *known]))]
        for branch in branches if is_real else ():
            yield self._division("branch", branch)
        if is_real and not branches:
            # The branch has merged the main line back in, so the commits in doubt are on the first parent's side.
            base, branches = others[0], [self._branch(first, [*others, *known])]
        if 0 < len(stops := [stop for branch in branches for stop in branch]) <= MOST_APPLIED:
            yield self._division("applied", self._applied(base, stops))

    def _branch(self, tip: str, known: Sequence[str]) -> list[_Stop]:
        """Returns the commit at which the branch forked, and then the branch's own commits."""
        own = self._mirror.branch(tip, known)
        stops: list[_Stop] = [(commit, commit.sha) for commit in own]
        if not own:
            return []
        fork = self._mirror.parents(own[0].sha)
        return [(None, fork[0]), *stops] if fork else [(None, own[0].sha), *stops[1:]]

    def _applied(self, base: str, stops: Sequence[_Stop]) -> list[_Stop]:
        """Merges each stop into `base`. A commit is named only if its parent is in already, or it would bring more."""
        mirror, shas = self._mirror, [sha for _, sha in stops]
        heads = [base, *apply_in_turn(mirror, base, shas, self._move.commit.sha, self._scratch)]
        applied: list[_Stop] = [(None, base)]
        has_its_parent = False
        for (commit, sha), (before, after) in zip(stops, pairwise(heads), strict=True):
            if after != before:
                applied.append((commit if has_its_parent else None, after))
            has_its_parent = after != before or mirror.merge_base(sha, after) == sha
        commit, last = applied[-1]
        if last in mirror.made and mirror.tree(last) == mirror.tree(self._child):
            applied[-1] = commit, self._child
        return applied

    def _division(self, kind: DivisionKind, stops: Sequence[_Stop]) -> Division:
        move, moves, head = self._move, list[Move](), self._parent
        within, known = (*move.commit.within, Enclosing("merge", move.commit)), (*move.known, self._parents[0])
        path, page = move.commit.submodule, move.commit.submodule_page
        for commit, after in [*stops, (None, self._child)]:
            if after != head:
                own = commit and replace(commit, within=within, submodule=path, submodule_page=page)
                moves.append(Move(own or self._left_over, self._level, head, after, known))
                head = after
        return Division(kind, moves, self._level.in_the_repository([each.after for each in moves[:-1]]))

    def _of_bumps(self) -> Iterator[Division]:
        """Divides each submodule under the bump's other changes first. There, a mismatch points at the bump itself."""
        mirror, parent, child = self._mirror, self._parent, self._child
        for path, (old, new) in self.bumps.items():
            if not (declared := declared_submodules(mirror, child).get(path)):
                raise UsageError(f".gitmodules has no URL for {path}.")
            submodule = submodule_mirror(mirror, path, declared.url, old, new)
            if not self._has_other_changes:
                yield self._bump("submodule", Level(submodule, self._level, parent, path), declared.url)
                continue
            [all_but_it] = with_submodule_at(mirror, child, path, submodule, [old])
            yield self._bump("submodule", Level(submodule, self._level, all_but_it, path), declared.url)
            yield self._bump("submodule first", Level(submodule, self._level, parent, path), declared.url)

    def _bump(self, kind: DivisionKind, level: Level, url: str) -> Division:
        """Moves the submodule from its old commit, which the level's host has, to its new one."""
        outer, (old, new) = self._move.commit, self.bumps[level.path]
        within, path = (*outer.within, Enclosing("submodule", outer)), posixpath.join(outer.submodule or "", level.path)
        steps, moves = walk(level.mirror, old, new), list[Move]()
        for before, (commit, after) in zip([old, *(head for _, head in steps)], steps, strict=False):
            commit = replace(commit, within=within, submodule=path, submodule_page=web_url(url))
            moves.append(Move(commit, level, before, after, () if commit.removed else (old,)))
        heads = with_submodule_at(self._mirror, level.host, level.path, level.mirror, [move.after for move in moves])
        if level.host != self._parent:
            moves, heads = [Move(self._left_over, self._level, self._parent, level.host), *moves], [level.host, *heads]
        if kind == "submodule first":
            moves.append(Move(self._left_over, self._level, heads[-1], self._child))
        return Division(kind, moves, self._level.in_the_repository(heads[: len(moves) - 1]))

    @property
    def _left_over(self) -> Commit:
        """The move's own commit, as a step from its parent. A removal is turned round afterwards."""
        return replace(self._move.commit, removed=False)
