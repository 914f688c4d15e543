"""Runs on a schedule: tests the newest pair, bisects a new failure, and reports each thing once."""

from .memory import has_unfinished_work, or_latest_job
from .outcome import Tick
from .watcher import tick
