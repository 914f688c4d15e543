"""Defines one run of changed lines in a diff."""

from __future__ import annotations

from dataclasses import dataclass, replace

_MOST_LINES = 6  # the most removed lines, and the most added ones, that are shown
_WIDTH = 200


@dataclass(frozen=True)
class Hunk:
    path: str
    line: int  # in the new version
    function: str  # the first line of the function that it is in, as git finds it
    removed: tuple[str, ...]
    added: tuple[str, ...]

    @property
    def lines(self) -> str:
        return "\n".join((*self.removed, *self.added))

    def around(self, text: str = "") -> Hunk:
        """Returns the hunk cut short enough to show, starting just before the first line that has the text."""

        def part(lines: tuple[str, ...]) -> tuple[str, ...]:
            first = next((at for at, line in enumerate(lines) if text and text in line), 0)
            start = max(0, min(first - 1, len(lines) - _MOST_LINES))
            return tuple(line[:_WIDTH] for line in lines[start : start + _MOST_LINES])

        return replace(self, function=self.function[:_WIDTH], removed=part(self.removed), added=part(self.added))

    def as_diff(self) -> list[str]:
        heading = f"@@ {self.path}:{self.line} @@ {self.function}".rstrip()
        return [heading, *(f"-{line}" for line in self.removed), *(f"+{line}" for line in self.added)]
