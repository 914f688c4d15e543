"""Runs one tick for one config, holding its folder's lock, and turns every way of ending into an outcome."""

from __future__ import annotations

from dataclasses import replace

from filelock import FileLock, Timeout

from ..driver import Request
from ..driver.errors import blaming_the_machine
from ..github import Poster
from ..model.errors import InfrastructureError, UsageError
from .memory import forget_quiet_ticks, watch_folder
from .outcome import CONTINUED, Tick
from .posts import Publisher
from .watcher import Watcher


def tick(request: Request, poster: Poster) -> Tick:
    """Runs a tick. Faults of the user or the machine are returned, not raised, so that other configs still run."""
    try:
        with blaming_the_machine():
            watch_folder(request.folder).mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(watch_folder(request.folder) / ".lock").acquire(blocking=False)
            except Timeout:
                return Tick("busy", f"Another tick is still at work in {request.folder}, so this one does nothing.")
            with lock:
                outcome = _tick(Watcher(request), poster)
    except UsageError as error:
        outcome = Tick("usage", str(error))
    except InfrastructureError as error:
        outcome = Tick("infrastructure", str(error))
    except KeyboardInterrupt:
        outcome = Tick("interrupted", f"It was stopped. {CONTINUED}")
    return replace(outcome, reason=request.config.redactor().text(outcome.reason))


def _tick(watcher: Watcher, poster: Poster) -> Tick:
    memory = watcher.memory
    publisher = Publisher(watcher.request, memory, poster)
    try:
        outcome = watcher.look(publisher.post)
    except (UsageError, InfrastructureError) as error:
        # A check starts afresh, on whichever pair is the newest by then. A bisection is worth keeping.
        is_users = isinstance(error, UsageError)
        memory.is_checking, memory.bisecting = False, None if is_users else memory.bisecting
        outcome = Tick("usage" if is_users else "infrastructure", str(error))
        watcher.save()
    if outcome.status != "interrupted":
        publisher.post()
        forget_quiet_ticks(watcher.request.folder, memory)
        if publisher.errors:
            reason = f"{outcome.reason} Posting failed: {publisher.errors[0]} The next tick tries again."
            outcome = replace(outcome, status="infrastructure", reason=reason)
    outcome = replace(outcome, last_good=next(iter(memory.passed), None), standing=tuple(memory.standing))
    return replace(outcome, folder=watcher.job.folder, fixed=tuple(watcher.fixed), posts=tuple(publisher.posts))
