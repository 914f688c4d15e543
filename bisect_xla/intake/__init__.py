"""A bug report or a command line in, a config out. Its text is only ever read and written down, never run."""

from .bug_report import BugReport, read_issue, read_log_file
from .draft import Clue, Draft
from .drafting import draft_from
from .needs import runs_pytest
from .one_line import read_line
from .saving import saved
from .writing import Written, write_draft

__all__ = [
    "BugReport",
    "Clue",
    "Draft",
    "Written",
    "draft_from",
    "read_issue",
    "read_line",
    "read_log_file",
    "runs_pytest",
    "saved",
    "write_draft",
]
