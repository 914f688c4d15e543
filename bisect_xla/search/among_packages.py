"""Finds the upgrades that change the outcome between two mixes, and the first release of each that does.

Each stage is a route for the planner. The first moves one package at a time, and the last one package's releases. The
words "older", "newer" and "effect" cover both directions: the effect is the failure, or in a fix search its absence.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Literal, Protocol

from packaging.requirements import Requirement

from ..model.mix import Mix, Versions, changed, is_url
from ..model.pair import Pair, Timeline
from .decisions import Blame, Cause, Conclusion, Probe
from .knowledge import Knowledge, Tally
from .misfits import fails_like
from .planner import decide
from .prior import suspicion_from
from .route import Catalogue, Route
from .rules import Rules
from .turns import confirmed
from .upgrades import Group, Upgrades

_MOST_POSTPONED = 8  # upgrades that are moved past a stretch which gives no evidence
_MOST_CAUSES = 4  # that each have the effect by themselves
_MOST_DIVISIONS = 3  # of two neighbouring releases whose dependencies differ too


class PackageFacts(Protocol):
    @property
    def requirements(self) -> Callable[[str, str], Sequence[Requirement]]: ...

    @property
    def undeclared(self) -> Callable[[str, str], Sequence[Requirement]]: ...

    def releases(self, name: str, one: str, other: str) -> Mapping[str, str | None]:
        """Maps each release between the two, in their order, to the reason why it is passed over, or to None."""

    def source(self, name: str, version: str) -> tuple[str | None, str]: ...


@dataclass
class _Decided(Exception):
    """A stage needs a run, or has ended the search."""

    decision: Probe | Conclusion


class Routes:
    """Makes the routes between a job's two ends, which come oldest first."""

    def __init__(self, ends: Sequence[Pair], direction: Literal["regression", "fix"], facts: PackageFacts) -> None:
        self.ends, self.direction, self.facts = ends, direction, facts
        self._named = [mix_of(end) for end in ends if " with " not in end.label]
        self.upgrades = cache(lambda older, newer: Upgrades(versions(older), versions(newer), facts.requirements))

    def pair(self, wanted: Versions, chosen: Sequence[str] = ()) -> Pair:
        return replace(self.ends[0], mix=Mix.near(self._named, wanted, chosen))

    def by_package(self, older: Pair, newer: Pair, order: Sequence[Group]) -> Timeline:
        upgrades = self.upgrades(older, newer)
        between = [self.pair(upgrades.versions(set(names))) for names in accumulate(order[:-1])]
        steps = [" with ".join(_named(name, versions(newer)) for name in group) for group in order]
        return self._timeline([older, *between, newer], steps, "package")

    def by_release(self, older: Pair, newer: Pair, name: str) -> Timeline:
        releases = [version for version, why_not in self.releases(older, newer, name).items() if not why_not]
        between = [self.pair({**versions(older), name: version}, [name]) for version in releases]
        steps = [*(f"{name} {version}" for version in releases), _named(name, versions(newer))]
        return self._timeline([older, *between, newer], steps, "release")

    def releases(self, older: Pair, newer: Pair, name: str) -> Mapping[str, str | None]:
        old, new = (versions(side).get(name, "@") for side in (older, newer))
        return {} if is_url(old) or is_url(new) else self.facts.releases(name, old, new)

    def _timeline(self, pairs: list[Pair], steps: list[str], by: Literal["package", "release"]) -> Timeline:
        if self.direction == "fix":
            return Timeline(tuple(pairs[::-1]), (), "fix", reasons=dict(enumerate(steps[::-1])), mixes_by=by)
        return Timeline(tuple(pairs), (), "regression", reasons=dict(enumerate(steps, start=1)), mixes_by=by)


class PackageSearch:
    """`decide` is a function of its argument alone, and routes are only cached."""

    def __init__(
        self, timeline: Timeline, catalogue: Catalogue, facts: PackageFacts, rules: Rules, scores: Mapping[str, float]
    ) -> None:
        """`scores` say how strongly the trace points at each package."""
        self.timeline, self.rules, self.scores, self._catalogue = timeline, rules, scores, catalogue
        self.routes = Routes((timeline.oldest, timeline.newest), timeline.direction, facts)
        self.by_package = cache(self._by_package)
        self.by_release = cache(lambda *sides: Route(self.routes.by_release(*sides), catalogue, set(), {}))

    def decide(self, knowledge: Knowledge) -> Probe | Conclusion:
        """Searches the early stages loosely, since the last proves its own answer, and strictly if that fails."""
        for steering in (self.rules.rough, self.rules):
            try:
                decision: Probe | Conclusion = _Walk(self, knowledge, steering).answer()
            except _Decided as decided:
                decision = decided.decision
            if isinstance(decision, Probe) or decision.finding == "found":
                break
        return decision

    def _by_package(self, older: Pair, newer: Pair, order: tuple[Group, ...]) -> Route:
        timeline = self.routes.by_package(older, newer, order)
        steps = zip(timeline.pairs[1:], timeline.by_age(order), strict=True)
        scores = {pair.key: max(self.scores.get(name, 0) for name in group) for pair, group in steps}
        suspicion = suspicion_from(scores, len(order)) if any(scores.values()) else {}
        return Route(timeline, self._catalogue, set(), suspicion)


class _Walk:
    """Goes through the stages as far as the runs so far allow."""

    def __init__(self, search: PackageSearch, knowledge: Knowledge, steering: Rules) -> None:
        self._search, self._routes, self._knowledge, self._steering = search, search.routes, knowledge, steering
        self._installed = {run.key: run.pair for run in knowledge.streaks.runs}

    def answer(self) -> Conclusion:
        """Takes each cause out of the newer end in turn, until that loses the effect."""
        older, newer = self._routes.ends
        rest, earlier = newer, list[Cause]()
        while True:
            causes, is_enough = self._smallest_set(older, rest)
            undone = self._without(rest, causes[0])
            stays = self._has_effect(undone, self._search.rules, causes[0].conclusion)
            if not stays or len(earlier) + 1 == _MOST_CAUSES or undone == older:
                break
            rest, earlier = undone, [*earlier, causes[0]]
        # An upgrade can fail beside old packages, and be harmless beside the new ones.
        alone = self._without(newer, causes[0])
        if earlier and self._has_effect(alone, self._search.rules, causes[0].conclusion) is False:
            earlier, undone, stays = [], alone, False
        blame = Blame(tuple(causes), tuple(earlier), is_enough, self._installed.get(undone.key, undone), stays)
        unsettled = (each.conclusion for each in (*causes, *earlier) if each.conclusion.finding != "found")
        return replace(next(unsettled, causes[0].conclusion), blame=blame)

    def _smallest_set(self, older: Pair, newer: Pair) -> tuple[list[Cause], bool]:
        """Returns upgrades that have the effect together, and whether they were seen to have it with no others."""
        upgrades, start, end = self._routes.upgrades(older, newer), older, newer
        steps: list[tuple[Pair, Pair, Group]] = []
        while True:
            before, end, group = self._step(start, end)
            needed = upgrades.with_needs([*group, *(name for *_, names in steps for name in names)])
            only = self._routes.pair(upgrades.versions(needed))
            is_enough = True if only == end else self._has_effect(only, self._steering)
            if is_enough and changed(versions(start), versions(only)) == list(group):
                before, end = start, only
            steps.append((before, end, group))
            if is_enough is not False or only == start:
                return [self._cause(*step) for step in steps], bool(is_enough)
            start = only

    def _step(self, older: Pair, newer: Pair) -> tuple[Pair, Pair, Group]:
        """Returns the two mixes around the upgrade with which the effect starts.

        An upgrade that fails in another way hides all that come after it, so it is then moved behind them.
        """
        order = tuple(self._routes.upgrades(older, newer).in_order(self._search.scores))
        tried = set()
        while True:
            found = self._concluded(
                decide(self._search.by_package(older, newer, order), self._knowledge, self._steering)
            )
            first, last = sorted(len(order) - at if found.route.is_fix else at for at in (found.good, found.bad))
            (older, newer), order = found.route.by_age(found.sides), order[first:last]
            if found.finding == "found":
                return older, newer, order[0]
            tried.add(order)
            later = self._routes.upgrades(older, newer).with_dependents(order[0])
            order = tuple(sorted(order, key=lambda group: group[0] in later))
            if order in tried or len(tried) > _MOST_POSTPONED:
                raise _Decided(found)

    def _cause(self, older: Pair, newer: Pair, group: Group, divisions: int = 0) -> Cause:
        """Searches the group's releases, and proves the answer."""
        routes, rules, knowledge = self._routes, self._search.rules, self._knowledge
        known = {**versions(older), **versions(newer)}
        leader = routes.upgrades(older, newer).leader(group, lambda name: routes.facts.undeclared(name, known[name]))
        decision = decide(self._search.by_release(older, newer, leader), knowledge, rules)
        if isinstance(decision, Conclusion) and decision.finding == "found" and divisions < _MOST_DIVISIONS:
            sides = [self._installed.get(side.key, side) for side in decision.route.by_age(decision.sides)]
            if routes.upgrades(*sides).in_order()[1:]:  # Others had to move with that release, and may be the cause.
                return self._cause(*self._step(*sides), divisions + 1)
        found = self._concluded(confirmed(decision, knowledge, rules, self._search.timeline))
        good, bad = (self._installed.get(side.key, side) for side in found.sides)
        listed = routes.releases(older, newer, leader)
        line = [versions(older).get(leader), *listed, versions(newer).get(leader)]
        first, last = sorted(line.index(versions(side).get(leader)) for side in (good, bad))
        passed_over = {version: why for version, why in [*listed.items()][first : last - 1] if why}
        source = routes.facts.source(leader, known[leader])
        return Cause(found, leader, mix_of(good), mix_of(bad), passed_over, *source)

    def _without(self, newer: Pair, cause: Cause) -> Pair:
        """Returns the mix with the cause's packages at their last releases without the effect."""
        routes = self._routes
        last = self._search.timeline.by_age((cause.good, cause.bad))[0].versions
        oldest, upgrades = versions(routes.ends[0]), routes.upgrades(routes.ends[0], newer)
        if all(last.get(name) == oldest.get(name) for name in cause.names):
            return routes.pair(upgrades.versions(set(upgrades.names) - upgrades.with_dependents(cause.names)))
        pins = {name: last[name] for name in cause.names if name in last}
        return routes.pair({**versions(newer), **pins}, list(pins))

    def _has_effect(self, pair: Pair, rules: Rules, so_far: Conclusion | None = None) -> bool | None:
        """Returns whether the pair behaves like the newer end, or None if it cannot be tested."""
        knowledge, timeline = self._knowledge, self._search.timeline
        tally, passing = knowledge.of(pair), knowledge.of(timeline.pairs[0])
        fails = fails_like(tally, Tally.pooled(knowledge.failing), passing, rules.doubt)
        if fails is not None or rules.is_exhausted(tally):
            return None if fails is None else fails != timeline.is_fix
        if knowledge.spent:
            unfinished = so_far or Conclusion.nothing_ruled_out(timeline, "budget")
            raise _Decided(replace(unfinished, finding="budget"))
        raise _Decided(Probe(Timeline((pair,), (), timeline.direction), 0, None))

    def _concluded(self, decision: Probe | Conclusion) -> Conclusion:
        if isinstance(decision, Probe) or decision.finding not in ("found", "untestable"):
            raise _Decided(decision)
        return decision


def mix_of(pair: Pair) -> Mix:
    assert pair.mix
    return pair.mix


def versions(pair: Pair) -> Versions:
    return mix_of(pair).versions


def _named(name: str, newer: Versions) -> str:
    return f"{name} {newer[name]}" if name in newer else f"the removal of {name}"
