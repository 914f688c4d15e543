"""Detects a full disk, which may be the reason for whatever else has just gone wrong."""

from __future__ import annotations

import os
from pathlib import Path

from ..model.errors import InfrastructureError
from .guest.disks import first_full


def require_disk_space(*paths: Path) -> None:
    lineages = ((path, *path.parents) for path in map(Path.absolute, paths))
    if full := first_full([str(next(filter(os.path.exists, lineage))) for lineage in lineages]):
        raise InfrastructureError(
            f"The disk that holds {full} is full. Make room; `bisect-xla cache prune --max-size SIZE` may help."
        ) from None
