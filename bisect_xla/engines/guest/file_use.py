"""Runs at the start of every Python process of a trial: notes the files that it uses outside the pair's own folders."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every process down
if TYPE_CHECKING:
    from typing import Any

# For each audit event, which argument is the file, and the flags that `open` would have for that use.
_EVENTS = {
    "open": (0, None),
    "import": (1, os.O_RDONLY),
    "exec": (0, os.O_RDONLY),
    "ctypes.dlopen": (0, os.O_RDONLY),
    "subprocess.Popen": (0, os.O_RDONLY),
    "os.rename": (1, os.O_WRONLY | os.O_TRUNC),
    "os.link": (1, os.O_WRONLY | os.O_TRUNC),
    "sqlite3.connect": (0, os.O_RDWR),
}
_MOST_FILES = 1000
_hooks: list[object] = []


class Notes:
    """Notes each use once, and a read only if the file has changed `since` the job began.

    trials/outside.py reads the notes, and explains their letters.
    """

    def __init__(self, folder: str, ignored: list[str], since: float) -> None:
        self._file, self._since, self._stat = f"{folder}/files", since, os.stat  # a test may go on to replace `os.stat`
        self._ignored = tuple(os.path.join(each, "") for each in ignored)
        self._seen: set[bytes] = set()

    def add(self, path: str, flags: int) -> None:
        """Notes a file that is about to be opened with these flags."""
        mode = flags & os.O_ACCMODE
        is_replaced = mode != os.O_RDONLY and (flags & os.O_TRUNC or not os.access(path, os.F_OK))
        if mode != os.O_WRONLY and not is_replaced and self._stat(path).st_ctime >= self._since:
            self._write(path, b"r")
        if mode != os.O_RDONLY:
            self._write(path, b"w" if is_replaced else b"u")

    def _write(self, path: str, how: bytes) -> None:
        path, seen = os.path.realpath(path), self._seen
        is_a_device = path.startswith(("/dev/", "/proc/", "/sys/")) and not path.startswith("/dev/shm/")
        line = how + os.fsencode(path) + b"\0"
        if not (is_a_device or path.startswith(self._ignored) or line in seen or len(seen) >= _MOST_FILES):
            seen.add(line)
            descriptor = os.open(self._file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(descriptor, line)
            os.close(descriptor)


def install(ignored: list[str], since: float) -> None:
    """Installs the audit hook."""
    if not (folder := os.environ.get("BISECT_XLA_NOTES")) or _hooks:  # Python may read a .pth file twice
        return
    notes = Notes(folder, ignored, since)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            try:
                at, flags = _EVENTS[event]
                path = os.fsdecode(arguments[at].co_filename if event == "exec" else arguments[at])
                notes.add(path, arguments[2] if flags is None else flags)
            except Exception:  # it is no path, or no such file exists. An error here would become the program's.
                pass

    _hooks.append(hook)
    sys.addaudithook(hook)
