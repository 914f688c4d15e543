"""Opens a job, holds its evidence, and runs its search with any number of workers."""

from importlib import import_module

from .bisection import Bisection
from .job import Job
from .outdated import withdrawing_if_refused
from .request import Request, default_out
from .run import run_job

__all__ = ["Bisection", "Job", "Request", "default_out", "run_job", "withdrawing_if_refused"]


def __getattr__(name: str) -> object:
    """Returns the API's types that version 0.1.0 exported from here."""
    if name not in ("Plan", "PlannedPair", "Record", "Standing", "Timing"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("..commands", __name__), name)
