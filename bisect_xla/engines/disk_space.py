"""Detects a full disk, which may be the reason for whatever else has just gone wrong."""

from __future__ import annotations

import os
from pathlib import Path

from ..model.errors import InfrastructureError
from .guest.disks import first_full


def require_disk_space(*paths: Path) -> None:
    existing = (
        next(place for place in (path, *path.parents) if os.path.exists(place)) for path in map(Path.absolute, paths)
    )
    if full := first_full([str(path) for path in existing]):
        raise InfrastructureError(
            f"The disk that holds {full} is full. Make room; `bisect-xla cache prune --max-size SIZE` may help."
        ) from None
