"""Reverts one step on top of a later commit. The result is a commit of the mirror, built like any other."""

from __future__ import annotations

from dataclasses import dataclass

import git

from ..storage import Scratch
from .checkout import check_out, fetch_files
from .git_command import failing_with, feed_git, run_git
from .mirror import Mirror
from .trees import Trees

# The identity is fixed so that the commit's hash is too, and its builds and trials are found again.
_IDENTITY = {"NAME": "bisect-xla", "EMAIL": "bisect-xla@example.invalid"}
_PLAIN = ("-c", "commit.gpgSign=false", "-c", "i18n.commitEncoding=UTF-8", "-c", "rerere.enabled=false")


@dataclass(frozen=True)
class Undone:
    sha: str | None  # The hash is None if there are conflicts.
    patch: bytes = b""  # The patch is empty if there was nothing left to undo.
    conflicts: tuple[str, ...] = ()


def undo(mirror: Mirror, onto: str, bad: str, good: str, scratch: Scratch) -> Undone:
    """Applies the change from `bad` to `good` on top of `onto`. One of the two is the other's first parent."""
    for sha in (onto, bad, good):
        mirror.require(sha)
    ref = f"refs/undone/{onto}-{bad}-{good}"
    with failing_with(f"Git cannot undo {bad[:10]} on {onto[:10]}"):
        made = good if onto == bad else mirror.objects.find_object(ref)
        if not made:
            if conflicts := _commit(mirror, onto, bad, good, scratch, ref):
                return Undone(None, conflicts=conflicts)
            made = run_git(mirror.path, "rev-parse", ref)
        if made != good:
            mirror.undone[made] = onto, bad, good
        fetch_files(mirror, onto, made)
        return Undone(made, feed_git(mirror.path, "diff-tree", "-p", "--binary", "--no-textconv", onto, made))


def _commit(mirror: Mirror, onto: str, bad: str, good: str, scratch: Scratch, ref: str) -> tuple[str, ...]:
    """Sets `ref`, or returns the files that are in conflict."""
    is_revert = Trees(mirror).first_parents([bad])[bad] == good
    fields = {**_IDENTITY, "DATE": f"@{mirror.time(onto)} +0000"}
    env = {f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in fields.items()}
    fetch_files(mirror, bad, good)  # Git reads these files to follow renames.
    with scratch.temporary("undo") as folder:
        check_out(mirror, onto, folder, submodules=False)
        action, commit = ("revert", bad) if is_revert else ("cherry-pick", good)
        try:
            run_git(folder, *_PLAIN, action, "--no-commit", "--mainline=1", commit, env=env)
        except git.GitCommandError:
            if unmerged := run_git(folder, "diff-files", "--name-only", "--diff-filter=U", "-z").split("\0")[:-1]:
                return tuple(dict.fromkeys(unmerged))
            raise
        tree = run_git(folder, "write-tree")
        made = run_git(folder, *_PLAIN, "commit-tree", "-p", onto, "-m", f"{action} {commit}", tree, env=env)
        feed_git(folder, "pack-objects", "--revs", str(mirror.path / "objects/pack/pack"), lines=[made, f"^{onto}"])
    mirror.set_ref(ref, made)
    return ()
