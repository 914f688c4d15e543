"""Holds the cleaned lines of a log, and lets readers move through them."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from .cleaning import Line, clean_lines

_WARNING = re.compile(r"(?i:\bwarn(?:ing)?\b)|\bignored\.$|Warning: |\b(?:INFO|DEBUG)\b")
_PROGRESS = re.compile(r"(?i)\b(?:epoch|step|iter(?:ation)?|loss)[ =:]+\d")


class Log:
    def __init__(self, text: str, pasted: bool) -> None:
        self.lines = clean_lines(text, pasted)
        self._text = "\n".join(line.text for line in self.lines)
        self._starts = [0, *accumulate(len(line.text) + 1 for line in self.lines)]

    def find(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        """Yields each match with its line's index. One search of the whole text is far faster than one per line."""
        for match in pattern.finditer(self._text):
            yield bisect_right(self._starts, match.start()) - 1, match

    def after(self, index: int, limit: int) -> Iterator[tuple[int, Line]]:
        """Yields those of the next `limit` lines that may come from the same process."""
        return self._same_origin(index, range(index + 1, min(index + 1 + limit, len(self.lines))))

    def match_after(self, index: int, limit: int, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Returns the first match at the start of one of the lines that `after` yields."""
        return next(filter(None, (pattern.match(line.text) for _, line in self.after(index, limit))), None)

    def before(self, index: int, limit: int) -> Iterator[tuple[int, Line]]:
        """Yields lines like `after`, but backward."""
        return self._same_origin(index, range(index - 1, max(index - 1 - limit, -1), -1))

    def previous(self, index: int) -> Line:
        """Returns the nearest earlier line that is not blank."""
        return next((line for _, line in self.before(index, 16) if line.text), Line(""))

    def work_goes_on(self, index: int) -> bool:
        """Returns whether training reports progress soon after this line, which therefore did not stop it."""
        return any(_PROGRESS.search(line.text) for _, line in self.after(index, 50))

    def _same_origin(self, index: int, others: Iterable[int]) -> Iterator[tuple[int, Line]]:
        origin = self.lines[index].origin
        for other in others:
            if not origin or self.lines[other].origin in (origin, ""):
                yield other, self.lines[other]


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.M)


def is_warning(line: Line) -> bool:
    """Returns whether the line calls itself a warning or less."""
    return line.level in ("I", "W") or bool(_WARNING.search(line.text))
