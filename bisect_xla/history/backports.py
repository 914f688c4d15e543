"""Finds cherry-picks on an older release branch that cancel out with their originals on the way to a newer one."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import git

from ..model.errors import InfrastructureError
from ..model.pair import Commit
from .diffs import Diff, fetch_changed, read_diffs
from .mirror import Mirror
from .trees import Trees


def note_backports(mirror: Mirror, commits: Sequence[Commit], may_fetch: bool = True) -> list[Commit]:
    """Returns the same commits, with `same_patch_as` set on each removed one that arrives again, and on its twin."""
    twins: dict[str, str] = {}
    if any(commit.removed for commit in commits):
        # Twins only steer the search, so it can do without them.
        with contextlib.suppress(InfrastructureError, git.GitCommandError):
            twins = _twins(Trees(mirror), commits, may_fetch)
    return [replace(commit, same_patch_as=twins[commit.sha]) if commit.sha in twins else commit for commit in commits]


def _twins(trees: Trees, commits: Sequence[Commit], may_fetch: bool) -> dict[str, str]:
    parents = trees.first_parents([commit.sha for commit in commits])
    steps = {commit: (parent, commit.sha) for commit in commits if (parent := parents[commit.sha])}
    changes = dict(zip(steps, trees.changes(list(steps.values())), strict=True))

    # Files have to be downloaded, so only commits that change the very same ones are compared.
    by_paths: dict[tuple[str, ...], list[Commit]] = defaultdict(list)
    for commit, changed in changes.items():
        by_paths[tuple(change.path for change in changed)].append(commit)
    alike = [commit for group in by_paths.values() if len({c.removed for c in group}) == 2 for commit in group]
    if may_fetch:
        fetch_changed(trees, [change for commit in alike for change in changes[commit]])

    unmatched: dict[tuple[bool, tuple[str, ...]], list[Commit]] = defaultdict(list)
    twins: dict[str, str] = {}
    for commit, diff in zip(alike, read_diffs(trees.mirror, [steps[commit] for commit in alike]), strict=True):
        patch = _patch_id(diff)
        if patch and (others := unmatched[not commit.removed, patch]):
            other = others.pop()
            twins |= {commit.sha: other.sha, other.sha: commit.sha}
        else:
            unmatched[commit.removed, patch].append(commit)
    return twins


def _patch_id(diff: Diff) -> tuple[str, ...]:
    """Returns the changed lines without line numbers, white space or context, which differ between branches."""
    return tuple("".join(f"{hunk.path}{line}".split()) for hunk in diff.hunks for line in hunk.as_diff()[1:])
