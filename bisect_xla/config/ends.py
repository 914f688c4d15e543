"""Parses `good` and `bad` from what was typed or pasted."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import PlainValidator, ValidationInfo

from ..model.pair import REPOS, Pair, Repo
from .dates import parse_moment

_HASH = r"[0-9a-fA-F]{7,64}"
_PAGE = re.compile(
    r"(?:https?://[^/\s]+|(?:www\.)?github\.com)/(?:[\w.-]+/)*?(?P<name>\w[\w.-]*)/(?:-/)?"
    rf"(?:(?:pull/\d+/)?commits?/(?P<sha>{_HASH})(?:\.patch|\.diff)?|(?P<pull>pull/\d+)(?:/\w+)?"
    r"|releases/tag/(?P<tag>[^?#]+?)|(?:tree|commits?)/(?P<branch>[^?#]+?))/?(?:[?#].*)?"
)
# GitHub shortens links like this.
_MENTION = re.compile(rf"[\w.-]+/(?P<name>[\w.-]+)(?:@(?P<sha>{_HASH})|#(?P<pull>\d+))")
_VERSION = re.compile(r"[vV]?\d+(\.\d+)+")
_ROLES: Mapping[str, Repo] = {repo: repo for repo in REPOS}


@dataclass(frozen=True)
class End:
    """An end of the range is one word that covers both repositories, or a ref for each."""

    word: str | None = None
    pytorch: str | None = None
    xla: str | None = None

    @classmethod
    def parse(cls, text: str) -> End:
        """Parses a command-line end. Two refs are PYTORCH+XLA, and one may be left out. Raises ValueError."""
        pytorch, plus, xla = text.partition("+")
        if not plus or parse_moment(text) is not None:
            return _end(text, _ROLES)
        return _end({repo: ref for repo, ref in zip(REPOS, (pytorch, xla), strict=True) if ref}, _ROLES)

    @classmethod
    def at(cls, pair: Pair) -> End:
        return cls(None, pair.pytorch, pair.xla)

    @property
    def typed(self) -> str:
        return self.word or f"{self.pytorch or ''}+{self.xla or ''}"

    @property
    def in_a_config(self) -> str | dict[Repo, str]:
        return self.word or {repo: ref for repo in REPOS if (ref := self.ref(repo))}

    def ref(self, repo: Repo) -> str | None:
        return self.word or (self.pytorch if repo == "pytorch" else self.xla)

    @property
    def moment(self) -> float | None:
        """Returns the Unix time of a date, infinity for `latest`, and None for any other end."""
        return math.inf if (self.word or "").lower() == "latest" else parse_moment(self.word or "")

    @property
    def is_dated(self) -> bool:
        return self.moment is not None

    @property
    def is_version(self) -> bool:
        return is_version(self.word or "") and not self.is_dated


def is_version(text: str) -> bool:
    return bool(_VERSION.fullmatch(text))


def is_hash(text: str) -> bool:
    return bool(re.fullmatch(_HASH, text))


def version_tags(version: str) -> list[str]:
    """Returns the tags that may stand for the version, the likeliest first."""
    number = version.lower().removeprefix("v")
    return [f"v{number}", number, f"v{number}.0", f"{number}.0", f"V{number}"]


def plain_ref(text: str) -> str:
    """Returns the ref that `text` names or links to. Raises ValueError."""
    text = text.strip()
    if text.startswith("-"):
        raise ValueError(f"`{text}` looks like an option. No ref starts with a dash")
    if link := _link(text):
        return link[1]
    if "://" in text:
        raise ValueError("this link leads to no commit, tag, branch or pull request. Write the commit's hash")
    return text.lower() if is_version(text) else text


def _link(text: str) -> tuple[str, str] | None:
    """Returns the repository's name and the ref, if `text` is a link."""
    if page := _PAGE.fullmatch(text):
        ref = page["sha"] or (page["pull"] and f"{page['pull']}/head") or unquote(page["tag"] or page["branch"])
        return page["name"].lower(), ref
    if mention := _MENTION.fullmatch(text):
        return mention["name"].lower(), mention["sha"] or f"pull/{mention['pull']}/head"
    return None


def _end(value: Any, roles: Mapping[str, Repo]) -> End:
    """`roles` says which repository a link's name stands for."""
    if isinstance(value, str) and re.fullmatch(rf"{_HASH}\+{_HASH}", value):  # Reports label a pair like this.
        value = dict(zip(REPOS, value.split("+"), strict=True))
    typed = {key.lower(): ref for key, ref in value.items()} if isinstance(value, dict) else {"word": value}
    if isinstance(value, dict) and (unknown := sorted(set(typed) - set(REPOS))):
        raise ValueError(f"unknown key `{unknown[0]}`. An end has the keys pytorch and xla")
    if isinstance(value, dict) and len(typed) < len(value):
        raise ValueError("a repository is named twice. Keep one of them")
    if not typed or not all(isinstance(ref, str) and ref.strip() for ref in typed.values()):
        raise ValueError("write a release, a date, `latest`, or {pytorch: REF, xla: REF}")
    refs = {}
    for key, text in typed.items():
        ref = plain_ref(text)
        parse_moment(ref)
        if (link := _link(text.strip())) and not (key == "word" and is_version(ref)):
            key = _role(link[0], key, roles)
        refs[key] = ref
    return End(**refs)


def _role(name: str, key: str, roles: Mapping[str, Repo]) -> str:
    if key == "word" and name not in roles:
        raise ValueError(f"which repository is `{name}`? Write {{pytorch: LINK}} or {{xla: LINK}}")
    if key not in ("word", roles.get(name, key)):
        raise ValueError(f"the link under `{key}` leads to {roles[name]}. Move it there")
    return roles.get(name, key)


def _end_in_a_config(value: Any, info: ValidationInfo) -> End:
    names = [
        (name.rstrip("/").removesuffix(".git").rpartition("/")[2].lower(), repo)
        for repo in REPOS
        if (settings := getattr(info.data.get("repos"), repo, None))
        for name in filter(None, [settings.url, settings.name])
    ]
    distinct = {name: repo for name, repo in names if {role for other, role in names if other == name} == {repo}}
    return _end(value, {**_ROLES, **distinct})


EndValue = Annotated[End, PlainValidator(_end_in_a_config)]
