"""Works out what a build of each commit depends on."""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from .mirror import Mirror
from .path_classes import PathClass, PathClasses, Selection
from .trees import Change, Entry, Trees

_MODULUS = 1 << 256


class _Step(NamedTuple):
    """Records what a commit changes."""

    parent: str | None
    difference: int  # The commit adds this to the native digest.
    classes: frozenset[PathClass]
    inert_paths: Sequence[str]  # These are kept only if the commit changes no other paths.


class BuildInputs:
    """Classifies one repository's commits by the paths that they change.

    A commit's native digest is the sum of the hashes of its native entries. A sum can be updated from a diff, and does
    not depend on the route, so one listing and one stream of diffs serve a whole timeline.
    """

    def __init__(self, mirror: Mirror, classes: PathClasses) -> None:
        self.classes = classes
        self.trees = Trees(mirror)
        self.python_files = functools.lru_cache(maxsize=4)(self._list_python_files)
        self._sums: dict[str, int] = {}
        self._steps: dict[str, _Step] = {}

    def native_digests(self, shas: Iterable[str]) -> dict[str, str]:
        wanted = dict.fromkeys(shas)
        if not self.classes.declared:  # Without path lists, even the commit's hash may be an input.
            return {sha: sha for sha in wanted}
        if unknown := [sha for sha in wanted if sha and sha not in self._sums]:
            self._sum_up(unknown)
        return {sha: sha and f"{self._sums[sha]:064x}" for sha in wanted}  # A held repository has no commit.

    def matters(self, change: Change) -> bool:
        """Returns whether the change can affect what is installed."""
        return any(entry and self.classes.of(change.path, entry) != "inert" for entry in (change.old, change.new))

    def inert(self, shas: Collection[str], watched: Selection) -> set[str]:
        """Returns the commits that differ from their first parent only in inert paths, none of which is `watched`."""
        if not self.classes.declared:
            return set()
        steps = {sha: step for sha, step in self._read_steps(shas).items() if step.classes <= {"inert"}}
        return {sha for sha, step in steps.items() if not (watched and any(at in watched for at in step.inert_paths))}

    def touching_python(self, shas: Collection[str]) -> set[str]:
        """Returns the commits that change a file which can be laid over a build."""
        steps = self._read_steps(shas) if self.classes.declared else {}
        return {sha for sha, step in steps.items() if "python" in step.classes}

    def _list_python_files(self, sha: str) -> Mapping[str, Entry]:
        """Returns the commit's Python files, keyed by their path in the install."""
        classes = self.classes
        listing = self.trees.listing(sha) if classes.declared else {}
        return {classes.installed(at): entry for at, entry in listing.items() if classes.of(at, entry) == "python"}

    def _read_steps(self, shas: Collection[str]) -> dict[str, _Step]:
        if unknown := [sha for sha in shas if sha not in self._steps]:
            parents = self.trees.first_parents(unknown)
            self._steps |= {sha: _Step(None, 0, frozenset({"native"}), ()) for sha in unknown}
            steps = [(parent, sha) for sha, parent in parents.items() if parent]
            for (parent, sha), changes in zip(steps, self.trees.changes(steps), strict=True):
                classes = frozenset(self.classes.of(c.path, entry) for c in changes for entry in c[1:] if entry)
                paths = [change.path for change in changes] if classes == {"inert"} else ()
                difference = self._difference(changes) if "native" in classes else 0
                self._steps[sha] = _Step(parent, difference, classes, paths)
        return {sha: self._steps[sha] for sha in shas}

    def _sum_up(self, shas: list[str]) -> None:
        """Computes each commit's sum from its parent's if that is known or wanted, or else from any known sum."""
        steps = self._read_steps(shas)
        roots = [sha for sha, step in steps.items() if step.parent not in steps and step.parent not in self._sums]
        if not self._sums:
            listing = self.trees.listing(roots[-1])
            self._sums[roots.pop()] = sum(self._hash(path, entry) for path, entry in listing.items()) % _MODULUS
        known = next(iter(self._sums))
        for root, changes in zip(roots, self.trees.changes([(known, root) for root in roots]), strict=True):
            self._sums[root] = (self._sums[known] + self._difference(changes)) % _MODULUS
        for sha in shas:
            pending = []
            while sha not in self._sums:
                pending.append(sha)
                sha = str(steps[sha].parent)
            for child in reversed(pending):
                self._sums[child] = (self._sums[str(steps[child].parent)] + steps[child].difference) % _MODULUS

    def _difference(self, changes: Iterable[Change]) -> int:
        return sum(self._hash(path, after) - self._hash(path, before) for path, before, after in changes)

    def _hash(self, path: str, entry: Entry | None) -> int:
        if entry is None or self.classes.of(path, entry) != "native":
            return 0
        return int.from_bytes(hashlib.sha256(os.fsencode(f"{entry.mode} {entry.oid} {path}")).digest(), "big")
