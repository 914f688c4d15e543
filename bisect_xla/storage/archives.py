"""Packs and unpacks tar files, and keeps any archive inside its folder and within size limits.

`tarfile`'s own filters are missing from Pythons that are still common, such as Debian 12's.
"""

from __future__ import annotations

import math
import os
import shutil
import tarfile
from pathlib import Path

from ..model.text import one_line, size

MOST_BYTES = 64 * 10**9
MOST_FILES = 1_000_000
MOST_TIMES = 100  # Above ANY_RATIO_BYTES, an archive may expand this many times. Binaries expand 3 to 6 times.
ANY_RATIO_BYTES = 10**9


class Unsafe(Exception):
    """An archive is refused. The message goes after its name."""


def check_expansion(packed: float, unpacked: int, files: int) -> None:
    most = min(max(MOST_TIMES * packed, ANY_RATIO_BYTES), MOST_BYTES)
    if unpacked > most:
        raise Unsafe(f"would unpack to {size(unpacked)}, and the limit for its size is {size(int(most))}")
    if files > MOST_FILES:
        raise Unsafe(f"has more than {MOST_FILES:,} files")


def check_inside(top: Path, name: str) -> None:
    """Raises Unsafe if the name leads out of `top`, by `..` or through a symlink."""
    if ".." in Path(name).parts or not Path(os.path.realpath(top / name)).is_relative_to(os.path.realpath(top)):
        raise Unsafe(f"would write {one_line(name, 100)} outside its folder")


def unpack_tar(archive: tarfile.TarFile, folder: Path, packed: float = math.inf) -> None:
    """Unpacks the archive without writing through any symlink. Raises Unsafe or tarfile.TarError."""
    unpacked = 0
    for files, member in enumerate(archive, 1):
        target = folder / member.name
        check_inside(folder, member.name)
        if os.path.lexists(target):
            raise Unsafe(f"has {one_line(member.name, 100)} twice")
        linked = folder / member.linkname if member.islnk() else None  # A hard link becomes a copy.
        unpacked += linked.stat().st_size if linked and linked.is_file() else member.size
        check_expansion(packed, unpacked, files)
        target.parent.mkdir(parents=True, exist_ok=True)
        if member.isdir():
            target.mkdir()
        elif member.issym():
            target.symlink_to(member.linkname)
        else:
            _copy(archive, member, target)


def _copy(archive: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    try:
        contents = archive.extractfile(member)
    except KeyError:  # The member is a hard link to nothing.
        contents = None
    if contents is None:
        raise tarfile.TarError(f"{member.name} is no file")
    with target.open("xb") as file:
        shutil.copyfileobj(contents, file)
    target.chmod(0o755 if member.mode & 0o100 else 0o644)
    os.utime(target, (member.mtime, member.mtime))  # Bytecode is tied to this time.


def pack_tar(archive: tarfile.TarFile, folder: Path) -> None:
    for name in sorted(os.listdir(folder)):
        archive.add(folder / name, name)
