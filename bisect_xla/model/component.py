"""Defines the parts of the software under test. A trial tests one version of each."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .pair import Repo


def variable_of(name: Repo) -> str:
    """Returns the variable in which commands find the component's install."""
    return f"BISECT_{re.sub('[^A-Z0-9]', '_', name.upper())}"


@dataclass(frozen=True)
class Component:
    name: Repo
    against: tuple[Repo, ...] = ()  # all the components that its build needs, in build order
    build_seconds: float = 1200  # assumed until a build has been timed

    @property
    def built_from(self) -> tuple[Repo, ...]:
        return *self.against, self.name
