"""Each finding's status, and its reason in words."""

from __future__ import annotations

import re
from dataclasses import replace

from ..model.failure import Failure
from ..model.pair import Commit, Pair
from ..model.result import ReasonCode, Result
from ..model.text import count, duration, one_line, percent
from ..model.trial import TROUBLE, Trial
from ..reports import digest
from ..search import Conclusion, Turns
from .loop import Bisection
from .records import typical

_MOST_DISPUTED = 5
_NOUNS = {"SIGABRT": "abort", "SIGSEGV": "segfault", "timeout": "hang"}


def with_reason(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    """`result` has the facts."""
    if quiet := len(bisection.knowledge().streaks.quiet_passes):
        caveat = f"Not counted: {count(quiet, 'passing run')} from spells in which the failing pairs passed too."
        result = replace(result, caveats=(*result.caveats, caveat))
    return {
        "found": _found,
        "untestable": _untestable,
        "budget": _budget,
        "contradictory": _contradictory,
        "unsettled": _unsettled,
        "depends_on_load": _depends_on_load,
        "went_away": _went_away,
        "reverted": _reverted,
        "outlasts_its_revert": _reverted,
        "not_reproduced": _not_reproduced,
        "bad_end_untestable": _not_reproduced,
        "good_end_fails": _good_end_fails,
        "good_end_untestable": _good_end_untestable,
        "never_worked": _never_worked,
        "environment_differs": _environment_differs,
        "not_from_source": _not_from_source,
        "unconfirmed_hybrid": _not_compiled,
        "needs_compile": _not_compiled,
        "bad_end_needs_compile": _bad_end_needs_compile,
    }[conclusion.finding](result, bisection, conclusion)


def _found(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert result.good and result.bad
    good, bad, is_fix = result.good.pair.label, result.bad.pair.label, result.direction == "fix"
    culprits = tuple(suspect.commit for suspect in result.suspects)
    if culprits:
        named = f"{result.projects[culprits[0].repo].name} commit {culprits[0].sha[:10]}"
        reason = f"The failure is fixed by {named}." if is_fix else f"The failure starts with {named}."
        if culprits[0].removed:
            removal = f"the removal of {named}, which only the older end has"
            reason = f"The failure {'ends' if is_fix else 'starts'} with {removal}."
    elif is_fix:
        reason = f"Fixed in {good}; {bad} is the last {result.depth} that fails."
    else:
        reason = f"The first bad {result.depth} is {bad}, after {good}."
    return replace(result, status="found", reason=reason, culprits=culprits, suspects=(), suspect_releases={})


def _span(result: Result, conclusion: Conclusion) -> str:
    assert result.good and result.bad
    steps = count(conclusion.bad - conclusion.good, result.depth)
    return f"Narrowed to {steps}, between {result.good.pair.label} and {result.bad.pair.label}"


def _budget(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert result.good and result.bad
    span, other = _span(result, conclusion), None
    if doubted := conclusion.doubted:
        span = (
            f"It was not yet clear whether {_commit(result, doubted.reverted)} undoes {_commit(result, doubted.landed)}"
        )
    elif not result.bad.failures:
        span = "The failure had not been confirmed at the bad end"
        if instead := _usual_trouble(bisection.evidence.of(result.bad.pair)):
            other = instead.failure
            span += (
                f", which {'had not failed the same way often enough' if instead.provisional else _trouble(instead)},"
            )
    elif (conclusion.confidence or 0) < bisection.rules.confidence:
        span = f"It was not yet clear that {result.good.pair.label} fails less often than {result.bad.pair.label}"
    elif conclusion.bad - conclusion.good == 1:
        span += ", but the two had yet to confirm that by taking turns"
    budget = duration(bisection.job.config.search.budget or 0)
    reason = f"{span} when the budget of {budget} ran out."
    if conclusion.likely and conclusion.likely != (conclusion.good, conclusion.bad):
        good, bad = conclusion.likely
        chance = percent(sum(conclusion.suspects.get(at, 0) for at in range(good + 1, bad + 1)))
        sides = " and ".join(conclusion.route.pairs[at].label for at in (good, bad))
        reason += f" Most probably ({chance}) the change is between {sides}."
    return replace(result, reason_code="budget", reason=reason, other_failure=other)


def _unsettled(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    reason = f"{_span(result, conclusion)}; {count(result.totals.runs, 'run')} have not settled on a single change."
    return replace(result, reason_code="contradictory", reason=reason)


def _contradictory(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    disputed = [conclusion.route.pairs[at] for at in conclusion.disputed[:_MOST_DISPUTED]]
    reason = f"From the good end on: {'; '.join(_seen(bisection, pair) for pair in disputed)}. "
    if any(pair.key in bisection.evidence.marks for pair in disputed):
        reason += "`bisect-xla mark` can take a mark back."
    else:
        reason += "The failure comes and goes: `bisect-xla scan` shows where, or move the ends closer."
    return replace(result, reason_code="contradictory", reason=reason)


def _depends_on_load(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    pairs, knowledge = conclusion.rerun, bisection.knowledge()
    good, bad = Turns(knowledge.streaks, pairs[0].key, pairs[1].key, knowledge.among_workers).tallies
    one_worker = " and one worker" if knowledge.among_workers else ""
    reason = (
        f"{pairs[0].label} and {pairs[1].label} seemed to differ. Taking turns on one host, they failed "
        f"{good.failures} of {good.runs} and {bad.failures} of {bad.runs} runs, so the load or the host may decide. "
        f"Start over with --fresh{one_worker}, with any load that it takes inside the reproducer."
    )
    return replace(result, reason_code="contradictory", reason=reason)


def _went_away(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    [pair], streaks = conclusion.rerun, bisection.knowledge().streaks
    passes = sum(run.key == pair.key for run in streaks.open)
    reason = (
        f"The failure has gone away: {pair.label} failed {count(streaks.failures[pair.key], 'time')}, but none of its "
        f"last {count(passes, 'run')}. So it depends on more than the commits, such as the machine's load, and a pass "
        "proves nothing. Once `bisect-xla try` shows it again, `run` continues. Or put that load inside the reproducer."
    )
    return replace(result, reason_code="contradictory", reason=reason)


def _reverted(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert conclusion.doubted
    landed, reverted = (_commit(result, commit) for commit in (conclusion.doubted.landed, conclusion.doubted.reverted))
    reason = (
        f"The failure {'ends' if result.direction == 'fix' else 'starts'} with {landed}, but {reverted} undoes that"
    )
    if conclusion.finding == "outlasts_its_revert":
        first, revert = conclusion.doubted.landed, conclusion.doubted.reverted
        patch = f"patches: [{{repo: {revert.repo}, commit: {revert.sha[:10]}, since: {first.sha[:10]}}}]"
        reason += ", and the outcome stays, so a commit between the two has the same effect."
        can_patch = bisection.job.config.search.compile and not first.removed
        advice = f" To look for it, add `{patch}`." if can_patch else ""
        return replace(result, reason_code="contradictory", reason=reason + advice)
    if conclusion.doubted in conclusion.history:
        reason += (
            ", and the pairs after it do not agree on a later change. `bisect-xla scan` shows where it comes and goes."
        )
        return replace(result, reason_code="contradictory", reason=reason)
    reason += ", and the pairs just after it do not show where it comes back. A later commit may have relanded it."
    return replace(result, reason_code="untestable", reason=reason)


def _commit(result: Result, commit: Commit) -> str:
    return f"{'the removal of ' * commit.removed}{result.projects[commit.repo].name} commit {commit.sha[:10]}"


def _seen(bisection: Bisection, pair: Pair) -> str:
    side, marking = bisection.evidence.side(pair), bisection.evidence.marks.get(pair.key)
    said = [f"is marked {marking.mark}"] if marking else []
    said += [f"failed {side.failures} of {count(side.runs, 'run')}"] if side.runs else []
    return f"{pair.label} {' and '.join(said)}"


def _untestable(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    evidence, span = bisection.evidence, _span(result, conclusion)
    between = conclusion.route.pairs[conclusion.good + 1 : conclusion.bad]
    # Off the timeline, what is known of the stretch was seen with other commits of the held repository.
    moved = [r for r in result.projects if result.held and r != result.held.repo]
    keys, commits = {pair.key for pair in between}, {pair.commit(repo) for pair in between for repo in moved}
    tried = [t for t in evidence.trials if t.pair.key in keys or any(t.pair.commit(r) in commits for r in moved)]
    neighbour = _usual_trouble(evidence.of(between[-1])) if between else None
    other = neighbour.failure if neighbour and neighbour.outcome == "other" else None
    if other and result.direction == "fix":
        assert result.good
        is_first = all(evidence.of(pair) for pair in between)
        reason = (
            f"The {_noun(result.failure)} is gone in {between[-1].label}, which fails in another way; "
            f"{result.good.pair.label} is the first {'to pass' if is_first else 'that was seen to pass'}. "
            f"The other failure is {other.headline}."
        )
        return replace(result, reason_code="became_other_failure", reason=reason, other_failure=other)
    causes = [TROUBLE[trial.outcome] for trial in tried if not trial.is_evidence]
    caveats = result.caveats
    if causes:
        caveats += ("If those pairs have been mended since, --fresh tries them again with the cached builds.",)
    causes += ["is marked skipped" for key, m in evidence.marks.items() if m.mark == "skipped" and key in keys]
    reason = f"{span}: each pair that was tried in between {' or '.join(dict.fromkeys(causes))}."
    return replace(
        result, reason_code="untestable", reason=reason if causes else f"{span}.", other_failure=other, caveats=caveats
    )


def _environment_differs(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert result.good and result.bad
    seen = f"{_seen(bisection, result.good.pair)} and {_seen(bisection, result.bad.pair)}"
    if conclusion.from_source:
        contrast = f"built from source, {_seen(bisection, conclusion.from_source)}"
    else:
        contrast = "they differ with the same Python files too"
    reason = f"The wheels differ, and no commit can be blamed: {seen}, but {contrast}. Compare how they were built."
    # The suspects are kept for those who look into it, since a commit may have changed the builder.
    return replace(result, reason_code="environment_differs", reason=reason, confidence=None)


def _not_from_source(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert conclusion.from_source
    trouble, instead = _why_untestable(bisection, conclusion.from_source)
    advice = " `patches` can mend a build." if instead and instead.outcome == "unbuildable" else ""
    reason = f"{_span(result, conclusion)}: from source, {conclusion.from_source.label} {trouble}.{advice}"
    return replace(result, reason_code="untestable", reason=reason)


def _not_compiled(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    span = _span(result, conclusion)
    if result.likely:
        reason = f"{digest.evidence(result)} Those are Python files alone, so only a true build can confirm it."
        return replace(result, reason_code="unconfirmed_hybrid", reason=reason)
    native = f" {_native(result, bisection, conclusion.crossed)}" if conclusion.crossed else ""
    return replace(result, reason_code="needs_compile", reason=f"{span}.{native} To go further, allow search.compile.")


def _native(result: Result, bisection: Bisection, crossed: Pair) -> str:
    assert result.good and result.bad
    side, names = bisection.evidence.side(crossed), {repo: project.name for repo, project in result.projects.items()}
    whose, own = ("good", result.good.pair) if side.failures else ("bad", result.bad.pair)
    seen = f"{digest.outcome(side)} over the {crossed.wheels} binary"
    if crossed.pytorch == own.pytorch and (own.pytorch or bisection.job.timeline.have_the_same_torch(crossed, own)):
        return f"The cause is native: the {whose} side's Python files {seen}."
    return f"The cause is native, or in {names['pytorch']}: the {whose} side's Python files of {names['xla']} {seen}."


def _noun(failure: Failure | None) -> str:
    if failure is None:
        return "failure"
    return _NOUNS.get(failure.signal or failure.kind) or failure.signal or failure.exception or "failure"


def _bad_end_needs_compile(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert result.bad
    reason = (
        f"The bad end, {result.bad.pair.from_source.label}, needs a compiler, and its Python files over the nearest "
        "wheels do not show the failure. Allow search.compile."
    )
    return replace(result, status="not_reproduced", reason_code="needs_compile", reason=reason)


def _not_reproduced(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert result.bad
    passes, trials = result.bad.runs, bisection.evidence.of(result.bad.pair)
    instead = _usual_trouble(trials)
    code: ReasonCode | None = None
    if _is_skipped(bisection, result.bad.pair):
        code, finding = "untestable", "is marked skipped. Take that back, or choose another bad end."
    elif instead is None:
        ceiling = 1 - (1 - bisection.rules.confidence) ** (1 / passes)
        finding = f"failed 0 of {count(passes, 'run')}, so any failure there is rarer than {percent(ceiling + 0.001)}."
        if result.bad.pair.wheels and result.depth == "commit" and bisection.job.config.search.compile:
            finding += " If you saw it in a build from source, set `prebuilt: none`."
        if dead := next((each for t in trials for each in t.attempt.reading.others if each.ended_a_worker), None):
            finding += f" A thread or worker died of {one_line(dead.headline, 200)}. To hunt that, put it in `expect`."
    elif conclusion.finding == "not_reproduced":
        finding = f"passed {passes} of {len(trials)} runs, and otherwise {_trouble(instead)}."
    elif instead.outcome != "other":
        code, finding = "untestable", f"cannot be tested: it {_trouble(instead)}."
        if instead.outcome == "timeout":
            finding += " Raise reproducer.timeout, or hunt the hang with `expect: {hang: true}`."
    elif bisection.job.hunt.expected:
        code, finding = "became_other_failure", f"does not show the expected failure: it {_trouble(instead)}."
    else:
        finding = "never fails the same way twice. Say what to hunt in `expect`, or write `expect: any`."
    return replace(
        result,
        status="not_reproduced",
        reason_code=code,
        reason=f"The bad end, {result.bad.pair.label}, {finding}",
        other_failure=instead.failure if instead else None,
    )


def _good_end_fails(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert result.good and result.bad
    good, bad = result.good, result.bad
    counts = f"{good.failures} of {good.runs} runs, against {bad.failures} of {bad.runs} at the bad end"
    advice = _lack(result.failure) or "Choose a good end that passes, or leave `good` out to have one found."
    reason = f"The good end, {good.pair.label}, shows the failure too: {counts}. {advice}"
    return replace(result, status="good_end_fails", reason=reason)


def _good_end_untestable(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert result.good
    trouble, instead = _why_untestable(bisection, result.good.pair)
    changed = instead and instead.outcome == "other" and result.direction == "fix"
    return replace(
        result,
        status="good_end_fails",
        reason_code="became_other_failure" if changed else "untestable",
        reason=f"The good end, {result.good.pair.label}, {trouble}, which is no evidence either way. "
        "Choose a good end that passes.",
        other_failure=instead.failure if instead else None,
    )


def _never_worked(result: Result, bisection: Bisection, conclusion: Conclusion) -> Result:
    assert result.good and result.bad
    furthest = "newest" if result.direction == "fix" else "oldest"
    seen, beyond = _seen(bisection, result.bad.pair), result.good.pair
    result = replace(result, status="good_end_fails", reason_code="never_worked")
    if conclusion.bad == 0:
        reason = f"The failure is there even at the {furthest} pair searched: {seen}. {_lack(result.failure)}"
        return replace(result, reason=reason.strip(), good=None)
    trouble, instead = _why_untestable(bisection, beyond)
    changed = instead and instead.outcome == "other" and result.direction == "fix"
    return replace(
        result,
        reason_code="became_other_failure" if changed else "never_worked",
        reason=f"The failure is there at the {furthest} pair that can be tested: {seen}, and {beyond.label} {trouble}.",
        other_failure=instead.failure if instead else None,
    )


def _is_skipped(bisection: Bisection, pair: Pair) -> bool:
    """A mark on Python files over wheels holds for the same commits from source too, as the tallies say."""
    tally = bisection.evidence.tallies().get(pair.key)
    return tally is not None and tally.mark == "skipped"


def _why_untestable(bisection: Bisection, pair: Pair) -> tuple[str, Trial | None]:
    if _is_skipped(bisection, pair):
        return "is marked skipped", None
    instead = _usual_trouble(bisection.evidence.of(pair))
    return _trouble(instead) if instead else "lies in a stretch that cannot be tested", instead


def _lack(failure: Failure | None) -> str:
    if failure is None:
        return ""
    said = f"{failure.exception} {failure.raw_message} {' '.join(failure.excerpt[-1:])}"
    if failure.exit_code in (126, 127) or re.search("ModuleNotFoundError|No such file or directory", said):
        return "The reproducer seems to lack something: check its `command`, `files` and `requirements`."
    return ""


def _trouble(trial: Trial) -> str:
    failure = trial.failure
    detail = failure.headline if failure and trial.outcome in ("other", "incompatible") else trial.why
    if failure and failure.message and trial.outcome == "unbuildable":
        detail = one_line(failure.message, 200)
    return f"{TROUBLE[trial.outcome]} ({detail}; see {trial.attempt.log})"


def _usual_trouble(trials: list[Trial]) -> Trial | None:
    return typical([trial for trial in trials if not trial.is_evidence])
