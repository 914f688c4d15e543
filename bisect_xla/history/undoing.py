"""Reverts one step on top of a later commit. The result is a commit of the mirror, built like any other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..storage import Scratch
from .checkout import fetch_files
from .git_command import failing_with, feed_git
from .made_commits import Workspace, with_submodule_at
from .mirror import Made, Mirror
from .submodules import declared_submodules, submodule_mirror
from .trees import Trees


@dataclass(frozen=True)
class Undone:
    sha: str | None  # The hash is None if a file that matters is in conflict.
    patch: bytes = b""  # The patch is empty if there was nothing left to undo.
    conflicts: tuple[str, ...] = ()  # With a hash, these files do not matter, and were left as they are.


@dataclass(frozen=True)
class Undoer:
    mirror: Mirror
    scratch: Scratch
    matters: Callable[[str], bool]  # This says whether a conflict stops the revert, by the path in its own repository.
    prefix: str = ""  # This is the folder of the mirror's files, if it is a submodule's.

    def undo(self, onto: str, bad: str, good: str) -> Undone:
        """Applies the change from `bad` to `good` on top of `onto`."""
        mirror = self.mirror
        for sha in (onto, bad, good):
            mirror.require(sha)
        with failing_with(f"Git cannot undo {bad[:10]} on {onto[:10]}"):
            undone = self._in_a_submodule(onto, bad, good) or self._commit(onto, bad, good)
            if undone.patch or undone.sha is None:
                return undone
            fetch_files(mirror, onto, undone.sha)
            options = [
                "-p",
                "--binary",
                "--no-textconv",
                f"--src-prefix=a/{self.prefix}",
                f"--dst-prefix=b/{self.prefix}",
            ]
            patch = feed_git(mirror.path, "diff-tree", *options, onto, undone.sha)
        # If only the ignored files were to be undone, they matter after all.
        return replace(undone, patch=patch) if patch or not undone.conflicts else replace(undone, sha=None)

    def _in_a_submodule(self, onto: str, bad: str, good: str) -> Undone | None:
        """Undoes a step that only moves a submodule, inside that submodule, which may have moved on since."""
        mirror, trees = self.mirror, Trees(self.mirror)
        [changes] = trees.changes([(bad, good)])
        if len(changes) != 1 or not (bump := changes[0].bump):
            return None
        path = changes[0].path
        now, declared = trees.listing(onto, [path]).get(path), declared_submodules(mirror, onto).get(path)
        if not (now and now.is_submodule and declared) or (now.oid == bump[0] and not {bad, good} & {*mirror.made}):
            return None
        submodule = submodule_mirror(mirror, path, declared.url, now.oid, *bump)
        inner = Undoer(submodule, self.scratch, self.matters, f"{self.prefix}{path}/")
        undone = inner.undo(now.oid, *bump)
        if undone.sha is None or not undone.patch:
            return replace(undone, sha=undone.sha and onto)
        return replace(
            undone, sha=good if onto == bad else with_submodule_at(mirror, onto, path, submodule, [undone.sha])[0]
        )

    def _commit(self, onto: str, bad: str, good: str) -> Undone:
        mirror, ref, conflicts = self.mirror, f"refs/undone/{onto}-{bad}-{good}", tuple[str, ...]()
        if onto == bad:
            return Undone(good)
        if not (made := mirror.objects.find_object(ref)):
            fetch_files(mirror, bad, good)  # Git reads these files to follow renames.
            with self.scratch.temporary("undo") as folder:
                workspace = Workspace(mirror, onto, folder)
                change = workspace.git("commit-tree", "-p", bad, "-m", "undo", f"{good}^{{tree}}")
                files = workspace.conflicts("cherry-pick", "--no-commit", change)
                conflicts = tuple(self.prefix + file for file in files)
                if stopping := tuple(self.prefix + file for file in files if self.matters(file)):
                    return Undone(None, conflicts=stopping)
                if files:
                    workspace.git("--literal-pathspecs", "reset", "--quiet", onto, "--", *files)
                message = f"revert {bad}" if mirror.parents(bad)[:1] == [good] else f"cherry-pick {good}"
                made = workspace.git("commit-tree", "-p", onto, "-m", message, workspace.git("write-tree"))
                workspace.keep(made, onto)
            # Which conflicts matter depends on the config, so such a commit is not looked up again.
            mirror.set_ref(f"refs/kept/{made}" if conflicts else ref, made)
        mirror.made[made] = Made(mirror.sources(onto))
        return Undone(made, conflicts=conflicts)
