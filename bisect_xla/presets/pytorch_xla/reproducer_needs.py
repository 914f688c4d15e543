"""Infers what a command needs without saying so: the tests of pytorch/xla, pytest, and the files beside its script."""

from __future__ import annotations

import ast
import contextlib
import os
import posixpath
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path

from ...config import Inferred
from ...config.commands import named_files, shell_words
from .facts import GUARDED_MODULES, PACKAGES

# Upstream's tests import absl.testing, and torch.testing._internal, which imports expecttest.
_FOR_XLAS_TESTS = ["pytest", "absl-py", "expecttest"]
_IN_XLAS_REPOSITORY = re.compile(r"(?:^|.*/xla/)((?:test|examples|benchmarks)/.+)")
TEST_FOLDERS = ("test", "tests", "testing")
_READ_BY_PYTEST = ("conftest.py", "__init__.py")


def runs_pytest(command: str) -> bool:
    return any(word in ("pytest", "py.test", "-mpytest") for word in shell_words(command))


def needs_of(command: str, folder: Path) -> dict[str, Inferred]:
    """Returns the settings, by dotted key, that a `command` typed in `folder` needs for packages and xla's files."""
    is_pytest, paths, clues = runs_pytest(command), scripts_and_tests(command), {}
    missing = [path for path in paths if path in (path_in_xla(path), "test") and not os.path.exists(folder / path)]
    tops = sorted({path.partition("/")[0] for path in missing})
    if tops:
        source = {"repo": "xla", "ref": "bad", "paths": [f"{top}/" for top in tops]}
        clues["reproducer.source"] = Inferred(source, "the script seems to be pytorch/xla's own", is_guess=True)

    # Maps each of xla's tests to the `test` folder that holds it.
    roots = {path: "test" for path in missing if path.partition("/")[0] == "test"}
    for path in paths:
        root = _test_folder(_absolute(folder, path))
        if root and _is_xlas(root):
            roots[path] = os.path.relpath(root, folder)
    if roots:
        clues["reproducer.requirements"] = Inferred(list(_FOR_XLAS_TESTS), "what pytorch/xla's tests import")
    elif is_pytest:
        clues["reproducer.requirements"] = Inferred(["pytest"], "")
    # A test in a subfolder looks for test_utils.py from sys.argv[0], which under pytest is pytest's own path.
    nested = (root for path, root in roots.items() if _absolute(folder, path).parent != _absolute(folder, root))
    if is_pytest and (search_path := next(nested, None)):
        clues["reproducer.env.PYTHONPATH"] = Inferred(search_path, "for the helpers that the tests share")
    return clues


def files_for(command: str, folder: Path, named: list[str], repositories: Collection[str] = ()) -> list[str] | None:
    """Returns the `named` files and those they need, without the packages under test. None if that changes nothing."""
    files = [path for path in named if path not in GUARDED_MODULES]
    is_pytest = runs_pytest(command)
    for path in (_absolute(folder, path) for path in named_files(command, folder) if path in files):
        if path.suffix != ".py" and not (is_pytest and path.is_dir()):
            continue
        above = [parent for parent in path.parents if parent.is_relative_to(folder)] if is_pytest else []
        found = list(filter(Path.exists, (parent / name for parent in above for name in _READ_BY_PYTEST)))
        found += _imported([path, *found], folder, repositories)
        root = _test_folder(path)
        if root and (_is_xlas(root) or (is_pytest and not folder.is_relative_to(root))):
            found += [root, folder] if folder.is_relative_to(root) else [root]
        files += [os.path.relpath(file, folder) for file in found]
    whole = {_absolute(folder, path) for path in files}
    files = [path for path in files if path == "." or whole.isdisjoint(_absolute(folder, path).parents)]
    return None if set(files) == set(named) else list(dict.fromkeys(files))


def scripts_and_tests(command: str) -> list[str]:
    """Returns the Python files that the command names, and the words that pytest may take for folders."""
    words, is_pytest = shell_words(command), runs_pytest(command)
    paths = (word.partition("::")[0] for previous, word in pairwise(["", *words]) if previous not in ("-k", ">"))
    return [
        posixpath.normpath(p) for p in paths if p.endswith(".py") or (is_pytest and ("/" in p or p in TEST_FOLDERS))
    ]


def _is_xlas(tests: Path) -> bool:
    """Returns whether this is the folder of tests in a clone of pytorch/xla."""
    return tests.is_dir() and (tests.parent / PACKAGES["xla"]).is_dir()


def _absolute(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder / path))


def _test_folder(path: Path) -> Path | None:
    """Returns the nearest folder of tests that is, or holds, `path`."""
    return next((folder for folder in (path, *path.parents) if folder.name in TEST_FOLDERS), None)


def _imported(scripts: list[Path], folder: Path, repositories: Collection[str]) -> list[Path]:
    """Returns the modules and packages in `folder` that the scripts import, directly or through each other."""
    places = [place for place in (*(script.parent for script in scripts), folder) if place.is_relative_to(folder)]
    found = list(scripts)
    for path in found:  # It grows as it is read.
        for name in _imports(path):
            for place in places:
                module, package = place / f"{name}.py", place / name
                # A package at the top of a repository under test must come from the pair.
                is_tested = name in GUARDED_MODULES or str(place) in repositories or str(package) in repositories
                if str(place) in repositories and name.lower() == place.name.lower().replace("-", "_"):
                    continue  # The project is this one module.
                new = module if module.is_file() else package if not is_tested and _is_package(package) else None
                if new and new not in found:
                    found.append(new)
    return found[len(scripts) :]


def _is_package(path: Path) -> bool:
    return path.is_dir() and any(path.glob("*.py")) and not (path / ".git").exists()


def _imports(path: Path) -> Iterator[str]:
    """Yields the top-level names that a module or a package imports. A file that does not parse imports none."""
    for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
        with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.module:
                    yield node.module.partition(".")[0]
                elif isinstance(node, ast.Import | ast.ImportFrom):
                    yield from (alias.name.partition(".")[0] for alias in node.names)


def path_in_xla(script: str) -> str | None:
    """Returns the script's path in pytorch/xla, if it seems to be one of that repository's tests or examples."""
    found = _IN_XLAS_REPOSITORY.fullmatch(posixpath.normpath(script))
    return found[1] if found else None
