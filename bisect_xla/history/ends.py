"""From what the config says of the two ends, to two pairs of commits."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..config import End
from ..config.dates import parse_moment
from ..config.ends import is_hash, is_version, version_tags
from ..model.errors import UsageError
from ..model.pair import Pair, Repo
from .anchors import Anchor, Pairing
from .mirror import Mirror

FURTHEST_BACK = 10_000  # commits of each repository, when there is no good end
BY_TIME, NAMED = "committer time", "the config"


def resolve_end(mirrors: Mapping[Repo, Mirror], end: End, key: str, pairing: Pairing) -> Anchor:
    if end.word and (named := pairing.named(end.word)):
        return named
    refs = {repo: ref for repo in mirrors if (ref := end.ref(repo))}
    holders = _holders(mirrors, end)
    refs = dict.fromkeys(holders, str(end.word)) or refs
    shas = {repo: commit_of(mirrors[repo], ref, key if end.word else f"{key}.{repo}") for repo, ref in refs.items()}
    if end.word and end.is_dated and not holders:
        return pairing.partner("xla", shas["xla"], is_dated=True) or Anchor(Pair(**shas), BY_TIME)
    if len(shas) == len(mirrors):
        return Anchor(Pair(**shas), NAMED)
    [(repo, sha)] = shas.items()
    other: Repo = "xla" if repo == "pytorch" else "pytorch"
    return pairing.partner(repo, sha, is_dated=False) or Anchor(
        Pair(**{repo: sha, other: _last_before(mirrors[other], mirrors[repo].time(sha), key)}), BY_TIME
    )


def _holders(mirrors: Mapping[Repo, Mirror], end: End) -> list[Repo]:
    """The repositories that have the word: as a hash, which only one can, or as a tag that looks like a date."""
    word = end.word or ""
    is_in_doubt = is_hash(word) or (is_version(word) and end.is_dated)
    return [repo for repo in mirrors if is_in_doubt and mirrors[repo].has(word)]


def oldest(mirrors: Mapping[Repo, Mirror], newest: Pair, not_before: float) -> Pair:
    """The first commits. Where one history is cut short, the other goes back to the same time."""
    histories = [mirror.commits(newest.commit(repo), FURTHEST_BACK + 1) for repo, mirror in mirrors.items()]
    cut = max((history[-1].time for history in histories if len(history) > FURTHEST_BACK), default=-math.inf)
    firsts = (next((c for c in history if c.time <= max(cut, not_before)), history[-1]) for history in histories)
    return Pair(**{commit.repo: commit.sha for commit in firsts})


def commit_of(mirror: Mirror, ref: str, key: str) -> str:
    if ref.lower() == "latest":
        return mirror.tip
    # 20250420 may be a hash, and 2025.04.20 a tag.
    if (moment := parse_moment(ref)) is not None and not ((is_hash(ref) or is_version(ref)) and mirror.has(ref)):
        return _last_before(mirror, moment, key)
    if is_version(ref):
        ref = next(filter(mirror.has, version_tags(ref)), ref)
    return mirror.resolve(ref, key)


def _last_before(mirror: Mirror, moment: float, key: str) -> str:
    if sha := mirror.last_before(moment):
        return sha
    shallow = (
        " If it is a shallow clone, `git fetch --unshallow` may help." if (mirror.path / "shallow").exists() else ""
    )
    raise UsageError(f"the {mirror.repo} repository has no commit that old. Choose a later end.{shallow}", key=key)
