"""Shares Python's bytecode among trials. Compiling torch's modules takes several times as long as importing them."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ..storage import MANIFEST, Cache, Scratch, digest
from .copies import Copy


class Bytecode:
    """Keeps bytecode under `prefix`. Python stores it by each source's path, so each copy of a tree starts with none.

    Copies share the bytecode of the files that are as in the cache. Python tells two versions of any other file apart
    only by their size and the second that they were written in, which two pairs may have in common.
    """

    def __init__(self, cache: Cache, scratch: Scratch) -> None:
        self._cache = cache
        self.prefix = scratch.folder("bytecode")
        self._of_builds = scratch.folder("bytecode")
        self._shared: dict[Copy, tuple[Path, set[str]]] = {}  # where each one's is kept, and the files already seen

    def fill(self, copy: Copy) -> None:
        """Gives a new copy the bytecode that earlier copies of its tree have made."""
        is_installed = (copy.entry / MANIFEST).exists()  # the bytecode of wheels outlives the job
        made = (copy.entry if is_installed else copy.entry.parent) / MANIFEST
        key = digest(copy.entry, made.stat().st_mtime_ns)
        kept = self._cache.folder("bytecode", key) if is_installed else self._of_builds / key
        self._shared[copy] = kept, set()
        self._link(copy, kept, self.prefix / copy.folder.relative_to("/"))

    def keep(self, copy: Copy) -> None:
        """Makes what the copy's runs have compiled available to later copies."""
        self._link(copy, self.prefix / copy.folder.relative_to("/"), self._shared[copy][0])

    def _link(self, copy: Copy, source: Path, target: Path) -> None:
        """Hard-links new bytecode, which is safe since Python replaces such a file and never writes into one."""
        _, seen = self._shared[copy]
        for folder, folders, names in os.walk(source):
            if (inside := os.path.relpath(folder, source)) == ".":
                folders[:] = copy.tops.intersection(folders)
            new = {name for name in names if name.endswith(".pyc") and f"{inside}/{name}" not in seen}
            seen.update(f"{inside}/{name}" for name in new)
            if wanted := [name for name in new if copy.is_as_cached(f"{inside}/{name.partition('.')[0]}.py")]:
                os.makedirs(f"{target}/{inside}", exist_ok=True)
            for name in wanted:
                with contextlib.suppress(OSError):  # another worker was first, or the file system has no links
                    os.link(f"{folder}/{name}", f"{target}/{inside}/{name}")
