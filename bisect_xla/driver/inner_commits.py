"""Keeps in the journal which commits lie inside the timeline's steps, so that their trials count as evidence."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..evidence import Inside
from .job import Job


def inner_commits(job: Job) -> dict[str, Inside]:
    """Returns the place of each commit inside a merge or a submodule bump."""
    noted = json.loads(job.journal.noted(f"inner commits {job.key}") or "{}")
    return {sha: Inside(*fields) for sha, fields in noted.items()}


def note_inner_commits(job: Job, line: Sequence[str], arrival: str) -> dict[str, Inside]:
    """Adds the commits between the first and the last of `line`, which is oldest first. Returns all that there are."""
    known, (older, *between, newer) = inner_commits(job), line
    start, end = known[older].share if older in known else 0, known[newer].share if newer in known else 1
    shares = {sha: start + (end - start) * at / (len(line) - 1) for at, sha in enumerate(between, start=1)}
    known |= {sha: Inside(arrival, share) for sha, share in shares.items()}
    job.journal.note(f"inner commits {job.key}", json.dumps(known))
    return known
