"""Defines the builds and installs that pairs are made from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

# The cache key of each kind of build or install that a pair needs. Pairs that share a key share that work.
Needs = Mapping[str, str]
INSTALLS = ("release", "nightly")  # the kinds that need no compiler. The others are named after the repositories.


@dataclass(frozen=True)
class Build:
    """One build or install, as it was timed."""

    kind: str
    key: str
    seconds: float
    succeeded: bool = True
