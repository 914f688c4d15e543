"""Lets a command that runs trials show what it has, however it ends."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from ..driver.answering import TO_CONTINUE
from ..driver.errors import blaming_the_machine
from ..model.errors import InfrastructureError

Stop = Literal["complete", "budget", "infrastructure", "interrupted"]


def until_stopped(work: Callable[[], Stop]) -> tuple[Stop, str | None]:
    """Runs the work, and returns how it ended, with a reason if Ctrl-C or the machine stopped it."""
    try:
        with blaming_the_machine():
            return work(), None
    except KeyboardInterrupt:
        return "interrupted", f"It was stopped, and the trials so far are in the journal. {TO_CONTINUE}"
    except InfrastructureError as error:
        return "infrastructure", f"{error} {TO_CONTINUE}"
