"""Implements the commands other than `run`, `explain` and `watch`. Each takes a request and returns plain data."""

from .doctor import Diagnosis, diagnose
from .mark import Marked, mark_pair, undo_mark
from .plan import Plan, PlannedPair, Timing, plan_job
from .records import Record
from .report import remake_reports
from .scan import Scan, scan_job
from .shell import open_shell
from .status import Standing, job_status
from .try_ import Tried, try_pair

__all__ = [
    "Diagnosis",
    "Marked",
    "Plan",
    "PlannedPair",
    "Record",
    "Scan",
    "Standing",
    "Timing",
    "Tried",
    "diagnose",
    "job_status",
    "mark_pair",
    "open_shell",
    "plan_job",
    "remake_reports",
    "scan_job",
    "try_pair",
    "undo_mark",
]
