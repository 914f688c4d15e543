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
from ..presets.pytorch_xla.reproducer_needs import runs_pytest, scripts_and_tests

PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_TEST_FOLDERS = ("test", "tests", "testing")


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
    paths, is_pytest = scripts_and_tests(command), runs_pytest(command)
    missing = [path for path in paths if not (os.path.exists(folder / path) or path.startswith(("/", "..")))]
    tests = dict(re.findall(r"([^\s'\"]+\.py)(?:::\w+)*::(\w+)", command))
    clues = {"reproducer.requirements": Inferred(["pytest"], "")} if is_pytest else {}
    for name, location in reversed(list(repos.items())):
        with contextlib.closing(_Clone(Path(os.path.normpath(folder / os.path.expanduser(location))))) as clone:
            ref = clone.ref_with(missing, tests, bad.ref(name) if bad else None) if missing else "HEAD"
            is_own_test = any((folder / path).resolve().is_relative_to(clone.folder) for path in paths) and not missing
            if missing and (ref or (len(repos) == 1 and not clone.folder.is_dir())):
                source = {"repo": name, "ref": "HEAD" if ref == "HEAD" else "bad", "paths": _with_helpers(missing)}
                source["paths"] = [*source["paths"], *(clone.read_by_pytest(ref, missing) if ref and is_pytest else ())]
                clues["reproducer.source"] = Inferred(source, f"the command's files are {name}'s", is_guess=not ref)
            elif not is_own_test:
                continue
            if ref and is_pytest and (wanted := clone.for_tests(ref)):
                clues["reproducer.requirements"] = Inferred(wanted, f"what {name}'s tests need")
            break
    return clues


def _with_helpers(paths: Sequence[str]) -> list[str]:
    """Returns each path's folder of tests, which holds its helpers and data, or else the path itself."""
    places = ([file, *file.parents] for file in map(PurePosixPath, paths))
    folders = (next((f"{at}/" for at in reversed(own) if at.name in _TEST_FOLDERS), str(own[0])) for own in places)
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
            oid = self._find(ref, path)
            return oid is not None and (path not in tests or tests[path].encode() in self._git.read_object(oid))

        refs = [*(version_tags(bad) if is_version(bad) else [bad]), "HEAD"] if bad else ["HEAD"]
        return next((ref for ref in refs if all(has(ref, path) for path in paths)), None)

    def read_by_pytest(self, ref: str, paths: Sequence[str]) -> list[str]:
        above = (str(at / "conftest.py") for path in _with_helpers(paths) for at in PurePosixPath(path).parents)
        return [path for path in dict.fromkeys([*PYTEST_SETTINGS, *above]) if self._find(ref, path)]

    def for_tests(self, ref: str) -> list[str]:
        oids = {name: self._find(ref, name) for name in (*PACKAGING_FILES, *TEST_REQUIREMENT_FILES)}
        wanted = requirements_for_tests({name: self._git.read_object(oid) for name, oid in oids.items() if oid})
        return [*["pytest"] * all(each.name.lower() != "pytest" for each in wanted), *map(str, wanted)]

    def _find(self, ref: str, path: str) -> str | None:
        with contextlib.suppress(git.GitError):
            if self.folder.is_dir() and path.isprintable() and (sha := self._git.find_commit(ref)):
                return self._git.find_object(f"{sha}:{path}")
        return None
