"""Estimates the seconds until each pair is ready, from what is cached and from how long builds have taken."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence, Set
from itertools import compress

import numpy as np

from ..model.build import Build, Needs
from .arrays import Floats

_SURELY_CACHED = 0.8  # a build that takes less than this share of the first one had help from a compiler cache
_LINKING = 0.1  # the share of a full build that no cache is assumed to save


class PriceList:
    def __init__(self, needs: Sequence[Needs], assumed_seconds: Mapping[str, float]) -> None:
        changes = [False, *map(operator.ne, needs, needs[1:])]
        self.groups = np.cumsum(changes)  # neighbours that are made from the same builds share a number
        self.distinct = [needs[0], *compress(needs, changes)]
        self._kinds = [_Kind(kind, self.distinct, seconds) for kind, seconds in assumed_seconds.items()]
        self._quoted: tuple[frozenset[str], int] | None = None
        self._prices: Floats = np.zeros(len(needs))

    def quote(self, at_hand: Set[str], builds: Sequence[Build]) -> Floats:
        if self._quoted != (at_hand, len(builds)):  # most runs change neither
            self._quoted = (frozenset(at_hand), len(builds))
            self._prices = np.sum([kind.quote(at_hand, builds) for kind in self._kinds], axis=0)[self.groups]
        return self._prices


class _Kind:
    """One kind of build. Its keys are numbered along the route, so numbers differ by the native commits between."""

    def __init__(self, kind: str, needs: Sequence[Needs], assumed_seconds: float) -> None:
        self._kind, self._assumed_seconds = kind, assumed_seconds
        keys = [need.get(kind) for need in needs]
        self._numbers = {key: number for number, key in enumerate(dict.fromkeys(filter(None, keys)))}
        self._needed = np.array([self._numbers[key] if key else -1 for key in keys])

    def quote(self, at_hand: Set[str], builds: Sequence[Build]) -> Floats:
        seconds = self._seconds([build for build in builds if build.kind == self._kind and build.succeeded])
        seconds[[self._numbers[key] for key in at_hand if key in self._numbers]] = 0
        return np.asarray(np.append(seconds, 0)[self._needed])

    def _seconds(self, timed: Sequence[Build]) -> Floats:
        """Estimates each build's time. It learns how much a compiler cache saves on a build near an earlier one."""
        full = max((build.seconds for build in timed), default=self._assumed_seconds)
        built: list[int] = []
        samples = []
        for build in timed:
            if (number := self._numbers.get(build.key)) is not None:
                if built:
                    samples.append((max(1, min(abs(number - earlier) for earlier in built)), build.seconds))
                built.append(number)
        if not samples or min(samples)[1] >= _SURELY_CACHED * full:
            return np.full(len(self._numbers), np.mean([build.seconds for build in timed]) if timed else full)
        distances, seconds = np.array(sorted(samples)).T
        seconds = np.maximum.accumulate(np.maximum(seconds, 1e-3))
        nearest = np.abs(np.arange(len(self._numbers))[:, None] - built).min(axis=1)
        full_from = distances[-1] * full / seconds[-1]
        curve = [0, *distances, full_from], [min(seconds[0], _LINKING * full), *seconds, full]
        return np.asarray(np.interp(nearest, *curve))
