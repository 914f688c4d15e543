"""Checks whether the bad end passes with the culprit reverted or, for a fix, with only the fix applied."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from dataclasses import replace

from ..config import End
from ..driver.landings import Found
from ..driver.pins import Pins, pin_job, pins_of
from ..driver.results import withdraw_answer
from ..github.posting import adopt_key
from ..history import undo
from ..journal import has_journal
from ..model.checks import Check
from ..model.pair import Pair
from ..model.text import count, one_line
from ..model.trial import PLAIN, Variation
from ..search import Landing, Probe, Transition
from ..storage import digest
from .case import Case
from .experiment import Experiment, Untestable


class NotTheLastChange(Exception):
    """The culprit's effect is gone after a later commit, so the search has to go on from there."""


def applies(experiment: Experiment, case: Case) -> bool:
    return bool(case.result.culprits)


def check(experiment: Experiment, case: Case) -> Iterator[Check]:
    """Yields the result. If unconfirmed, it looks for a later commit that undid the culprit without saying so."""
    try:
        for outcome in _undo_it(experiment, case):
            yield replace(outcome, result="untested") if outcome.result == "refuted" else outcome
    except Untestable as why:
        raise Untestable(f"{why} {_look_for_a_revert(experiment, case)}".strip()) from None
    if outcome.result == "refuted":
        outcome = replace(outcome, detail=f"{outcome.detail} {_look_for_a_revert(experiment, case)}".strip())
        yield _with_next_job(experiment, case, outcome, experiment.commits_of(case.furthest))


def _undo_it(experiment: Experiment, case: Case) -> Iterator[Check]:
    job, culprit, repo = experiment.job, case.culprit, case.culprit.repo
    end = experiment.commits_of(case.furthest)
    good, bad = (experiment.commits_of(side).commit(repo) for side in case.sides)
    takes_away = (not case.is_fix) != culprit.removed
    verb, done = ("revert", "reverted") if takes_away else ("apply", "applied")
    where = "the bad end" if end == job.timeline.pairs[-1] else f"{case.furthest.label}, the last failing pair tested"

    job.progress.working(f"Trying to {verb} {case.name(culprit)}")
    undone = undo(job.mirrors[repo], end.commit(repo), bad, good, job.builds.context.engine.scratch)
    if undone.sha is None:
        files = one_line(", ".join(undone.conflicts), 200)
        raise Untestable(f"It does not {verb} cleanly on {where}: there are conflicts in {files}.")
    if not undone.patch:
        yield Check("revert", "refuted", f"It is already {done} on {where}, which fails all the same.")
        return
    patch = f"patches/{verb}-{culprit.sha[:10]}.patch"
    (job.journal.folder / patch).parent.mkdir(exist_ok=True)
    (job.journal.folder / patch).write_bytes(undone.patch)
    yield Check("revert", "untested", f"It can be {done} on {where}.", patch=patch)

    before, after = experiment.made_alike([end, end.moved(repo, undone.sha)])
    experiment.control(before, case.failing)
    seen = experiment.compare(after, Variation(undone=culprit.sha), (before, PLAIN))
    if seen.fails is None:
        raise Untestable(f"With it {done}, {where} {seen}.")
    if seen.fails:
        yield Check("revert", "refuted", f"Still failing: with it {done}, {where} {seen}.", patch=patch)
    else:
        as_it_is = experiment.tally(before)
        detail = f"Confirmed: with it {done}, {where} {seen}, against {as_it_is.failures} of {as_it_is.runs} as it is."
        yield Check("revert", "shown", detail, patch=patch)


def _look_for_a_revert(experiment: Experiment, case: Case) -> str:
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


def _with_next_job(experiment: Experiment, case: Case, check: Check, end: Pair) -> Check:
    """Prepares the search for a second cause: from the culprit to the bad end, with the revert in every build."""
    job, start = experiment.job, experiment.commits_of(case.sides[1])
    if case.is_fix:
        return replace(check, detail=f"{check.detail} The fix needs other changes too.")
    unless = "" if experiment.evidence.is_distinctive else ", unless the revert breaks it in a way that looks the same"
    detail = f"{check.detail} So there is a second cause{unless}."
    if not job.config.search.compile:
        return replace(check, detail=f"{detail} Looking for it needs search.compile.")
    name = f"next/{case.culprit.sha[:10]}"
    folder, repo = job.journal.folder / name, case.culprit.repo
    if not has_journal(folder):
        earlier = pins.reverts if (pins := pins_of(job.journal)) else ()
        own = f"{case.culprit.sha[:10]}.patch"
        good, bad = (experiment.commits_of(side).commit(repo) for side in case.sides)
        folder.mkdir(parents=True, exist_ok=True)
        # This is the revert as it applies right after the culprit, where the search starts.
        (folder / own).write_bytes(undo(job.mirrors[repo], bad, bad, good, job.builds.context.engine.scratch).patch)
        reverts = [*earlier, (repo, own)]
        # Later commits may have moved the code. Each build takes whichever of the two fits.
        at_the_end = (job.journal.folder / check.patch).read_bytes() if check.patch else None
        if at_the_end and at_the_end != (folder / own).read_bytes():
            reverts.append((repo, f"later-{own}"))
            (folder / f"later-{own}").write_bytes(at_the_end)
        for _, file in earlier:
            shutil.copy(job.journal.folder / file, folder)
        adopt_key(folder, digest(job.config.path.name, case.culprit.sha))  # its report is a comment of its own
        failure = None if job.config.expect.any else case.result.failure
        pin_job(folder, Pins(End.at(start), End.at(end), failure, tuple(reverts)))
    return replace(check, detail=f"{detail} To look for it, run the job that is ready in {name}.", next_job=name)
