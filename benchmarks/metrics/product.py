"""Runs the product's own search in a simulated world."""

from collections import Counter
from functools import cache

from bisect_xla.model.build import Build
from bisect_xla.model.component import Component
from bisect_xla.model.pair import Commit, Pair, Timeline
from bisect_xla.search import Knowledge, Levels, Measurement, Probe, Rules, StagedSearch, Tally

from .worlds import BUILD, COMMITS, RUN

MIN_CHANGE = 0.03  # the default


class Catalogue:
    """Every commit needs a build of its own."""

    components, assumed_seconds = (Component("project"),), {"project": BUILD}

    def needs(self, pairs):
        return [{"project": pair.key} for pair in pairs]

    def inert(self, commits):
        return set()


@cache
def _search():
    pairs = tuple(Pair.of({"project": f"{at:040}"}) for at in range(COMMITS + 1))
    commits = tuple(Commit("project", f"{at:040}", "", "", at) for at in range(1, COMMITS + 1))
    return StagedSearch(Timeline(pairs, commits, "regression"), Catalogue(), Rules())


def conclude(world):
    search, runs, counts, builds = _search(), [], Counter(), []
    while True:
        tallies = {key: Tally(passes) for key, passes in counts.items()}
        decision = search.decide(
            Knowledge(tallies, set(counts), builds, RUN, levels=Levels(runs, "higher", MIN_CHANGE))
        )
        if not isinstance(decision, Probe):
            return decision
        for pair in (decision.pair, *decision.then):
            if is_new := pair.key not in counts:
                builds.append(Build("project", pair.key, BUILD))
            value = world.measure(search.timeline.positions[pair.key])
            runs.append(Measurement(pair.key, value, BUILD / RUN * is_new))
            counts[pair.key] += 1


def named(world):
    """Returns the positions that the search names as steps."""
    conclusion = conclude(world)
    return {step.bad for step in (conclusion, *conclusion.further) if step.finding == "found"}
