"""Parses `good` and `bad` from what was typed or pasted."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import PlainValidator, ValidationInfo

from ..model.errors import UsageError
from ..model.pair import REPOS, Pair, Repo, in_label_order
from .dates import parse_moment
from .document import usual_spelling
from .listings import Listing, is_a_listing, read_listing

_HASH = r"[0-9a-fA-F]{7,64}"
_PAGE = re.compile(
    r"(?:https?://[^/\s]+|(?:www\.)?github\.com)/(?:[\w.-]+/)*?(?P<name>\w[\w.-]*)/(?:-/)?"
    rf"(?:(?:pull/\d+/)?commits?/(?P<sha>{_HASH})(?:\.patch|\.diff)?|(?P<pull>pull/\d+)(?:/\w+)?"
    r"|releases/tag/(?P<tag>[^?#]+?)|(?:tree|commits?)/(?P<branch>[^?#]+?))/?(?:[?#].*)?"
)
# GitHub shortens links like this.
_MENTION = re.compile(rf"[\w.-]+/(?P<name>[\w.-]+)(?:@(?P<sha>{_HASH})|#(?P<pull>\d+))")
_VERSION = re.compile(r"[vV]?\d+(\.\d+)+")
_WORD = ""  # stands for all repositories
_TWICE = "a repository is named twice. Keep one of them"


@dataclass(frozen=True)
class End:
    """An end of the range is one word that covers all repositories, a ref for each, or a list of packages."""

    word: str | None = None
    pytorch: str | None = None
    xla: str | None = None
    others: tuple[tuple[Repo, str], ...] = ()  # the refs of any further repositories
    packages: Listing | None = None

    @classmethod
    def parse(cls, text: str, names: Sequence[Repo] = REPOS) -> End:
        """Parses a command-line end. Refs are A+B in the order of `names`, or NAME=REF+NAME=REF. Raises ValueError."""
        roles = {name.lower(): name for name in names}
        if is_a_listing(text):
            return cls(packages=read_listing(text, Path()))
        if re.match(r"[\w.-]+=", text):
            parts = [part.partition("=")[::2] for part in re.split(r"[+,] *(?=[\w.-]+=)", text)]
            if len(dict(parts)) < len(parts):
                raise ValueError(_TWICE)
            return _end(dict(parts), names, roles)
        if "+" not in text or not names[1:] or parse_moment(text) is not None:
            return _end(text, names, roles)
        return _end(_by_position(text, names), names, roles)

    @classmethod
    def of(cls, refs: Mapping[Repo, str]) -> End:
        others = tuple(item for item in refs.items() if item[0] not in REPOS)
        return cls(None, refs.get("pytorch"), refs.get("xla"), others)

    @classmethod
    def at(cls, pair: Pair) -> End:
        return cls.of(pair.commits) if pair.others else cls(None, pair.pytorch, pair.xla)

    @property
    def refs(self) -> dict[Repo, str]:
        return {repo: ref for repo, ref in (("pytorch", self.pytorch), ("xla", self.xla), *self.others) if ref}

    @property
    def typed(self) -> str:
        if self.packages:
            return self.packages.name
        if self.others:
            return "+".join(f"{repo}={ref}" for repo, ref in self.refs.items())
        return self.word or f"{self.pytorch or ''}+{self.xla or ''}"

    @property
    def in_a_config(self) -> str | dict[Repo, str]:
        return {"packages": self.packages.name} if self.packages else self.word or self.refs

    def ref(self, repo: Repo) -> str | None:
        return self.word or self.refs.get(repo)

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


def parse_ends(good: str | None, bad: str | None, names: Sequence[Repo]) -> dict[str, End]:
    """Returns those of `--good` and `--bad` that were given, by their keys."""
    ends: dict[str, End] = {}
    for key, text in {"good": good, "bad": bad}.items():
        try:
            ends |= {} if text is None else {key: End.parse(text, names)}
        except ValueError as error:
            raise UsageError(f"--{key}: {error}.") from None
    return ends


def names_in(info: ValidationInfo) -> Sequence[Repo]:
    """Returns the repositories of the config that is being validated. `repos` is validated first, and notes them."""
    return tuple((info.context or {}).get("names", REPOS))


def named(typed: str, names: Sequence[Repo]) -> Repo:
    """Returns the repository that `typed` names, in any spelling. Raises ValueError."""
    for name in names:
        if usual_spelling(name) == usual_spelling(typed.strip()):
            return name
    raise ValueError(f"`{typed}` is no repository of this job, which has {' and '.join(names)}")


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


def _by_position(text: str, names: Sequence[Repo]) -> dict[Repo, str]:
    refs = text.split("+", len(names) - 1)
    if len(refs) < len(names):
        raise ValueError(f"write a ref for each of {'+'.join(in_label_order(names))}, or NAME=REF for some of them")
    return {repo: ref for repo, ref in zip(in_label_order(names), refs, strict=True) if ref}


def _end(value: Any, names: Sequence[Repo], roles: Mapping[str, Repo]) -> End:
    """`roles` says which repository a link's name stands for."""
    if isinstance(value, str) and names[1:] and re.fullmatch(rf"{_HASH}(\+{_HASH})+", value):  # This is a pair's label.
        value = _by_position(value, names)
    typed = {named(key, names): ref for key, ref in value.items()} if isinstance(value, dict) else {_WORD: value}
    if isinstance(value, dict) and len(typed) < len(value):
        raise ValueError(_TWICE)
    if not typed or not all(isinstance(ref, str) and ref.strip() for ref in typed.values()):
        raise ValueError(f"write a release, a date, `latest`, or {{{', '.join(f'{name}: REF' for name in names)}}}")
    refs = {}
    for key, text in typed.items():
        ref = plain_ref(text)
        parse_moment(ref)
        if names[1:] and (link := _link(text.strip())) and not (key == _WORD and is_version(ref)):
            key = _role(link[0], key, names, roles)
        refs[key] = ref
    return End(refs[_WORD]) if _WORD in refs else End.of({name: refs[name] for name in names if name in refs})


def _role(name: str, key: str, names: Sequence[Repo], roles: Mapping[str, Repo]) -> str:
    if key == _WORD and name not in roles:
        raise ValueError(f"which repository is `{name}`? Write {' or '.join(f'{{{each}: LINK}}' for each in names)}")
    if key not in (_WORD, roles.get(name, key)):
        raise ValueError(f"the link under `{key}` leads to {roles[name]}. Move it there")
    return roles.get(name, key)


def _end_in_a_config(value: Any, info: ValidationInfo) -> End:
    if isinstance(value, dict) and list(map(usual_spelling, value)) == ["packages"]:
        if not isinstance(file := next(iter(value.values())), str):
            raise ValueError("write the path of a file, like {packages: requirements.txt}")
        return End(packages=read_listing(file, (info.context or {})["folder"]))
    if isinstance(value, str) and is_a_listing(value):
        return End(packages=read_listing(value, (info.context or {})["folder"]))
    repos, names = info.data.get("repos"), names_in(info)
    aliases = [
        (folder_name(alias).lower(), repo)
        for repo, settings in (repos.by_name.items() if repos else ())
        for alias in filter(None, [settings.url, settings.name])
    ]
    distinct = {name: repo for name, repo in aliases if {role for other, role in aliases if other == name} == {repo}}
    return _end(value, names, {name.lower(): name for name in names} | distinct)


def folder_name(location: str) -> str:
    """Returns the name that `git clone` would give to the repository's folder."""
    return re.split("[/:]", location.rstrip("/").removesuffix(".git").rstrip("/"))[-1]


EndValue = Annotated[End, PlainValidator(_end_in_a_config)]
