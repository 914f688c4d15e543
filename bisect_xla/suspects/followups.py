"""Finds the later commits that may undo a change. Many reverts do not say so, so this compares their diffs too."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..history import BuildInputs, Change, Diff, Step, fetch_changed, read_diffs
from ..model.pair import Commit
from .relatives import reverts_of

_MOST_FILES = 200  # beyond this many files, git is asked for whole diffs, since a command line has a limit


@dataclass(frozen=True)
class Followups:
    """The hashes of the later commits that touch a change's files, or say that they revert it."""

    reverts: tuple[str, ...] = ()  # they do exactly the opposite, or say that they do and touch its lines
    rewrites: tuple[str, ...] = ()  # they take some of its lines away, or bring back some that it removed
    others: tuple[str, ...] = ()


def followups(inputs: BuildInputs, steps: Mapping[Commit, Step]) -> Followups:
    """Classifies the later commits. `steps` are one repository's, oldest first, starting with the change itself."""
    (first, *later), trees = steps, inputs.trees
    changes = dict(zip(steps, trees.changes(list(steps.values())), strict=True))
    own = [change for change in changes[first] if inputs.matters(change)]
    own_paths = {change.path for change in own}
    paths = _with_renames(own_paths, [changes[commit] for commit in later])
    touched = {commit: [change for change in changes[commit] if change.path in paths] for commit in steps}
    touching = [commit for commit in later if touched[commit]]
    worded = reverts_of(trees.mirror, first, later)
    only_worded = [commit for commit in worded if commit not in touching]
    if not touching:
        return Followups(rewrites=tuple(commit.sha for commit in only_worded))

    pathspecs = [f":(literal){path}" for path in sorted(paths)] if len(paths) <= _MOST_FILES else []
    read = [first, *touching]
    fetch_changed(trees, [change for commit in read for change in (touched if pathspecs else changes)[commit]])
    diffs = dict(zip(read, read_diffs(trees.mirror, [steps[commit] for commit in read], pathspecs), strict=True))
    removed, added = _lines(diffs[first], paths)

    reverts, rewrites, others = [], only_worded, []
    for commit in touching:
        takes, brings = _lines(diffs[commit], paths)
        # Whole files are compared too, since a binary one has no lines.
        restores = [any((c.path, c.new) == (change.path, change.old) for c in touched[commit]) for change in own]
        is_moved = any(change.old is None and change.path not in own_paths for change in touched[commit])
        overlaps = any(restores) or added & takes or removed & brings
        is_inverse = removed != added and (takes - brings, brings - takes) == (added - removed, removed - added)
        is_whole = own_paths <= {change.path for change in touched[commit]} and not is_moved
        if (is_whole and (all(restores) or is_inverse)) or (overlaps and commit in worded):
            reverts.append(commit)
        elif overlaps or commit in worded:
            rewrites.append(commit)
        else:
            others.append(commit)
    return Followups(*(tuple(commit.sha for commit in group) for group in (reverts, rewrites, others)))


def _with_renames(paths: set[str], later: Sequence[Sequence[Change]]) -> set[str]:
    """Adds possible renames. A commit that deletes one of the files may have moved it to any file that it adds."""
    for changes in later:
        if any(change.path in paths and change.new is None for change in changes):
            paths = paths | {change.path for change in changes if change.old is None}
    return paths


def _lines(diff: Diff, paths: Collection[str]) -> tuple[set[str], set[str]]:
    """Returns the removed lines and the added ones, without those that are blank or only punctuation."""
    hunks = [hunk for hunk in diff.hunks if hunk.path in paths]
    removed = {line.strip() for hunk in hunks for line in hunk.removed if re.search(r"\w", line)}
    added = {line.strip() for hunk in hunks for line in hunk.added if re.search(r"\w", line)}
    return removed, added
