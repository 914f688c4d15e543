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


def install(ignored: list[str], since: float) -> None:
    """Installs the audit hook. A file that is read is noted only if it has changed `since` the job began.

    trials/outside.py reads the notes, and explains their letters.
    """
    folder, stat = os.environ.get("BISECT_XLA_NOTES"), os.stat  # a test may go on to replace `os.stat`
    prefixes = tuple(os.path.join(each, "") for each in ignored)
    seen: set[bytes] = set()

    def note(path: str, how: bytes) -> None:
        if how == b"r" and stat(path).st_ctime < since:
            return
        path = os.path.realpath(path)
        is_a_device = path.startswith(("/dev/", "/proc/", "/sys/")) and not path.startswith("/dev/shm/")
        line = how + os.fsencode(path) + b"\0"
        if not (is_a_device or path.startswith(prefixes) or line in seen or len(seen) >= _MOST_FILES):
            seen.add(line)
            descriptor = os.open(f"{folder}/files", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(descriptor, line)
            os.close(descriptor)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            try:
                at, flags = _EVENTS[event]
                flags = arguments[2] if flags is None else flags
                path = os.fsdecode(arguments[at].co_filename if event == "exec" else arguments[at])
                mode = flags & os.O_ACCMODE
                is_replaced = mode != os.O_RDONLY and (flags & os.O_TRUNC or not os.access(path, os.F_OK))
                if mode != os.O_WRONLY and not is_replaced:
                    note(path, b"r")
                if mode != os.O_RDONLY:
                    note(path, b"w" if is_replaced else b"u")
            except Exception:  # it is no path, or no such file exists. An error here would become the program's.
                pass

    if folder and not _hooks:  # Python may read a .pth file twice
        _hooks.append(hook)
        sys.addaudithook(hook)
