"""Opens a shell where the reproducer runs. Nothing done there is evidence, so a snapshot of the journal is enough."""

from __future__ import annotations

from collections.abc import Callable

from ..driver.request import Request
from .mix_names import job_for
from .pair_names import find_pair


def open_shell(
    request: Request, name: str, command: str | None = None, on_ready: Callable[[], object] | None = None
) -> int:
    """Returns the shell's exit code. `on_ready` is called just before the shell takes over the terminal."""
    with request.open("snapshot") as opened:
        job = job_for(opened, name)
        return job.runner.shell(find_pair(job, name), command, on_ready=on_ready)
