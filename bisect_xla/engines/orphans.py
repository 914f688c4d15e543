"""Ends the processes whose owner was killed with SIGKILL. Each names its owner in its environment."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from .guest.processes import OWNER, as_owner, identity

_DIE_WITH_THE_PARENT = ["setpriv", "--pdeathsig", "TERM"]
_MARK = re.compile(rf"(?:^|\0){OWNER}=((\d+):(\d+):\d+)(?:\0|$)".encode())
_SHARED = ("ssh", "git-credential-")  # git may start a connection or a cache that stays, and serves the user too
_MOST_SECONDS = 5


def owned(*command: str, without: Sequence[str] = ()) -> list[str]:
    """Makes a command that has no supervisor, such as git or uv, end when this process does.

    The command may begin with NAME=VALUE words, and does not inherit the variables in `without`.
    """
    return [*_die_with_parent(), "env", *(f"-u{name}" for name in without), f"{OWNER}={as_owner()[OWNER]}", *command]


def end_orphans() -> None:
    give_up = time.monotonic() + _MOST_SECONDS
    while (orphans := _orphans()) and time.monotonic() < give_up:  # they may have forked meanwhile
        for pid in orphans:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


@functools.cache
def _die_with_parent() -> list[str]:
    """Returns a prefix that ends a command with its parent. Python would have to fork, which breaks Ray's threads."""
    with contextlib.suppress(OSError):
        if not subprocess.run([*_DIE_WITH_THE_PARENT, "true"], capture_output=True).returncode:
            return _DIE_WITH_THE_PARENT
    return []


def _orphans() -> list[int]:
    """Returns the orphans' pids. Only owners in this pid namespace count, since no others can be seen to be dead."""
    namespace, orphans = as_owner()[OWNER].partition(":")[0].encode(), []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            mark = _MARK.search((process / "environ").read_bytes())
            is_orphan = mark and mark[2] == namespace and identity(int(mark[3])) != mark[1].decode()
            if is_orphan and int(process.name) != os.getpid() and (process / "comm").read_text().strip() not in _SHARED:
                orphans.append(int(process.name))
    return orphans
