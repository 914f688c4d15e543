"""How sure an answer has to be, and the limits that follow from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

# Tuned in the benchmark's worlds. Below it, wrong turns cost more than the runs that are saved.
_ROUGH = 0.6


@dataclass(frozen=True)
class Rules:
    confidence: float = 0.99
    min_rate: float = 0.05
    # A pair that is ready within this time is cheap. A cheap good end is run second, and a dear one only when the
    # results point at it. Only dear pairs are worth a shortcut.
    cheap_seconds: float = 300

    @property
    def doubt(self) -> float:
        """Allowed on each side of the answer. A third of the whole is kept in reserve for the prior being wrong."""
        return (1 - self.confidence) / 3

    @property
    def rough(self) -> Rules:
        """For a result that only says where to look next."""
        return replace(self, confidence=min(self.confidence, _ROUGH))

    @property
    def passes_to_clear(self) -> int:
        """So many passes in a row rule out `min_rate`. By default 90, since 0.95^90 < 0.01."""
        return math.ceil(math.log(1 - self.confidence) / math.log(1 - min(self.min_rate, 0.999)))

    def rate_ruled_out(self, passes: int) -> float:
        """A failure that is more frequent than this would have shown in so many runs."""
        return float(1 - (1 - self.confidence) ** (1 / passes))

    @property
    def most_runs(self) -> int:
        """For one pair. It is what makes every search end."""
        return 5 * self.passes_to_clear + 20

    @property
    def most_runs_in_all(self) -> int:
        return 10 * self.most_runs
