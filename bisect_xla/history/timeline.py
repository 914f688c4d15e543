"""Builds the timeline of several git histories, in which neighbouring pairs differ by one commit."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..config import End
from ..model.errors import NoOtherPair, SamePair, UnusableEnd
from ..model.pair import Commit, Direction, Pair, Repo, Timeline, by_age
from ..redaction import Redactor
from .anchors import Anchor, Heads, Pairing, Place, chain
from .backports import note_backports
from .ends import BY_TIME, direction_of, oldest, resolve_end
from .mirror import Mirror
from .order import steady

MOST_COMMITS = 250_000


@dataclass(frozen=True)
class _Move:
    time: int  # The repositories are interleaved by this time.
    commit: Commit
    head: str  # The repository stands at this commit afterwards.


@dataclass(frozen=True)
class _Fork:
    """Holds the commits that each end of one repository has beyond their last common first parent."""

    base: str
    good: list[Commit]  # Both lists have the newest commit first.
    bad: list[Commit]


def build_timeline(
    mirrors: Mapping[Repo, Mirror],
    good: End | None,
    bad: End,
    find: Direction | None,
    pairing: Pairing | None = None,
    not_before: float = -math.inf,
    held: Repo | None = None,
) -> Timeline:
    """Returns the timeline. Without `good`, it runs as far as it may: back for a regression, forward for a fix.

    `held` is a component that has no mirror here, and that each pair takes from its wheels.
    """
    pairing = pairing or Pairing()
    good_end = resolve_end(mirrors, good, "good", pairing) if good else None
    bad_end = resolve_end(mirrors, bad, "bad", pairing)
    if good_end is None:
        tips = find == "fix" and resolve_end(mirrors, End("latest"), "good", pairing)
        good_end = tips or Anchor(oldest(mirrors, bad_end.pair, not_before), BY_TIME)
    good_pair, bad_pair = (Pair.of({repo: end.pair.commit(repo) for repo in mirrors}) for end in (good_end, bad_end))
    if good_pair == bad_pair:
        if good is None:
            furthest = "newer" if find == "fix" else "older"
            raise NoOtherPair(f"there is no {furthest} pair than {bad_pair.label}.", bad_pair)
        raise SamePair(bad_pair)
    _check_length(mirrors, good_pair, bad_pair)
    forks = [_fork(mirror, good_pair.commit(repo), bad_pair.commit(repo)) for repo, mirror in mirrors.items()]
    direction = direction_of(_plainly_older(forks) or _earlier_date(good, bad), find)

    # The walk always goes from old to new, so that a fix is a commit that was added, like a regression.
    start, walks, heads = by_age(direction, (good_pair, bad_pair))[0], [], {}
    for (repo, mirror), fork in zip(mirrors.items(), forks, strict=True):
        leaving, arriving = by_age(direction, (fork.good, fork.bad))
        walks.append(_walk(mirror, leaving, fork.base, arriving))
        heads[repo] = [start.commit(repo), *(move.head for move in walks[-1])]
    ranks = pairing.anchors(heads)
    pairs, commits = [start], []
    for move in _interleave(walks, _places(heads, ranks)):
        pairs.append(pairs[-1].moved(move.commit.repo, move.head))
        commits.append(move.commit)
    in_order = tuple(by_age(direction, pairs)), tuple(by_age(direction, commits))
    timeline = Timeline(*in_order, direction, open_ended=good is None, held=held)
    return _annotated(timeline, [good_end, bad_end], [anchor for rank in ranks for anchor in rank])


def walk(mirror: Mirror, older: str, newer: str) -> list[tuple[Commit, str]]:
    """Returns each step from one commit to the other, with the commit that it leads to. Raises UnusableEnd."""
    fork = _fork(mirror, older, newer)
    return [(move.commit, move.head) for move in _walk(mirror, fork.good, fork.base, fork.bad)]


def without_secrets(timeline: Timeline, redactor: Redactor) -> Timeline:
    subjects = "\n".join(commit.subject for commit in timeline.commits)  # all at once, since there may be very many
    if redactor.text(subjects) == subjects:
        return timeline
    return replace(timeline, commits=tuple(replace(c, subject=redactor.text(c.subject)) for c in timeline.commits))


def _check_length(mirrors: Mapping[Repo, Mirror], good: Pair, bad: Pair) -> None:
    length = sum(mirror.count(good.commit(repo), bad.commit(repo)) for repo, mirror in mirrors.items())
    if length > MOST_COMMITS:
        raise UnusableEnd(
            f"there are {length:,} commits between these ends, and a job may have {MOST_COMMITS:,}. Move them closer.",
            "good",
        )


def _places(heads: Heads, ranks: Sequence[Sequence[Anchor]]) -> list[Place]:
    indices = {repo: {sha: index for index, sha in enumerate(shas)} for repo, shas in heads.items()}

    def place(anchor: Anchor) -> Place:
        return tuple(index.get(anchor.pair.commit(repo), -1) for repo, index in indices.items())

    return chain([[each for each in map(place, rank) if -1 not in each] for rank in ranks])


def _interleave(walks: Sequence[Sequence[_Move]], places: Sequence[Place]) -> Iterator[_Move]:
    """Yields the moves in an order that passes each place, and goes by time between places."""
    for starts, stops in pairwise([(0,) * len(walks), *places, tuple(map(len, walks))]):
        parts = (walk[start:stop] for walk, start, stop in zip(walks, starts, stops, strict=True))
        yield from heapq.merge(*parts, key=lambda move: move.time)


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
    raise UnusableEnd(
        f"{good[:10]} and {bad[:10]} share no first-parent history in the {mirror.repo} repository. "
        "Choose ends on one line of history; a shallow clone may need `git fetch --unshallow`.",
        "good",
    )


def _note_merge(mirror: Mirror, side: list[Commit], other: list[Commit]) -> list[Commit]:
    """Marks the commits of `side` as restored if the other end has merged their branch."""
    containing = mirror.descendants(side[0].sha, other[0].sha) if side and other else set()
    merge = next((commit.sha for commit in reversed(other) if commit.sha in containing), None)
    return [replace(commit, restored_by=merge) for commit in side] if merge else side


def _plainly_older(forks: list[_Fork]) -> str | None:
    """Returns the end that is an ancestor of the other in every repository, if there is one."""
    if all(commit.restored_by for fork in forks for commit in fork.good):
        return "good"
    return "bad" if all(commit.restored_by for fork in forks for commit in fork.bad) else None


def _earlier_date(good: End | None, bad: End) -> str | None:
    """Returns the end with the earlier date, which decides when a pin takes only one repository back."""
    if good is None or good.moment is None or bad.moment is None:
        return None
    return "good" if good.moment < bad.moment else "bad"


def _walk(mirror: Mirror, leaving: list[Commit], base: str, arriving: list[Commit]) -> list[_Move]:
    """Returns the moves back along the older end's own commits, and then up the newer end's."""
    back, up = [replace(commit, removed=True) for commit in leaving], arriving[::-1]
    times = [*(-commit.time for commit in back), *steady([commit.time for commit in up])]
    # Removing a commit leaves its parent as the head, so the heads are the whole path without its start.
    path = [*(commit.sha for commit in back), base, *(commit.sha for commit in up)]
    return list(map(_Move, times, note_backports(mirror, [*back, *up]), path[1:]))
