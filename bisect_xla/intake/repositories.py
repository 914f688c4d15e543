"""Turns `--repo` into repositories, and infers which of their files and packages a command needs."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import git

from ..config import End, Inferred
from ..config.ends import folder_name, is_version, version_tags
from ..config.repositories import is_reserved
from ..history import Git
from ..model.errors import UsageError
from ..model.pair import Repo
from ..packages import PACKAGING_FILES, TEST_REQUIREMENT_FILES, requirements_for_tests
from ..presets.pytorch_xla.reproducer_needs import TEST_FOLDERS, runs_pytest, scripts_and_tests

_IMPORTS_ITS_PACKAGE = re.compile(rb"(?m)^from \.\.")
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


def locations(options: Sequence[str]) -> dict[Repo, str]:
    """Returns the location of each `--repo`, by its name. That is its folder's, unless it is given as NAME=LOCATION."""
    found: dict[Repo, str] = {}
    for option in options:
        given = None if os.path.exists(option) else re.fullmatch(r"([\w.-]+)=(.+)", option)
        location = given[2] if given else option
        if not location.strip():
            raise UsageError("--repo: name a local clone, or a URL.")
        name = given[1] if given else _name_of(location)
        if name in found:
            raise UsageError(f"--repo: two repositories are called {name}. Write one of them as NAME={location}.")
        found[name] = location
    return found


def _name_of(location: str) -> Repo:
    path = os.path.expanduser(location)
    folder = folder_name(os.path.abspath(path) if os.path.exists(path) else location)
    name = re.sub(r"[^\w.-]+", "-", folder).strip(".-")[:50] or "project"
    return f"{name}-repo" if is_reserved(name) or name.lower().startswith("x-") else name


def needs_in(command: str, folder: Path, repos: Mapping[Repo, str], bad: End | None) -> dict[str, Inferred]:
    """Returns the settings, by dotted key, that a command needs if it runs a test or a script of one of the `repos`."""
    usual = {"reproducer.requirements": Inferred(["pytest"], "")} if runs_pytest(command) else {}
    for name, location in reversed(list(repos.items())):
        with contextlib.closing(_Clone(folder / os.path.expanduser(location))) as clone:
            if clues := _needs_of(name, clone, command, folder, bad.ref(name) if bad else None, len(repos) == 1):
                return usual | clues
    return usual


def _needs_of(
    name: Repo, clone: _Clone, command: str, folder: Path, bad: str | None, is_alone: bool
) -> dict[str, Inferred]:
    paths, is_pytest, clues = scripts_and_tests(command), runs_pytest(command), {}
    missing = [path for path in paths if not (os.path.exists(folder / path) or path.startswith(("/", "..")))]
    if is_pytest and not paths and "--pyargs" not in command:
        missing = [each for each in TEST_FOLDERS if clone.has("HEAD", each)][:1]
    tests = dict(re.findall(r"([^\s'\"]+\.py)(?:::\w+)*::(\w+)", command))
    own = [(folder / path).resolve() for path in paths]
    own_paths = [str(path.relative_to(clone.folder)) for path in own if path.is_relative_to(clone.folder)]
    ref = clone.ref_with(missing, tests, bad) if missing else "HEAD" if own_paths else None
    if missing and (ref or (is_alone and not clone.folder.is_dir())):
        wanted = [*_with_helpers(missing), *(clone.read_by_pytest(ref, missing) if ref and is_pytest else ())]
        source = {"repo": name, "ref": "HEAD" if ref == "HEAD" else "bad", "paths": wanted}
        clues["reproducer.source"] = Inferred(source, f"the command's files are {name}'s", is_guess=not ref)
    if ref and is_pytest:
        for path in (path for path in missing or own_paths if clone.imports_its_package(ref, path)):
            module = path.removesuffix(".py").replace("/", ".")
            raise UsageError(
                f"{path} imports its package by a relative name, so it cannot run apart from that. "
                f"Run each commit's own copy with `pytest --pyargs {module}`, or move the test to a file of your own."
            )
        clues["reproducer.requirements"] = Inferred(clone.for_tests(ref), f"what {name}'s tests need")
    return clues


def files_in_a_clone(files: Sequence[str]) -> list[str]:
    """Returns the files for pytest in a clone under test: with its settings, and without the package itself."""
    outside_tests = (path for path in files if {*TEST_FOLDERS}.isdisjoint(PurePosixPath(path).parts))
    packages = {path for path in outside_tests if path.endswith("__init__.py")}
    return [*(path for path in files if path not in packages), *filter(os.path.isfile, _PYTEST_SETTINGS)]


def _with_helpers(paths: Sequence[str]) -> list[str]:
    """Returns each path's folder of tests, which holds its helpers and data, or else the path itself."""
    places = ([file, *file.parents] for file in map(PurePosixPath, paths))
    folders = (next((f"{at}/" for at in reversed(own) if at.name in TEST_FOLDERS), str(own[0])) for own in places)
    return list(dict.fromkeys(folders))


class _Clone:
    """Reads a local clone. Any other location has no files."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._git = folder.resolve(), Git(folder)

    def close(self) -> None:
        self._git.clear_cache()

    def ref_with(self, paths: Sequence[str], tests: Mapping[str, str], bad: str | None) -> str | None:
        """Returns the bad end's ref if it has the files and their `tests`, or else HEAD: a test is often newer."""

        def has(ref: str, path: str) -> bool:
            return self.has(ref, path) and tests.get(path, "").encode() in self.read(ref, path)

        refs = [*(version_tags(bad) if is_version(bad) else [bad]), "HEAD"] if bad else ["HEAD"]
        return next((ref for ref in refs if all(has(ref, path) for path in paths)), None)

    def read_by_pytest(self, ref: str, paths: Sequence[str]) -> list[str]:
        above = (str(at / "conftest.py") for path in _with_helpers(paths) for at in PurePosixPath(path).parents)
        return [path for path in dict.fromkeys([*_PYTEST_SETTINGS, *above]) if self.has(ref, path)]

    def for_tests(self, ref: str) -> list[str]:
        wanted = requirements_for_tests(
            {name: self.read(ref, name) for name in (*PACKAGING_FILES, *TEST_REQUIREMENT_FILES)}
        )
        return [*["pytest"] * all(each.name.lower() != "pytest" for each in wanted), *map(str, wanted)]

    def imports_its_package(self, ref: str, path: str) -> bool:
        top = path.partition("/")[0]
        return top not in TEST_FOLDERS and bool(_IMPORTS_ITS_PACKAGE.search(self.read(ref, path)))

    def has(self, ref: str, path: str) -> bool:
        return self._find(ref, path) is not None

    def read(self, ref: str, path: str) -> bytes:
        return self._git.read_object(oid) if (oid := self._find(ref, path)) else b""

    def _find(self, ref: str, path: str) -> str | None:
        with contextlib.suppress(git.GitError):
            if self.folder.is_dir() and path.isprintable() and (sha := self._git.find_commit(ref)):
                return self._git.find_object(f"{sha}:{path}")
        return None
