"""Commits, and the timeline of pairs between two ends."""

from .anchors import Anchor, Heads, Pairing
from .checkout import check_out, keep_submodules
from .direction import direction_of
from .ends import BY_TIME, commit_of
from .git_command import complaint, run_git
from .inputs import Inputs
from .mirror import Mirror
from .path_classes import PathClasses, Selection
from .remote import origin_of
from .staircase import staircase
from .trees import Entry, Trees

__all__ = [
    "BY_TIME",
    "Anchor",
    "Entry",
    "Heads",
    "Inputs",
    "Mirror",
    "Pairing",
    "PathClasses",
    "Selection",
    "Trees",
    "check_out",
    "commit_of",
    "complaint",
    "direction_of",
    "keep_submodules",
    "origin_of",
    "run_git",
    "staircase",
]
