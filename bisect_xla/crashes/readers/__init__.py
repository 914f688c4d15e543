"""Has one small reader for each log format. Each reports what it sees, and `cause` decides what that means."""

from __future__ import annotations

import pkgutil
from importlib import import_module

from ..events import Event
from ..log import Log

# A reader is a module of this package that has a `read` function. The others hold what readers share.
_MODULES = [import_module(f".{module.name}", __name__) for module in pkgutil.iter_modules(__path__)]
_READERS = [module.read for module in _MODULES if hasattr(module, "read")]


def read_events(log: Log) -> list[Event]:
    """Returns the events that all readers find, in the order of the log and then of the readers' names."""
    return sorted((event for read in _READERS for event in read(log)), key=lambda event: event.start)
