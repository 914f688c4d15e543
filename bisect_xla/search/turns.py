"""Load changes a race's rate. So an answer from parallel work stands only if its sides differ when they take turns."""

from __future__ import annotations

import math
from dataclasses import replace

from .decisions import Conclusion, Probe
from .evidence import NOTHING, Knowledge, Tally
from .rules import Rules


def confirmed(decision: Probe | Conclusion, knowledge: Knowledge, rules: Rules) -> Probe | Conclusion:
    if knowledge.turns is None or isinstance(decision, Probe) or decision.finding != "found":
        return decision
    route = decision.route
    good, bad = (knowledge.turns.get(route.pairs[at].key, NOTHING) for at in (decision.good, decision.bad))
    if _luck(good, bad) <= 1 - rules.confidence:
        return decision
    if knowledge.spent:
        return replace(decision, finding="budget")
    never_fails = not bad.failures and bad.passes >= rules.passes_to_clear
    in_all = [knowledge.of(route.pairs[at]) for at in (decision.good, decision.bad)]
    # The second limit is for when the host or the load keeps changing, and the turns start again.
    is_exhausted = min(good.runs, bad.runs) >= rules.most_runs or min(t.runs for t in in_all) >= rules.most_runs_in_all
    if never_fails or is_exhausted or any(tally.untestable for tally in (good, bad, *in_all)):
        # The passes that cleared other commits are no better, so nothing is ruled out.
        steps, sides = len(route.pairs) - 1, (decision.good, decision.bad)
        everything = dict.fromkeys(range(1, steps + 1), 1 / steps)
        return Conclusion(route, "depends_on_load", 0, steps, None, everything, disputed=sides)
    return next_turn(Probe(route, decision.bad, (decision.good, decision.bad)), knowledge)


def next_turn(probe: Probe, knowledge: Knowledge) -> Probe:
    """Whichever of its two likely sides has had fewer."""
    assert probe.likely
    runs = {at: (knowledge.turns or {}).get(probe.route.pairs[at].key, NOTHING).runs for at in probe.likely[::-1]}
    return Probe(probe.route, min(runs, key=lambda at: runs[at]), probe.likely, in_turn=True)


def _luck(good: Tally, bad: Tally) -> float:
    """That the bad side gets so many of the failures, if both fail alike: Fisher's exact test."""
    failures = good.failures + bad.failures
    as_uneven = (math.comb(bad.runs, n) * math.comb(good.runs, failures - n) for n in range(bad.failures, failures + 1))
    return sum(as_uneven) / math.comb(good.runs + bad.runs, failures)
