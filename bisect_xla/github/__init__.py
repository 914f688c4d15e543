"""GitHub's issues: reading one, and keeping one post for each thing that is said."""

from .board import Board, Post, Posted, PrintingBoard
from .client import Client, Refused
from .places import IssueAddress, api_url, parse_issue
from .summary import write_step_summary

__all__ = [
    "Board",
    "Client",
    "IssueAddress",
    "Post",
    "Posted",
    "PrintingBoard",
    "Refused",
    "api_url",
    "parse_issue",
    "write_step_summary",
]
