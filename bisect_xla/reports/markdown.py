"""Writes report.md, which is also the body of a post."""

from __future__ import annotations

from functools import partial

from ..model.result import Result
from . import inert
from .templating import render

# GitHub takes 65,536 characters. This leaves room for a post's own lines, however characters are counted.
MOST_BYTES = 60_000
# Each level limits the rows of a list and the width of a line. At the last, no report can overflow a comment.
_ROOM = ((50, inert.WIDTH), (20, 160), (8, 100), (3, 60))


def as_markdown(result: Result) -> str:
    for rows, width in _ROOM:
        filters = {
            "code": partial(inert.code, width=width),
            "cell": partial(inert.cell, width=width),
            "prose": partial(inert.prose, width=4 * width),
            "fenced": partial(inert.fenced, most=2 * rows, width=width),
        }
        text = render("report.md.j2", filters, result=result, rows=rows)
        if len(text.encode()) <= MOST_BYTES:
            break
    return text
