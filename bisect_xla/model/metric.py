"""Defines what a search on a metric has measured."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .pair import Commit, Pair

Worse = Literal["higher", "lower", "either"]
BuiltIn = Literal["time", "cpu", "memory", "compiles"]


@dataclass(frozen=True)
class Effect:
    """How a metric differs between two pairs. Their values are corrected for the machine's drift."""

    good: float
    bad: float
    change: float | None  # as a share of `good`, or None if that is zero
    interval: tuple[float, float] | None  # It holds the true change 19 times in 20.


@dataclass(frozen=True)
class MetricStep:
    good: Pair
    bad: Pair
    effect: Effect
    explained: float | None  # its share of the change between the ends
    commit: Commit | None = None  # None if more than one commit lies between the two pairs
    package: str | None = None


@dataclass(frozen=True)
class MetricResult:
    name: str  # a built-in metric, or the pattern
    unit: str
    ends: Effect | None  # None until both have been measured
    steps: tuple[MetricStep, ...]  # the answer's own step, and then the others, largest first
    levels: dict[str, tuple[float, float, float]]  # for each pair's key: its value, and the interval of that

    @property
    def effect(self) -> Effect | None:
        return self.steps[0].effect if self.steps else self.ends
