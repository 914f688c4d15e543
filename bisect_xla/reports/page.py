"""Writes report.html, which is one file with no script and nothing to fetch."""

from __future__ import annotations

from functools import partial

from ..model.result import Result
from ..model.text import one_line
from . import chart, probes
from .templating import render


def as_html(result: Result) -> str:
    tested = probes.probes(result)
    return render(
        "report.html.j2",
        {
            "line": partial(one_line, limit=1000, keep_indent=True),
            "highlighted": probes.highlighted,
            "sign": probes.sign,
            "excerpt": partial(probes.excerpt, result),
        },
        result=result,
        probes=tested,
        chances=chart.chances(result),
        chart=chart.lay_out(result, result.course, tested) if result.course and tested else None,
    )
