"""Judges and counts a job's attempts, for the search and the answer. No I/O."""

from .evidence import Evidence, Inside, typical
from .measurements import levels_of
from .run_order import runs_of, with_turns
from .warm_ups import needs_warm_up, with_warm_sides
