"""Estimates which pairs can be tested. Breakage comes in stretches, so the chance falls near each untestable pair."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from .arrays import Floats
from .knowledge import Tallies
from .route import Route

# After so many separately built pairs in a row were untestable, those between them are not tried. They remain suspects.
_PROOF_OF_A_STRETCH = 8
_USUAL_STRETCH = 0.04  # as a share of the range


def chance_of_testable(route: Route, tallies: Tallies) -> Floats:
    """Returns the chance that each position can be tested. Zero means that it is not to be tried."""
    chance = np.ones(route.size)
    if untestable := [at for at, tally in tallies.items() if tally.untestable]:
        known = sorted({*untestable, *(at for at, tally in tallies.items() if tally.runs)})
        span = route.size - known[0] if route.timeline.open_ended else route.size
        working = [at for at in known if tallies[at].runs]
        for works, group in groupby(known, key=lambda at: bool(tallies[at].runs)):
            if not works:
                stretch = list(group)
                before = max((at for at in working if at < stretch[0]), default=-1)
                after = min((at for at in working if at > stretch[-1]), default=route.size)
                chance[before + 1 : after] = _near(route, stretch, before, after, span)
        chance[[at for at, tally in tallies.items() if tally.mark]] = 1  # the user may know that it works
        chance[untestable] = 0
    chance[route.closed.start : route.closed.stop] = 0
    return chance


def _near(route: Route, stretch: list[int], before: int, after: int, span: int) -> Floats:
    """Returns the chances between two working positions that have only the untestable `stretch` between them."""
    # Each further untestable pair in a row suggests a longer stretch, so the search leaves it in growing strides.
    reach = max(1, _USUAL_STRETCH * span) * 2.0 ** min(len(stretch) - 1, 20)
    between = np.arange(before + 1, after)
    distance = np.abs(between[:, None] - stretch).min(axis=1)
    left, right = between < stretch[0], between > stretch[-1]
    room = np.select([left, right], [stretch[0] - before, after - stretch[-1]], span)
    # The stretch is known to end within `room`, which is what makes the far side of a narrow gap promising.
    chance = np.minimum(distance / (distance + reach) * (room + reach) / room, 1)
    if len(set(route.groups[stretch])) >= _PROOF_OF_A_STRETCH or len(stretch) >= 3 * _PROOF_OF_A_STRETCH:
        reaches_the_start = before < 0 and route.timeline.open_ended
        chance[~right if reaches_the_start else ~left & ~right] = 0
    return np.asarray(chance)
