"""Retries a trial that a fault of the machine has spoiled."""

from __future__ import annotations

from collections.abc import Callable

import tenacity

from ..model.errors import InfrastructureError
from ..model.text import duration
from ..model.trial import Trial
from .job import Job


def with_retries(job: Job, test: Callable[[], Trial]) -> Trial:
    """Calls `test` until the machine works, with growing pauses. Raises InfrastructureError after the last retry."""

    def announce(state: tenacity.RetryCallState) -> None:
        job.builds.source.forget_failures()
        job.progress.working(f"Waiting {duration(state.upcoming_sleep)} before trying again")

    def once() -> Trial:
        trial = test()
        if trial.outcome == "infrastructure":
            cause = trial.failure.headline if trial.failure else trial.why
            raise InfrastructureError(f"The machine keeps failing ({cause}); see {trial.attempt.log}.")
        return trial

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(InfrastructureError),
        wait=tenacity.wait_exponential(max=300),
        stop=tenacity.stop_after_attempt(1 + job.config.runtime.retries),
        before_sleep=announce,
        reraise=True,
    )(once)
