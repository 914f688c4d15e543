"""Makes a home in which the user's files are at their usual paths, and new files are the pair's own."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

HOME, XDG_CACHE = Path("HOME"), Path("XDG_CACHE_HOME")  # a pair's folders are named after their variables
# A hidden folder is mirrored if it holds at most this many entries, until the whole mirror has too many.
_MOST_IN_A_FOLDER, _MOST_IN_ALL = 256, 1024
_LARGEST_COPY = 256 << 10


def is_hidden(place: Path) -> bool:
    """Returns whether this is a place where programs keep their state."""
    return place.is_relative_to(XDG_CACHE) or str(place).startswith(f"{HOME}/.")


def mirror_home(top: Path, roots: Mapping[Path, Path], links: Mapping[Path, Path | None]) -> None:
    """Fills each of the `roots` under `top` from the user's folder, but for the places in `links`.

    A folder is mirrored as a whole or is one symlink, since a program that walks it may not follow symlinks inside it.
    Files are symlinks too, so that no secret is copied. Only a cache's small files are copies, as runs rewrite those.
    """
    around_links, room = {parent for place in links for parent in place.parents}, _MOST_IN_ALL

    def fits(place: Path, folder: Path) -> bool:
        nonlocal room
        size = len(list(islice(_beneath(folder), _MOST_IN_A_FOLDER + 1)))
        if size > min(room, _MOST_IN_A_FOLDER if is_hidden(place) else 0):
            return False
        room -= size
        return True

    def mirror(place: Path, source: Path, is_whole: bool) -> None:
        (top / place).mkdir(exist_ok=True)
        is_a_cache = place.is_relative_to(XDG_CACHE) or place.is_relative_to(HOME / ".cache")
        for path in sorted(map(Path, _children(source)), key=lambda each: (each.name != ".cache", each.name)):
            if (at := place / path.name) in links:
                continue
            if at in around_links:
                mirror(at, path, is_whole)
            elif _may_be_mirrored(path, top) and (is_whole or fits(at, path)):
                mirror(at, path, is_whole=True)
            elif is_a_cache and _may_be_copied(path):
                shutil.copy2(path, top / at)
            else:
                (top / at).symlink_to(path)

    for name in sorted(roots.keys() - links.keys(), reverse=True):  # the cache has the first claim on the room
        mirror(name, roots[name], is_whole=False)


def _children(folder: Path | str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _beneath(folder: Path | str) -> Iterator[str]:
    for each in _children(folder):
        yield each.path
        if each.is_dir(follow_symlinks=False):
            yield from _beneath(each.path)


def _may_be_mirrored(path: Path, top: Path) -> bool:
    """Returns whether to mirror a folder. git rejects a .git of symlinks, and the mirror cannot hold itself."""
    is_a_folder = os.path.isdir(path) and not os.path.islink(path)
    return is_a_folder and path.name != ".git" and not top.is_relative_to(os.path.realpath(path))


def _may_be_copied(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK) and path.stat().st_size <= _LARGEST_COPY
