"""Reweighs the suspects of a range by what hybrids have shown, without clearing any of them."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace

from .decisions import Conclusion
from .knowledge import Transition

# Both values are assumed, and not measured.
_TRUST_IN_HINTS = 0.8
_LEFT_TO_THE_UNLIKELY = 0.01


def reweighed(conclusion: Conclusion, hint: Transition | None = None, unlikely: Set[str] = frozenset()) -> Conclusion:
    """Moves most of the other suspects' probability to the hint, and most of the `unlikely` commits' to the rest."""
    commits, total = conclusion.route.commits, sum(conclusion.suspects.values())
    if not (commits and total):
        return conclusion
    factors = dict.fromkeys(unlikely, _LEFT_TO_THE_UNLIKELY)
    weights = {at: chance * factors.get(commits[at - 1].sha, 1) for at, chance in conclusion.suspects.items()}
    hinted = next((at for at in weights if hint and commits[at - 1] == hint.commit), None)
    scale = total / sum(weights.values()) * (1 if hinted is None else 1 - _TRUST_IN_HINTS)
    shares = {at: scale * weight for at, weight in weights.items()}
    if hinted is not None:
        shares[hinted] += _TRUST_IN_HINTS * total
        conclusion = replace(conclusion, hint=hint)
    return replace(conclusion, suspects=shares, unlikely=conclusion.unlikely | unlikely)
