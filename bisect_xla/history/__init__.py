"""Mirrors repositories, and builds the timeline of pairs between two ends."""

from .anchors import Anchor, Heads, Pairing
from .backports import note_backports
from .checkout import check_out, keep_submodules
from .diffs import Diff, Step, fetch_changed, read_diffs
from .ends import BY_TIME, commit_of, direction_of
from .git_command import complaint, require_git, run_git
from .inputs import BuildInputs
from .mirror import Mirror
from .path_classes import PathClasses, Selection
from .remote import origin_of
from .timeline import build_timeline
from .trees import Change, Entry, Trees
from .undoing import undo

__all__ = [
    "BY_TIME",
    "Anchor",
    "BuildInputs",
    "Change",
    "Diff",
    "Entry",
    "Heads",
    "Mirror",
    "Pairing",
    "PathClasses",
    "Selection",
    "Step",
    "Trees",
    "build_timeline",
    "check_out",
    "commit_of",
    "complaint",
    "direction_of",
    "fetch_changed",
    "keep_submodules",
    "note_backports",
    "origin_of",
    "read_diffs",
    "require_git",
    "run_git",
    "undo",
]
