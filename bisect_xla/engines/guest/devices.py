"""Tells whether a command opened a device, however it then ended. The kernel is the witness, and not the log."""

from __future__ import annotations

import os
import select

TYPE_CHECKING = False  # importing typing would slow every command down
if TYPE_CHECKING:
    from collections.abc import Callable

_IN_OPEN = 0x20


def watch(nodes: list[str]) -> Callable[[], bool]:
    """Starts watching the nodes, and returns a function that says whether any has been opened."""
    if not nodes:
        return lambda: False
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    events = libc.inotify_init1(os.O_CLOEXEC)
    for node in nodes:
        if events < 0 or libc.inotify_add_watch(events, os.fsencode(node), _IN_OPEN) < 0:
            raise OSError(ctypes.get_errno(), f"cannot watch {node}: {os.strerror(ctypes.get_errno())}")
    return lambda: bool(select.select([events], [], [], 0)[0])
