"""Finds in a bug report a package of which it names two versions."""

from __future__ import annotations

import re
from collections import defaultdict

from packaging.utils import canonicalize_name
from packaging.version import Version

from ..config import Inferred

_NAME, _VERSION = r"[A-Za-z][\w-]*", r"\d+\.\d+(?:\.\d+)*(?:(?:a|b|rc|\.post|\.dev)\d+)?"
# A word is taken for a package if it is pinned, installed, imported, upgraded or in a traceback.
_AS_A_PACKAGE = re.compile(
    rf"({_NAME})(?:\[[\w,]*\])? ?== ?\d|-packages/({_NAME})"
    rf"|\b(?:import|install|[Uu]ninstalling|installation:) ({_NAME}?)(?:-\d|\b(?!-))"
    rf"|\bfrom ({_NAME})[\w.]* import\b|(?i:\b(?:upgrad|updat|downgrad|bump))\w* (?:to |of |from )?`?({_NAME})"
)
_WORD_OR_VERSION = re.compile(
    rf"(?<![\w.])v?(?P<version>{_VERSION})(?![\w]|\.\d)|(?P<word>[A-Za-z]\w*(?:-[A-Za-z]\w*)*)"
)
_VERSIONED = {"python", "cuda", "cudnn", "gcc", "ubuntu", "pip"}
_NO_PACKAGES = {*_VERSIONED, "from", "to", "the", "it", "version", "and"}


def packages_in(lines: list[str], besides: set[str]) -> dict[str, Inferred]:
    """Returns `packages`, `good` and `bad`, or nothing. No package in `besides` is taken for the one that changed."""
    lines = [line for line in lines if len(line) < 1000]
    said = (name for line in lines for found in _AS_A_PACKAGE.findall(line) for name in found if name)
    names = set(map(canonicalize_name, said)) - _NO_PACKAGES
    versions = defaultdict[str, dict[Version, str]](dict)
    for line in (line for line in lines if re.search(r"\d\.\d", line) and "-packages/" not in line):
        owner = None  # A version belongs to the last package that its line has named.
        for found in _WORD_OR_VERSION.finditer(line):
            word = canonicalize_name(found["word"] or "")
            has_its_own = word in _VERSIONED or (word and re.match(r"-\d", line[found.end() :]))
            owner = word if word in names else None if has_its_own else owner
            if found["version"] and owner:
                versions[owner].setdefault(Version(found["version"]), found["version"])
    changed = next((name for name, own in versions.items() if len(own) > 1 and name not in besides), None)
    if changed is None:
        return {}
    own = versions.pop(changed)
    held = [f"{name}=={each[max(each)]}" for name, each in versions.items() if name in besides]
    return {
        "packages": Inferred([changed, *held], f"the report names {len(own)} versions of {changed}", is_guess=True),
        "good": Inferred(own[min(own)], f"the oldest version of {changed} that it names", is_guess=True),
        "bad": Inferred(own[max(own)], "the newest", is_guess=True),
    }
