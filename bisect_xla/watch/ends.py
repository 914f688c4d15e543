"""The ends that a tick gives its job."""

from __future__ import annotations

from ..config import Config, End
from ..config.dates import parse_moment
from ..config.ends import is_hash, is_version
from ..model.errors import NoRange, UnusableEnd, UsageError
from ..model.pair import Pair


def newest(config: Config) -> End:
    """`bad`, if it follows a branch. One that stands still is an old job's, and cannot be what is to be watched."""
    refs = filter(None, map(config.bad.ref, config.repositories))
    stands_still = all(is_version(ref) or is_hash(ref) or parse_moment(ref) for ref in refs)
    return End("latest") if stands_still else config.bad


def end_at(pair: Pair, config: Config) -> End:
    if pair.release:
        return End(pair.release)
    day = (pair.nightly or "")[:10]
    return End(day) if config.search.depth == "nightly" and parse_moment(day) else End.at(pair)


def leaves_no_range(error: UsageError, good: End | None, config: Config) -> bool:
    """Whether an older good end may do. A remembered one can be lost to a force-push; the config's must be right."""
    if isinstance(error, UnusableEnd):
        return error.side == "good" and good != config.good
    return isinstance(error, NoRange)
