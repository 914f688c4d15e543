"""A history with steps in a metric, and a noisy machine that measures it on a simulated clock."""

import math
import random
from dataclasses import dataclass

COMMITS, BUILD, RUN = 256, 20, 1
LEVEL = 20  # The noise is 1, so a step of 1 is 5%.
DRIFT_MEMORY = 200


@dataclass(frozen=True)
class Setting:
    steps: tuple[float, ...] = ()
    rise: float = 0  # spread evenly over all commits
    offsets: float = 0  # the standard deviation of each build's own offset
    slow_mode: float = 0  # Three runs in ten take this much longer.
    is_noisy: bool = True  # with noise, drift and outliers


class World:
    """Position 0 is the good end, and each later position has one more commit."""

    def __init__(self, setting, seed):
        self.setting, self._chance = setting, random.Random(f"{setting} {seed}")
        chance = self._chance
        self.steps = dict(zip(chance.sample(range(1, COMMITS + 1), len(setting.steps)), setting.steps, strict=True))
        self.offsets = [chance.gauss(0, setting.offsets) for _ in range(COMMITS + 1)]
        self._drift = chance.gauss(0, 1)
        self.built, self.cost, self.runs = set(), 0, 0

    def measure(self, at):
        setting, chance = self.setting, self._chance
        cost = RUN + BUILD * (at not in self.built)
        self.built.add(at)
        self.cost, self.runs = self.cost + cost, self.runs + 1
        kept = math.exp(-cost / DRIFT_MEMORY)
        self._drift = kept * self._drift + chance.gauss(0, math.sqrt(1 - kept**2))
        value = LEVEL + sum(size for first, size in self.steps.items() if first <= at)
        value += setting.rise * at / COMMITS + self.offsets[at] + setting.slow_mode * (chance.random() < 0.3)
        outlier = chance.expovariate(1 / 10) if chance.random() < 0.05 else 0
        return value + (self._drift + chance.gauss(0, 1) + outlier) * setting.is_noisy
