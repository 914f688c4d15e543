"""Says what reports call each repository, and where its commits can be seen on the web."""

from __future__ import annotations

import os
import re
from urllib.parse import urlsplit

from ...config import Config
from ...history import origin_of
from ...model.pair import Repo
from ...model.result import Project
from . import facts


def projects(config: Config) -> dict[Repo, Project]:
    named = {}
    for role, repo in config.repositories.items():
        url = repo.url if repo.url and config.search.depth != "release" else facts.URLS[role]
        named[role] = Project(repo.name or role, web_url(origin_of(url) if url.startswith("/") else url))
    return named


def web_url(url: str) -> str | None:
    """Returns the repository's page on GitHub, or None for other hosts, whose link formats are not known."""
    servers = {"github.com", *(_host(os.environ.get(name, "")) for name in ("GITHUB_SERVER_URL", "GITHUB_API_URL"))}
    found = re.fullmatch(r"(?:\w+://)?(?:[^/]*@)?([\w.-]+)[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", url, re.ASCII)
    return f"https://{found[1]}/{found[2]}" if found and found[1] in servers else None


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("api.")
    except ValueError:
        return ""
