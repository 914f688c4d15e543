"""Hashes, copies, locks and removes files."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import hashlib
import json
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from pathlib import Path


def digest(*parts: object) -> str:
    """Hashes JSON values, paths and bytes. Any other object has to be spelt out first, as keys.py does."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_as_text).encode()).hexdigest()[:24]


def _as_text(value: object) -> str:
    if not isinstance(value, Path | bytes):
        raise TypeError(f"a {type(value).__name__} has no stable text to make a key from")
    return str(value)


def chunks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(1 << 20), b"")


def checksum_of(path: Path, algorithm: str = "sha256") -> str:
    total = hashlib.new(algorithm, usedforsecurity=False)
    for chunk in chunks_of(path):
        total.update(chunk)
    return total.hexdigest()


def digest_files(folder: Path) -> str:
    """Returns a hash of the names and contents of the files under `folder`, and of nothing else."""
    total = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            total.update(os.fsencode(f"{path.relative_to(folder)}\0{path.stat().st_size}\0"))
            for chunk in chunks_of(path):
                total.update(chunk)
    return total.hexdigest()[:24]


def copy_into(source: Path, target: Path, leave_out: Collection[Path] = ()) -> None:
    """Copies a user's file or folder, following links, without `.git` and `__pycache__`."""

    def unwanted(folder: str, names: list[str]) -> list[str]:
        # copytree's own test for a dangling link looks for a relative target in the working folder.
        paths = (Path(folder, name) for name in names)
        return [p.name for p in paths if p.name in (".git", "__pycache__") or p in leave_out or not p.exists()]

    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=unwanted, dirs_exist_ok=True)
    elif not target.exists():
        shutil.copy(source, target)


def link_tree(source: Path, target: Path, as_symlinks: Collection[str] = ()) -> None:
    """Copies a tree by hard links where the file system allows. Its folders are new, and always writable.

    The folders at its top that are named in `as_symlinks` are not copied, and lead to the originals.
    """
    target.mkdir()
    with os.scandir(source) as entries:
        for entry in entries:
            copy = os.path.join(target, entry.name)
            if entry.is_symlink():
                os.symlink(os.readlink(entry), copy)
            elif entry.is_dir() and entry.name in as_symlinks:
                os.symlink(entry.path, copy)
            elif entry.is_dir():
                link_tree(Path(entry), Path(copy))
            else:
                try:
                    os.link(entry, copy)
                except OSError:
                    shutil.copy2(entry, copy)


def write_whole(path: Path, contents: str | bytes) -> None:
    """Writes the file atomically, so that no reader sees half of it, even after a power cut."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(contents.encode(errors="replace") if isinstance(contents, str) else contents)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path | str) -> None:
    """Flushes a file, or a folder's list of names, to the disk."""
    with contextlib.suppress(FileNotFoundError, PermissionError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # Some file systems cannot flush.
                raise
        finally:
            os.close(descriptor)


def flush_tree(top: Path) -> None:
    for folder, _, names in os.walk(top):
        files = (os.path.join(folder, name) for name in names)
        for path in (*(file for file in files if stat.S_ISREG(os.lstat(file).st_mode)), folder):
            flush(path)


def is_locked(path: Path) -> bool:
    """Returns whether a process holds a lock on the file. The kernel drops the lock however that process dies."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:  # The file is locked, or belongs to another user.
        return True
    return False


def set_aside(entry: Path) -> Path:
    """Renames a cache entry before it is removed, so that no job ever sees half of it."""
    aside = entry.with_suffix(f".pruned{os.getpid()}")
    with contextlib.suppress(OSError):
        entry.rename(aside)
    return aside


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    # Build tools leave read-only folders, whose contents cannot be removed.
    for parent, children, _ in os.walk(folder):
        for path in [Path(parent), *(Path(parent, child) for child in children)]:
            if not path.is_symlink():
                with contextlib.suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
