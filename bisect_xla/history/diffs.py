"""Reads the lines that commits change, with their files and functions."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..model.hunk import Hunk
from .git_command import feed_git
from .mirror import Mirror
from .trees import Change, Trees

Step = tuple[str, str]  # A step goes from an old commit to a new one.

_AT_ONCE = 100  # Reading this many commits at a time bounds the memory.
_SETTINGS = (
    *("-c", f"core.attributesFile={Path(__file__).with_name('attributes')}"),  # Hunks then name Python methods.
    *("-c", "core.bigFileThreshold=2m", "-c", "core.quotePath=false"),
)
_OPTIONS = (
    *("--stdin", "--always", "-p", "--unified=0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-prefix"),
    "--ignore-submodules=none",
)
_FILE = re.compile(r"(?m)^--- (.*?)\t?\n\+\+\+ (.*?)\t?$")
_HUNK = re.compile(r"(?m)^@@ -\S+ \+(\d+)\S* @@ ?(.*)((?:\n[-+\\].*)*)")


@dataclass(frozen=True)
class Diff:
    hunks: Sequence[Hunk] = ()

    @cached_property
    def text(self) -> str:
        """Returns every changed line, and the first line of each changed function, for a quick first search."""
        return "\n".join(f"{hunk.function}\n{hunk.lines}" for hunk in self.hunks)


def read_diffs(mirror: Mirror, steps: Sequence[Step], pathspecs: Sequence[str] = ()) -> Iterator[Diff]:
    """Yields a diff for each step. The mirror must have the files. Raises git.GitCommandError."""
    for start in range(0, len(steps), _AT_ONCE):
        request = (f"{new} {old}" for old, new in steps[start : start + _AT_ONCE])
        output = feed_git(mirror.path, *_SETTINGS, "diff-tree", *_OPTIONS, "--", *pathspecs, lines=request)
        for patch in re.split(r"(?m)^[0-9a-f]{40,64}$", output.decode(errors="replace"))[1:]:
            yield Diff([hunk for file in re.split(r"(?m)^diff --git ", patch) for hunk in _hunks(file)])


def fetch_changed(trees: Trees, changes: Collection[Change]) -> None:
    """Makes sure that the mirror has both versions of these files."""
    trees.fetch({entry.oid for change in changes for entry in (change.old, change.new) if entry and entry.is_file})


def _hunks(patch: str) -> Iterator[Hunk]:
    """Yields the hunks in the patch of one file. A binary file has none."""
    if names := _FILE.search(patch):
        path = names[1] if names[2] == "/dev/null" else names[2]
        for line, function, body in _HUNK.findall(patch, names.end()):
            removed, added = (tuple(row[1:] for row in body.split("\n") if row[:1] == sign) for sign in "-+")
            yield Hunk(path, int(line), function, removed, added)
