"""Tests the newest pair."""

from __future__ import annotations

from ..config import End
from ..driver import Request
from ..driver.bisection import Bisection
from ..driver.pins import Pins, pin_job
from ..model.errors import UsageError
from ..model.pair import Pair
from .ends import leaves_no_range, newest
from .memory import Memory
from .survey import Survey


def check_newest(request: Request, memory: Memory, done: Survey | None = None) -> Survey:
    """Tests the newest pair in a job that starts at the last good one, so that a bisection can reuse the work.

    `done` is one that was finished a moment ago, which will do if its pair is still the newest.
    """
    config = request.config
    for good in dict.fromkeys([*(passed.end for passed in memory.passed[:2]), config.good]):
        try:
            return _check(request, memory, good, done)
        except UsageError as error:
            if good is None or not leaves_no_range(error, good, config):
                raise
    return _check(request, memory, None, done)


def _check(request: Request, memory: Memory, good: End | None, done: Survey | None) -> Survey:
    pin_job(request.folder, Pins(good, newest(request.config)))
    with request.open("exclusive") as job:
        bisection = Bisection(job)
        pair, has_expectation = _newest_pair(bisection), job.oracle.expected is not None
        if done and done.pair.key == pair.key:
            return done
        while True:
            survey = Survey(job.config, memory.standing, bisection.evidence.of(pair), has_expectation)
            if survey.is_complete:
                return survey
            bisection.test(pair)


def _newest_pair(bisection: Bisection) -> Pair:
    """Returns the newest pair that is no hybrid, since a hybrid can fail from the mismatch alone."""
    job, stops = bisection.job, bisection.search.wheels.stops
    is_wheels_only = stops and not job.config.search.compile
    return stops[-1].pair if is_wheels_only else bisection.search.cheapest(job.timeline.pairs[-1])
