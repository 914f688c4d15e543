"""Finds the rising part of a sequence that mostly rises."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from itertools import accumulate


def longest_rise(values: Sequence[int]) -> list[int]:
    """Returns the indices of a longest non-decreasing subsequence."""
    tops: list[int] = []  # tops[n] is the lowest value that ends a subsequence of length n + 1.
    ends: list[int] = []
    before: list[int] = []
    for index, value in enumerate(values):
        length = bisect.bisect_right(tops, value)
        before.append(ends[length - 1] if length else -1)
        tops[length : length + 1], ends[length : length + 1] = [value], [index]
    rise, index = [], ends[-1] if ends else -1
    while index >= 0:
        rise.append(index)
        index = before[index]
    return rise[::-1]


def steady(times: Sequence[int]) -> list[int]:
    """Returns commit times, oldest first, with each time from a wrong clock replaced by its parent's."""
    if sorted(times) == list(times):
        return list(times)
    trusted = set(longest_rise(times))
    earliest = times[min(trusted)]
    return list(accumulate((time if index in trusted else earliest for index, time in enumerate(times)), max))
