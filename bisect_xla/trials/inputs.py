"""Fingerprints what a run depends on and the job has no copy of: mounts, search paths and passed variables."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import secrets
import stat
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..builds import BuildContext
from ..config import Config
from ..packages import Python
from ..storage import digest

TOO_MANY = "too many files to look at"
# In each folder, this many files get a fingerprint each, and this many more share one.
_MOST_NAMED, _MOST_OTHERS = 1000, 200_000
_LARGEST_READ = 64 << 10  # a larger file goes by its size and times
# Says for each search path whether modules may lie at any depth of its folders.
_SEARCH_PATHS = {"PYTHONPATH": True, "LD_LIBRARY_PATH": False, "LD_PRELOAD": False, "PATH": False}
_OF_THE_SYSTEM = ("/usr/bin", "/usr/sbin", "/usr/lib", "/bin", "/sbin", "/lib")


class RunInputs:
    def __init__(self, config: Config, python: Python, context: BuildContext, leave_out: Collection[Path]) -> None:
        self._config, self._python, self._context = config, python, context
        self._left_out = {os.path.realpath(path) for path in [*leave_out, config.path, *config.reproducer.share]}

    def fingerprints(self, further_files: Iterable[str]) -> dict[str, str]:
        """Returns the fingerprints, keyed by a file's path or by `$` and a variable's name."""
        found = dict(self._of_variables)
        for root, is_deep in {**dict.fromkeys(further_files, False), **self._roots()}.items():
            files = self._files(root, is_deep)
            found |= {path: _of_file(path) for path in islice(files, _MOST_NAMED)}
            if others := [(path, _by_times(path)) for path in islice(files, _MOST_OTHERS)]:
                found[os.path.join(root, "")] = TOO_MANY if next(files, None) else digest(others)
        return {self._context.journal.redactor.text(name): value for name, value in found.items()}

    @cached_property
    def _of_variables(self) -> dict[str, str]:
        """The variables' fingerprints. The hash is salted, slow and short, so that it cannot reveal a secret."""
        passed = self._config.runtime.passed
        salt = self._context.journal.freeze("salt", secrets.token_hex).encode() if passed else b""
        return {
            f"${name}": hashlib.pbkdf2_hmac("sha256", os.fsencode(value), salt, 100_000, dklen=4).hex()
            for name, value in passed.items()
        }

    def _roots(self) -> dict[str, bool]:
        """Returns each file or folder, and whether its subfolders count. A container's are part of its image."""
        config = self._config
        roots: dict[str, bool] = {}
        if self._context.engine.name == "local":
            roots |= dict.fromkeys(self._python.site_dirs if config.has_own_recipe else (), False)
            variables = config.runtime.passed | config.reproducer.env
            for name, is_deep in _SEARCH_PATHS.items():
                values = [variables.get(name, ""), *re.findall(rf"\b{name}=(\S+)", config.commands)]
                paths = (os.path.expanduser(path.strip("'\";")) for value in values for path in value.split(":"))
                roots |= {path: is_deep for path in paths if os.path.isabs(path) and path not in _OF_THE_SYSTEM}
        roots |= {str(mount.source): True for mount in config.reproducer.mounts}
        return {os.path.realpath(root): is_deep for root, is_deep in roots.items()}

    def _files(self, root: str, is_deep: bool) -> Iterator[str]:
        """Yields the files in a fixed order. A symlink to a folder is followed, but only once."""
        if not os.path.isdir(root):
            yield root
        visited = {root, *self._left_out}
        for folder, children, names in os.walk(root, followlinks=True):
            inside = {os.path.join(folder, name): name for name in sorted({*children} - {".git", "__pycache__"})}
            files = [os.path.join(folder, name) for name in sorted(names)]
            yield from (path for path in [*files, *(() if is_deep else inside)] if path not in self._left_out)
            real = {os.path.realpath(path): name for path, name in inside.items() if is_deep}
            children[:] = [name for path, name in real.items() if path not in visited]
            visited.update(real)


def has_a_changed_file(fingerprints: Mapping[str, str]) -> bool:
    """Returns whether a file that the fingerprints name has changed, which needs no engine."""
    return any(_of_file(name) != old for name, old in fingerprints.items() if name[0] == "/" and name[-1] != "/")


def _of_file(path: str) -> str:
    return _by_contents(path) or _by_times(path)


def _by_contents(path: str) -> str | None:
    """Checksums a small file, so that a new checkout is no change. A private one may be a secret, and gets None."""
    with contextlib.suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_READ and status.st_mode & stat.S_IROTH:
            return f"{zlib.crc32(Path(path).read_bytes()):x}"
    return None


def _by_times(path: str) -> str:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if stat.S_ISREG(status.st_mode) else "-"
    return ""
