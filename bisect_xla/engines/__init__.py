"""Run a command with a deadline, or a shell for the user, on this machine or in a container."""

from .base import CONTAINER_HOME, Bind, Command, Engine, Finished, Shell, prepend
from .choose import open_engine, settle_engine
from .leases import holders, lease
from .room import require_room
from .strays import end_strays, owned

__all__ = [
    "CONTAINER_HOME",
    "Bind",
    "Command",
    "Engine",
    "Finished",
    "Shell",
    "end_strays",
    "holders",
    "lease",
    "open_engine",
    "owned",
    "prepend",
    "require_room",
    "settle_engine",
]
