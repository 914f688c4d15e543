"""Renders the templates, with the filters that all of them share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from .. import __version__
from ..model import text
from . import wording

if TYPE_CHECKING:
    import jinja2


def render(name: str, filters: Mapping[str, Callable[..., Any]], **values: Any) -> str:
    templates = _environment(name)
    templates.filters.update(filters)
    return templates.get_template(name).render(**values).rstrip() + "\n"


@functools.cache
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
    templates.globals.update(wording=wording, version=__version__)
    return templates
