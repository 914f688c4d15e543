"""Run a command with a deadline, or a shell for the user, on this machine or in a container."""

from .base import Bind, Command, Engine, Finished, Shell, prepend
from .choose import open_engine, settle_engine
from .leases import holders, lease

__all__ = [
    "Bind",
    "Command",
    "Engine",
    "Finished",
    "Shell",
    "holders",
    "lease",
    "open_engine",
    "prepend",
    "settle_engine",
]
