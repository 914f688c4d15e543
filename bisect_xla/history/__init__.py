"""Commits, and the timeline of pairs between two ends."""

from .anchors import Anchor, Heads, Pairing
from .checkout import check_out, keep_submodules
from .diffs import Diff, read_diffs
from .direction import direction_of
from .ends import BY_TIME, commit_of
from .git_command import complaint, require_git, run_git
from .inputs import Inputs
from .mirror import Mirror
from .path_classes import PathClasses, Selection
from .remote import origin_of
from .staircase import staircase
from .trees import Change, Entry, Trees
from .undoing import Undone, undo

__all__ = [
    "BY_TIME",
    "Anchor",
    "Change",
    "Diff",
    "Entry",
    "Heads",
    "Inputs",
    "Mirror",
    "Pairing",
    "PathClasses",
    "Selection",
    "Trees",
    "Undone",
    "check_out",
    "commit_of",
    "complaint",
    "direction_of",
    "keep_submodules",
    "origin_of",
    "read_diffs",
    "require_git",
    "run_git",
    "staircase",
    "undo",
]
