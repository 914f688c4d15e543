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

_FOR_TOOLS = ("dev", "test", "doc", "lint", "typing", "ci")  # Requirements files with such a word are not the wheel's.
_SELDOM_INSTALLED = [
    *("/doc/", "/docs/", "/test/", "/tests/", "/testing/", "/examples/", "/bench/", "/benchmark/", "/benchmarks/"),
    *("/changelog/", "/changelog.d/", "/changes/", "/news/", "/newsfragments/", "/*.md", "/*.rst"),
    *("/AUTHORS*", "/CHANGE*", "/CONTRIBUT*", "/HISTORY*", "/LICENSE*", "/NEWS*", "/README*"),
    *("/.*", "!/.gitattributes", "!/.gitignore", "!/.gitmodules", "!/.cargo/", "!/.bazel*"),
    *("/tox.ini", "/noxfile.py", "/mkdocs.yml", "/uv.lock", "/poetry.lock"),
    *(
        f"/{form.format(word)}"
        for form in ("requirements*{}*", "{}*requirements*", "requirements/{}*")
        for word in _FOR_TOOLS
    ),
]
_COMPILED = "c cc cpp cxx h hh hpp hxx inc cu cuh pyx pxd pxi rs f f90 s S"
_READ_BY_A_BUILD = [
    *("/pyproject.toml", "/setup.py", "/setup.cfg", "/MANIFEST.in", "/requirements*.txt", "/.git*"),
    *("CMakeLists.txt", "*.cmake", "meson.build", "Cargo.toml", "Cargo.lock"),
    *(f"*.{suffix}" for suffix in _COMPILED.split()),
]
_NO_PART_OF_AN_INSTALL, _BUILD_INPUTS = map(GitIgnoreSpec.from_lines, (_SELDOM_INSTALLED, _READ_BY_A_BUILD))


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

    def may_be_installed(self, path: str) -> bool:
        """Returns False for an inert path, and for a doc, test or changelog that no list says otherwise of."""
        kind = self._of_file(path)
        return kind == "python" or (kind == "native" and not _NO_PART_OF_AN_INSTALL.match_file(path))

    def _classify(self, path: str) -> PathClass:
        if _is_crafted(path):
            return "native"
        if self._python.match_file(path):
            # An overlay discards bytecode, so it cannot carry any.
            return "python" if path.startswith(self._root) and not path.endswith(".pyc") else "native"
        return "inert" if self._inert.match_file(path) else "native"


class InferredClasses(PathClasses):
    """Guesses the classes of a Python project's paths. Each wheel then shows which of them it really ships."""

    def __init__(self, repository: Repository) -> None:
        super().__init__(repository.model_copy(update={"python_root": "."}))
        self.declared = True
        self._inert = GitIgnoreSpec.from_lines([*_SELDOM_INSTALLED, *repository.inert_paths])
        self.identity = (_READ_BY_A_BUILD, ".", [*_SELDOM_INSTALLED, *repository.inert_paths])

    def _classify(self, path: str) -> PathClass:
        if _is_crafted(path) or path.endswith(".pyc"):
            return "native"
        return "inert" if self._inert.match_file(path) else "native" if _BUILD_INPUTS.match_file(path) else "python"


def _is_crafted(path: str) -> bool:
    """Returns whether the path could leave its folder. A crafted tree can hold one, which only a checkout refuses."""
    return bool({"", ".", ".."} & set(path.split("/")))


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
