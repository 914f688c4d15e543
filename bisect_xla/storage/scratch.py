"""Makes temporary folders that do not outlive the job, even when it is killed."""

from __future__ import annotations

import contextlib
import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from .cache import Cache
from .files import is_locked, remove_tree

_LOCK_FILE = "lifeline"  # Version 0.1.0 looks for this name, and may share the cache.
_SHORT_PATH = "short-path"  # This links to the link in the system's temporary folder.


def _new_folder(parent: Path) -> Path:
    """Makes a folder with a hexadecimal name, which the crash readers ignore when it turns up in a message."""
    folder = parent / secrets.token_hex(8)
    folder.mkdir(mode=0o700, parents=True)
    return folder


def clear_abandoned(cache: Cache) -> None:
    """Removes the scratch folders that killed jobs have left."""
    with cache.lock("scratch"):
        abandoned = [folder for folder in cache.root.glob("scratch/*") if not is_locked(folder / _LOCK_FILE)]
    for folder in abandoned:
        _remove(folder)


def _remove(root: Path) -> None:
    with contextlib.suppress(OSError):
        if (link := (root / _SHORT_PATH).readlink()).readlink().parent == root:
            link.unlink()
    remove_tree(root)


class Scratch:
    """Holds a lock on `lock_file` while open."""

    def __init__(self, cache: Cache) -> None:
        clear_abandoned(cache)  # This comes first, since those folders may be what fills the disk.
        with cache.lock("scratch"):
            self.root = _new_folder(cache.root / "scratch")
            self.lock_file = self.root / _LOCK_FILE
            self._held = self.lock_file.open("w")
            fcntl.flock(self._held, fcntl.LOCK_EX)

    def folder(self, purpose: str) -> Path:
        """Returns a new folder that lasts as long as the job."""
        return _new_folder(self.root / purpose)

    @contextlib.contextmanager
    def temporary(self, purpose: str) -> Iterator[Path]:
        folder = self.folder(purpose)
        try:
            yield folder
        finally:
            remove_tree(folder)

    def short_folder(self) -> Path:
        """Returns a new folder whose path is short enough for TMPDIR. A socket's path may have only 107 bytes."""
        return Path(tempfile.mkdtemp(prefix="", dir=self._short_path))

    @cached_property
    def _short_path(self) -> Path:
        link = Path(os.path.abspath(tempfile.gettempdir()), f"bx-{secrets.token_hex(4)}")
        (self.root / "tmp").mkdir()
        (self.root / _SHORT_PATH).symlink_to(link)
        link.symlink_to(self.root / "tmp")
        return link

    def close(self) -> None:
        _remove(self.root)
        self._held.close()
