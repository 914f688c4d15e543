"""The ends that a tick gives its job."""

from __future__ import annotations

import re

from ..config import Config, End
from ..config.dates import parse_moment
from ..model.errors import UsageError
from ..model.pair import REPOS, Pair

_FIXED = re.compile(r"v?\d+(\.\d+)+|[0-9a-f]{7,64}", re.IGNORECASE)


def newest(config: Config) -> End:
    """`bad`, if it follows a branch. One that stands still is an old job's, and cannot be what is to be watched."""
    refs = filter(None, map(config.bad.ref, REPOS))
    return End("latest") if all(_FIXED.fullmatch(ref) or parse_moment(ref) for ref in refs) else config.bad


def end_at(pair: Pair, config: Config) -> End:
    if pair.release:
        return End(pair.release)
    day = (pair.nightly or "")[:10]
    return End(day) if config.search.depth == "nightly" and parse_moment(day) else End(None, pair.pytorch, pair.xla)


def leaves_no_range(error: UsageError, good: End | None, config: Config) -> bool:
    """Whether an older good end may do. A remembered one can be lost to a force-push; the config's must be right."""
    key = error.key or ""
    return key in ("bad", "search.depth", "search.compile", "search.find") or (
        key.startswith("good") and good != config.good
    )
