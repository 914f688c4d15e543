"""Reads the requirements that a project's packaging files declare. The files are only read, and never run."""

from __future__ import annotations

import ast
import configparser
import contextlib
import functools
import operator
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping

from packaging.requirements import InvalidRequirement, Requirement

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_FOR_TESTS = ("test", "tests", "testing")
TEST_REQUIREMENT_FILES = [
    *(f"requirements/{name}.{suffix}" for suffix in ("txt", "in") for name in (*_FOR_TESTS, "pytest")),
    *(
        form.format(name)
        for form in ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt")
        for name in _FOR_TESTS
    ),
    *(f"{name}/requirements.txt" for name in _FOR_TESTS),
]
Files = Mapping[str, bytes]


def build_requirements(files: Files) -> list[Requirement]:
    return _valid(_listed(files, "build-system", "requires"))


def runtime_requirements(files: Files) -> list[Requirement]:
    """Returns the dependencies that are written out in a standard form. Any others are known only from the wheel."""
    lines = [*_listed(files, "project", "dependencies"), *_listed(files, "tool", "flit", "metadata", "requires")]
    lines += [*_from_setup_py(files, "install_requires"), *_from_setup_cfg(files, "options", "install_requires")]
    if not lines and any(b"requirements.txt" in files.get(name, b"") for name in ("pyproject.toml", "setup.py")):
        lines += _text(files, "requirements.txt").splitlines()
    return _valid(lines)


def requirements_for_tests(files: Files) -> list[Requirement]:
    """Returns what the project's tests need, from the first of the usual places that says so."""

    def called(name: str) -> Iterator[Iterable[object]]:
        group = _listed(files, "dependency-groups", name)
        included = (str(each.get("include-group")) for each in group if isinstance(each, dict))
        yield [*group, *(line for other in included for line in _listed(files, "dependency-groups", other))]
        yield _listed(files, "project", "optional-dependencies", name)
        yield _from_setup_cfg(files, "options.extras_require", name)

    places = [
        *(lines for name in _FOR_TESTS for lines in called(name)),
        *(_text(files, name).splitlines() for name in TEST_REQUIREMENT_FILES),
        *called("dev"),
    ]
    return next(filter(None, map(_valid, places)), [])


def _valid(lines: Iterable[object]) -> list[Requirement]:
    found = []
    for line in lines:
        with contextlib.suppress(InvalidRequirement):
            found += [Requirement(re.sub(r"(^|\s)(#|--|\\$).*", "", line))] if isinstance(line, str) else []
    return found


def _text(files: Files, name: str) -> str:
    return files.get(name, b"").decode("utf-8-sig", errors="replace")


def _listed(files: Files, *keys: str) -> list[object]:
    """Returns a list in pyproject.toml. A file that is malformed is left for the build to report."""
    with contextlib.suppress(tomllib.TOMLDecodeError, KeyError, TypeError):
        found = functools.reduce(operator.getitem, keys, tomllib.loads(_text(files, "pyproject.toml")))
        return found if isinstance(found, list) else []
    return []


def _from_setup_cfg(files: Files, section: str, key: str) -> list[str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with contextlib.suppress(configparser.Error):
        parser.read_string(_text(files, "setup.cfg"))
    return parser.get(section, key, fallback="").splitlines()


def _from_setup_py(files: Files, keyword: str) -> Iterator[object]:
    """Yields the items of the keyword's list, if it is written in the call or assigned to a variable."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        nodes = list(ast.walk(ast.parse(files.get("setup.py", b""))))
        variables = {getattr(node.targets[0], "id", None): node.value for node in nodes if isinstance(node, ast.Assign)}
        for value in (node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == keyword):
            listed = variables.get(value.id) if isinstance(value, ast.Name) else value
            yield from (getattr(item, "value", None) for item in getattr(listed, "elts", ()))
