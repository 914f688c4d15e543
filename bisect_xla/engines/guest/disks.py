"""Notices a full disk. Programs that meet one fail in all sorts of ways, or leave half a file and exit with 0."""

from __future__ import annotations

import os

LEAST_BYTES = 1 << 20


def first_full(paths: list[str]) -> str | None:
    return next((path for path in paths if _is_full(path)), None)


def _is_full(path: str) -> bool:
    try:
        disk = os.statvfs(path)
    except OSError:
        return False
    if disk.f_flag & os.ST_RDONLY:
        return False
    # A file system that does not count something reports a total of 0.
    lacks_bytes = disk.f_blocks and disk.f_bavail * disk.f_frsize < LEAST_BYTES
    return bool(lacks_bytes or (disk.f_files and not disk.f_favail))
