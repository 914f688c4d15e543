"""Pairs of commits, and the timeline that joins them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

# The two roles: a framework, and a plug-in that is built against it.
Repo = Literal["pytorch", "xla"]
REPOS: tuple[Repo, Repo] = ("pytorch", "xla")

Direction = Literal["regression", "fix"]
Depth = Literal["release", "nightly", "commit"]


@dataclass(frozen=True)
class Pair:
    """What one trial tests: two commits, and the way that they are made. With commits alone, that is from source.

    A release's commits are empty until its wheels have been read. So is pytorch's on a timeline that holds torch.
    """

    pytorch: str = ""
    xla: str = ""
    release: str | None = None
    torch_version: str | None = None
    nightly: str | None = None  # the name of any other wheels that were built at these commits
    over: str | None = None  # the release or nightly on whose binaries the Python files of these commits run

    @property
    def wheels(self) -> str | None:
        """The release or nightly that its binaries come from."""
        return self.release or self.nightly or self.over

    @property
    def key(self) -> str:
        if self.release:
            return f"{self.release}/{self.torch_version}"
        return f"{self.pytorch}/{self.xla}@{self.wheels}" if self.wheels else f"{self.pytorch}/{self.xla}"

    @classmethod
    def from_key(cls, key: str) -> Pair:
        """Its commits alone."""
        pytorch, _, xla = key.partition("@")[0].partition("/")
        return cls(pytorch, xla)

    @property
    def label(self) -> str:
        commits = "+".join(filter(None, [self.pytorch[:8], self.xla[:8]]))
        return self.release or self.nightly or (f"{commits}@{self.over}" if self.over else commits)

    @property
    def from_source(self) -> Pair:
        return Pair(self.pytorch, self.xla)

    def laid_over(self, prebuilt: Pair) -> Pair:
        """These commits on the binaries of a release or nightly."""
        pytorch = self.pytorch or prebuilt.pytorch
        is_its_own = (pytorch, self.xla) == (prebuilt.pytorch, prebuilt.xla)
        return prebuilt if is_its_own else Pair(pytorch, self.xla, over=prebuilt.wheels)

    def commit(self, repo: Repo) -> str:
        return self.pytorch if repo == "pytorch" else self.xla

    def moved(self, repo: Repo, sha: str) -> Pair:
        return Pair(sha, self.xla) if repo == "pytorch" else Pair(self.pytorch, sha)


@dataclass(frozen=True)
class Commit:
    repo: Repo
    sha: str
    subject: str
    author: str
    time: int  # the committer's, in seconds since the epoch
    removed: bool = False  # the step takes it away: it is on the older end's own branch
    restored_by: str | None = None  # the merge that brings a removed commit back before the newer end
    same_patch_as: str | None = None  # a backport and its original, one removed and one added, which cancel out

    @property
    def pull_request(self) -> int | None:
        """As GitHub's squashes and merges, and pytorch's merge bot, put it in the subject."""
        found = re.search(r"\(#([0-9]{1,9})\)\s*$|^Merge pull request #([0-9]{1,9}) ", self.subject)
        return int(found[1] or found[2]) if found else None


@dataclass(frozen=True)
class Timeline:
    """Pairs from the good end to the bad end, whichever of them is older."""

    pairs: tuple[Pair, ...]
    commits: tuple[Commit, ...]  # commits[i] is all that separates pairs i and i+1; empty above commit depth
    direction: Direction
    open_ended: bool = False  # nobody said that the first pair passes: it is only as far as the search may go
    prebuilt: Mapping[int, Pair] = field(default_factory=dict)  # the release or nightly at each position that has one
    reasons: Mapping[int, str] = field(default_factory=dict)  # why two commits were paired, unless it was by time

    @property
    def depth(self) -> Depth:
        return "commit" if self.commits else "release" if self.pairs[0].release else "nightly"

    @property
    def holds_torch(self) -> bool:
        """Only xla moves. Each pair has the torch of the wheels that it runs over, so pytorch's history is not read."""
        return bool(self.commits) and not self.pairs[0].pytorch

    def plain(self, pair: Pair) -> Pair:
        """Its commits as this timeline would have them, without the way that it is made."""
        return Pair(xla=pair.xla) if self.holds_torch else pair.from_source

    def have_the_same_torch(self, one: Pair, other: Pair) -> bool:
        """Whether the wheels under two pairs do."""
        torches = {pair.wheels: pair.torch_version or pair.pytorch for pair in self.prebuilt.values()}
        return bool(one.wheels and other.wheels) and torches.get(one.wheels) == torches.get(other.wheels)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {pair.key: position for position, pair in enumerate(self.pairs)}

    def position(self, pair: Pair) -> int | None:
        """Of its commits, however they are made."""
        if pair.release and self.commits:  # its wheels may record other commits than its tags
            return next((at for at, prebuilt in self.prebuilt.items() if prebuilt.key == pair.key), None)
        return self.positions.get(pair.key, self.positions.get(self.plain(pair).key))

    @property
    def waypoints(self) -> list[int]:
        """Positions just after the merges that end a detour."""
        merges = {commit.restored_by for commit in self.commits}
        steps = [step for step, commit in enumerate(self.commits) if commit.sha in merges]
        return [step if self.direction == "fix" else step + 1 for step in steps]

    def part(self, good: int, bad: int) -> Timeline:
        return Timeline(self.pairs[good : bad + 1], self.commits[good:bad], self.direction)

    def one_at_a_time(self, first: Repo, spans: Iterable[tuple[int, int]]) -> Timeline:
        """Between each two positions: one repository's steps while the other is held, and then the other's."""
        pairs, commits = list(self.pairs), list(self.commits)
        for start, stop in spans:
            steps = sorted(range(start, stop), key=lambda step: self.commits[step].repo != first)
            for at, step in enumerate(steps, start):
                commits[at] = commit = self.commits[step]
                pairs[at + 1] = pairs[at].moved(commit.repo, self.pairs[step + 1].commit(commit.repo))
        return replace(self, pairs=tuple(pairs), commits=tuple(commits))

    def to_json(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("direction", "open_ended", "reasons")},
            "pairs": [vars(pair) for pair in self.pairs],
            "commits": [vars(commit) for commit in self.commits],
            "prebuilt": {position: vars(pair) for position, pair in self.prebuilt.items()},
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Timeline:
        pairs = tuple(Pair(**pair) for pair in data["pairs"])
        commits = tuple(Commit(**commit) for commit in data["commits"])
        prebuilt = {int(position): Pair(**pair) for position, pair in data.get("prebuilt", {}).items()}
        reasons = {int(position): reason for position, reason in data.get("reasons", {}).items()}
        return cls(pairs, commits, data["direction"], data["open_ended"], prebuilt, reasons)
