"""Is it the culprit's repository alone? If not, which commit of the other does it take?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..model.checks import Check
from ..model.pair import REPOS, Pair, Repo, Timeline
from ..model.text import count, percent
from ..model.trial import PLAIN
from ..search import Conclusion, Probe, Search
from .case import Case, commits_of
from .lab import Lab, Untestable


def applies(lab: Lab, case: Case) -> bool:
    return bool(case.result.culprits)


def check(lab: Lab, case: Case) -> Iterator[Check]:
    """The culprit is crossed with the other's older end, which for a fix is the bad one."""
    is_fix, culprit = case.result.direction == "fix", case.name(case.culprit)
    if lab.job.timeline.holds_torch:
        yield _with_torch_held(lab, case)
        return
    other = next(repo for repo in REPOS if repo != case.culprit.repo)
    axis = _axis(lab, case, other)
    oldest = axis.pairs[-1 if is_fix else 0]
    at_its_end = (
        f"{case.result.projects[other].name} at its {'bad' if is_fix else 'good'} end, {oldest.commit(other)[:10]}"
    )
    if lab.job.timeline.open_ended:
        at_its_end = f"{case.result.projects[other].name} at {oldest.commit(other)[:10]}"
    if not axis.commits:
        yield Check("interaction", "refuted", f"It is {culprit} alone: both sides have {at_its_end}.")
        return

    crossed, made = lab.made_alike([oldest, axis.pairs[0 if is_fix else -1]])
    seen = lab.compare(crossed, PLAIN, (case.failing, PLAIN))
    if seen.fails is None:
        raise Untestable(f"With {at_its_end}, {culprit} {seen}.")
    if seen.fails != is_fix:
        _rule_out_a_mismatch(lab, case, oldest)
        yield Check("interaction", "refuted", f"It is {culprit} alone: with {at_its_end}, it {seen}.")
        return

    if is_fix and not lab.bisection.evidence.is_distinctive:
        raise Untestable(f"With {at_its_end}, {culprit} {seen}, but a mismatch between the two could fail like that.")
    conclusion = _search(lab, axis, lab.made_alike(axis.pairs))
    crossing = f"With {at_its_end}, {culprit} {seen}"
    steps = conclusion.route.commits[conclusion.good : conclusion.bad]
    good, bad = (conclusion.route.pairs[at] for at in (conclusion.good, conclusion.bad))
    if conclusion.finding == "found" and not steps[0].restored_by and _patched_alike(lab, good, bad):
        sure = percent(conclusion.confidence or 0)
        detail = f"{crossing}. It also takes {case.name(steps[0])}, at a confidence of {sure}."
        yield Check("interaction", "shown", detail, partner=steps[0])
    elif conclusion.finding in ("found", "untestable"):
        span = " and ".join(pair.commit(other)[:10] for pair in (good, bad))
        some = f"one of {count(len(steps), 'commit')} between {span}, which the search cannot narrow"
        yield Check("interaction", "shown", f"{crossing}. It also takes {some}.")
    else:
        raise Untestable(f"{crossing}, but a search from there to {made.label} found no single change.")


def _with_torch_held(lab: Lab, case: Case) -> Check:
    timeline, side = lab.job.timeline, case.sides[0]
    older_end = timeline.prebuilt.get(len(timeline.commits) if case.result.direction == "fix" else 0)
    both = f"both sides have the torch of {side.wheels}"
    if not (older_end and timeline.have_the_same_torch(side, older_end)):
        raise Untestable(f"That needs a build: {both}, and the older end has another.")
    return Check("interaction", "refuted", f"It is {case.name(case.culprit)} alone: {both}, as the older end has.")


def _axis(lab: Lab, case: Case, other: Repo) -> Timeline:
    """With the culprit in place, the other repository's steps from its older end to where the answer has it."""
    timeline, order = lab.job.timeline, -1 if case.result.direction == "fix" else 1
    pairs, commits = timeline.pairs[::order], timeline.commits[::order]
    held = commits_of(lab.bisection, case.sides[::order][1])
    start = 0
    if timeline.open_ended and order == 1:  # the first pair is only as far as the search might have gone
        passed = (timeline.position(t.pair) for t in lab.bisection.evidence.trials if t.outcome == "pass")
        start = min((at for at in passed if at is not None), default=0)
    route, steps = [held.moved(other, pairs[start].commit(other))], []
    for commit, arrival in zip(commits[start:], pairs[start + 1 :], strict=True):
        if commit.repo == other and route[-1] != held:
            route.append(held.moved(other, arrival.commit(other)))
            steps.append(commit)
    if route[-1] != held:  # it was held at an earlier commit still
        route, steps = [held], []
    return Timeline(tuple(route[::order]), tuple(steps[::order]), timeline.direction)


def _rule_out_a_mismatch(lab: Lab, case: Case, crossed: Pair) -> None:
    """These two commits never went together, and that alone may fail like a failure that says little."""
    if case.result.direction == "fix" or lab.bisection.evidence.is_distinctive:
        return
    repo = case.culprit.repo
    with_it, before = lab.made_alike(
        [crossed, crossed.moved(repo, commits_of(lab.bisection, case.sides[0]).commit(repo))]
    )
    lab.control(with_it, case.failing)
    if (seen := lab.compare(before, PLAIN, (with_it, PLAIN))).fails is not False:
        raise Untestable(f"The crossed pair, {with_it.label}, fails, but without the culprit it {seen}.")


def _search(lab: Lab, axis: Timeline, pairs: list[Pair]) -> Conclusion:
    """It runs its own two ends, so it rests on nothing that was made in another way."""
    search = Search(replace(axis, pairs=tuple(pairs)), lab.job.builds, lab.rules)
    while True:
        decision = search.decide(replace(lab.bisection.knowledge(), tallies=lab.tallies()))
        if isinstance(decision, Probe):
            lab.test(decision.pair)
            continue
        if decision.finding != "found":
            return decision
        good, bad = (decision.route.pairs[at] for at in (decision.good, decision.bad))
        made = len(lab.trials(good))
        if lab.compare(good, PLAIN, (bad, PLAIN)).fails is False:  # the two have taken turns
            return decision
        if len(lab.trials(good)) == made:
            return replace(decision, finding="unsettled")


def _patched_alike(lab: Lab, good: Pair, bad: Pair) -> bool:
    return lab.trials(good)[-1].attempt.patches == lab.trials(bad)[-1].attempt.patches
