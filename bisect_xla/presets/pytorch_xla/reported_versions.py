"""Finds in a bug report the version that fails, and the one that worked."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from datetime import date

from ...config import Inferred
from ...model.text import one_line
from .eras import OLDEST_BUILDABLE

_NIGHTLY = r"(?:\d\.\d+(?:\.\d+)?[.+]dev|nightly[ _+.(]{0,3}(?:of |from |build )?)(20\d\d)-?(\d\d)-?(\d\d)"
_SOURCE_BUILD = r"\d\.\d+(?:\.\d+)?(?:a0)?\+git([0-9a-f]{7,40})"
_RELEASE = r"[vr]?(2\.\d{1,2}(?:\.\d+)?)(?!\w|\.\d|[ .+(-]{1,2}(?i:dev|rc\d|nightly))"
_COMMIT = r"(?:commit |/xla/commit/)?((?=\d*[a-f])[0-9a-f]{7,40})\b"
_VERSION = re.compile(rf"{_NIGHTLY}|{_SOURCE_BUILD}|{_RELEASE}|{_COMMIT}|(20\d\d)-(\d\d)-(\d\d)")
_PACKAGE = r"(?:py)?torch[_/ -]?xla(?:\[\w+\])?"
_FILLER = rf"(?:[ `*:=~'\"(-]|\b(?:{_PACKAGE}|(?:py)?torch|xla|the|version|release|stable)\b)*"
_WORKED = re.compile(
    r"\b(?:(?<!n't )(?<!not )(?<!longer )(?:work(?:s|ed|ing)|pass(?:es|ed)|(?:was|is|runs|ran) (?:fine|ok))"
    r"(?: fine| well| correctly)? (?:on|in|with|for|until)"
    r"|(?:not|\w+n't) (?:happen|occur|crash|fail)\w* (?:on|in|with)"
    rf"|(?:upgrad|updat)\w+ from|regression from|downgrad\w+ to|last (?:known )?good(?: is| was)?){_FILLER}",
    re.IGNORECASE,
)
_WORKS = re.compile(r"[ `*)]*(?:still )?(?:work(?:s|ed)|pass(?:es|ed)|(?:was|is) (?:fine|ok))\b", re.IGNORECASE)
_FAILS = re.compile(
    r"\b(?:(?:fail(?:s|ed|ing)?|crash(?:es|ed)?|segfaults?|broken?|breaks|started|but not"
    r"|(?:not|\w+n't|no longer) works?) (?:on|in|with|since)"
    rf"|(?:upgrad|updat)\w+ (?:from \S+ )?to|first bad(?: is| was)?){_FILLER}",
    re.IGNORECASE,
)
_INSTALLED = re.compile(rf"\b{_PACKAGE}(?:\.__version__|(?i: commit(?: id)?))?{_FILLER}|XLA Commit ID: ", re.IGNORECASE)
_LISTS_A_VERSION = re.compile(
    rf"^\W*(?:{_PACKAGE}|XLA Commit ID)|pip\d? install|\[pip\d?\]|Successfully installed", re.I
)
_LOGGED_DAY = re.compile(r"(20\d\d-\d\d-\d\d)[T ]\d\d:\d\d")


def ends_in(lines: list[str], text: str, filed: str | None) -> tuple[Inferred | None, Inferred | None]:
    """Returns the good end and the bad end. Sentences can be misread, so whatever comes from one is a guess."""
    lines = [line for line in lines if re.search(r"2\.\d|20\d\d|[0-9a-f]{7}", line)]
    good = next(_after(_WORKED, lines, is_guess=True), None) or next(_said_to_work(lines), None)
    listed = list(_after(_INSTALLED, list(filter(_LISTS_A_VERSION.search, lines)), is_guess=False))
    named = [*listed, *_after(_FAILS, lines, is_guess=True), *_after(_INSTALLED, lines, is_guess=True)]
    bad = next((clue for clue in named if not good or _comparable(clue) != _comparable(good)), None)
    if bad and len(set(map(_comparable, listed))) > 1:
        bad = Inferred(bad.value, f"{bad.why}, among other versions", is_guess=True)
    logged = _LOGGED_DAY.search(text)
    day, why = (filed, "the day on which the issue was filed") if filed else (logged and logged[1], "the log's date")
    if bad is None and day and _is_a_day(day) and day > OLDEST_BUILDABLE:
        bad = Inferred(day, why, is_guess=True)
    return good, bad


def _after(lead: re.Pattern[str], lines: list[str], is_guess: bool) -> Iterator[Inferred]:
    for line in lines:
        for start in lead.finditer(line):
            if (found := _VERSION.match(line, start.end())) and (end := _end(found)):
                if isinstance(end, dict) and re.search(r"(?i)torch\W*$", start[0]):
                    end = {"pytorch": end["xla"]}
                yield Inferred(end, f'it says "{one_line(line[start.start() : found.end()], 80)}"', is_guess)


def _said_to_work(lines: list[str]) -> Iterator[Inferred]:
    for line in lines:
        for found in _VERSION.finditer(line) if _WORKS.search(line) else ():
            is_whole = not re.search(r"[\w.]$", line[: found.start()])
            if is_whole and (verb := _WORKS.match(line, found.end())) and (end := _end(found)):
                yield Inferred(end, f'it says "{one_line(line[found.start() : verb.end()], 80)}"', is_guess=True)


def _end(found: re.Match[str]) -> str | dict[str, str] | None:
    groups = found.groups()
    if day := "-".join(filter(None, [*groups[:3], *groups[6:]])):
        return day if _is_a_day(day) else None
    return groups[4] or {"xla": groups[3] or groups[5]}


def _comparable(clue: Inferred) -> str:
    return re.sub(r"^(\d\.\d+)\.0$", r"\1", str(clue.value))


def _is_a_day(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(date.fromisoformat(text))
    return False
