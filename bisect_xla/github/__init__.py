"""Reads GitHub issues, and keeps one post up to date for each report."""

from .board import Board, Post, Posted, PrintingBoard
from .client import Client, Refused
from .places import IssueAddress, api_url, parse_issue
from .posting import Poster, adopt_key, issue_to_post_on, report_post
from .summary import write_step_summary

__all__ = [
    "Board",
    "Client",
    "IssueAddress",
    "Post",
    "Posted",
    "Poster",
    "PrintingBoard",
    "Refused",
    "adopt_key",
    "api_url",
    "issue_to_post_on",
    "parse_issue",
    "report_post",
    "write_step_summary",
]
