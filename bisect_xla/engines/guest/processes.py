"""Manages the process tree below the supervisor, daemons included."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time

TYPE_CHECKING = False  # importing typing would slow every command down
if TYPE_CHECKING:
    from collections.abc import Iterator

_PR_SET_CHILD_SUBREAPER = 36
OWNER = "BISECT_XLA_OWNER"  # set for all that the tool starts; engines/orphans.py reads it


def identity(pid: int) -> str | None:
    """Returns an id that, unlike a pid, is never reused and is unique across namespaces. None if it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if fields[0] == b"Z" else f"{os.stat('/proc/self/ns/pid').st_ino}:{pid}:{int(fields[19])}"


def as_owner() -> dict[str, str]:
    return {OWNER: identity(os.getpid()) or ""}


@contextlib.contextmanager
def first_to_be_killed() -> Iterator[None]:
    """Makes the OOM killer prefer processes started in the block to the job and the user's other work."""
    try:
        with open("/proc/self/oom_score_adj") as file:
            usual = file.read()
    except OSError:
        usual = "0"
    _adjust_oom_score("1000")
    try:
        yield
    finally:
        _adjust_oom_score(usual)


def _adjust_oom_score(score: str) -> None:
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write(score)


def adopt_orphans() -> None:
    """Makes this process a subreaper. A daemon can leave its parent, group and session, but not a subreaper."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> list[int]:
    """Returns the pids of all descendants, parents before their children."""
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(pid))
    found = [os.getpid()]
    for parent in found:
        found.extend(children.pop(parent, []))
    return found[1:]


def memory() -> int:
    """Returns the bytes that all descendants hold in memory. A page that several of them share counts once."""
    total = 0
    for pid in descendants():
        with contextlib.suppress(OSError), open(f"/proc/{pid}/smaps_rollup", "rb") as sums:
            total += sum(int(line.split()[1]) << 10 for line in sums if line.startswith(b"Pss:"))
    return total


def reap_orphans(spare: int) -> None:
    """Reaps adopted processes that have ended. A zombie still looks alive to a script that waits for it."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != spare:
            os.waitpid(ended.si_pid, 0)


def kill_descendants() -> None:
    with contextlib.suppress(ChildProcessError):  # raised once there is none left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in descendants():
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.005)


def oom_kills() -> int:
    """Returns how often the kernel has killed for memory, whether the machine or a container ran out."""
    with contextlib.suppress(OSError), open("/proc/vmstat") as counters:
        for line in counters:
            if line.startswith("oom_kill "):
                return int(line.split()[1])
    return 0
