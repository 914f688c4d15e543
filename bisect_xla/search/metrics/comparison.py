"""Compares two pairs by a metric. They take turns, so that both meet the machine as it is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from ...model.pair import Direction, Pair, Timeline
from ..decisions import Probe
from ..knowledge import Knowledge
from ..rules import Rules
from .levels import Levels

FEWEST_ROUNDS = 3
_PRECISE = 0.6  # A difference that is known to within this share of the smallest one of interest is taken as it is.
_LENIENCE = 3  # The turns only check an answer that the model is sure of, so they may have this many times its doubt.
_MOST_ROUNDS_AT_ONCE = 8


def is_worse(levels: Levels, good: str, bad: str, rules: Rules, by: float | None = None) -> bool | None:
    """Returns whether `bad` is worse than `good`, or None while that is unclear.

    It has to be worse by `min_change`, unless `by` gives the size and the direction.
    """
    if len(levels.rounds(good, bad)) < FEWEST_ROUNDS:
        return None
    sign = math.copysign(1, by) if by else levels.sign(good, bad)
    (size, error), least = levels.difference(good, bad).times(sign), abs(by or levels.least(good, sign))
    # Ending the search is final, so this allows for a noise that is known from few runs, as Student's t does.
    margin = NormalDist().inv_cdf(1 - rules.doubt) * error * (1 + 6 / (len(levels.runs) - len(levels.numbers)))
    if size >= max(least * (1 - 1e-6), NormalDist().inv_cdf(rules.confidence) * error):
        return True
    return False if size + margin < least or margin < _PRECISE * least else None


def wins_in_turns(levels: Levels, good: str, bad: str, sign: float, rules: Rules) -> bool:
    """Returns whether `bad` is worse in the rounds of these two alone, by Wilcoxon's signed-rank test.

    That test assumes nothing about the noise or the drift. A steady metric needs only that every round agrees.
    """
    rounds = sign * levels.rounds(good, bad)
    if len(rounds) >= FEWEST_ROUNDS - 1 and rounds.min() > 0 and levels.is_steady(float(rounds.min())):
        return True
    rounds = rounds[rounds != 0]
    ranks = np.abs(rounds).argsort().argsort() + 1.0
    needed = NormalDist().inv_cdf(1 - min(_LENIENCE * (1 - rules.confidence), 0.5)) * math.sqrt(ranks @ ranks)
    return bool(ranks @ np.sign(rounds) > needed)


def compare(
    good: Pair, bad: Pair, knowledge: Knowledge, rules: Rules, direction: Direction, by: float | None = None
) -> Probe | bool | None:
    """Returns whether `bad` is worse, or what to measure next. None means that no more runs can be had to tell."""
    levels = knowledge.levels
    assert levels
    if good.key == bad.key:
        return False
    if (verdict := is_worse(levels, good.key, bad.key, rules, by)) is not None:
        return verdict
    if knowledge.spent or any(rules.is_exhausted(knowledge.of(side)) for side in (good, bad)):
        return None
    return in_turns(Timeline((good, bad), (), direction), [1, 0], levels, by and abs(by))


def in_turns(route: Timeline, positions: Sequence[int], levels: Levels, change: float | None = None) -> Probe:
    """Returns the probe that measures these positions in turns. A pair's first run stands alone, as it may not work."""
    keys = [route.pairs[at].key for at in positions]
    if new := [at for at, key in zip(positions, keys, strict=True) if not levels.count(key)]:
        return Probe(route, new[0], None, in_turn=True)
    first, *then = (positions[at] for at in order_of_turns(levels, keys, change))
    return Probe(route, first, None, in_turn=True, then=tuple(route.pairs[at] for at in then))


def order_of_turns(levels: Levels, keys: Sequence[str], change: float | None = None) -> list[int]:
    """Returns the order of the next runs, as indexes of `keys`. The smaller the change, the more rounds it has.

    Rounds go forwards or backwards by the Thue-Morse sequence. That is balanced and never repeats, so neither a trend
    nor anything periodic can favour one pair.
    """
    done = len(levels.rounds(*keys[:2]))
    if change is None and done > 2 * FEWEST_ROUNDS:
        change = levels.least(keys[1], 1)
    rounds = min(round(2 * (levels.noise / change) ** 2), done // 2 + 2) if change else 1
    rounds = max(rounds, len(levels.runs) // (25 * len(keys)), 1)  # A long search plans less often.
    order, numbers = range(len(keys)), range(done, done + min(rounds, _MOST_ROUNDS_AT_ONCE))
    return [at for number in numbers for at in (order[::-1] if number.bit_count() % 2 else order)]
