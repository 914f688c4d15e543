"""Tracks the files that a command has used outside its pair's own folders, where other pairs can reach them too."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..builds import BuildContext
from ..packages import Venv

_MOST_KEPT = 1000  # for one command
_MOST_SCANNED = 20_000  # in each shared folder, after each command
_LARGEST_COUNTER = 4096  # bytes


class Before(NamedTuple):
    """The time at which a command starts, and the start of each file that earlier ones have read and rewritten."""

    time: float
    contents: dict[str, bytes]


class Outside:
    """Collects the files that a trial's processes report, and scans the shared folders for those that cannot report."""

    def __init__(self, shared: Sequence[Path], downloads: Sequence[Path], context: BuildContext) -> None:
        self._shared, self._context = [os.path.realpath(folder) for folder in shared], context
        self._ignored = [os.path.realpath(folder) for folder in [context.cache.root, *downloads]]
        self._since = context.journal.freeze("began", time.time)
        self._is_local = context.engine.name == "local"  # a container's other files end with it
        self._rewritten: set[str] = set()

    def watch(self, venv: Venv) -> dict[str, str]:
        """Has Python processes take notes. Returns the variables that make native code do so: see file_use.c."""
        if not (self._is_local or self._shared):
            return {}
        venv.run_at_startup(self._context.engine.guest / "file_use.py", self._ignored, self._since)
        folders = (os.path.join(folder, "") for folder in self._ignored)
        return {"BISECT_XLA_FILE_USE": "\n".join([str(int(self._since * 1e9)), *folders])}

    def before(self) -> Before:
        return Before(time.time(), {path: _start_of(path) for path in self._rewritten})

    def used(self, notes: Path, before: Before) -> tuple[set[str], set[str]]:
        """Returns the files that the command wrote, and those newer than the job that it read before any write."""
        noted = os.fsdecode((notes / "files").read_bytes()).split("\0") if (notes / "files").exists() else []
        noted = [line for line in noted if self._is_local or any(map(Path(line[1:]).is_relative_to, self._shared))]
        first_use = {line[1:]: line[:1] for line in reversed(noted)}
        read = {path for path, how in first_use.items() if how == "r"}
        wrote = {line[1:] for line in noted if line.startswith("w")}
        scanned = (path for folder in self._shared for path in islice(_files(folder), _MOST_SCANNED))
        wrote |= {path for path in [*read, *scanned] if _changed(path) >= before.time}
        wrote = set(filter(os.path.lexists, wrote))
        self._rewritten |= read & wrote
        harmless = {path for path in read & wrote if _holds_no_code(before.contents.get(path), _start_of(path))}
        return self._kept(wrote), self._kept(read - harmless)

    def _kept(self, paths: set[str]) -> set[str]:
        return set(map(self._context.journal.redactor.text, sorted(paths)[:_MOST_KEPT]))


def _holds_no_code(before: bytes | None, after: bytes) -> bool:
    """Returns whether a file is empty, as a lock is, or is small and has changed, as a counter does in every run."""
    return not after or (before not in (None, after) and len(after) <= _LARGEST_COUNTER)


def _start_of(path: str) -> bytes:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):  # Opening a named pipe would block.
            with open(path, "rb") as file:
                return file.read(_LARGEST_COUNTER + 1)
    return b""


def _files(folder: str) -> Iterator[str]:
    return (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _changed(path: str) -> float:
    with contextlib.suppress(OSError):
        return os.lstat(path).st_ctime
    return 0
