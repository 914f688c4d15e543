"""The templates, with what all of them can call."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .. import __version__
from ..model import text
from ..model.pair import REPOS
from . import digest


def render(name: str, filters: Mapping[str, Callable[..., Any]], **values: Any) -> str:
    import jinja2  # slow to import, and most commands render nothing

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=name.endswith(".html.j2"),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(filters, percent=text.percent, duration=text.duration, counted=text.count)
    templates.globals.update(digest=digest, repos=REPOS, version=__version__)
    return templates.get_template(name).render(**values).rstrip() + "\n"
