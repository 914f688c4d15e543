"""Where trials keep Python's bytecode. Compiling torch's modules takes several times as long as importing them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..engines import Bind
from ..storage import Cache, Scratch, digest


class Bytecode:
    """Python files its bytecode under `prefix`, by each source's path. That of installed wheels outlives the job."""

    def __init__(self, cache: Cache, scratch: Scratch) -> None:
        self._cache = cache
        self.prefix = scratch.folder("bytecode")

    def share(self, trees: Iterable[Path], bases: Mapping[Path, Path]) -> list[Bind]:
        """Links each tree's bytecode into the cache, and returns the folders that a command then writes to.

        Of an overlay in `bases`, only the folders that are links to its base are shared. Python tells two versions
        of a file apart by their size and the second that they were written in, which two overlays may have in common.
        """
        binds = [Bind(self.prefix, writable=True)]
        for tree in trees:
            installed = bases.get(tree, tree)
            if installed.parent.parent != self._cache.root:
                continue  # it is a build from source, which may be made again from other Python files
            kept = self._cache.folder("bytecode", digest(installed.parent.name, installed.name))
            binds.append(Bind(kept, writable=True))
            for folder in [tree] if tree == installed else filter(Path.is_symlink, tree.iterdir()):
                link, target = self.prefix / folder.relative_to("/"), kept / folder.relative_to(tree)
                if not link.exists():
                    target.mkdir(exist_ok=True)
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(target)
        return binds
