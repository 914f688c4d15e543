"""Prints the output of `mark`."""

from __future__ import annotations

from ..commands import Marked
from .layout import Page


def print_marked(marked: Marked) -> None:
    page, label = Page(), marked.pair.label
    if marked.mark is None:
        page.line(f"{label} is no longer marked {marked.previous}.")
    else:
        instead = f", instead of {marked.previous}" if marked.previous not in (None, marked.mark) else ""
        page.line(f"{label} is marked {marked.mark}{instead}.")
        if not marked.on_timeline:
            page.line("It is off the timeline, so the mark counts only if the search steps off through this pair.")
    if marked.running:
        page.line("The running job will see that when its current trial ends.")
