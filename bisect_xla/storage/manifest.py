"""Lists the files that a cache entry was made with, so that a later change is noticed."""

from __future__ import annotations

import json
import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from .files import chunks_of, remove_tree, write_whole

MANIFEST = ".bisect-xla-manifest.json"
# A larger entry's file is read only if its time has changed, as when the cache was copied from another machine.
_ALWAYS_READ_BYTES = 32 << 20
_CLOCK_NANOSECONDS = 50_000_000

_Listed = dict[str, list[int]]  # This maps a file's path to its size, time and checksum. A folder's list is empty.


def write_manifest(entry: Path) -> None:
    listed = {path: _describe(entry, path, status) for path, status in _walk(entry)}
    write_whole(entry / MANIFEST, json.dumps(listed))


def first_change(entry: Path) -> str | None:
    """Returns a file that is missing or has other contents. Files that were added are removed, which restores it."""
    try:
        found = dict(_walk(entry))
        if not (entry / MANIFEST).exists():
            return _adopt(entry, found)
        listed: _Listed = json.loads((entry / MANIFEST).read_text())
        if changed := _first_different(entry, listed, found):
            return changed
        for path in found.keys() - listed.keys():
            _remove(entry / path)
    except (FileNotFoundError, ValueError):
        return MANIFEST
    return None


def _first_different(entry: Path, listed: _Listed, found: dict[str, os.stat_result]) -> str | None:
    files = {path: facts for path, facts in listed.items() if facts}
    is_small, has_new_times = sum(size for size, _, _ in files.values()) <= _ALWAYS_READ_BYTES, False
    for path, facts in files.items():
        size, time, checksum = facts
        if path not in found or found[path].st_size != size:
            return path
        if is_small or found[path].st_mtime_ns != time:
            listed[path] = _describe(entry, path, found[path])
            if listed[path][2:] != [checksum]:
                return path
            has_new_times |= listed[path] != facts
    if has_new_times:
        write_whole(entry / MANIFEST, json.dumps(listed))
    return None


def _adopt(entry: Path, found: dict[str, os.stat_result]) -> str | None:
    """Checks an entry of version 0.1.0, which has no manifest. A run wrote any file newer than the install record."""
    times = {path: status.st_mtime_ns for path, status in found.items() if stat.S_ISREG(status.st_mode)}
    records = [time for path, time in times.items() if path == "origin.json" or path.endswith(".dist-info/RECORD")]
    late = [path for path, time in times.items() if records and time > max(records) + _CLOCK_NANOSECONDS]
    if len(late) < len(times) - len(records):  # Otherwise the entry was copied without its times.
        for path in late:
            if "__pycache__" not in Path(path).parts:
                return path
            _remove(entry / path)
    write_manifest(entry)
    return None


def _walk(top: Path, inside: str = "") -> Iterator[tuple[str, os.stat_result]]:
    with os.scandir(top / inside) as entries:
        for each in entries:
            if MANIFEST not in each.name:
                yield inside + each.name, each.stat(follow_symlinks=False)
                if each.is_dir(follow_symlinks=False):
                    yield from _walk(top, f"{inside}{each.name}/")


def _describe(entry: Path, path: str, status: os.stat_result) -> list[int]:
    if stat.S_ISDIR(status.st_mode):
        return []
    checksum = zlib.crc32(os.fsencode(os.readlink(entry / path))) if stat.S_ISLNK(status.st_mode) else 0
    if stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IRUSR:
        for chunk in chunks_of(entry / path):
            checksum = zlib.crc32(chunk, checksum)
    return [status.st_size, status.st_mtime_ns, checksum]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)
