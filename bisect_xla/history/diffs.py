"""The lines that commits change, with the functions that those are in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .git_command import feed_git
from .mirror import Mirror

_AT_ONCE = 100  # commits, which bounds the memory
_SETTINGS = (
    *("-c", f"core.attributesFile={Path(__file__).with_name('attributes')}"),  # so that hunks name Python's methods
    *("-c", "core.bigFileThreshold=2m"),
)
_OPTIONS = ("--stdin", "--always", "-p", "--unified=0", "--no-renames", "--no-ext-diff", "--no-textconv")


class Diff(NamedTuple):
    places: str = ""  # for each hunk, the first line of its function
    lines: str = ""  # those added and those removed


def read_diffs(mirror: Mirror, steps: Sequence[tuple[str, str]], suffixes: Sequence[str]) -> Iterator[Diff]:
    """For each step from an old commit to a new one. The mirror must have the files. Raises git.GitCommandError."""
    for start in range(0, len(steps), _AT_ONCE):
        request = (f"{new} {old}" for old, new in steps[start : start + _AT_ONCE])
        only = (f"*.{suffix}" for suffix in suffixes)
        output = feed_git(mirror.path, *_SETTINGS, "diff-tree", *_OPTIONS, "--", *only, lines=request)
        for patch in re.split(r"(?m)^[0-9a-f]{40,64}$", output.decode(errors="replace"))[1:]:
            places = re.findall(r"(?m)^@@ .*? @@ (.*)", patch)
            yield Diff("\n".join(places), "\n".join(re.findall(r"(?m)^(?!\+\+\+ |--- )[+-](.*)", patch)))
