"""Shares builds between machines, in a folder or a bucket. Each is one file: a gzipped tar, then its SHA-256."""

from __future__ import annotations

import contextlib
import hashlib
import os
import posixpath
import secrets
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from ..model.errors import InfrastructureError, UsageError
from ..model.text import one_line, without_credentials
from .archives import Unsafe, pack_tar, unpack_tar

FORMAT = "v1"
_SUFFIX = ".build"
_DIGEST_BYTES = 32
_LISTING_SECONDS = 30  # A listing is trusted for this long.
_EXTRAS = {"s3": "s3", "gs": "gcs"}


class Damaged(Exception):
    """An entry is not what was published. The store has removed it, if that is allowed."""


class Store:
    """Reads and writes shared builds. Every method raises InfrastructureError if the store cannot be reached."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._extra = _EXTRAS.get(url.partition("://")[0])  # Only a bucket needs one.
        self._keys: set[str] = set()
        self._listed = -float("inf")

    def __str__(self) -> str:
        return without_credentials(self._url)

    def keys(self) -> set[str]:
        if time.monotonic() > self._listed + _LISTING_SECONDS:
            with self._reaching("list") as files:
                names = []
                with contextlib.suppress(FileNotFoundError):
                    names = files.ls(self._top, detail=False)
            self._keys = {posixpath.basename(name).removesuffix(_SUFFIX) for name in names if name.endswith(_SUFFIX)}
            self._listed = time.monotonic()
        return self._keys

    def refresh(self) -> None:
        """Forgets the listing, because another process has changed the store."""
        self._listed = -float("inf")

    def has(self, key: str) -> bool:
        with self._reaching("read") as files:
            return bool(files.exists(self._path(key)))

    def fetch(self, key: str, folder: Path) -> bool:
        """Fills the empty `folder`, and returns whether there is such an entry. Raises Damaged."""
        with _nameless_file(folder.parent) as (_, path):
            with self._reaching("read") as files:
                if not files.exists(self._path(key)):
                    return False
                files.get_file(self._path(key), path)
            try:
                _unpack(key, Path(path), folder)
            except (Damaged, Unsafe, tarfile.TarError, EOFError, zlib.error) as error:
                with contextlib.suppress(InfrastructureError), self._reaching("change") as files:
                    files.rm_file(self._path(key))
                self._keys.discard(key)
                raise Damaged(str(error)) from None
        return True

    def publish(self, key: str, folder: Path) -> None:
        """Uploads the folder atomically, so that nobody sees a part of it."""
        with _nameless_file(folder.parent) as (file, path):
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                pack_tar(archive, folder)
            file.write(_digest(key, file, file.tell()))
            file.flush()
            with self._reaching("write to") as files:
                if self._extra:  # A bucket's object appears whole when its upload ends.
                    files.put_file(path, self._path(key))
                else:
                    partial = f"{self._top}/{key}.{secrets.token_hex(4)}.partial"
                    files.makedirs(self._top, exist_ok=True)
                    try:
                        files.put_file(path, partial)
                        files.mv(partial, self._path(key))
                    finally:
                        with contextlib.suppress(FileNotFoundError):
                            files.rm_file(partial)
        self._keys.add(key)

    @property
    def _top(self) -> str:
        return f"{self._place[1].rstrip('/')}/{FORMAT}"

    def _path(self, key: str) -> str:
        return f"{self._top}/{key}{_SUFFIX}"

    @cached_property
    def _place(self) -> tuple[Any, str]:
        import fsspec  # The import is slow, and most jobs have no store.

        if self._url.startswith("/"):  # fsspec would read a `::` in the name as a chain of URLs.
            return fsspec.filesystem("file"), self._url
        try:
            files, path = fsspec.core.url_to_fs(self._url, use_listings_cache=False)
        except ImportError:
            message = f'this needs an extra: pip install ".[{self._extra}]" in bisect-xla\'s folder.'
            raise UsageError(message, key="store") from None
        return files, path

    @contextlib.contextmanager
    def _reaching(self, doing: str) -> Iterator[Any]:
        try:
            yield self._place[0]
        except UsageError:
            raise
        except Exception as error:  # Each cloud's library has its own exception classes.
            cause = one_line(without_credentials(str(error) or type(error).__name__), 200)
            raise InfrastructureError(f"Cannot {doing} the store {self}: {cause}.") from None


@contextlib.contextmanager
def _nameless_file(folder: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Yields a temporary file and a path to open it by. Not even a SIGKILL leaves the file behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield file, f"/proc/{os.getpid()}/fd/{file.fileno()}"


def _digest(key: str, file: IO[bytes], length: int) -> bytes:
    """Returns a hash of the key and the contents, so that an entry under another's name is refused too."""
    total = hashlib.sha256(key.encode())
    file.seek(0)
    while chunk := file.read(min(1 << 20, length - file.tell())):
        total.update(chunk)
    return total.digest()


def _unpack(key: str, path: Path, folder: Path) -> None:
    with path.open("r+b") as file:
        length = max(path.stat().st_size - _DIGEST_BYTES, 0)
        if _digest(key, file, length) != file.read():
            raise Damaged("its checksum is wrong")
        file.truncate(length)
    with tarfile.open(path, "r:gz") as archive:
        unpack_tar(archive, folder, length)
