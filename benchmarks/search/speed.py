"""How long the search takes to choose a probe, by the real clock."""

import statistics
import time
from dataclasses import replace

from bisect_xla.search import Conclusion, RouteSearch, Rules

from .journal import Journal
from .machine import Machine
from .worlds import COMMITS_A_DAY, World


def choosing_seconds(pairs, setting):
    """Over a whole search for a flaky failure beside a broken stretch: the set-up, median and slowest."""
    world = World(replace(setting, rate=0.5, trouble="unbuildable", days=-(-pairs // COMMITS_A_DAY)), "speed")
    world.plant(world.broken.stop + 3 if world.broken.stop + 3 <= world.steps else world.broken.start - 3)
    machine, choices = Machine(world, reuse=True), []
    started = time.perf_counter()
    journal = Journal(machine, RouteSearch(world.timeline, machine, Rules()), Rules(), shortcuts=True)
    set_up = time.perf_counter() - started
    while True:
        started = time.perf_counter()
        decision = journal.decide()
        choices.append(time.perf_counter() - started)
        if isinstance(decision, Conclusion):
            return set_up, statistics.median(choices), max(choices)
        journal.record(decision.pair, machine.test(decision.pair), decision.in_turn)
