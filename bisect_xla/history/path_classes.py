"""Classifies paths by what a change to them means for a build."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from pathspec import GitIgnoreSpec

from ..config import Repository
from .trees import Entry

PathClass = Literal["native", "python", "inert"]


class PathClasses:
    """Classifies paths. A doubtful path gets the more expensive class: python before inert, and native before both."""

    def __init__(self, repository: Repository) -> None:
        self.declared = bool(repository.python_paths or repository.inert_paths)
        self.identity = (repository.python_paths, repository.python_root, repository.inert_paths)
        self._python = GitIgnoreSpec.from_lines(repository.python_paths)
        self._inert = GitIgnoreSpec.from_lines(repository.inert_paths)
        self._root = "" if repository.python_root == "." else f"{repository.python_root}/"
        self._of_file = functools.cache(self._classify)

    def of(self, path: str, entry: Entry) -> PathClass:
        return self._of_file(path) if entry.is_file else "native"

    def installed(self, path: str) -> str:
        """Returns where a python-class path lies in the install."""
        return path.removeprefix(self._root)

    def _classify(self, path: str) -> PathClass:
        if {"", ".", ".."} & set(path.split("/")):  # A crafted tree can hold these, and only a checkout refuses them.
            return "native"
        if self._python.match_file(path):
            # An overlay discards bytecode, so it cannot carry any.
            return "python" if path.startswith(self._root) and not path.endswith(".pyc") else "native"
        return "inert" if self._inert.match_file(path) else "native"


class Selection:
    """Matches files, folders and globs, written from the repository's root. A folder stands for all that is in it."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._literal = {posixpath.normpath(path) for path in paths}
        self._globs = GitIgnoreSpec.from_lines(f"/{path}" for path in self._literal)

    def __bool__(self) -> bool:
        return bool(self._literal)

    def __contains__(self, path: str) -> bool:
        places = (path, *map(str, PurePosixPath(path).parents))
        return any(place in self._literal or self._globs.match_file(place) for place in places)
