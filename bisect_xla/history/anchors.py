"""Pairs that are known to work together, and the chain of them that a timeline passes through."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..model.pair import Pair, Repo
from .order import longest_rise

Heads = Mapping[Repo, Sequence[str]]  # where each repository stands along the path, oldest first
Place = tuple[int, int]  # an index into pytorch's heads, and one into xla's


@dataclass(frozen=True)
class Anchor:
    pair: Pair  # with its release or nightly, if it has one
    why: str


class Pairing:
    """Knows nothing, which leaves committer time. Override what there is evidence for."""

    def named(self, word: str) -> Anchor | None:
        """The pair that an end such as 2.6.0 stands for, if it is not simply that tag in both repositories."""
        return None

    def partner(self, repo: Repo, sha: str, is_dated: bool) -> Anchor | None:
        """The pair for one repository's commit. If a date led to it, only what overrules dates counts."""
        return None

    def anchors(self, heads: Heads) -> list[list[Anchor]]:
        """In ranks, the best evidence first."""
        return []


def chain(ranks: Sequence[Sequence[Place]]) -> list[Place]:
    """It moves forward in both repositories, through as many places of each rank as the better ranks allow."""
    chosen: list[Place] = []
    for rank in ranks:
        fitting = sorted(place for place in set(rank) if _fits(chosen, place))
        chosen = sorted({*chosen, *(fitting[index] for index in longest_rise([xla for _, xla in fitting]))})
    return chosen


def _fits(chosen: Sequence[Place], place: Place) -> bool:
    at = bisect.bisect_left(chosen, place)
    return (at == 0 or chosen[at - 1][1] <= place[1]) and (at == len(chosen) or place[1] <= chosen[at][1])
