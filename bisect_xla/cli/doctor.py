"""Prints the output of `doctor`."""

from __future__ import annotations

from rich.text import Text

from ..commands.doctor import Diagnosis
from ..model.text import one_line
from .layout import Cell, Page

_SIGNS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "problem": ("✗", "red")}


def print_diagnosis(diagnosis: Diagnosis, has_config: bool) -> None:
    page = Page()
    table: list[list[Cell]] = []
    for check in diagnosis.checks:
        table.append([Text(*_SIGNS[check.state]), check.name, one_line(check.found, 400)])
        if check.fix:
            table.append(["", "", Text(one_line(check.fix, 400), "cyan")])
    page.columns(table)
    if not has_config:
        page.gap()
        page.line("With a config, it also checks the image, the repositories and the wheels.", "dim")
