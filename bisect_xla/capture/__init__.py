"""Gets native and Python stacks out of processes that would crash or hang in silence."""

from .capture import Capture
