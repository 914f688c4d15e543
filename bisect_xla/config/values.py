"""The kinds of value that a config holds, read from the text that the user typed."""

from __future__ import annotations

import math
import os
import re
import shlex
from dataclasses import dataclass
from datetime import date, datetime, time, timezone
from pathlib import Path
from typing import Annotated, Any

from packaging.requirements import InvalidRequirement, Requirement
from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, PlainValidator, ValidationInfo

from ..model.pair import REPOS, Repo

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d+(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"


def parse_duration(value: Any) -> float:
    text = str(value).strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        text += "s"
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise ValueError(f"`{value}` is not a duration. Write it like 90s, 10m or 1h30m")
    seconds = sum(float(amount) * _UNITS[unit[0]] for amount, unit in re.findall(_AMOUNT, text))
    if seconds == 0:
        raise ValueError("a duration must be longer than zero")
    return seconds


def parse_moment(text: str) -> float | None:
    """Seconds since the epoch for a timestamp or for the end of a day (UTC unless it says), else None."""
    match = re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ]+(\d\d?:\d\d[\d:.]*) *(Z|UTC|[+-][\d:]+)?)?", text)
    if not match:
        return None
    year, month, day, clock, zone = match.groups()
    try:
        when = date(int(year), int(month), int(day))
        at = time.fromisoformat(clock if clock[2] == ":" else f"0{clock}") if clock else time(23, 59, 59)
        offset = timezone.utc if zone in (None, "Z", "UTC") else datetime.strptime(zone.ljust(5, "0"), "%z").tzinfo
    except ValueError as error:
        raise ValueError(f"`{text}` is not a real date or time ({error}). Write it like 2025-04-20") from None
    return datetime.combine(when, at, offset).timestamp()


@dataclass(frozen=True)
class End:
    """One end of the range: a word that covers both repositories, or a ref for each."""

    word: str | None = None
    pytorch: str | None = None
    xla: str | None = None

    @classmethod
    def parse(cls, text: str) -> End:
        """From the command line, where two refs are PYTORCH+XLA, and one may be left out. Raises ValueError."""
        pytorch, plus, xla = text.partition("+")
        if not plus or parse_moment(text) is not None:
            return _end(text)
        return _end({repo: ref for repo, ref in zip(REPOS, (pytorch, xla), strict=True) if ref})

    @property
    def typed(self) -> str:
        return self.word or f"{self.pytorch or ''}+{self.xla or ''}"

    def ref(self, repo: Repo) -> str | None:
        return self.word or (self.pytorch if repo == "pytorch" else self.xla)

    @property
    def moment(self) -> float | None:
        """For a date, or for `latest`, which is later than any."""
        return math.inf if (self.word or "").lower() == "latest" else parse_moment(self.word or "")

    @property
    def is_dated(self) -> bool:
        return self.moment is not None

    @property
    def is_version(self) -> bool:
        return bool(re.fullmatch(r"v?\d+(\.\d+)+", self.word or ""))


def _end(value: Any) -> End:
    fields = value if isinstance(value, dict) else {"word": value}
    if isinstance(value, dict) and (unknown := sorted(set(value) - set(REPOS))):
        raise ValueError(f"unknown key `{unknown[0]}`. An end has the keys pytorch and xla")
    if not fields or not all(isinstance(ref, str) and ref.strip() for ref in fields.values()):
        raise ValueError("write a release, a date, `latest`, or {pytorch: REF, xla: REF}")
    for ref in fields.values():
        parse_moment(ref)
    return End(**{name: ref.strip() for name, ref in fields.items()})


def anchored(path: str | Path, info: ValidationInfo) -> Path:
    """Relative paths start at the config's folder."""
    assert info.context is not None
    return Path(os.path.normpath(info.context["folder"] / os.path.expanduser(path)))


def existing_path(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str) or not value:
        raise ValueError("write a path")
    path = anchored(value, info)
    if not path.exists():
        raise ValueError(f"{path} does not exist. Relative paths start at the config's folder")
    return path


def _location(value: str, info: ValidationInfo) -> str:
    is_url = re.match(r"[a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+:", value)
    return value if is_url else str(existing_path(value, info))


def _command(value: Any) -> Any:
    return shlex.join(map(str, value)) if isinstance(value, list) else value


def _regex(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error}). Put a backslash before literal brackets") from None
    return value


def _path_pattern(value: str) -> str:
    if re.match(r"!?\.\.?(/|$)", value):
        raise ValueError(f"`{value}` can match nothing. Write it as in .gitignore, like /docs/ or src/**/*.py")
    try:
        GitIgnoreSpec.from_lines([value])
    except (ValueError, re.error):
        raise ValueError(f"`{value}` is not a gitignore pattern. Write it like /docs/ or src/**/*.py") from None
    return value


def _requirement(value: str) -> str:
    try:
        Requirement(value)
    except InvalidRequirement:
        raise ValueError(f"`{value}` is not a requirement. Write it like numpy or numpy==1.26.4") from None
    return value


def _variables(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    for name in value:
        if not re.fullmatch(r"[A-Za-z_][\w.]*", name):
            raise ValueError(f"`{name}` is not a variable name. Write NAME: value")
    return {name: "" if text is None else text for name, text in value.items()}


Duration = Annotated[float, BeforeValidator(parse_duration)]
EndValue = Annotated[End, PlainValidator(_end)]
ExistingPath = Annotated[Path, BeforeValidator(existing_path)]
Location = Annotated[str, AfterValidator(_location)]  # a URL, or the absolute path of something that exists
ShellCommand = Annotated[str, BeforeValidator(_command)]
Regex = Annotated[str, AfterValidator(_regex)]
PathPattern = Annotated[str, AfterValidator(_path_pattern)]
PipRequirement = Annotated[str, AfterValidator(_requirement)]
Variables = Annotated[dict[str, str], BeforeValidator(_variables)]

# A single item may stand for a list of one, and a choice may be typed in any case.
Several = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
