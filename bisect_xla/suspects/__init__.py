"""Ranks the commits that a failure's trace points at, with the reasons. Nothing is built."""

from .clues import clues_in
from .followups import Followups, followups
from .packages import package_scores
from .ranking import rank
from .relatives import revert_stories
