"""Unpacks wheels into importable trees, and reads what those trees provide."""

from __future__ import annotations

import contextlib
import re
import shutil
import sys
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.version import Version

from ..storage import check_expansion, check_inside

# A build that copies its whole checkout has these too, and a reproducer may well bring its own.
_NOT_THE_PRODUCT = {"benchmarks", "conftest", "docs", "examples", "scripts", "setup", "test", "tests", "tools", "utils"}


@dataclass(frozen=True)
class Wheel:
    url: str
    version: Version
    tags: frozenset[Tag]
    yanked: bool = False
    uploaded: float | None = None


def check_wheel(wheel: Path, archive: zipfile.ZipFile) -> None:
    """Raises Unsafe if the wheel is too large. The declared sizes can be trusted, since `zipfile` reads no further."""
    members = archive.infolist()
    check_expansion(wheel.stat().st_size, sum(member.file_size for member in members), len(members))


def unpack_wheel(wheel: Path, tree: Path) -> None:
    """Unpacks the wheel, but never through a symlink that a build has left in `tree`. Raises Unsafe."""
    with zipfile.ZipFile(wheel) as archive:
        check_wheel(wheel, archive)
        for member in archive.infolist():
            if not (name := _installed_name(member.filename)):
                continue
            check_inside(tree, name)
            target = tree / name
            (target if member.is_dir() else target.parent).mkdir(parents=True, exist_ok=True)
            if not member.is_dir():
                with archive.open(member) as contents, target.open("wb") as file:
                    if name != member.filename and name.startswith(
                        "bin/"
                    ):  # Installers fill in a script's interpreter.
                        file.write(re.sub(rb"^#!pythonw?\b", b"#!/usr/bin/env python", contents.readline(100)))
                    shutil.copyfileobj(contents, file)
                if member.external_attr >> 16 & 0o111:
                    target.chmod(0o755)


def _installed_name(name: str) -> str | None:
    """Returns a member's path in the tree, or None for headers and data, which belong outside it."""
    top, _, inside = name.partition("/")
    if not (top.endswith(".data") and "/" in name):
        return name
    scheme, _, rest = inside.partition("/")
    return {"purelib": rest, "platlib": rest, "scripts": f"bin/{rest}"}.get(scheme)


def module_names(tree: Path) -> set[str]:
    """Returns the top-level packages and modules that `tree` provides."""
    packages = {path.parent.name for path in tree.glob("*/__init__.py")}
    modules = {path.name.partition(".")[0] for pattern in ("*.py", "*.so") for path in tree.glob(pattern)}
    return _of_the_product(packages | modules)


def modules_among(paths: Iterable[str], root: str) -> set[str]:
    """Returns the packages and modules among a checkout's paths: at its top, in `src`, or in `root`."""
    pattern = re.compile(rf"(?:src/|{re.escape(root)}/)?(\w+)(?:/__init__)?\.py")
    return _of_the_product(found[1] for found in map(pattern.fullmatch, paths) if found)


def _of_the_product(candidates: Iterable[str]) -> set[str]:
    names = {name for name in candidates if name.isidentifier() and not re.match(r"test_|__", name)}
    return names - _NOT_THE_PRODUCT - sys.stdlib_module_names


def distribution_names(tree: Path) -> set[str]:
    return {path.name.partition("-")[0] for path in tree.glob("*.dist-info")}


def installed_version(package: str, trees: Sequence[Path]) -> str | None:
    """Returns the version in the first tree that has the package, or an empty string if it has no metadata."""
    for tree in trees:
        for distribution in metadata.distributions(name=package, path=[str(tree)]):
            return distribution.version
        if package.replace("-", "_") in module_names(tree):
            return ""
    return None


def declared_requirements(tree: Path, package: str) -> list[Requirement]:
    """Returns the package's requirements with their markers, including extras. Malformed lines are left out."""
    requirements = []
    for distribution in metadata.distributions(name=package, path=[str(tree)]):
        for line in distribution.requires or []:
            with contextlib.suppress(InvalidRequirement):
                requirements.append(Requirement(line))
    return requirements


def console_scripts(tree: Path) -> dict[str, str]:
    packages = metadata.distributions(path=[str(tree)])
    return {point.name: point.value for p in packages for point in p.entry_points.select(group="console_scripts")}
