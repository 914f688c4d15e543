"""Tests an old pair again, since the machine and the reproducer may have changed since its tick."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path

from ..driver import Request
from ..driver.bisection import Bisection
from ..driver.pins import pin_job, pins_of
from ..journal import Journal
from ..model.errors import UsageError
from ..model.pair import Pair
from ..model.result import Side
from ..search import Rules
from .survey import passes_to_rule_out


def retest(request: Request, job: Path, pair: Pair, usual: Side, after: Pair | None = None) -> Side | None:
    """Runs a pair of `job` until it shows that job's failure, or has passed too often for one that fails as `usual`.

    None if it does neither, or does not come `after` that pair. The runs go in a folder of their own, within the
    request's, since `job` has its answer.
    """
    with contextlib.closing(Journal(job, access="snapshot")) as journal:
        pins = pins_of(journal)
    if pins is None:
        return None
    aside = replace(request, out=request.folder / f"retest-{job.name}")
    pin_job(aside.folder, pins)
    with contextlib.suppress(UsageError), aside.open("exclusive") as opened:  # its commits may be gone
        bisection, position = Bisection(opened), opened.timeline.position
        if not bisection.evidence.covers(pair):
            return None
        if after and not (position(after) is not None and (position(pair) or 0) > (position(after) or 0)):
            return None
        search = request.config.search
        needed = passes_to_rule_out(usual, Rules(search.confidence, search.min_rate))
        for _ in range(2 * needed):  # another failure may take some of the runs
            side = bisection.evidence.side(pair)
            if side.failures or side.runs >= needed:
                return side
            if bisection.test(pair).attempt.stage != "run":
                break
    return None
