"""Reads GitHub issues, and keeps one post up to date for each report."""

from .board import Board, Post, Posted
from .client import Client, Refused
from .places import IssueAddress, parse_issue
from .posting import Poster
