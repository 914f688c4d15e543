"""Reads numbers as programs print them, converts their units, and formats them for people."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

_NAMES_OF_SECONDS = {
    1e-9: "ns nsec nanosecond nanoseconds",
    1e-6: "us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s usec microsecond microseconds",
    1e-3: "ms msec millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "min mins minute minutes",
    3600: "h hour hours",
}
_SECONDS = {name: seconds for seconds, names in _NAMES_OF_SECONDS.items() for name in names.split()}
_BYTES = {"B": 1, "bytes": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
_BYTES |= {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_SIGN = r"(?:(?<![\w.])[-+\u2212])?"  # A hyphen after a word is no sign.
NUMBER = rf"{_SIGN}(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:\b(?:nan|inf|infinity)\b))"
_GROUPED = rf"{_SIGN}[1-9]\d{{0,2}}(?:[,_'\u202f\u00a0]\d{{3}})+(?!\d)(?:\.\d+)?"
_CLOCK = r"(?:(?P<hours>\d+)(?:h ?|:))?(?P<minutes>\d+)(?:m(?:in)? ?(?=[\d.]+ ?s\b)|:(?=\d\d))(?P<seconds>\d+\.?\d*)"
_NUMBERS = re.compile(rf"{_CLOCK}|{_GROUPED}|{NUMBER}")
_UNIT = re.compile(
    rf"(?P<multiple>[{''.join(_MULTIPLES)}])\b|[ \t]?(?P<unit>(?:{'|'.join([*_SECONDS, *_BYTES])})\b(?:/\w+)?|it/s\b)"
)


class Quantity(NamedTuple):
    value: float
    unit: str = ""

    def to(self, unit: str) -> float | None:
        """Returns the value in another unit, or None if that measures something else."""
        if unit == self.unit:
            return self.value
        if {unit, self.unit} == {"it/s", "s/it"}:  # A progress bar switches between these at 1.
            return 1 / self.value if self.value else None
        (own, own_per), (other, other_per) = (each.partition("/")[::2] for each in (self.unit, unit))
        table = next((each for each in (_SECONDS, _BYTES) if own in each and other in each), None)
        return self.value * table[own] / table[other] if table and own_per == other_per else None

    @property
    def is_a_duration(self) -> bool:
        return self.unit.partition("/")[0] in _SECONDS

    def __str__(self) -> str:
        value, unit = self
        if unit == "B" and value >= 1e6:
            value, unit = (value / 1e9, "GB") if value >= 1e9 else (value / 1e6, "MB")
        digits = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
        return f"{digits} {unit}".strip()


def quantity_in(line: str, match: re.Match[str]) -> Quantity | None:
    """Returns the number in the first group that has one or, failing that, at the end of the match or after it.

    A group such as `[0-9.]+` stops short of an exponent or a thousands separator, so the whole number is read.
    """
    spans = (match.span(number) for number, text in enumerate(match.groups(), start=1) if re.search(NUMBER, text or ""))
    ends_in_a_number = re.search(r"\\d|0-9", match.re.pattern) and re.search(r"[\d.]+$", match[0])
    start, end = next(spans, None) or (match.end() - len(ends_in_a_number[0] if ends_in_a_number else ""), match.end())
    if re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})|-?0,\d+", text := line[start:end].strip()):  # a decimal comma
        return _with_unit(float(text.replace(",", ".")), line, end)
    # What the pattern has matched before the number is no part of it, and in a table neither is the next cell.
    first = start - line[:start].endswith("-") if match.start() < start else 0
    is_a_cell = line[end : end + 1] == "," and (match.end() > end or line[match.start() : start].endswith(","))
    found = _NUMBERS.finditer(line, first, end if is_a_cell else len(line))
    if (number := next((each for each in found if each.end() > start), None)) is None:
        return None
    if number["minutes"]:
        return Quantity(int(number["hours"] or 0) * 3600 + int(number["minutes"]) * 60 + float(number["seconds"]), "s")
    return _with_unit(as_float(number[0]), line, number.end())


def as_float(number: str) -> float:
    return float(re.sub(r"[,_'\s]", "", number).replace("\N{MINUS SIGN}", "-"))


def _with_unit(value: float, line: str, end: int) -> Quantity:
    unit = _UNIT.match(line, end) if math.isfinite(value) else None
    return Quantity(value * _MULTIPLES.get(unit["multiple"], 1), unit["unit"] or "") if unit else Quantity(value)
