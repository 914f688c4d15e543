"""Reads the files of a mirror's commits in bulk, without a checkout."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from .git_command import failing_with, feed_git
from .mirror import Mirror

_ABSENT = "000000"


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        """Returns whether the entry is a regular file, and not a symlink or a submodule."""
        return self.mode.startswith("100")

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"

    @property
    def is_executable(self) -> bool:
        return self.mode == "100755"


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None

    @property
    def bump(self) -> tuple[str, str] | None:
        """The old and the new commit, if this moves a submodule."""
        old, new = self.old, self.new
        return (old.oid, new.oid) if old and new and old.is_submodule and new.is_submodule else None


class Trees:
    """Reads trees and files without starting a process for each one."""

    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror

    def first_parents(self, shas: Collection[str]) -> dict[str, str | None]:
        """Returns each commit's first parent, oldest commit first."""
        self._require(shas)
        rows = self._git("rev-list", "--no-walk", "--parents", "--stdin", lines=shas).decode().splitlines()
        return {sha: parents[0] if parents else None for sha, *parents in map(str.split, reversed(rows))}

    def listing(self, sha: str, only: Sequence[str] = ()) -> dict[str, Entry]:
        self._require([sha])
        entries = {}
        for row in os.fsdecode(self._git("ls-tree", "-r", "-z", sha, "--", *only)).split("\0")[:-1]:
            mode, _, oid, path = row.replace("\t", " ", 1).split(" ", 3)
            entries[path] = Entry(mode, oid)
        return entries

    def changes(self, steps: Sequence[tuple[str, str]], only: Sequence[str] = ()) -> list[list[Change]]:
        """Returns the changes of each step from an old commit to a new one. A rename is a deletion and an addition."""
        if not steps:
            return []
        options = ["--stdin", "--always", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none"]
        output = self._git("diff-tree", *options, "--", *only, lines=(f"{new} {old}" for old, new in steps))
        changes: list[list[Change]] = []
        fields = iter(os.fsdecode(output).split("\0")[:-1])
        for field in fields:
            if field.startswith(":"):
                old_mode, new_mode, old_oid, new_oid, _ = field[1:].split()
                changes[-1].append(Change(next(fields), _entry(old_mode, old_oid), _entry(new_mode, new_oid)))
            else:  # The new commit's hash heads each step.
                changes.append([])
        return changes

    def versions(self, shas: Sequence[str], paths: Sequence[str]) -> list[dict[str, bytes]]:
        """Returns the contents of `paths` at each commit, where they exist. Equal neighbours share one dict."""
        states = self.entries(shas, paths)
        distinct = {id(state): {path: e.oid for path, e in state.items() if e.is_file} for state in states}
        contents = self.contents({oid for state in distinct.values() for oid in state.values()})
        read = {name: {path: contents[oid] for path, oid in state.items()} for name, state in distinct.items()}
        return [read[id(state)] for state in states]

    def entries(self, shas: Sequence[str], paths: Sequence[str]) -> list[dict[str, Entry]]:
        """Returns the entries of `paths` at each commit, where they exist. Equal neighbours share one dict."""
        states = [self.listing(shas[0], paths)]
        for changes in self.changes(list(pairwise(shas)), paths):
            merged = {**states[-1], **{path: new for path, _, new in changes}} if changes else None
            states.append({path: entry for path, entry in merged.items() if entry} if merged else states[-1])
        return states

    def fetch(self, oids: Collection[str]) -> None:
        """Makes sure that the mirror has these files."""
        if oids and self.mirror.remote.is_blobless and (missing := self._missing(oids)):
            self.mirror.fetch_blobs(missing)

    def contents(self, oids: Collection[str]) -> dict[str, bytes]:
        self.fetch(oids)
        with self._reading():
            return {oid: self.mirror.objects.read_object(oid) for oid in oids}

    def _require(self, shas: Collection[str]) -> None:
        unseen = doubted = [sha for sha in shas if sha not in self.mirror.present]
        while doubted and (missing := self._missing(doubted)):
            self.mirror.require(missing[-1])  # This brings its ancestors too.
            doubted = missing[:-1]
        self.mirror.present.update(unseen)

    def _missing(self, shas: Collection[str]) -> list[str]:
        with self._reading():
            return [sha for sha in shas if not self.mirror.objects.find_object(sha)]

    def _git(self, *arguments: str, lines: Iterable[str] = ()) -> bytes:
        with self._reading():
            return feed_git(self.mirror.path, *arguments, lines=lines)

    def _reading(self) -> contextlib.AbstractContextManager[None]:
        return failing_with(f"Git cannot read the mirror {self.mirror.path}")


def _entry(mode: str, oid: str) -> Entry | None:
    return None if mode == _ABSENT else Entry(mode, oid)
