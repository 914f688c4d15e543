"""Prints the output of `try`."""

from __future__ import annotations

from ..commands import Tried
from ..model.text import duration
from .layout import Page, Row, short_path
from .progress import outcome_word
from .records import record_cells, record_tally, stopped_rows


def print_tried(tried: Tried) -> None:
    page, now = Page(), tried.now
    page.gap()
    page.columns([record_cells(now)])
    page.gap()
    rows: list[Row] = []
    for trial in now.trials:
        log = short_path(tried.folder / trial.attempt.log)
        rows.append(("trials", f"{outcome_word(trial):<12} {duration(trial.attempt.seconds):>6}  {log}"))
    if tried.in_all.runs > now.runs:
        rows.append(("in all", record_tally(tried.in_all)))
    if any(trial.provisional for trial in now.trials):
        rows.append(("note", "Whether this is the hunted failure is settled once the bad end has shown it twice."))
    if now.mark == "skipped":
        rows.append(("note", "The search does not use these trials while the pair is marked skipped."))
    page.rows([*rows, *stopped_rows(tried.reason)])
