"""Arguments and the terminal. The logic is elsewhere."""

from .start import main

__all__ = ["main"]
