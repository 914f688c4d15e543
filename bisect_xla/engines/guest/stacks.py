"""Collects the dumps that capture/handler.c writes, and names their frames.

This happens inside the engine, the only place where every loaded library is sure to be found at its own path.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import time

TYPE_CHECKING = False  # importing typing would slow every command down
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

if TYPE_CHECKING or __package__:
    from . import elf, startup
else:  # beside a script
    import elf
    import startup

FREEZE_SIGNAL = 62  # as in capture/handler.c

MAX_DUMPS = 2000
_TGKILL = {"x86_64": 234, "aarch64": 131}


def ask_for_all(pids: list[int], folder: str, pause: Callable[[float], object]) -> None:
    """Makes every thread of these processes dump its stack. They do not go on afterwards."""
    tgkill = _TGKILL.get(os.uname().machine)
    syscall = ctypes.CDLL(None).syscall
    expected = len(os.listdir(folder))
    for pid in pids:
        with contextlib.suppress(OSError):
            if tgkill and _handles(pid, FREEZE_SIGNAL):
                for thread in os.listdir(f"/proc/{pid}/task"):
                    expected += syscall(tgkill, pid, int(thread), FREEZE_SIGNAL) == 0
            elif _handles(pid, startup.PYTHON_DUMP_SIGNAL):
                os.kill(pid, startup.PYTHON_DUMP_SIGNAL)
    # A thread that blocks signals never answers.
    give_up = time.monotonic() + 2
    while len(os.listdir(folder)) < expected and time.monotonic() < give_up:
        pause(0.02)
    time.sleep(0.2)  # for the last of them to finish writing


def _handles(pid: int, signal: int) -> bool:
    with open(f"/proc/{pid}/status", "rb") as status:
        caught = next(int(line.split()[1], 16) for line in status if line.startswith(b"SigCgt:"))
    return bool(caught >> (signal - 1) & 1)


def collect(folder: str) -> list[dict[str, Any]]:
    """Returns each dumped thread, earliest first: signal (0 at a timeout), pid, thread, program, frames, python.

    A frame is [symbol or None, module or None, offset in the module].
    """
    dumps = []
    for name in sorted(os.listdir(folder))[:MAX_DUMPS]:
        with contextlib.suppress(OSError, ValueError), open(os.path.join(folder, name), errors="replace") as file:
            dumps.append(_parse(file.read()))
    wanted: dict[str, set[int]] = {}
    for dump in dumps:
        for module, offset in dump["frames"]:
            wanted.setdefault(module, set()).add(offset)
    names = {module: elf.names_at_file_offsets(module, offsets) for module, offsets in wanted.items() if module}
    for dump in dumps:
        dump["frames"] = [[names.get(module, {}).get(at), module, at] for module, at in dump["frames"]]
    return dumps


def _parse(text: str) -> dict[str, Any]:
    # A process that is killed as it writes leaves only the first sections.
    header, program, maps, python = [*text.split("\f"), "", "", ""][:4]
    signal, pid, thread, *addresses = (int(word, 16) for word in header.split())
    regions = []
    for line in maps.splitlines():
        fields = line.split(None, 5)
        if len(fields) == 6 and "x" in fields[1] and fields[5].startswith("/"):
            start, end = (int(bound, 16) for bound in fields[0].split("-"))
            regions.append((start, end, int(fields[2], 16), fields[5]))
    frames = []
    for depth, address in enumerate(addresses):
        # Callers give return addresses, which lie in the next function when the call never returns.
        address -= 1 if depth else 0
        places = ((path, address - start + offset) for start, end, offset, path in regions if start <= address < end)
        frames.append(next(places, (None, address)))
    ids = {"signal": signal, "pid": pid, "thread": thread}
    return {**ids, "program": program.strip(), "frames": frames, "python": python}
