"""Reads what an installed package says about itself."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from ..model.text import without_credentials
from .wheels import declared_requirements, module_names

_ON_GITHUB = re.compile(r"https?://(?:www\.)?(github\.com/(?!sponsors/)[\w.-]+/[\w.-]*\w)", re.ASCII)


@dataclass(frozen=True)
class Description:
    """The fields are stored."""

    requires: list[str] = field(default_factory=list)  # with their markers, including those of extras
    extras: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    repository: str | None = None
    tag_prefix: str = ""  # what comes before the version in its tags, as far as its links show


def describe(tree: Path, name: str) -> Description:
    """Describes the one package in `tree`."""
    distribution = next(iter(metadata.distributions(path=[str(tree)])))
    fields = distribution.metadata
    links = [each.partition(",") for each in fields.get_all("Project-URL", [])]
    links.sort(key=lambda link: not re.search(r"(?i)source|repo|code", link[0]))
    page = _ON_GITHUB.search(" ".join([*(link[2] for link in links), *fields.get_all("Home-page", [])]))
    linked_tag = page and rf"{re.escape(page[1])}/(?:blob|tree|compare|archive|releases/tag)/([A-Za-z_-]*)\d+\.\d"
    tag = linked_tag and re.search(linked_tag, distribution.read_text("METADATA") or "")
    return Description(
        requires=[without_credentials(str(each)) for each in declared_requirements(tree, name)],
        extras=fields.get_all("Provides-Extra", []),
        modules=sorted(module_names(tree)),
        repository=page and f"https://{page[1].removesuffix('.git')}",
        tag_prefix=tag[1] if tag else "",
    )
