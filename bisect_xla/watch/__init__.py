"""Scheduled runs: test the newest pair, bisect what is new, and say each thing once."""

from .memory import has_unfinished_work, or_latest_job
from .outcome import Tick
from .tick import tick

__all__ = ["Tick", "has_unfinished_work", "or_latest_job", "tick"]
