"""A pair in, the facts of one attempt out: build, warm-up, set-up and the reproducer's run."""

from .bench import Bench
from .inputs import TOO_MANY, Inputs, has_a_changed_file
from .logs import LogReader

__all__ = ["TOO_MANY", "Bench", "Inputs", "LogReader", "has_a_changed_file"]
