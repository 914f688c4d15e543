"""The rules of three other tools, written from their descriptions. Each returns the positions that it names."""

import math
from collections import defaultdict
from itertools import pairwise
from statistics import NormalDist, fmean, median

import numpy as np

from bisect_xla.search.posterior import entropy

from .worlds import BUILD, COMMITS, RUN


def asv(world):
    """Takes the median of 10 runs, and follows the half with the larger rise."""

    def level(at):
        return median(world.measure(at) for _ in range(10))

    good, bad = 0, COMMITS
    levels = {at: level(at) for at in (good, bad)}
    while bad - good > 1:
        middle = (good + bad) // 2
        levels[middle] = level(middle)
        good, bad = (good, middle) if levels[middle] - levels[good] > levels[bad] - levels[middle] else (middle, bad)
    return {bad}


def pinpoint(world):
    """Splits neighbours that differ, doubles the runs of those that may, and verifies with 30 balanced pairs."""
    runs = defaultdict(list)

    def fill(at, number):
        runs[at] += [world.measure(at) for _ in range(number - len(runs[at]))]

    for end in (0, COMMITS):
        fill(end, 10)
    while True:
        chances = {(a, b): _chance_alike(runs[a], runs[b]) for a, b in pairwise(sorted(runs))}
        to_split = [(a, b) for (a, b), chance in chances.items() if chance < 0.01 and b - a > 1]
        fewer = ((min(both, key=lambda at: len(runs[at])), chance) for both, chance in chances.items())
        # The more runs two pairs have had, the smaller the p up to which they count as unclear.
        unclear = [at for at, chance in fewer if len(runs[at]) < 160 and 0.01 <= chance < 2 / len(runs[at])]
        if not (to_split or unclear):
            return {b for (a, b), chance in chances.items() if chance < 0.01 and _is_verified(world, a, b)}
        for a, b in to_split:
            fill((a + b) // 2, 10)
        for at in dict.fromkeys(unclear):
            fill(at, 2 * len(runs[at]))


def _chance_alike(one, other):
    """Returns the lower p of the Mann-Whitney and the Kolmogorov-Smirnov test."""
    one, other = np.sort(one), np.sort(other)
    both, n, m = np.concatenate([one, other]), len(one), len(other)
    wins = (other.searchsorted(one, "left") + other.searchsorted(one, "right")).sum() / 2
    of_ranks = 2 * NormalDist().cdf(-abs(wins - n * m / 2) / math.sqrt(n * m * (n + m + 1) / 12))
    distance = np.abs(one.searchsorted(both, "right") / n - other.searchsorted(both, "right") / m).max()
    return min(of_ranks, 2 * math.exp(-2 * distance**2 * n * m / (n + m)))


def _is_verified(world, good, bad):
    rises = []
    for number in range(30):
        values = {at: world.measure(at) for at in (good, bad)[:: 1 if number % 2 else -1]}
        rises.append(values[bad] - values[good])
    ranks = np.abs(rises).argsort().argsort() + 1.0
    return ranks @ np.sign(rises) > 1.96 * math.sqrt(ranks @ ranks)


def bisect_kit(world):
    """Cuts each run at the midpoint of the ends, and searches on those bits by information for each cost, to 0.999."""
    ends = [[world.measure(at) for _ in range(10)] for at in (0, COMMITS)]
    cut = fmean(map(median, ends))
    low, high = ((sum(value > cut for value in own) + 1) / 12 for own in ends)
    chances = np.append(0, np.full(COMMITS, 1 / COMMITS))
    while high > low and chances.max() < 0.999 and world.runs < 1000:
        is_bad = chances.cumsum()
        noise = is_bad * entropy(np.array(high)) + (1 - is_bad) * entropy(np.array(low))
        costs = np.full(COMMITS + 1, RUN + BUILD)
        costs[list(world.built)] = RUN
        at = int(((entropy(low + (high - low) * is_bad) - noise) / costs).argmax())
        rates = np.where(np.arange(COMMITS + 1) <= at, high, low)
        chances *= rates if world.measure(at) > cut else 1 - rates
        chances /= chances.sum()
    return {int(chances.argmax())} if chances.max() >= 0.999 else set()
