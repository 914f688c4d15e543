"""Decides whether a job looks for a regression or for a fix."""

from __future__ import annotations

from ..model.errors import NoRange
from ..model.pair import Direction


def direction_of(older: str | None, wanted: Direction | None) -> Direction:
    """Returns the direction. `older` is "good" or "bad" if that end is plainly the older one."""
    if older is None:
        return wanted or "regression"
    implied: Direction = "fix" if older == "bad" else "regression"
    if wanted and wanted != implied:
        raise NoRange(
            f"a {wanted} cannot lie between these ends, since `{older}` is the older one. "
            "`good` is always the side that passes: swap the ends, or leave this key out.",
            key="search.find",
        )
    return implied
