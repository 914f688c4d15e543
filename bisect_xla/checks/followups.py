"""Checks whether the culprit's effect survives each later commit that touches its files."""

from __future__ import annotations

from ..driver.landings import Found
from ..driver.results import withdraw_answer
from ..model.text import count
from ..search import Landing, Probe, Transition
from .case import Case
from .experiment import Experiment


class NotTheLastChange(Exception):
    """The culprit's effect is gone after a later commit, so the search has to go on from there."""


def look_for_a_revert(experiment: Experiment, case: Case) -> str:
    """Returns a sentence on what was seen, or raises NotTheLastChange. The search has tested the plain reverts."""
    bisection, is_fix = experiment.bisection, case.is_fix
    step, older_side = Transition(case.culprit, *case.sides), case.sides[is_fix]
    if not (later := bisection.landings.followups(case.culprit).others):
        return ""
    landing = Landing(step, older_side, edits=later)
    while isinstance(finding := bisection.last_change.look_past(landing, experiment.knowledge()), Probe):
        experiment.test(finding.pair, may_be_hybrid=True)
    if finding and bisection.landings.add(Found(step, older_side, undone_by=(finding.by.sha,))):
        withdraw_answer(experiment.job.journal)
        raise NotTheLastChange(f"The effect of {case.name(case.culprit)} is gone after {case.name(finding.by)}")
    if finding:
        return f"Its effect seemed gone after {case.name(finding.by)}, which the search could not confirm."
    return f"No test after the {count(len(later), 'later commit')} to its files has shown its effect gone."
