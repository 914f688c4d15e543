"""Leases an accelerator to one command at a time, across all jobs and users of a machine."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..model.errors import InfrastructureError
from ..model.progress import Progress

PATIENCE_SECONDS = 120  # for a process that knows nothing of the lease, or is still letting go after a crash
_POLL_SECONDS = 0.2


@contextlib.contextmanager
def lease(lock: Path, nodes: Sequence[Path], progress: Progress) -> Iterator[None]:
    """Holds the lease, waiting as long as other jobs take. The kernel ends the lease if this process dies."""
    descriptor = _open_for_all(lock)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress.working("Waiting for another job's run on the TPU")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        _wait_until_free(nodes, progress)
        yield
    finally:
        os.close(descriptor)


def holders(nodes: Sequence[Path]) -> list[str]:
    """Returns the visible processes that have one of the nodes open, each as `pid (name)`."""
    wanted, found = {str(node) for node in nodes}, []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(_target(link) in wanted for link in (process / "fd").iterdir()):
                found.append(f"{process.name} ({(process / 'comm').read_text().strip()})")
    return found


def _open_for_all(lock: Path) -> int:
    """Opens the lock read-only, which flock allows. In /tmp, O_CREAT may be refused on another user's file."""
    with contextlib.suppress(FileExistsError, PermissionError):
        descriptor = os.open(lock, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o444)
        return descriptor
    return os.open(lock, os.O_RDONLY)


def _wait_until_free(nodes: Sequence[Path], progress: Progress) -> None:
    deadline, announced = time.monotonic() + PATIENCE_SECONDS, None
    while busy := ", ".join(holders(nodes)):
        if time.monotonic() > deadline:
            raise InfrastructureError(f"The TPU is in use by process {busy}. End that, or wait for it.")
        if busy != announced:
            announced = busy
            progress.working(f"Waiting for process {busy} to let go of the TPU")
        time.sleep(_POLL_SECONDS)


def _target(link: Path) -> str | None:
    try:
        return os.readlink(link)
    except OSError:
        return None
