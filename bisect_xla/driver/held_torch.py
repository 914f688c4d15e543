"""Without a compiler, xla is searched first, with torch held at its wheels. That needs no clone of pytorch."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from ..config import Config
from ..model.pair import Pair, Repo, Timeline
from ..model.result import Result
from ..search import Conclusion, Descent, Knowledge

Need = Literal["needed", "only if xla does not explain the failure", "not needed"]

NOT_SEARCHED = "pytorch's commits have yet to be searched, which `bisect-xla run` goes on to do."
_BETWEEN_THE_SIDES = ("needs_compile", "environment_differs", "untestable")
_ABOUT_AN_END = (
    *("not_reproduced", "bad_end_untestable", "bad_end_needs_compile"),
    *("good_end_fails", "good_end_untestable", "never_worked"),
)
_XLAS_SHARE = 0.5  # as in the search's prior, which gives each repository half of the blame


def may_hold_torch(config: Config) -> bool:
    """The runs of a job with its own recipe get a checkout of each repository, and so need both."""
    source, ends = config.reproducer.source, filter(None, [config.good, config.bad])
    reads_pytorch = config.has_own_recipe or (source and source.repo == "pytorch") or any(end.pytorch for end in ends)
    return config.search.depth == "commit" and not (config.search.compile or reads_pytorch)


def histories(config: Config, timeline: Timeline) -> dict[Repo, Need]:
    """Says of each repository whether the search will clone it."""
    if config.search.depth != "commit":
        return {"pytorch": "not needed", "xla": "not needed"}
    is_held = timeline.holds_torch if timeline.commits else may_hold_torch(config)
    return {"pytorch": "only if xla does not explain the failure" if is_held else "needed", "xla": "needed"}


def needs_pytorch(search: Descent, conclusion: Conclusion, knowledge: Knowledge) -> bool:
    """Whether xla's commits have not explained the failure, and pytorch's may."""
    timeline = search.timeline
    if not timeline.holds_torch:
        return False
    good, bad = (conclusion.route.pairs[at] for at in (conclusion.good, conclusion.bad))
    may_mislead = search.terrain.held_torch_may_mislead(good, bad, knowledge)
    if conclusion.finding == "unconfirmed_hybrid":
        return may_mislead
    if conclusion.finding in _ABOUT_AN_END:  # an end that is no release may have another torch than its wheels
        return not (good.release and bad.release)
    return conclusion.finding in _BETWEEN_THE_SIDES and (may_mislead or not timeline.have_the_same_torch(good, bad))


def with_torch_in_mind(result: Result, timeline: Timeline, conclusion: Conclusion) -> Result:
    """Where the two sides have different wheels of torch, xla's commits are not all of the suspects."""
    if not (timeline.holds_torch and result.status == "range" and result.good and result.bad):
        return result
    sides = [result.good.pair, result.bad.pair][:: -1 if result.direction == "fix" else 1]
    if timeline.have_the_same_torch(*sides):
        return result
    versions = [_torch_of(timeline, pair) for pair in sides]
    moves = f"torch moves too, from {versions[0]} to {versions[1]}" if all(versions) else "torch may move too"
    if conclusion.finding == "environment_differs":
        reason = f"No commit of xla explains it: the two sides differ with the same Python files of xla, and {moves}."
        return replace(result, reason_code="no_history", reason=reason, suspects=(), confidence=conclusion.confidence)
    share = 1 if result.likely else _XLAS_SHARE
    return replace(
        result,
        suspects=tuple(replace(suspect, probability=share * suspect.probability) for suspect in result.suspects),
        caveats=(*result.caveats, f"Only xla's commits are listed. Between the two sides, {moves}."),
    )


def without_pytorch(result: Result, why: str) -> Result:
    """The answer so far, when pytorch's history cannot be had."""
    caveat = f"pytorch's commits were not searched: {why.rstrip('.')}. Mend that and run again to go on."
    return replace(result, caveats=tuple(caveat if each == NOT_SEARCHED else each for each in result.caveats))


def _torch_of(timeline: Timeline, pair: Pair) -> str | None:
    wheels = (each for each in timeline.prebuilt.values() if each.wheels == pair.wheels)
    return next((each.torch_version or each.pytorch[:10] for each in wheels), None)
