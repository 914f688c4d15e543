"""Renders report.md, which is also the body of a post, and report.html, which has no script and fetches nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from .. import __version__
from ..model import text
from ..model.result import Result
from . import chart, effects, inert, plot, probes, wording

if TYPE_CHECKING:
    import jinja2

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
        markdown = _render("report.md.j2", filters, result=result, rows=rows)
        if len(markdown.encode()) <= MOST_BYTES:
            break
    return markdown


def as_html(result: Result) -> str:
    tested = probes.probes(result)
    drawn = [probe for probe in tested if probe.position >= 0]
    measured = plot.lay_out(result, result.metric, tested) if result.metric else None
    return _render(
        "report.html.j2",
        {
            "line": partial(text.one_line, limit=1000, keep_indent=True),
            "highlighted": probes.highlighted,
            "sign": probes.sign,
            "worth_listing": probes.worth_listing,
            "excerpt": partial(probes.excerpt, result),
        },
        result=result,
        probes=tested,
        chances=chart.chances(result),
        chart=chart.lay_out(result, result.course, drawn) if result.course and drawn and not measured else None,
        plot=measured,
    )


def _render(name: str, filters: Mapping[str, Callable[..., Any]], **values: Any) -> str:
    templates = _environment(name)
    templates.filters.update(filters)
    return templates.get_template(name).render(**values).rstrip() + "\n"


@cache
def _environment(name: str) -> jinja2.Environment:
    """Returns the template's environment. It is cached, since compiling takes far longer than rendering."""
    import jinja2  # slow to import, and most commands render nothing

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=name.endswith(".html.j2"),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        optimized=False,  # optimising would apply the first call's filters to constants
    )
    templates.filters.update(percent=text.percent, duration=text.duration, counted=text.count)
    templates.globals.update(wording=wording, effects=effects, version=__version__)
    return templates
