"""The simulated job's record of its trials, and the step from that to the next decision, as the real loop takes it."""

from collections import defaultdict

from bisect_xla.search import Conclusion, Knowledge, Run, Tally, confirmed

from .worlds import ASSEMBLY_SECONDS, RUN_SECONDS


class Journal:
    def __init__(self, machine, search, rules, **options):
        """`options` are further fields of the search's Knowledge."""
        self._machine, self._search, self._rules = machine, search, rules
        self._outcomes, self._tallies, self._runs = defaultdict(list), {}, []
        known = self._tallies, machine.at_hand, machine.builds, RUN_SECONDS, ASSEMBLY_SECONDS
        self.knowledge = self._all = Knowledge(*known, **options)
        self._decided_on = self._decision = None

    def record(self, pair, outcome, in_turn=False, share=1):
        pairs = self._machine.world.timeline.pairs
        self._outcomes[pair].append(outcome)
        self._tallies[pair.key] = Tally.of(self._outcomes[pair], is_end=pair in (pairs[0], pairs[-1]))
        if outcome in ("pass", "target"):
            self._runs.append(Run(pair, pair.key, outcome == "target", in_turn, share))

    def decide(self):
        self.knowledge = knowledge = self._all.in_order(self._runs)
        if (facts := (knowledge.tallies, len(knowledge.builds))) != self._decided_on:  # a quiet spell adds none
            self._decided_on, self._decision = facts, self._search.decide(knowledge)
        return confirmed(self._decision, knowledge, self._rules, self._machine.world.timeline)

    def conclude(self):
        """Runs the search to its end, with one worker."""
        while not isinstance(decision := self.decide(), Conclusion):
            self.record(decision.pair, self._machine.test(decision.pair), decision.in_turn)
        return decision
