"""Tests every pair to show where the failure comes and goes. Unlike the search, it does not assume a single change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from ..crashes import compare
from ..driver.bisection import Bisection
from ..driver.request import Request
from ..model.failure import Failure
from ..model.pair import Pair
from ..model.stored import fields_of
from ..model.text import count, duration, percent
from ..search import Tally
from .records import Record, pair_json, records
from .stopping import Stop, until_stopped

_WORTH_A_WARNING = 0.01  # the chance that a pair which has the failure passes all of its runs


@dataclass(frozen=True)
class Boundary:
    """A change of outcome between two neighbouring tested pairs."""

    appears: bool
    older: Pair
    newer: Pair
    failure: Failure
    is_hybrid: bool  # one side is a hybrid, so this is only a hint

    def to_json(self) -> dict[str, Any]:
        return {
            "change": "appears" if self.appears else "disappears",
            "older": pair_json(self.older),
            "newer": pair_json(self.newer),
            "failure": self.failure.headline,
            "hybrid": self.is_hybrid,
        }


@dataclass(frozen=True)
class Scan:
    status: Stop
    reason: str | None  # why it stopped early
    pairs: list[Record]
    changes: list[Boundary]  # oldest first
    caveats: list[str]

    def to_json(self) -> dict[str, Any]:
        return {
            **fields_of(self, "status", "reason", "caveats"),
            "pairs": [record.to_json() for record in self.pairs],
            "changes": [change.to_json() for change in self.changes],
        }


def scan_job(request: Request, runs: int = 3, every: int = 1) -> Scan:
    with request.open("exclusive") as job:
        job.introduce()
        bisection, timeline = Bisection(job), job.timeline
        pairs = [bisection.search.cheapest(pair) for pair in (*timeline.pairs[:-1:every], timeline.pairs[-1])]
        status, reason = until_stopped(lambda: _test_each(bisection, pairs, runs))
        if status == "budget":
            reason = f"The budget of {duration(job.config.search.budget or 0)} ran out. Raise search.budget to go on."
        # Earlier trials of the pairs in between, from the search or `try`, add detail at no cost.
        seen = [trial.pair for trial in bisection.evidence.trials if trial.attempt.variant != "hybrid"]
        shown = {timeline.position(pair): pair for pair in [*seen, *pairs]}
        table = records(bisection.evidence, timeline, [shown[at] for at in range(len(timeline.pairs)) if at in shown])
        tested = [record for record in table if record.runs and record.mark != "skipped"]
        is_known = bisection.evidence.oracle.is_calibrated
        changes = _changes(timeline.by_age(tested), is_known)
        return Scan(status, reason, table, list(changes), list(_caveats(tested, is_known)))


def _test_each(bisection: Bisection, pairs: Sequence[Pair], runs: int) -> Stop:
    """Tests the pairs from the bad end, where the failure is learned, and in order, which suits a compiler cache."""
    for pair in reversed(pairs):
        while _needs_a_run(bisection, pair, runs):
            if bisection.is_spent():
                return "budget"
            bisection.test_or_set_aside(pair)
    return "complete"


def _needs_a_run(bisection: Bisection, pair: Pair, runs: int) -> bool:
    job, evidence = bisection.job, bisection.evidence
    evidence.marks = job.journal.marks(job.key)
    tally = evidence.tallies().get(pair.key, Tally())
    if not evidence.oracle.is_calibrated and tally.others:
        if job.timeline.position(pair) == len(job.timeline.pairs) - 1:  # a failure is only learned when it comes again
            return not tally.untestable and tally.passes < max(runs, bisection.rules.passes_to_clear)
        tally = replace(tally, failures=tally.others)
    return not tally.untestable and tally.runs < runs


def _changes(oldest_first: Sequence[Record], is_known: bool) -> Iterator[Boundary]:
    """Yields the boundaries. Unless the hunted failure is known, one failure may also give way to another."""
    for older, newer in pairwise(oldest_first):
        before, after = older.failure, newer.failure
        if before and after and (is_known or compare(before, after).same is not False):
            continue
        is_hybrid = older.is_hybrid or newer.is_hybrid
        if before:
            yield Boundary(False, older.pair, newer.pair, before, is_hybrid)
        if after:
            yield Boundary(True, older.pair, newer.pair, after, is_hybrid)


def _caveats(tested: Sequence[Record], is_known: bool) -> Iterator[str]:
    failing = [record for record in tested if record.failures]
    if any(record.side.value is not None for record in tested):
        yield "The pairs were measured one after another, so the machine's drift shows too. `run` finds the steps."
    if not failing:
        return
    if any(record.is_hybrid for record in tested):
        yield "A hybrid has the native code of other commits, so it can miss a change, or fail from the mismatch."
    if not is_known:
        yield "No failure was learned at the bad end, so every failure counts. `expect: {log: FILE}` picks one."
    failures, runs = sum(record.failures for record in failing), sum(record.runs for record in failing)
    fewest = min((record.runs for record in tested if not record.failures), default=0)
    if fewest and (missed := (1 - failures / runs) ** fewest) > _WORTH_A_WARNING:
        yield (
            f"Where it shows, it fails {failures} of {runs} runs. At that rate a pair passes {count(fewest, 'run')} "
            f"by luck {percent(missed)} of the time; more --runs make that rarer."
        )
