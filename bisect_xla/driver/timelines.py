"""The timeline of commits or of nightlies between two ends, with the wheels that lie on it."""

from __future__ import annotations

import math
from dataclasses import replace

from ..config import Config, End
from ..history import direction_of, staircase
from ..model.errors import NoOtherPair, UsageError
from ..model.pair import Direction, Timeline
from ..packages import Python
from ..upstream import eras
from ..upstream.nightlies import Nightly
from ..upstream.pairing import UpstreamPairing
from .outline import Outline
from .sources import Sources

_LONGEST_GAP_SECONDS = 14 * 86_400


def make_timeline(
    config: Config,
    sources: Sources,
    python: Python,
    outline: Outline,
    good: End | None,
    bad: End,
    may_be_one_pair: bool,
) -> tuple[Timeline, list[Nightly]]:
    timeline, find = None, config.search.find
    if outline.releases:  # which are on branches of their own, so git cannot tell which is older
        find = outline.releases.direction
    if config.search.depth == "nightly" and all(end.is_dated for end in (good, bad) if end):
        timeline = _by_their_names(sources, python, outline, good, bad, find)
    if timeline is None:
        releases = sources.releases if sources.has_releases else None
        pairing = UpstreamPairing(sources.mirrors, python, releases, sources.nightlies)
        not_before = -math.inf if config.has_own_recipe else eras.start_of(eras.OLDEST_BUILDABLE) + 86_400
        try:
            timeline = staircase(sources.mirrors, good, bad, find, pairing, not_before)
        except NoOtherPair as error:
            if not (may_be_one_pair and config.search.compile and config.search.depth == "commit"):
                raise
            return Timeline((error.pair.from_source,), (), "regression"), []
        timeline = _with_the_last_night(timeline, sources, bad)
        if config.search.depth == "nightly":
            timeline = Timeline(tuple(timeline.prebuilt.values()), (), timeline.direction, timeline.open_ended)
    if len(timeline.pairs) < (1 if may_be_one_pair else 2):
        raise UsageError(
            f"{sources.nightlies} has {'only one pair' if timeline.pairs else 'no pairs'} of wheels for Python "
            f"{python.version} between these ends. Move them apart, or use `depth: commit`.",
            key="search.depth",
        )
    found = sources.nightlies.found if sources.nightlies else {}
    if timeline.commits and not timeline.prebuilt:
        if not config.search.compile:
            raise UsageError(
                f"no wheels for Python {python.version} were built at any pair between these ends, so there is "
                "nothing to lay Python files over. Check `prebuilt`, move the ends to releases, or remove this key.",
                key="search.compile",
            )
        if found:
            sources.progress.note(f"No wheels in {sources.nightlies} were built at a pair between these ends")
    pairs = timeline.prebuilt.values() if timeline.commits else timeline.pairs
    return timeline, [found[pair.nightly] for pair in pairs if pair.nightly]


def _with_the_last_night(timeline: Timeline, sources: Sources, bad: End) -> Timeline:
    """Several nights may have the bad end's commits. A date means the last of them, whose builder may be another."""
    last = len(timeline.pairs) - 1
    if not (sources.nightlies and bad.moment and last in timeline.prebuilt and timeline.prebuilt[last].nightly):
        return timeline
    same = [n for n in sources.nightlies.found.values() if n.day and n.pair.from_source == timeline.pairs[last]]
    night = max((n for n in same if eras.start_of(str(n.day)) <= bad.moment), key=lambda n: str(n.day), default=None)
    return replace(timeline, prebuilt={**timeline.prebuilt, last: night.pair}) if night else timeline


def _by_their_names(
    sources: Sources, python: Python, outline: Outline, good: End | None, bad: End, find: Direction | None
) -> Timeline | None:
    """With no git clone. None if there are wheels without a date, which only their commits can put in order."""
    assert sources.nightlies and bad.moment is not None
    # The last nightly of a day may be from some days before.
    nightlies = sources.nightlies.between(python, outline.oldest - _LONGEST_GAP_SECONDS, outline.newest)
    if not all(nightly.day for nightly in nightlies):
        return None

    def last_by(moment: float) -> int:
        return max(0, sum(eras.start_of(str(nightly.day)) <= moment for nightly in nightlies) - 1)

    last = last_by(bad.moment)
    first = last_by(good.moment or 0) if good else len(nightlies) - 1 if find == "fix" else 0
    pairs = [nightly.pair for nightly in nightlies[min(first, last) : max(first, last) + 1]]
    direction = direction_of(None if first == last else "good" if first < last else "bad", find)
    return Timeline(tuple(pairs if first < last else pairs[::-1]), (), direction, open_ended=good is None)
