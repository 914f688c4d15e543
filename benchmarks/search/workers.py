"""The product's scheduler, with several workers on a simulated clock. Each builds as fast as a single one does."""

from collections import Counter
from typing import NamedTuple

from bisect_xla.search import Conclusion, RouteSearch, Rules, Task, schedule

from . import measures
from .journal import Journal
from .machine import Machine
from .worlds import ASSEMBLY_SECONDS, RUN_SECONDS, World


class Flying(NamedTuple):
    task: Task
    start: float
    end: float


def cost(capacity, setting, seed):
    """`clock` is the hours until the answer, and `hours` those of all workers, with what was cancelled."""
    if capacity.jobs == 1:
        alone = measures.cost(measures.PRODUCT, setting, seed)
        return Counter(right=alone["right"], clock=alone["hours"], hours=alone["hours"])
    team = Team(Machine(World(setting, seed), reuse=True), capacity)
    conclusion = team.conclude()
    named = conclusion.route.commits[conclusion.good] if conclusion.finding == "found" else None
    verdict = "right" if named == team.machine.world.culprit else "wrong" if named else "none"
    return Counter({verdict: 1, "clock": team.now / 3600, "hours": team.worked / 3600})


class Team:
    def __init__(self, machine, capacity):
        self.machine, self.capacity = machine, capacity
        self.now = self.worked = 0
        self.flight, self.history = [], []
        self._most_at_once = Counter()

    def conclude(self, rules=None, shortcuts=True):
        machine, rules = self.machine, rules or Rules()
        search = RouteSearch(machine.world.timeline, machine, rules)
        journal = Journal(machine, search, rules, shortcuts=shortcuts, among_workers=True)
        while True:
            decision = journal.decide()
            if isinstance(decision, Conclusion) and not self.flight:
                return decision
            tasks = [flying.task for flying in self.flight]
            orders = schedule(decision, journal.knowledge, tasks, self.capacity, machine)
            for flying in [flying for flying in self.flight if flying.task in orders.cancel]:
                self._land(flying)
            for task in orders.start:
                self.flight.append(Flying(task, self.now, self.now + self._seconds(task)))
            if self.flight:
                self.now = min(flying.end for flying in self.flight)
                at_once = min(len(self.flight), self.capacity.runs)
                for flying in [flying for flying in self.flight if flying.end <= self.now]:
                    self._land(flying)
                    self._record(flying, journal, at_once)

    def _seconds(self, task):
        """Each worker that runs a pair has to assemble it."""
        if task.key:
            return self.machine.price(task.kind, task.pair)
        at_once = 1 + sum(flying.task.pair == task.pair and not flying.task.key for flying in self.flight)
        is_new = at_once > self._most_at_once[task.pair]
        self._most_at_once[task.pair] += is_new
        return RUN_SECONDS + ASSEMBLY_SECONDS * is_new

    def _land(self, flying):
        self.flight.remove(flying)
        self.history.append(flying._replace(end=self.now))
        self.worked += self.now - flying.start

    def _record(self, flying, journal, at_once):
        machine, task = self.machine, flying.task
        if task.key:
            machine.finish(task.kind, task.key, task.pair, flying.end - flying.start)
        is_unbuildable = not machine.failed.isdisjoint(machine.needs([task.pair])[0].values())
        if is_unbuildable or not task.key:
            outcome = "unbuildable" if is_unbuildable else machine.outcome(task.pair, self.now)
            journal.record(task.pair, outcome, task.in_turn, 1 / at_once)
