"""Unpacks tar files. `tarfile`'s own filters are missing from Pythons that are still common, such as Debian 12's."""

from __future__ import annotations

import os
import shutil
import tarfile
from pathlib import Path


def unpack_tar(archive: tarfile.TarFile, folder: Path) -> None:
    """A symlink may point anywhere, but nothing is written through one. Raises tarfile.TarError."""
    top = folder.resolve()
    for member in archive:
        target = top / member.name
        if not target.parent.resolve().is_relative_to(top) or ".." in target.parts or os.path.lexists(target):
            raise tarfile.TarError(f"{member.name} would overwrite something")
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
    except KeyError:  # a hard link to nothing
        contents = None
    if contents is None:
        raise tarfile.TarError(f"{member.name} is no file")
    with target.open("xb") as file:
        shutil.copyfileobj(contents, file)
    target.chmod(0o755 if member.mode & 0o100 else 0o644)
    os.utime(target, (member.mtime, member.mtime))  # bytecode is tied to it


def pack_tar(archive: tarfile.TarFile, folder: Path) -> None:
    for name in sorted(os.listdir(folder)):
        archive.add(folder / name, name)
