"""Defines how the step that a search ends at may open into a finer timeline, where the failure is shown again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from ..model.pair import Pair, Timeline
from ..model.result import Result
from .decisions import Conclusion
from .knowledge import Knowledge


@dataclass(frozen=True)
class Scope:
    """The timeline that is being searched, with the one that led to it and the refinement to the next."""

    timeline: Timeline
    coarser: Timeline | None = None
    refinement: Refinement | None = None
    notes: tuple[str, ...] = ()  # where the ends are not quite what the config says
    further: tuple[Conclusion, ...] = ()  # a metric's other steps on the coarser timeline

    @property
    def only_steers(self) -> bool:
        return self.refinement is not None and self.refinement.is_routine


class Refinement(Protocol):
    @property
    def is_routine(self) -> bool:
        """Whether every step that is found gets refined, so that all commands follow the search there."""

    @property
    def notice(self) -> str | None:
        """A note for the user, shown before the search starts."""

    def is_needed(self, conclusion: Conclusion, knowledge: Knowledge) -> bool: ...

    def open(self, conclusion: Conclusion) -> Scope:
        """Makes the finer timeline, which may mean fetching a history."""

    def qualify(self, result: Result, conclusion: Conclusion, knowledge: Knowledge, error: str | None) -> Result:
        """Returns what may be said of a result that has not been refined. `error` is why `open` failed, if it did."""


@dataclass(frozen=True)
class IntoCommits:
    """Refines two neighbouring releases into the commits between them.

    Releases are searched first: they are not ancestors of each other, so no timeline of commits passes them all.
    """

    releases: Timeline
    between: Callable[[Pair, Pair], Scope]
    is_routine = True
    notice = None

    def is_needed(self, conclusion: Conclusion, knowledge: Knowledge) -> bool:
        return conclusion.finding in ("found", "untestable") and knowledge.of(conclusion.sides[0]).runs > 0

    def open(self, conclusion: Conclusion) -> Scope:
        return replace(self.between(*conclusion.sides), coarser=self.releases, further=conclusion.further)

    def qualify(self, result: Result, conclusion: Conclusion, knowledge: Knowledge, error: str | None) -> Result:
        if error is None:
            return result
        newer = self.releases.by_age(conclusion.sides)[1]
        releases = result.suspect_releases or {newer.label: result.confidence or 1.0}
        reason = f"{result.reason} The commits in between cannot be searched: {error}"
        return replace(result, status="range", reason_code="no_history", reason=reason, suspect_releases=releases)
