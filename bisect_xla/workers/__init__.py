"""Builds and runs in other processes, here or on a Ray cluster. `driver/worker.py` is what those processes run."""

from .crew import Crew, Done
from .messages import Brief, Order, Report

__all__ = ["Brief", "Crew", "Done", "Order", "Report"]
