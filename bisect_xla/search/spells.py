"""Detects quiet spells, in which every pair passes. A race may fire only while the machine is busy, for example.

A quiet spell shows as a streak of passes in which pairs that are known to fail pass more often than chance allows.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.pair import Pair
from .chance import log_chance

# The chance of a streak, if runs were independent. Below the first, a failing pair is run to see whether it still
# fails, which costs little. Below the second, the streak is a quiet spell, and its passes do not count.
_SUSPICIOUS = math.log(0.02)
_QUIET = math.log(0.001)


@dataclass(frozen=True, slots=True)
class Run:
    """A trial that passed, or that showed the hunted failure."""

    pair: Pair
    key: str  # the same for all runs that repeat each other
    failed: bool
    in_turn: bool = False  # it was made to confirm an answer, with nothing but its own repeats beside it
    share: float = 1  # runs that overlap meet the same load, so each of four at once counts as a quarter


class Streaks:
    """The runs in the order that they ended, cut at each failure into streaks of passes. The last is still open."""

    def __init__(self, runs: Sequence[Run] = ()) -> None:
        self.runs = runs = tuple(runs)
        ends = [at for at, run in enumerate(runs) if run.failed]
        self.failures = failures = Counter(runs[at].key for at in ends)
        self._spans = list(zip([0, *(at + 1 for at in ends)], [*ends, len(runs)], strict=True))
        self.open = runs[self._spans[-1][0] :]
        # Only a pair that can fail tells anything by passing, so a streak's length counts the passes of those alone.
        shares = [run.share if run.key in failures else 0 for run in runs]
        self._lengths = [sum(shares[start:stop]) for start, stop in self._spans]
        self._quiet_length = _shortest_quiet_length(self._lengths)
        self.counted: list[Run] = []
        self.quiet_passes: list[Run] = []
        for (start, stop), length in zip(self._spans, self._lengths, strict=True):
            (self.quiet_passes if length >= self._quiet_length else self.counted).extend(runs[start:stop])
            self.counted += runs[stop : stop + 1]

    @property
    def is_steady(self) -> bool:
        """Whether every pair that has failed has done so every time."""
        return not any(self._lengths)

    @property
    def is_quiet(self) -> bool:
        """Whether the failure is absent now."""
        return self._lengths[-1] >= self._quiet_length

    @property
    def is_suspicious(self) -> bool:
        """Whether the failure may be absent now. After one quiet spell, the passes of any pair suggest another."""
        usual = [length for length in self._lengths[:-1] if length < self._quiet_length]
        length = sum(run.share for run in self.open) if self.quiet_passes else self._lengths[-1]
        return self.is_quiet or log_chance((0, length), (len(usual), sum(usual))) <= _SUSPICIOUS


def _shortest_quiet_length(lengths: Sequence[float]) -> float:
    """Returns the shortest quiet length. No streak is compared with longer ones, so no spell can hide another."""
    streaks, passes = 0, 0.0
    for length, count in sorted(Counter(lengths).items()):
        streaks, passes = streaks + count, passes + count * length
        if log_chance((0, length), (streaks - 1, passes - length)) <= _QUIET:
            return length
    return math.inf
