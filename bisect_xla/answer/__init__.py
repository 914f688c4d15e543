"""Turns a snapshot of a job into its Result. No I/O."""

from .answer import answer, stopped, unfinished
from .costs import Costs, totals_of
from .snapshot import Snapshot
