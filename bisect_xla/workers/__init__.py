"""Builds and runs in other processes, here or on a Ray cluster. `driver/worker.py` is what those processes run."""

from .messages import JobDescription, Order, Report
from .pool import Done, WorkerPool

__all__ = ["Done", "JobDescription", "Order", "Report", "WorkerPool"]
