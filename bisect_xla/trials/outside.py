"""Tracks the files that a command has used outside its pair's own folders, where other pairs can reach them too."""

from __future__ import annotations

import contextlib
import os
import stat
import time
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ..builds import BuildContext
from ..model.trial import Contents
from ..packages import Venv

_MOST_KEPT = 1000  # for one command
_MOST_SCANNED = 20_000  # in each shared folder, after each command
_MOST_READ = 1 << 20  # bytes of each file, for its checksum


class Outside:
    """Collects the files that a trial's processes report, and scans the shared folders for those that cannot report."""

    def __init__(self, shared: Sequence[Path], downloads: Sequence[Path], context: BuildContext) -> None:
        self._shared, self._context = [os.path.realpath(folder) for folder in shared], context
        self._ignored = [os.path.realpath(folder) for folder in [context.cache.root, *downloads]]
        self._since = context.journal.freeze("began", time.time)
        self._is_local = context.engine.name == "local"  # a container's other files end with it

    def watch(self, venv: Venv) -> dict[str, str]:
        """Has Python processes take notes. Returns the variables that make native code do so: see file_use.c."""
        if not (self._is_local or self._shared):
            return {}
        venv.run_at_startup(self._context.engine.guest / "file_use.py", self._ignored, self._since)
        folders = (os.path.join(folder, "") for folder in self._ignored)
        return {"BISECT_XLA_FILE_USE": "\n".join([str(int(self._since * 1e9)), *folders])}

    def used(self, notes: Path, started: float) -> tuple[dict[str, Contents], set[str]]:
        """Returns the files that the command wrote, and those newer than the job that it read before replacing them.

        Each note is a letter and a path: `r` for a read, `w` for a write that replaces the contents, and `u` for any
        other write.
        """
        noted = os.fsdecode((notes / "files").read_bytes()).split("\0") if (notes / "files").exists() else []
        noted = [line for line in noted if self._is_local or any(map(Path(line[1:]).is_relative_to, self._shared))]
        first_use = {line[1:]: line[:1] for line in reversed(noted) if not line.startswith("u")}
        read = {path for path, how in first_use.items() if how == "r"}
        wrote = {line[1:] for line in noted if line.startswith(("w", "u"))}
        scanned = (path for folder in self._shared for path in islice(_files(folder), _MOST_SCANNED))
        wrote |= {path for path in [*read, *scanned] if _changed(path) >= started}
        redact = self._context.journal.redactor.text
        left = {redact(path): _contents(path) for path in sorted(filter(os.path.lexists, wrote))[:_MOST_KEPT]}
        return left, set(map(redact, sorted(read)[:_MOST_KEPT]))


def _contents(path: str) -> Contents:
    """Returns a file's size and checksum. A private file may hold a secret, so its time stands in for the checksum."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode) and status.st_size:
            if not status.st_mode & stat.S_IROTH:
                return status.st_size, status.st_mtime_ns
            with open(path, "rb") as file:
                return status.st_size, zlib.crc32(file.read(_MOST_READ))
    return 0, 0


def _files(folder: str) -> Iterator[str]:
    return (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _changed(path: str) -> float:
    with contextlib.suppress(OSError):
        return os.lstat(path).st_ctime
    return 0
