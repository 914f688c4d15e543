"""The later commits that may undo a change. Many reverts do not say so, so this goes by their diffs too."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..history import Change, Diff, Inputs, Step, fetch_changed, read_diffs
from ..model.pair import Commit
from .relatives import reverts_of

_MOST_FILES = 200  # that are followed. With more, git is asked for whole diffs, since a command line has a limit.


@dataclass(frozen=True)
class Followups:
    """The hashes of the later commits that touch a change's files, or say that they revert it."""

    reverts: tuple[str, ...] = ()  # they say so, or take all of it back
    rewrites: tuple[str, ...] = ()  # they take some of its lines away, or bring back some that it removed
    others: tuple[str, ...] = ()


def followups(inputs: Inputs, steps: Mapping[Commit, Step]) -> Followups:
    """`steps` are those of one repository in the order of time, and the first is the change in question."""
    (first, *later), trees = steps, inputs.trees
    changes = dict(zip(steps, trees.changes(list(steps.values())), strict=True))
    own = [change for change in changes[first] if inputs.matters(change)]
    paths = _with_renames({change.path for change in own}, [changes[commit] for commit in later])
    touched = {commit: [change for change in changes[commit] if change.path in paths] for commit in steps}
    touching = [commit for commit in later if touched[commit]]
    worded = reverts_of(trees.mirror, first, later)
    if not touching:
        return Followups(tuple(commit.sha for commit in worded))

    pathspecs = [f":(literal){path}" for path in sorted(paths)] if len(paths) <= _MOST_FILES else []
    read = [first, *touching]
    fetch_changed(trees, [change for commit in read for change in (touched if pathspecs else changes)[commit]])
    diffs = dict(zip(read, read_diffs(trees.mirror, [steps[commit] for commit in read], pathspecs), strict=True))
    removed, added = _lines(diffs[first], paths)

    reverts, rewrites, others = list(worded), [], []
    for commit in (commit for commit in touching if commit not in worded):
        takes, brings = _lines(diffs[commit], paths)
        # Whole files are compared too, since a binary one has no lines.
        restores = [any((c.path, c.new) == (change.path, change.old) for c in touched[commit]) for change in own]
        if all(restores) or ((removed or added) and added <= takes and removed <= brings):
            reverts.append(commit)
        elif any(restores) or added & takes or removed & brings:
            rewrites.append(commit)
        else:
            others.append(commit)
    return Followups(*(tuple(commit.sha for commit in group) for group in (reverts, rewrites, others)))


def _with_renames(paths: set[str], later: Sequence[Sequence[Change]]) -> set[str]:
    """A commit that deletes one of the files is taken to have moved it to any file that it adds."""
    for changes in later:
        if any(change.path in paths and change.new is None for change in changes):
            paths = paths | {change.path for change in changes if change.old is None}
    return paths


def _lines(diff: Diff, paths: Collection[str]) -> tuple[set[str], set[str]]:
    """The removed lines and the added ones, without those that are blank or only punctuation."""
    hunks = [hunk for hunk in diff.hunks if hunk.path in paths]
    removed = {line.strip() for hunk in hunks for line in hunk.removed if re.search(r"\w", line)}
    added = {line.strip() for hunk in hunks for line in hunk.added if re.search(r"\w", line)}
    return removed, added
