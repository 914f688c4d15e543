"""Parses dates and times as people and their tools write them."""

from __future__ import annotations

import functools
import re
import zoneinfo
from datetime import datetime, timedelta, timezone, tzinfo

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_HALF = r" *[ap]\.?m\b\.?"
_CLOCK = rf"\d\d?(?::\d\d){{1,2}}(?:[.,]\d+)?(?:{_HALF})?|\d\d?{_HALF}"
_BEFORE_THE_YEAR = rf"(?P<clock_inside>{_CLOCK}) +(?:(?P<zone_inside>[a-z]+|[+-]\d+) +)?"  # Git and `date` print this.
# These patterns keep a branch, a hash or a release from being read as a date. dateutil would take nearly anything.
_DAYS = (
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?",
    r"20[12]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])",
    rf"(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.]{_YEAR}",
    rf"{_WEEKDAY}{_MONTH}[ -]+{_DAY},?[ -]+(?:{_BEFORE_THE_YEAR})?{_YEAR}",
    rf"{_WEEKDAY}{_DAY}[ .-]+(?:of +)?{_MONTH},?[ -]+{_YEAR}",
    rf"{_YEAR}[ -]{_MONTH}[ -]{_DAY}",
)
_OFFSET = r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?"
_MOMENT = re.compile(
    rf"(?P<day>{'|'.join(_DAYS)})(?:(?:T|,? +(?:at +)?)(?P<clock>{_CLOCK}))?"
    rf"(?(clock) *| +)?(?P<zone>(?(clock)|(?<= ))(?:{_OFFSET}|[a-z][\w/+-]*))?(?: +(?:UTC|\([a-z]+\)))?",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(r"\d\d?([-/])\d\d?\1\d\d")
# The values are hours from UTC. Names that several zones share, such as CST, IST and BST, are left out.
_ABBREVIATIONS = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
_ABBREVIATIONS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_PLACES = {"PT": "America/Los_Angeles", "ET": "America/New_York"}


@functools.cache
def parse_moment(text: str) -> float | None:
    """Returns the Unix time of a timestamp or of the end of a day, or None for other text. The default zone is UTC.

    Raises ValueError for a date that does not exist, or that could be either of two.
    """
    if _SHORT_YEAR.fullmatch(text):
        raise ValueError(f"`{text}` does not say which number is the year. Write it like 2025-04-20")
    if not (found := _MOMENT.fullmatch(text)):
        return None
    from dateutil import parser  # Most ends are not dates, so the import waits.

    one, other = (int(found[name] or 0) for name in ("one", "other"))
    if one != other and 1 <= min(one, other) <= max(one, other) <= 12:
        year = found["day"][-4:]
        readings = f"{year}-{one:02}-{other:02} or {year}-{other:02}-{one:02}"
        raise ValueError(f"`{text}` could be either of two days. Write {readings}")
    clock = found["clock"] or ("" if found["clock_inside"] else "23:59:59")
    zone = _zone(found["zone"] or found["zone_inside"] or "UTC")
    try:
        written = parser.parse(f"{found['day']} {clock}", ignoretz=True, dayfirst=one > 12)
    except (ValueError, OverflowError):
        if re.fullmatch(r"\d{4}[\d.]+", text):  # The text is a version such as 2025.4.0, or a hash.
            return None
        raise ValueError(f"`{text}` is not a real date or time. Write it like 2025-04-20") from None
    return datetime.combine(written.date(), written.time(), zone).timestamp()


def _zone(name: str) -> tzinfo:
    if offset := re.fullmatch(_OFFSET, name, re.IGNORECASE):
        minutes = int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3] or 0))
        if abs(minutes) <= 14 * 60:
            return timezone(timedelta(minutes=minutes))
    elif name.upper() in _ABBREVIATIONS:
        return timezone(timedelta(hours=_ABBREVIATIONS[name.upper()]))
    elif "/" in (place := _PLACES.get(name.upper(), name)):
        for known in zoneinfo.available_timezones():
            if known.lower() == place.lower():
                return zoneinfo.ZoneInfo(known)
    raise ValueError(
        f"`{name}` names no one time zone here. Write its offset, like +05:30, or a place, like Asia/Kolkata"
    )
