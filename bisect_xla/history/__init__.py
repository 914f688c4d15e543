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
