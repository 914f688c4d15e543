"""Compares a route's two ends, since nothing between them is worth building unless they differ."""

from __future__ import annotations

from dataclasses import replace

from ...model.pair import Pair
from ..decisions import Conclusion, Probe
from ..knowledge import Knowledge
from ..route import Route
from ..rules import Rules
from ..stretches import chance_of_testable
from .comparison import FEWEST_ROUNDS, compare


def check_ends(route: Route, knowledge: Knowledge, rules: Rules) -> Probe | Conclusion | None:
    """Returns the next step for the ends, or None once the bad one is known to be worse."""
    timeline, last = route.timeline, route.last
    testable = chance_of_testable(route, route.tallies(knowledge))
    first = int((testable > 0).argmax()) if timeline.open_ended else 0
    good, bad = timeline.pairs[first], timeline.pairs[last]
    verdict = compare(good, bad, knowledge, rules, timeline.direction) if first < last else None
    if isinstance(verdict, Probe) and _has_begun(route, knowledge, good, bad):
        return None
    if isinstance(verdict, Probe):
        position = last if verdict.pair == bad else first
        return replace(verdict, route=timeline, position=position, likely=(0, last))
    if verdict:
        return None
    if verdict is None and knowledge.of(bad).untestable:
        return Conclusion(timeline, "bad_end_untestable", 0, last)
    if verdict is None and (first == last or knowledge.of(good).untestable):
        return Conclusion(timeline, "good_end_untestable", 0, last)
    if verdict is None and knowledge.spent:
        return Conclusion.nothing_ruled_out(timeline, "budget")
    return Conclusion(timeline, "not_reproduced", first, last)


def _has_begun(route: Route, knowledge: Knowledge, good: Pair, bad: Pair) -> bool:
    """Returns whether the search has gone past the ends, and they still differ by about enough to go on."""
    levels = knowledge.levels
    if not (levels and len(route.tallies(knowledge)) > 2 and len(levels.rounds(good.key, bad.key)) >= FEWEST_ROUNDS):
        return False
    sign = levels.sign(good.key, bad.key)
    size, error = levels.difference(good.key, bad.key).times(sign)
    return size > 1.5 * error and size + error > levels.least(good.key, sign)
