"""Chooses the ends that a tick gives its job."""

from __future__ import annotations

from dataclasses import replace

from ..config import Config, End, Listing
from ..config.dates import parse_moment
from ..config.ends import is_hash, is_version
from ..model.errors import NoRange, UnusableEnd, UsageError
from ..model.pair import Pair
from ..model.text import without_credentials


def newest(config: Config) -> End:
    """Returns `bad` if it follows a branch, and otherwise `latest`. A fixed end is left over from an old job."""
    if listing := config.bad.packages:  # Each tick resolves it anew. The config keeps its indexes, which may be secret.
        wanted = tuple(replace(each, text=without_credentials(each.text)) for each in listing.wanted)
        return End(packages=replace(listing, wanted=wanted, indexes=(), links=()))
    refs = filter(None, map(config.bad.ref, config.repositories))
    stands_still = all(is_version(ref) or is_hash(ref) or parse_moment(ref) for ref in refs)
    return End("latest") if stands_still else config.bad


def end_at(pair: Pair, config: Config) -> End:
    if pair.mix:
        return End(packages=Listing(pair.mix.label, resolved=tuple(pair.mix.versions.items())))
    if pair.release:
        return End(pair.release)
    day = (pair.nightly or "")[:10]
    return End(day) if config.search.depth == "nightly" and parse_moment(day) else End.at(pair)


def leaves_no_range(error: UsageError, good: End | None, config: Config) -> bool:
    """Returns whether to try an older good end. A force-push can lose a remembered one, but the config's must work."""
    if isinstance(error, UnusableEnd):
        return error.side == "good" and good != config.good
    return isinstance(error, NoRange)
