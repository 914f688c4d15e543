"""The timeline of two git histories, in which neighbouring pairs differ by one commit in one repository."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..config import End
from ..model.errors import NoOtherPair, SamePair, UsageError
from ..model.pair import REPOS, Commit, Direction, Pair, Repo, Timeline
from .anchors import Anchor, Pairing, Place, chain
from .backports import note_backports
from .direction import direction_of
from .ends import BY_TIME, oldest, resolve_end
from .mirror import Mirror
from .order import steady

MOST_COMMITS = 250_000


@dataclass(frozen=True)
class _Move:
    time: int  # when it happens, for interleaving with the other repository
    commit: Commit
    head: str  # where the repository stands afterwards


@dataclass(frozen=True)
class _Fork:
    """One repository's two ends, as the commits that each has beyond their last common first parent."""

    base: str
    good: list[Commit]  # newest first
    bad: list[Commit]


def staircase(
    mirrors: Mapping[Repo, Mirror],
    good: End | None,
    bad: End,
    find: Direction | None,
    pairing: Pairing | None = None,
    not_before: float = -math.inf,
) -> Timeline:
    """With no `good`, it runs as far from `bad` as it may: back for a regression, forward for a fix.

    With a mirror of xla alone, the pairs have no commit of pytorch.
    """
    pairing = pairing or Pairing()
    good_end = resolve_end(mirrors, good, "good", pairing) if good else None
    bad_end = resolve_end(mirrors, bad, "bad", pairing)
    if good_end is None:
        tips = find == "fix" and resolve_end(mirrors, End("latest"), "good", pairing)
        good_end = tips or Anchor(oldest(mirrors, bad_end.pair, not_before), BY_TIME)
    good_pair, bad_pair = (Pair(**{repo: end.pair.commit(repo) for repo in mirrors}) for end in (good_end, bad_end))
    if good_pair == bad_pair:
        if good is None:
            furthest = "newer" if find == "fix" else "older"
            raise NoOtherPair(f"there is no {furthest} pair than {bad_pair.label}.", bad_pair)
        raise SamePair(bad_pair)
    _check_length(mirrors, good_pair, bad_pair)
    ends = {repo: (good_pair.commit(repo), bad_pair.commit(repo)) for repo in REPOS}
    forks = [_fork(mirrors[repo], *ends[repo]) if repo in mirrors else _Fork("", [], []) for repo in REPOS]
    direction = direction_of(_plainly_older(forks) or _earlier_date(good, bad), find)

    # Always walk from old to new, so that a fix is a commit that was added, like a regression.
    is_fix = direction == "fix"
    start = bad_pair if is_fix else good_pair
    walks = [_walk(f.bad, f.base, f.good) if is_fix else _walk(f.good, f.base, f.bad) for f in forks]
    walks = [_with_backports(mirrors[repo], walk) if walk else walk for repo, walk in zip(REPOS, walks, strict=True)]
    heads = {repo: [start.commit(repo), *(move.head for move in walk)] for repo, walk in zip(REPOS, walks, strict=True)}
    ranks = pairing.anchors(heads)
    pairs, commits = [start], []
    for move in _interleave(walks, _places(heads, ranks)):
        pairs.append(pairs[-1].moved(move.commit.repo, move.head))
        commits.append(move.commit)
    order = -1 if is_fix else 1
    timeline = Timeline(tuple(pairs[::order]), tuple(commits[::order]), direction, open_ended=good is None)
    return _annotated(timeline, [good_end, bad_end], [anchor for rank in ranks for anchor in rank])


def _check_length(mirrors: Mapping[Repo, Mirror], good: Pair, bad: Pair) -> None:
    length = sum(mirror.count(good.commit(repo), bad.commit(repo)) for repo, mirror in mirrors.items())
    if length > MOST_COMMITS:
        raise UsageError(
            f"there are {length:,} commits between these ends, and a job may have {MOST_COMMITS:,}. Move them closer.",
            key="good",
        )


def _places(heads: Mapping[Repo, Sequence[str]], ranks: Sequence[Sequence[Anchor]]) -> list[Place]:
    pytorch, xla = ({sha: index for index, sha in enumerate(heads[repo])} for repo in REPOS)
    pairs = ((anchor.pair for anchor in rank) for rank in ranks)
    return chain(
        [[(pytorch[p.pytorch], xla[p.xla]) for p in rank if p.pytorch in pytorch and p.xla in xla] for rank in pairs]
    )


def _interleave(walks: Sequence[Sequence[_Move]], places: Sequence[Place]) -> list[_Move]:
    """Through each of the places, and by time from one to the next."""
    pytorch, xla = walks
    moves: list[_Move] = []
    for (p0, x0), (p1, x1) in pairwise([(0, 0), *places, (len(pytorch), len(xla))]):
        moves += heapq.merge(pytorch[p0:p1], xla[x0:x1], key=lambda move: move.time)  # which keeps each walk's order
    return moves


def _annotated(timeline: Timeline, ends: Sequence[Anchor], anchors: Sequence[Anchor]) -> Timeline:
    prebuilt: dict[int, Pair] = {}
    reasons: dict[int, str] = {}
    for anchor in [*(end for end in ends if end.pair.wheels), *anchors, *ends]:
        if (position := timeline.positions.get(timeline.plain(anchor.pair).key)) is not None:
            if anchor.why != BY_TIME:
                reasons.setdefault(position, anchor.why)
            if anchor.pair.wheels:
                prebuilt.setdefault(position, anchor.pair)
    return replace(timeline, prebuilt=dict(sorted(prebuilt.items())), reasons=reasons)


def _fork(mirror: Mirror, good: str, bad: str) -> _Fork:
    behind_good = {sha: count for count, sha in enumerate(mirror.first_parents(good))}
    for count, sha in enumerate(mirror.first_parents(bad)):
        if sha in behind_good:
            good_side, bad_side = mirror.commits(good, behind_good[sha]), mirror.commits(bad, count)
            return _Fork(sha, _note_merge(mirror, good_side, bad_side), _note_merge(mirror, bad_side, good_side))
    raise UsageError(
        f"{good[:10]} and {bad[:10]} share no first-parent history in the {mirror.repo} repository. "
        "Choose ends on one line of history; a shallow clone may need `git fetch --unshallow`.",
        key="good",
    )


def _note_merge(mirror: Mirror, side: list[Commit], other: list[Commit]) -> list[Commit]:
    """An end may be on a branch that the other end has merged. Then its commits are not really its own."""
    containing = mirror.descendants(side[0].sha, other[0].sha) if side and other else set()
    merge = next((commit.sha for commit in reversed(other) if commit.sha in containing), None)
    return [replace(commit, restored_by=merge) for commit in side] if merge else side


def _plainly_older(forks: list[_Fork]) -> str | None:
    """The end that is an ancestor of the other in both repositories, if there is one."""
    if all(commit.restored_by for fork in forks for commit in fork.good):
        return "good"
    return "bad" if all(commit.restored_by for fork in forks for commit in fork.bad) else None


def _earlier_date(good: End | None, bad: End) -> str | None:
    """A pin can take pytorch back while xla goes on."""
    if good is None or good.moment is None or bad.moment is None:
        return None
    return "good" if good.moment < bad.moment else "bad"


def _with_backports(mirror: Mirror, walk: list[_Move]) -> list[_Move]:
    commits = note_backports(mirror, [move.commit for move in walk])
    return [
        move if commit is move.commit else replace(move, commit=commit)
        for move, commit in zip(walk, commits, strict=True)
    ]


def _walk(leaving: list[Commit], base: str, arriving: list[Commit]) -> list[_Move]:
    """Back along the older end's own commits, then up the newer end's."""
    parents = [*(commit.sha for commit in leaving[1:]), base]
    back = [_Move(-c.time, replace(c, removed=True), parent) for c, parent in zip(leaving, parents, strict=False)]
    times = steady([commit.time for commit in reversed(arriving)])
    return back + [_Move(time, commit, commit.sha) for time, commit in zip(times, reversed(arriving), strict=True)]
