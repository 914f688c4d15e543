"""Turns a bug report or a command line into a config. The text is only read and written down, never run."""

from .bug_report import BugReport, read_issue, read_log_file
from .drafting import draft_from
from .one_line import read_line
from .saving import saved
from .writing import Written, write_draft

__all__ = [
    "BugReport",
    "Written",
    "draft_from",
    "read_issue",
    "read_line",
    "read_log_file",
    "saved",
    "write_draft",
]
