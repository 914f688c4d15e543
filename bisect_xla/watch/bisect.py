"""Bisects a failure that the newest pair has begun to show, and makes sure that the code is its cause."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from itertools import accumulate

from ..config import Config, End
from ..driver import Request, run_job
from ..driver.bisection import Bisection
from ..driver.pins import Pins, pin_job
from ..driver.results import keep_result
from ..journal import Journal
from ..model.errors import UsageError
from ..model.result import Result, Side
from ..model.text import count
from ..presets.pytorch_xla.projects import projects
from ..reports import write_reports
from .ends import leaves_no_range
from .memory import Memory, Sighting
from .survey import chance_of_passes, passes_to_rule_out

_WORTH_A_TRY = 0.25  # the chance that a good end's passes were luck. The search tests it again in any case.


def is_regression(result: Result, config: Config) -> bool:
    """Returns whether one pair is known to fail less often than a later one, on this machine as it is now."""
    good, bad, confidence = result.good, result.bad, config.search.confidence
    if result.metric:
        return result.status in ("found", "range") and result.failure is not None
    if not (result.status in ("found", "range") and good and bad and good.runs > good.failures and bad.failures):
        return False
    if result.status == "found" or result.reason_code in ("environment_differs", "patched", "shared_state"):
        return True
    is_plain = not good.failures and chance_of_passes(good.runs, bad) <= 1 - confidence
    return is_plain or (result.confidence or 0) >= confidence


def bisect_sighting(request: Request, memory: Memory, sighting: Sighting) -> Result:
    result = _bisect(request, memory, sighting)
    if result.metric:  # Its sides have been measured in turns.
        return result
    may_have_passed = result.reason_code == "contradictory" and result.bad and result.bad.failures
    return _confirmed(request, result) if may_have_passed or is_regression(result, request.config) else result


def _bisect(request: Request, memory: Memory, sighting: Sighting) -> Result:
    config = request.config
    # If a pair has the failure then so have the later ones, so their passes speak for it too.
    streaks = zip(memory.passed, accumulate(passed.runs for passed in memory.passed), strict=True)
    earlier = {passed.end: passes for passed, passes in streaks if passed.end != sighting.end}
    trusted = [end for end, passes in earlier.items() if chance_of_passes(passes, sighting.seen) <= _WORTH_A_TRY]
    reason = f"{sighting.seen.pair.label} fails, and no older pair is known to pass."
    result = Result("good_end_fails", reason, config.search.depth, projects(config), failure=sighting.failure)
    for good in dict.fromkeys([*trusted[:1], config.good]):
        result = _from(request, good, sighting) or result
        if result.status != "good_end_fails":
            break
        if good in earlier and result.good and result.bad and result.good.failures:
            both = Side(result.bad.pair, result.good.runs + result.bad.runs, result.good.failures + result.bad.failures)
            if chance_of_passes(earlier[good], both) <= 1 - config.search.confidence:
                reason = f"{result.good.pair.label} used to pass and fails too, so more than the code has changed."
                return _revised(request, replace(result, reason=reason))
    return result


def _from(request: Request, good: End | None, sighting: Sighting) -> Result | None:
    pin_job(request.folder, Pins(good, sighting.end, sighting.failure))
    try:
        return run_job(request.config, request.folder, progress=request.progress)
    except UsageError as error:
        if leaves_no_range(error, good, request.config):
            return None
        raise


def _confirmed(request: Request, result: Result) -> Result:
    """Confirms that the bad side still fails. An outage that ends in mid-search looks like a failing last commit."""
    assert result.bad
    if [trial for trial in result.trials if trial.is_evidence][-1].outcome == "target":
        return result
    with request.open("exclusive") as job:
        bisection = Bisection(job)
        runs = passes_to_rule_out(result.bad, bisection.rules)
        fails_still = any(bisection.test(result.bad.pair).outcome == "target" for _ in range(runs))
    if fails_still:
        return run_job(request.config, request.folder, progress=request.progress)
    reason = f"{result.bad.pair.label} failed at first, and then not in {count(runs, 'run')}. The fault has passed."
    unnamed = replace(result, culprits=(), suspects=(), suspect_releases={}, likely=None, confidence=None)
    return _revised(request, replace(unnamed, status="not_reproduced", reason_code=None, reason=reason))


def _revised(request: Request, result: Result) -> Result:
    with contextlib.closing(Journal(request.folder)) as journal:
        write_reports(result, journal.folder)
        keep_result(journal, result)
    return result
