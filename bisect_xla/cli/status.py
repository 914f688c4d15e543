"""Prints the output of `status`."""

from __future__ import annotations

from collections.abc import Iterator

from ..commands import Standing
from .layout import Page, Row, short_path
from .records import record_cells
from .summary import check_heading, print_heading, result_rows


def print_status(standing: Standing) -> None:
    page, result = Page(), standing.result
    if standing.next:
        page.line("Running" if standing.running else "Unfinished, and not running", "bold cyan")
        page.line(result.reason)
    else:
        print_heading(page, result)
    page.gap()
    if standing.pairs:
        page.columns([record_cells(record) for record in standing.pairs])
        page.gap()
    beyond_the_table = (row for row in result_rows(result, most_suspects=5) if row[0] not in ("marked", "untestable"))
    checks = (("checks", check_heading(result, check)) for check in result.checks)
    page.rows([*beyond_the_table, *checks, *_activity(standing)])


def _activity(standing: Standing) -> Iterator[Row]:
    if standing.next:
        yield "next", standing.next.label
    elif standing.running:
        yield "running", "A command is still at work in the output folder."
    if standing.log:
        yield "log", short_path(standing.log)
