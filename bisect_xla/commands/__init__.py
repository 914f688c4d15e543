"""Implements the commands other than `run`, `explain` and `watch`. Each takes a request and returns plain data."""

from .plan import Plan, PlannedPair, Timing, plan_job
from .records import Record
from .status import Standing, job_status
