"""What each commit touches, as far as that can be read at little cost."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import git

from ..history import Change, Diff, Inputs, read_diffs
from ..model.errors import InfrastructureError
from ..model.pair import Commit
from .clues import SOURCE_SUFFIXES

# A clone from a URL has to download these. It is about two weeks of pytorch, or years of xla.
_MOST_FILES = 4000
_SWEEP = 100  # files. Such a commit is known by its paths and subject alone.
_SUFFIXES = tuple(f".{suffix}" for suffix in SOURCE_SUFFIXES)


@dataclass(frozen=True)
class Footprint:
    commit: Commit
    paths: Sequence[str]  # that can change what is installed
    diff: Diff = field(default_factory=Diff)


def footprints(
    inputs: Inputs, commits: Sequence[Commit], promise: Callable[[Footprint], float], may_fetch: bool
) -> list[Footprint]:
    """Of one repository's commits. Where there are too many diffs, those with the most `promise` are read."""
    trees, classes = inputs.trees, inputs.classes
    parents = trees.first_parents([commit.sha for commit in commits]) if commits else {}
    steps = {commit: (parent, commit.sha) for commit in commits if (parent := parents[commit.sha])}
    found: dict[Commit, Footprint] = {}
    sources: dict[Commit, list[Change]] = {}
    for commit, changes in zip(steps, trees.changes(list(steps.values())), strict=True):
        if paths := [c.path for c in changes if any(e and classes.of(c.path, e) != "inert" for e in (c.old, c.new))]:
            found[commit] = Footprint(commit, paths)
            sources[commit] = [change for change in changes if change.path.endswith(_SUFFIXES)]

    chosen, blobs, room = [], set[str](), _MOST_FILES
    for commit in sorted(found, key=lambda commit: (-promise(found[commit]), -commit.time)):
        if 0 < len(sources[commit]) <= min(room, _SWEEP):
            room -= len(sources[commit])
            chosen.append(commit)
            blobs |= {entry.oid for change in sources[commit] for entry in change[1:] if entry and entry.is_file}
    with contextlib.suppress(InfrastructureError, git.GitCommandError):  # paths and subjects will have to do
        if may_fetch:
            trees.fetch(blobs)
        diffs = read_diffs(trees.mirror, [steps[commit] for commit in chosen], SOURCE_SUFFIXES)
        found |= {commit: replace(found[commit], diff=diff) for commit, diff in zip(chosen, diffs, strict=True)}
    return list(found.values())
