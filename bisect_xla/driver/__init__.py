"""Runs a job, and answers the user's questions about it: a config in, plain data out."""

from .doctor import Diagnosis, diagnose
from .marks import Marked, mark_pair, undo_mark
from .opening import Request, default_out
from .outdated import withdrawing_if_refused
from .plan import Plan, PlannedPair, Timing, plan_job
from .posting import Poster, issue_to_post_on
from .records import Record
from .remake import remake_reports
from .repeat import Tried, try_pair
from .run import run_job
from .scan import Change, Scan, scan_job
from .shell import open_shell
from .status import Standing, job_status

__all__ = [
    "Change",
    "Diagnosis",
    "Marked",
    "Plan",
    "PlannedPair",
    "Poster",
    "Record",
    "Request",
    "Scan",
    "Standing",
    "Timing",
    "Tried",
    "default_out",
    "diagnose",
    "issue_to_post_on",
    "job_status",
    "mark_pair",
    "open_shell",
    "plan_job",
    "remake_reports",
    "run_job",
    "scan_job",
    "try_pair",
    "undo_mark",
    "withdrawing_if_refused",
]
