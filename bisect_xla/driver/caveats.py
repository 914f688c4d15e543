"""What weakens an answer, in sentences."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.failure import Failure
from ..model.text import count
from ..search import Conclusion
from .held_torch import NOT_SEARCHED, needs_pytorch
from .leaks import leak_caveats
from .loop import Bisection


def caveats(bisection: Bisection, conclusion: Conclusion, failure: Failure | None, is_held: bool) -> Iterator[str]:
    if limitation := bisection.job.bench.capture.limitation:
        yield f"Crashes show Python frames only, since {limitation}."
        if bisection.job.workshop.engine.name == "local":
            yield "Only the files that Python opens were checked for state that one pair left to another."
    yield from bisection.job.conditions.now.findings
    for why, trials in bisection.evidence.outdated.items():
        yield f"Not counted: {count(trials, 'trial')} {why}."
    yield from leak_caveats(bisection, *(conclusion.route.pairs[at] for at in (conclusion.good, conclusion.bad)))
    if bisection.job.whole and needs_pytorch(bisection.search, conclusion, bisection.knowledge()):
        yield NOT_SEARCHED
    target = bisection.evidence.target
    if failure and target and not target.takes_any and not (failure.frames or failure.raw_message):
        yield "The failure has no stack or error message, so another that ends the same way can pass for it."
    loads = [trial.attempt.load for trial in bisection.evidence.trials if trial.outcome != "pass"]
    if conclusion.finding not in ("found", "budget") and any(
        load and load.run_jobs > 1 and load.beside for load in loads
    ):
        yield "Runs overlapped. If the reproducer cannot run beside itself, start over with `search: {run_jobs: 1}`."
    if (step := conclusion.named) and (twin := step.commit.same_patch_as):
        yield f"Both ends have this patch: {twin[:10]} is the same change, on the other end's branch."
    if conclusion.finding not in ("found", "untestable", "budget"):
        return
    route, tallies = conclusion.route, bisection.evidence.tallies()
    before = [tally for key, tally in tallies.items() if route.positions.get(key, len(route.pairs)) <= conclusion.good]
    failures = sum(tally.failures for tally in before)
    if failures and conclusion.finding != "budget":
        runs = count(sum(tally.runs for tally in before), "run")
        yield f"The failure also showed on the good side, in {failures} of {runs}. What changes is how often."
    if is_held and not bisection.evidence.is_distinctive:
        yield "These two pairs are off the timeline, and a mismatch between their commits could fail in the same way."
    yield from _about_the_ends(bisection, conclusion)
    good, bad = route.pairs[conclusion.good], route.pairs[conclusion.bad]
    if conclusion.finding == "found" and route.commits and good.wheels != bad.wheels:
        yield "The two sides are wheels that were built apart, so their builders could have differed too."


def _about_the_ends(bisection: Bisection, conclusion: Conclusion) -> Iterator[str]:
    timeline = bisection.job.timeline
    true_pairs = [trial.pair for trial in bisection.evidence.trials if trial.attempt.variant != "hybrid"]
    tried = {key for pair in true_pairs for key in (pair.key, timeline.plain(pair).key)}
    tried |= {timeline.pairs[at].key for at, pair in timeline.prebuilt.items() if pair.key in tried}
    good = conclusion.route.pairs[conclusion.good]
    if not timeline.open_ended and timeline.pairs[0].key not in tried and good.key in tried:
        yield f"The good end, {timeline.pairs[0].label}, was not built, since a closer pair passes."
    if timeline.pairs[-1].key not in tried and any(trial.outcome == "target" for trial in bisection.evidence.trials):
        yield f"The bad end, {timeline.pairs[-1].label}, was not built, since the wheels just before it fail."
        if bisection.evidence.learned_from_stand_in:
            yield "The failure was learned from those wheels. If yours is another, describe it in `expect`."
