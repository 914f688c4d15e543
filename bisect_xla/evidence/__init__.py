"""Judges and counts a job's attempts, for the search and the answer. No I/O."""

from .evidence import Evidence, Inside, typical
from .run_order import run_key, runs_of, with_turns
from .warm_ups import needs_warm_up, with_warm_sides
