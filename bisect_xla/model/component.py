"""Defines the parts of the software under test. A trial tests one version of each."""

from __future__ import annotations

from dataclasses import dataclass

from .pair import Repo


@dataclass(frozen=True)
class Component:
    name: Repo
    against: tuple[Repo, ...] = ()  # all the components that its build needs, in build order
    build_seconds: float = 1200  # assumed until a build has been timed

    @property
    def built_from(self) -> tuple[Repo, ...]:
        return *self.against, self.name
