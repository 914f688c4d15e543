"""Defines what a search among packages adds to the answer."""

from __future__ import annotations

from dataclasses import dataclass

from .checks import CheckResult


@dataclass(frozen=True)
class Upgrade:
    """A package whose version differs between the two sides. None means that a side lacks it."""

    name: str
    good: str | None
    bad: str | None
    moves_with: str | None = None  # the package whose releases were searched, if this one could only follow it
    repository: str | None = None  # from its metadata
    compare: str | None = None


@dataclass(frozen=True)
class Workaround:
    """The change that takes the guilty upgrades out of the bad end or, in a fix search, brings the fix to it."""

    pins: tuple[str, ...]
    bounds: tuple[str, ...]  # for a project's requirements
    result: CheckResult  # whether the bad end passes with it
    detail: str
    removals: tuple[str, ...] = ()  # packages to uninstall
