"""Resolves the config's two ends to pairs of commits, and decides whether a regression or a fix lies between them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from ..config import End
from ..config.dates import parse_moment
from ..config.ends import is_hash, is_version, version_tags
from ..model.errors import NoRange, UnusableEnd
from ..model.pair import Direction, Pair, Repo
from .anchors import Anchor, Pairing
from .mirror import Mirror

FURTHEST_BACK = 10_000  # Without a good end, each repository goes back this many commits.
BY_TIME, NAMED = "committer time", "the config"


def resolve_end(mirrors: Mapping[Repo, Mirror], end: End, side: str, pairing: Pairing) -> Anchor:
    if end.word and (named := pairing.named(end.word)):
        return named
    holders = _holders(mirrors, end)
    refs = dict.fromkeys(holders, str(end.word)) or {repo: ref for repo in mirrors if (ref := end.ref(repo))}
    shas = {repo: commit_of(mirrors[repo], ref, side, is_named=not end.word) for repo, ref in refs.items()}
    if end.word and end.is_dated and not holders:
        return pairing.dated(Pair.of(shas)) or Anchor(Pair.of(shas), BY_TIME)
    if len(shas) == len(mirrors):
        return Anchor(Pair.of(shas), NAMED)
    anchor = pairing.completed(shas) or Anchor(Pair.of(shas), BY_TIME)
    if anchor.pair.commits.keys() >= mirrors.keys():
        return anchor
    moment = max(mirrors[repo].time(sha) for repo, sha in shas.items())
    commits = {repo: anchor.pair.commit(repo) or _last_before(mirrors[repo], moment, side) for repo in mirrors}
    return Anchor(Pair.of(commits), anchor.why)


def _holders(mirrors: Mapping[Repo, Mirror], end: End) -> list[Repo]:
    """Returns the repositories that have the end's word as a hash, or as a tag that looks like a date."""
    word = end.word or ""
    is_in_doubt = is_hash(word) or (is_version(word) and end.is_dated)
    return [repo for repo in mirrors if is_in_doubt and mirrors[repo].has(word)]


def oldest(mirrors: Mapping[Repo, Mirror], newest: Pair, not_before: float) -> Pair:
    """Returns the oldest pair to search. If one history is cut short, the other goes back to the same time."""
    histories = [mirror.commits(newest.commit(repo), FURTHEST_BACK + 1) for repo, mirror in mirrors.items()]
    cut = max((history[-1].time for history in histories if len(history) > FURTHEST_BACK), default=-math.inf)
    firsts = (next((c for c in history if c.time <= max(cut, not_before)), history[-1]) for history in histories)
    return Pair.of({commit.repo: commit.sha for commit in firsts})


def commit_of(mirror: Mirror, ref: str, side: str, is_named: bool = False) -> str:
    """Returns the commit for `ref`, or raises UnusableEnd. With `is_named`, the error names the repository's key."""
    repo = mirror.repo if is_named else None
    if ref.lower() == "latest":
        return mirror.tip
    # 20250420 may be a hash, and 2025.04.20 a tag.
    if (moment := parse_moment(ref)) is not None and not ((is_hash(ref) or is_version(ref)) and mirror.has(ref)):
        return _last_before(mirror, moment, side, repo)
    if is_version(ref) or (re.match(r"\d+\.\d", ref) and not mirror.has(ref)):
        tags = version_tags(ref)
        ref = next(filter(mirror.has, [*tags, *(f"{mirror.repo}-{tag}" for tag in tags[:2])]), ref)
    if sha := mirror.find(ref):
        return sha
    raise UnusableEnd(mirror.lacks(ref), side, repo)


def _last_before(mirror: Mirror, moment: float, side: str, repo: Repo | None = None) -> str:
    if sha := mirror.last_before(moment):
        return sha
    is_shallow = (mirror.path / "shallow").exists()
    hint = " If it is a shallow clone, `git fetch --unshallow` may help." if is_shallow else ""
    raise UnusableEnd(f"the {mirror.repo} repository has no commit that old. Choose a later end.{hint}", side, repo)


def direction_of(older: str | None, wanted: Direction | None) -> Direction:
    """Returns the direction. `older` is "good" or "bad" if that end is plainly the older one."""
    if older is None:
        return wanted or "regression"
    implied: Direction = "fix" if older == "bad" else "regression"
    if wanted and wanted != implied:
        raise NoRange(
            f"a {wanted} cannot lie between these ends, since `{older}` is the older one. "
            "`good` is always the side that passes: swap the ends, or leave this key out.",
            key="search.find",
        )
    return implied
