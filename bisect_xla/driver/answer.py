"""From the search's conclusion to a Result."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ..builds import patch_name
from ..config import Config
from ..model.pair import REPOS
from ..model.result import Held, ReasonCode, Result, Status, Suspect
from ..redaction import Redactor
from ..reports import digest
from ..search import Conclusion, Transition
from .caveats import caveats
from .checks import with_checks
from .details import with_costs, with_details
from .held_torch import with_torch_in_mind
from .leaks import why_not_apart
from .loop import Bisection
from .projects import projects
from .reasons import with_reason
from .suspicion import MOST_SHOWN, revert_notes

TO_CONTINUE = "Run the same command again to continue."
# Our own words and keys, which a variable of `pass_env` may happen to equal.
_NEVER_SECRET = {
    *("status", "reason_code", "depth", "direction", "outcome", "stage", "variant", "kind", "mark"),
    *("repo", "sha", "pair", "log", "course", "projects", "result", "check", "name"),
}


def answer(bisection: Bisection, conclusion: Conclusion) -> Result:
    steps = conclusion.route.commits[conclusion.good : conclusion.bad]
    if conclusion.finding == "found" and steps and steps[0].restored_by:
        # The step is real, but the newer end has that commit too, so it does not explain the difference of the ends.
        reason = (
            f"The outcome changes without {steps[0].sha[:10]}, which both ends have, so it changes more than once. "
            f"Move the older end off its side branch: to the merge {steps[0].restored_by[:10]}, or to before the fork."
        )
        return _nothing_ruled_out(bisection, "contradictory", reason)
    has_sides = conclusion.finding in ("found", "untestable")
    sides = [conclusion.route.pairs[at] for at in (conclusion.good, conclusion.bad) if has_sides]
    sides = [conclusion.hint.good, conclusion.hint.bad] if conclusion.hint else sides
    if sides and (leak := why_not_apart(bisection, *sides)):
        return _nothing_ruled_out(bisection, "shared_state", leak)
    result = with_reason(_facts(bisection, conclusion), bisection, conclusion)
    result = _unless_patched(result, bisection) if result.culprits else result
    result = with_torch_in_mind(result, bisection.job.timeline, conclusion)
    return _with_history(with_checks(result, bisection.job), bisection, conclusion)


def _nothing_ruled_out(bisection: Bisection, code: ReasonCode, reason: str) -> Result:
    timeline = bisection.job.timeline
    last = len(timeline.pairs) - 1
    everything = Conclusion(timeline, "contradictory", 0, last, None, dict.fromkeys(range(1, last + 1), 1 / last))
    return replace(_facts(bisection, everything), reason_code=code, reason=reason)


def _with_history(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    """Where no commit is named, those that the trace points at. And which of the commits were reverted."""
    job, named = bisection.job, digest.named(result)
    notes = revert_notes(job, named)  # the ranking tells of those that are only suspects
    result = replace(result, caveats=(*result.caveats, *notes))
    if result.culprits or result.status not in ("found", "range") or not (result.good and result.bad):
        return result
    ranked = bisection.ranking([result.good.pair, result.bad.pair])
    ranked.sort(key=lambda each: each.commit.sha in conclusion.unlikely)
    left = {suspect.commit.sha for suspect in result.suspects}
    possible = [each for each in ranked if each.commit.sha in left or not job.timeline.commits]
    return replace(result, ranking=tuple(possible[:MOST_SHOWN]))


def _unless_patched(result: Result, bisection: Bisection) -> Result:
    """A patch that only one side was built with is a second difference between them."""
    assert result.good and result.bad
    [step] = result.culprits
    if not (one_sided := bisection.evidence.one_sided_patches(Transition(step, result.good.pair, result.bad.pair))):
        return result
    commits = [step, *(c for c in bisection.job.timeline.commits if patch_name(c.repo, c.sha) in one_sided)]
    reason = (
        f"The outcome changes at {result.projects[step.repo].name} commit {step.sha[:10]}, but only one side was "
        f"built with {', '.join(sorted(one_sided))}, which may be the cause instead."
    )
    suspects = tuple(Suspect(commit, 1 / len(commits)) for commit in commits)
    return replace(
        result, status="range", reason_code="patched", reason=reason, culprits=(), suspects=suspects, confidence=None
    )


def no_further(result: Result, why: str) -> Result:
    """The answer among releases, when their commits cannot be searched."""
    assert result.good and result.bad
    newer = result.good if result.direction == "fix" else result.bad
    releases = result.suspect_releases or {newer.pair.label: result.confidence or 1.0}
    reason = f"{result.reason} The commits in between cannot be searched: {why}"
    return replace(result, status="range", reason_code="no_history", reason=reason, suspect_releases=releases)


def cut_short(config: Config, bisection: Bisection | None, status: Status, reason: str) -> Result:
    """All that is known so far, with no claim to be an answer."""
    reason = f"{reason} {TO_CONTINUE}"
    known = Result(status, reason, config.search.depth, projects(config))
    # The machine may still be failing. And a stop can come between any two statements, and leave the search askew.
    with contextlib.suppress(Exception):
        if bisection and isinstance(conclusion := bisection.decide(spent=True), Conclusion):
            known = _facts(bisection, conclusion)
    unnamed = replace(known, suspects=(), suspect_releases={}, likely=None, likely_sides=None, confidence=None)
    return replace(unnamed, status=status, reason=reason)


def redacted(result: Result, redactor: Redactor) -> Result:
    return redactor.data(result, spare=_NEVER_SECRET)


def _facts(bisection: Bisection, conclusion: Conclusion) -> Result:
    job, evidence, route = bisection.job, bisection.evidence, conclusion.route
    reference = evidence.target and evidence.target.reference
    bad = route.pairs[conclusion.bad]
    seen = [trial.failure for trial in [*evidence.of(bad), *evidence.trials] if trial.outcome == "target"]
    chances, hint = conclusion.suspects.items(), conclusion.hint
    held = _held(bisection, conclusion)
    facts = Result(
        status="range",
        reason="",
        depth=route.depth,
        projects=projects(job.config),
        direction=route.direction,
        good=evidence.side(route.pairs[conclusion.good]),
        bad=evidence.side(bad),
        suspects=tuple(Suspect(route.commits[at - 1], chance) for at, chance in chances if route.commits),
        # The release that brings the change is the newer of a step's two.
        suspect_releases={
            route.pairs[at - (route.direction == "fix")].label: chance for at, chance in chances if not route.commits
        },
        likely=hint.commit if hint else None,
        likely_sides=(evidence.side(hint.good), evidence.side(hint.bad)) if hint else None,
        history=conclusion.history,
        cause_is_native=conclusion.crossed is not None,
        held=held,
        confidence=conclusion.confidence,
        failure=seen[0] if seen else reference or job.hunt.expected,
        caveats=tuple(caveats(bisection, conclusion, seen[0] if seen else None, is_held=held is not None)),
        trials=tuple(evidence.trials),
        marks=tuple(marking for marking in evidence.marks.values() if evidence.covers(marking.pair)),
        environment=job.environment,
    )
    return with_details(with_costs(facts, bisection), job)


def _held(bisection: Bisection, conclusion: Conclusion) -> Held | None:
    good, bad = (conclusion.route.pairs[at] for at in (conclusion.good, conclusion.bad))
    timeline = bisection.job.timeline
    if timeline.holds_torch:  # the sides show their torch, which is their wheels' own
        return None
    if not timeline.commits or {good.from_source.key, bad.from_source.key} <= timeline.positions.keys():
        return None
    return next((Held(repo, good.commit(repo)) for repo in REPOS if good.commit(repo) == bad.commit(repo)), None)
