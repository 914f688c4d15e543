"""Chooses the anchors of a timeline, which are pairs that are known to work together."""

from __future__ import annotations

import bisect
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..model.pair import Pair, Repo
from .order import longest_rise

Heads = Mapping[Repo, Sequence[str]]  # This lists each repository's commits along the path, oldest first.
Place = tuple[int, ...]  # A place has an index into each repository's heads.


@dataclass(frozen=True)
class Anchor:
    pair: Pair  # The pair includes its release or nightly, if it has one.
    why: str


class Pairing:
    """Pairs commits by committer time alone. A subclass overrides the methods for which it has evidence."""

    def named(self, word: str) -> Anchor | None:
        """Returns the pair that an end such as 2.6.0 stands for, unless it is simply that tag in both repositories."""
        return None

    def dated(self, pair: Pair) -> Anchor | None:
        """Returns the pair that overrules the one that a date leads to."""
        return None

    def completed(self, shas: Mapping[Repo, str]) -> Anchor | None:
        """Returns the commits that go with those of some repositories. Any that it leaves out are chosen by time."""
        return None

    def anchors(self, heads: Heads) -> list[list[Anchor]]:
        """Returns the anchors in ranks, the best evidence first."""
        return []


def chain(ranks: Sequence[Sequence[Place]]) -> list[Place]:
    """Returns places that move forward in every repository: as many of each rank as the better ranks allow."""
    chosen: list[Place] = []
    for rank in ranks:
        rising = sorted(place for place in set(rank) if _fits(chosen, place))
        for axis in range(1, len(rising[0]) if rising else 0):
            rising = [rising[index] for index in longest_rise([place[axis] for place in rising])]
        chosen = sorted({*chosen, *rising})
    return chosen


def _fits(chosen: Sequence[Place], place: Place) -> bool:
    at = bisect.bisect_left(chosen, place)
    neighbours = [*chosen[max(at - 1, 0) : at], place, *chosen[at : at + 1]]
    return all(all(map(operator.le, before, after)) for before, after in pairwise(neighbours))
