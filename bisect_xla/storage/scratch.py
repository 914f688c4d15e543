"""Temporary folders that do not outlive the job, even when it is killed."""

from __future__ import annotations

import contextlib
import fcntl
import secrets
from collections.abc import Iterator
from pathlib import Path

from .cache import Cache
from .files import is_locked, remove_tree

_LIFELINE = "lifeline"


def _new_folder(parent: Path) -> Path:
    """Named in hexadecimal, which the crash readers know to ignore when such a path turns up in a message."""
    folder = parent / secrets.token_hex(8)
    folder.mkdir(mode=0o700, parents=True)
    return folder


def clear_abandoned(cache: Cache) -> None:
    """What killed jobs have left."""
    with cache.lock("scratch"):
        abandoned = [folder for folder in cache.root.glob("scratch/*") if not is_locked(folder / _LIFELINE)]
    for folder in abandoned:
        remove_tree(folder)


class Scratch:
    """Holds a lock on its `lifeline` file while open."""

    def __init__(self, cache: Cache) -> None:
        clear_abandoned(cache)  # first, since that may be what fills the disk
        with cache.lock("scratch"):
            self.root = _new_folder(cache.root / "scratch")
            self.lifeline = self.root / _LIFELINE
            self._held = self.lifeline.open("w")
            fcntl.flock(self._held, fcntl.LOCK_EX)

    def folder(self, purpose: str) -> Path:
        """A new folder that lasts as long as the job."""
        return _new_folder(self.root / purpose)

    @contextlib.contextmanager
    def temporary(self, purpose: str) -> Iterator[Path]:
        folder = self.folder(purpose)
        try:
            yield folder
        finally:
            remove_tree(folder)

    def close(self) -> None:
        remove_tree(self.root)
        self._held.close()
