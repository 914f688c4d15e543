"""Holds all that is known about a job at one moment."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from ..config import Config
from ..evidence import Evidence
from ..model.pair import Commit, Repo, Timeline
from ..model.result import Project, Rerun, project_of
from ..search import Knowledge, Rules, Scope
from .costs import Costs


@dataclass(frozen=True)
class Snapshot:
    config: Config
    scope: Scope
    evidence: Evidence
    knowledge: Knowledge
    rules: Rules
    projects: dict[Repo, Project]
    environment: dict[str, str]
    costs: Costs
    rerun: Rerun | None = None
    tails: dict[str, tuple[str, ...]] = field(default_factory=dict)  # see Result.tails
    made: Set[str] = frozenset()  # see Result.made
    capture_limitation: str | None = None  # why crashes have Python frames only
    shared_folders: Sequence[str] = ()  # with their symlinks resolved, as is `home`
    home: str = ""
    refinement_error: str | None = None  # why the finer timeline could not be opened

    @property
    def timeline(self) -> Timeline:
        return self.scope.timeline

    def name(self, commit: Commit) -> str:
        return f"{project_of(commit, self.projects).name} commit {commit.sha[:10]}"
