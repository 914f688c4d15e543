"""Lists the releases of a package between two versions, and says which of them nobody would get here."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from ..model.errors import InfrastructureError
from .index import Index
from .python import Python


class ReleaseFile(NamedTuple):
    name: str
    version: Version
    tags: frozenset[Tag]  # A source archive has none.


@dataclass
class _Files:
    """What the index has of one release, leaving out files that were yanked."""

    is_yanked: bool = True
    has_wheels: bool = False
    has_a_fitting_wheel: bool = False
    has_a_fitting_source: bool = False


def releases_between(index: Index, python: Python, name: str, one: str, other: str) -> dict[str, str | None]:
    """Maps each release between the two, in their order, to the reason why it is passed over, or to None.

    Pre-releases count if one of the two is one, and a local version such as +cpu only if one of the two has it.
    """
    releases, ends = _releases(index, python, name), [Version(one), Version(other)]
    if not releases:
        raise InfrastructureError(f"{index} lists no release of {name}. Check the network and pip's index-url.")
    low, high = sorted(Version(end.public) for end in ends)
    variants = {each.public: each for each in sorted(releases) if each.local in {end.local for end in ends}}
    wants_previews = any(end.is_prerelease for end in ends)
    inside = [
        v for v in variants.values() if low < Version(v.public) < high and (wants_previews or not v.is_prerelease)
    ]
    # A project that ships wheels may take hours to compile, unless an end has shown that it can be done.
    builds_anyway = not all(releases[end].has_a_fitting_wheel for end in ends)

    def why_not(files: _Files) -> str | None:
        if files.has_a_fitting_wheel or (files.has_a_fitting_source and (builds_anyway or not files.has_wheels)):
            return None
        return (
            "was yanked" if files.is_yanked else "has no wheel for Python {}.{} on this machine".format(*python.series)
        )

    return {str(each): why_not(releases[each]) for each in sorted(inside, reverse=ends[0] > ends[1])}


def release_of(url: str) -> ReleaseFile | None:
    """Reads a file's name. Old files have names that no tool reads today."""
    filename = unquote(urlsplit(url).path.rpartition("/")[2])
    with contextlib.suppress(ValueError):
        if filename.endswith(".whl"):
            name, version, _, tags = parse_wheel_filename(filename)
            return ReleaseFile(name, version, tags)
        return ReleaseFile(*parse_sdist_filename(filename), frozenset())
    return None


def _releases(index: Index, python: Python, name: str) -> dict[Version, _Files]:
    releases = defaultdict[Version, _Files](_Files)
    for file in index.files(name):
        if (release := release_of(file["url"])) and release.name == name:
            files = releases[release.version]
            if not file.get("yanked"):
                fits = _allows(file.get("requires-python"), python)
                files.is_yanked = False
                files.has_wheels |= bool(release.tags)
                files.has_a_fitting_wheel |= fits and bool(release.tags & python.wheel_tags)
                files.has_a_fitting_source |= fits and not release.tags
    return releases


def _allows(requires_python: str | None, python: Python) -> bool:
    with contextlib.suppress(InvalidSpecifier):  # Installers ignore one that they cannot read.
        return SpecifierSet(requires_python or "").contains(python.version, prereleases=True)
    return True
