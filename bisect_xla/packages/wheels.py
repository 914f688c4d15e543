"""Wheel files, and the importable trees that they become."""

from __future__ import annotations

import contextlib
import re
import shutil
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.version import Version

# A build that copies its whole checkout has these too, and a reproducer may well bring its own.
_NOT_THE_PRODUCT = {"benchmarks", "conftest", "docs", "examples", "scripts", "setup", "test", "tests", "tools", "utils"}


@dataclass(frozen=True)
class Wheel:
    url: str
    version: Version
    tags: frozenset[Tag]
    yanked: bool = False
    uploaded: float | None = None


def unpack_wheel(wheel: Path, tree: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            path = Path(archive.extract(member, tree))  # which keeps every member inside `tree`
            if member.external_attr >> 16 & 0o111:
                path.chmod(0o755)
    for data in tree.glob("*.data"):
        for scheme, place in {"purelib": tree, "platlib": tree, "scripts": tree / "bin"}.items():
            if (data / scheme).is_dir():
                shutil.copytree(data / scheme, place, dirs_exist_ok=True)
        shutil.rmtree(data)


def module_names(tree: Path) -> set[str]:
    """The top-level packages and modules that `tree` provides."""
    packages = {path.parent.name for path in tree.glob("*/__init__.py")}
    modules = {path.name.partition(".")[0] for pattern in ("*.py", "*.so") for path in tree.glob(pattern)}
    names = {name for name in packages | modules if name.isidentifier() and not re.match(r"test_|__", name)}
    return names - _NOT_THE_PRODUCT - sys.stdlib_module_names


def distribution_names(tree: Path) -> set[str]:
    return {path.name.partition("-")[0] for path in tree.glob("*.dist-info")}


def installed_version(package: str, trees: Sequence[Path]) -> str | None:
    """In the first tree that has it. "" if that has only its files."""
    for tree in trees:
        for distribution in metadata.distributions(name=package, path=[str(tree)]):
            return distribution.version
        if package.replace("-", "_") in module_names(tree):
            return ""
    return None


def declared_requirements(tree: Path, package: str) -> list[Requirement]:
    """With their markers, and so also those of its extras. A line that cannot be read is left out."""
    requirements = []
    for distribution in metadata.distributions(name=package, path=[str(tree)]):
        for line in distribution.requires or []:
            with contextlib.suppress(InvalidRequirement):
                requirements.append(Requirement(line))
    return requirements


def console_scripts(tree: Path) -> dict[str, str]:
    packages = metadata.distributions(path=[str(tree)])
    return {point.name: point.value for p in packages for point in p.entry_points.select(group="console_scripts")}
