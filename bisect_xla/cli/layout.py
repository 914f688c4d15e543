"""Prints headings, labelled rows and columns. Nothing from a log or a commit is read as markup."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path

from rich.console import Console
from rich.text import Text

Cell = str | Text
Row = tuple[str, Cell]


class Page:
    def __init__(self, stderr: bool = False) -> None:
        self._console = Console(stderr=stderr, highlight=False, soft_wrap=True)  # the terminal wraps: links stay whole

    def gap(self) -> None:
        self._console.print()

    def line(self, text: str, style: str = "") -> None:
        self._console.print(Text(text, style))

    def rows(self, rows: Iterable[Row]) -> None:
        """Prints labelled rows, leaving out a label that repeats the previous one."""
        previous = None
        for name, value in rows:
            self._console.print(Text.assemble((f"  {'' if name == previous else name:<11}", "dim"), value))
            previous = name

    def columns(self, table: Sequence[Sequence[Cell]]) -> None:
        widths = [max(map(len, column)) for column in zip_longest(*table, fillvalue="")]
        for cells in table:
            sized = zip(cells, widths, strict=False)
            padded = (Text.assemble(cell, " " * (width - len(cell))) for cell, width in sized if width)
            line = Text.assemble("  ", Text("  ").join(padded))
            line.rstrip()
            self._console.print(line)


def short_path(path: Path) -> str:
    return min(str(path), os.path.relpath(path), key=len)
