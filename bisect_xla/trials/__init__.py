"""A pair in, the facts of one attempt out: build, warm-up, set-up and the reproducer's run."""

from .inputs import TOO_MANY, RunInputs, has_a_changed_file
from .logs import LogReader, log_label
from .runner import TrialRunner

__all__ = ["TOO_MANY", "LogReader", "RunInputs", "TrialRunner", "has_a_changed_file", "log_label"]
