"""Each clue's weight is shared among the commits that it fits, so what many commits touch says little of any."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..history import Inputs
from ..model.pair import Commit, Repo
from ..model.result import Implicated
from .clues import Clue
from .footprints import Footprint, footprints
from .matching import hit

_ORDINARY_FILES = 20  # a larger commit fits clues by its size alone
_MOST_REASONS = 3


def rank(
    clues: Sequence[Clue], commits: Sequence[Commit], inputs: Mapping[Repo, Inputs], may_fetch: bool = True
) -> list[Implicated]:
    """The likeliest first. Scores add up to 1 at most, and to less for a weak trace."""
    if not clues:
        return []

    def promise(footprint: Footprint) -> float:
        return sum(clue.weight for clue in clues if hit(clue, footprint))

    touched = [
        footprint
        for repo in inputs
        for footprint in footprints(inputs[repo], [c for c in commits if c.repo == repo], promise, may_fetch)
    ]
    earned: dict[Commit, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for clue in clues:
        hits = [(footprint, found) for footprint in touched if (found := hit(clue, footprint))]
        strengths = [found.strength * min(1, math.sqrt(_ORDINARY_FILES / len(f.paths))) for f, found in hits]
        all_strength = max(sum(strengths), 1)
        for (footprint, found), strength in zip(hits, strengths, strict=True):
            earned[footprint.commit][found.reason] += clue.weight * strength / all_strength
    total = max(sum(sum(reasons.values()) for reasons in earned.values()), 1)
    ranking = [
        Implicated(commit, sum(why.values()) / total, tuple(sorted(why, key=lambda r: -why[r])[:_MOST_REASONS]))
        for commit, why in earned.items()
    ]
    return sorted(ranking, key=lambda implicated: -implicated.score)
