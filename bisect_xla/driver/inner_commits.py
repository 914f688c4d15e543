"""Keeps in the journal which commits lie inside the timeline's steps, so that their trials count as evidence."""

from __future__ import annotations

import json
from collections.abc import Iterable

from .job import Job


def inner_commits(job: Job) -> dict[str, str]:
    """Maps each commit inside a merge or a submodule bump to the timeline's commit that the step leads to."""
    return dict(json.loads(job.journal.noted(f"inner commits {job.key}") or "{}"))


def note_inner_commits(job: Job, shas: Iterable[str], outer: str) -> dict[str, str]:
    """Adds the commits, and returns all that there are."""
    known = inner_commits(job) | dict.fromkeys(shas, outer)
    job.journal.note(f"inner commits {job.key}", json.dumps(known))
    return known
