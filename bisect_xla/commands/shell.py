"""A look around where the reproducer runs. Nothing done there is evidence, so it needs no more than a snapshot."""

from __future__ import annotations

from collections.abc import Callable

from ..driver.request import Request
from .pair_names import find_pair


def open_shell(
    request: Request, name: str, command: str | None = None, on_ready: Callable[[], object] | None = None
) -> int:
    """The shell's exit code. `on_ready` is called just before it takes over the terminal."""
    with request.open("snapshot") as job:
        return job.runner.shell(find_pair(job, name), command, on_ready=on_ready)
